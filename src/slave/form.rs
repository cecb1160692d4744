//! Choosing the fastest kernel that is exact for a term.

use std::sync::Arc;

use super::Slaves;
use super::automaton::Automaton;
use super::chain::{
    Bends, Counts, Filter, FilterLink, Grid, GridLink, Pairs, PatternPaths, PointLink, PottsLink,
    RampLink, Runs, Slopes, Source, StoredLink, TableLink, Triples, ValueLink, ValueRuns,
    filter_work, slaves, triples_work,
};
use super::global::{CountFactors, LabelFactors};
use super::tuning::*;
use crate::base::error::Result;
use crate::base::threads::Interrupt;
use crate::kernel::{Real, Vectors};
use crate::model::potential::{Distance, Structure};
use crate::model::term::Term;

/// Which kernel a family uses.
pub enum Form {
    PottsPairs,
    RampPairs {
        spacing: f64,
    },
    TablePairs,
    /// Tables that are read in place, with their least entries.
    StoredPairs(Arc<Vec<f64>>),
    GridPairs(Arc<Grid>),
    PointPairs,
    ValuePairs,
    FilterPairs,
    Slopes {
        spacing: f64,
    },
    Bends {
        spacing: f64,
    },
    Triples,
    Quads,
    ValueRuns,
    Runs,
    Counts,
    CountFactors,
    LabelFactors(LabelFactors),
    PatternPaths(Arc<Automaton>),
}

impl Form {
    /// The form for `chains`, as a family lists them.
    pub fn choose(source: &Source, chains: &[(u32, u32)], interrupt: &Interrupt) -> Result<Self> {
        let is_read_in_place = match source.term.structure() {
            Structure::Table(table) if !source.term.potential.is_shared() => {
                table.entries().len() > MAX_COPIED || source.term.domain.labels > SMALL_TABLE_LABELS
            }
            _ => false,
        };
        match Self::special(source) {
            Some(Self::TablePairs) if is_read_in_place => {
                return Ok(StoredLink::leasts(source)?.map_or(Self::TablePairs, Self::StoredPairs));
            }
            Some(form) => return Ok(form),
            None => {}
        }
        let cliques: Vec<u32> = match source.traversal.strips {
            Some(_) => (0..source.term.cliques.count() as u32).collect(),
            None => chains.iter().map(|chain| chain.0).collect(),
        };
        Ok(Self::PatternPaths(Arc::new(Automaton::new(
            &source.term,
            &source.traversal,
            &cliques,
            interrupt,
        )?)))
    }

    /// The form for cliques that are no chains.
    pub fn global(source: &Source, factors: &[(u32, u32)]) -> Result<Self> {
        Ok(match source.term.is_count() {
            true => Self::CountFactors,
            false => Self::LabelFactors(LabelFactors::new(source, factors)?),
        })
    }

    fn special(source: &Source) -> Option<Self> {
        let term = &source.term;
        let line = term.cliques.size().filter(|_| source.traversal.is_line());
        let (taps, is_polynomial) = match term.structure() {
            Structure::Count(_) => return Some(Self::Counts),
            Structure::Potts(_) if line == Some(2) && Self::has_runs(term) => {
                return Some(Self::PottsPairs);
            }
            _ if Self::has_runs(term) => return Some(Self::Runs),
            Structure::Table(_) if line == Some(2) => return Some(Self::TablePairs),
            Structure::Seam(_) => return Some(Self::PointPairs),
            Structure::Distance(distance) => return Some(Self::of_distance(source, distance)),
            Structure::ValuePotts(_) if term.summary.exceeds_default => return None,
            Structure::ValuePotts(_) if line == Some(2) => return Some(Self::ValuePairs),
            Structure::ValuePotts(_) if source.traversal.strips.is_none() => {
                return Some(Self::ValueRuns);
            }
            Structure::Polynomial(polynomial) => (&polynomial.taps, true),
            Structure::Filter(filter) => (&filter.taps, false),
            _ => return None,
        };
        let order = &source.traversal.order;
        let in_line = order.windows(2).all(|pair| pair[0].abs_diff(pair[1]) == 1);
        if !in_line
            || term.summary.negative_weights
            || is_polynomial && term.summary.exceeds_default
        {
            return None;
        }
        let values = &term.domain.values;
        let dense = !values.is_shared() || term.domain.labels <= DENSE_LABELS;
        // A step limit within rounding of a whole number of labels would be ambiguous.
        let clear = |spacing: &f64| {
            let labels = taps.max_step / spacing;
            values.rounding == 0.0
                || !labels.is_finite()
                || (labels - labels.round()).abs() * spacing > 2.0 * values.rounding
        };
        let exact = f64::EPSILON * values.most.abs().max(values.least.abs());
        let spacing =
            values.spacing(if is_polynomial { values.rounding } else { exact }).filter(clear);
        let (filter, labels) = (&taps.filter, term.domain.labels);
        let is_bend = || filter[0] == filter[2] && filter[1] == -2.0 * filter[0];
        let has_long_steps =
            !values.is_shared() || LONG_STEPS * taps.max_step >= values.most - values.least;
        let has_many_labels = labels > if has_long_steps { FEW_LABELS } else { SMALL_TABLE_LABELS };
        match (line?, spacing) {
            (2, Some(spacing)) if !is_polynomial && taps.filter[0] == -taps.filter[1] => {
                Some(Self::RampPairs { spacing })
            }
            (2, _) => Some(Self::FilterPairs),
            (3, Some(spacing)) if is_polynomial => Some(Self::Slopes { spacing }),
            (3, Some(spacing)) if has_many_labels && is_bend() => Some(Self::Bends { spacing }),
            (3, _) if dense || !is_polynomial && has_long_steps => Some(Self::Triples),
            (4, _) if labels <= MAX_QUAD_LABELS && has_long_steps => Some(Self::Quads),
            _ => None,
        }
    }

    fn of_distance(source: &Source, distance: &Distance) -> Self {
        let (term, labels) = (&source.term, source.term.domain.labels);
        let has_table = term.potential.is_shared() && labels <= MAX_TABLE_LABELS;
        let wants_grid =
            !(term.summary.negative_weights || has_table && labels <= SMALL_TABLE_LABELS);
        let grid = wants_grid.then(|| Grid::of(term.domain.points())).flatten();
        match grid.filter(|grid| GridLink::<f32>::is_quick(source, distance, grid)) {
            Some(grid) => Self::GridPairs(Arc::new(grid)),
            None if has_table => Self::TablePairs,
            None => Self::PointPairs,
        }
    }

    /// Whether one kernel serves all of the term's cliques, whatever their size and order.
    pub fn is_symmetric_for(term: &Term) -> bool {
        let has_value_runs = matches!(term.structure(), Structure::ValuePotts(_))
            && !term.summary.exceeds_default
            && term.cliques.size() != Some(2);
        term.is_count() || Self::has_runs(term) || has_value_runs
    }

    fn has_runs(term: &Term) -> bool {
        match term.structure() {
            Structure::RobustPnPotts(_) => !term.summary.negative_weights,
            Structure::PnPotts(_) | Structure::Potts(_) => !term.summary.exceeds_default,
            _ => false,
        }
    }

    pub fn is_pairwise(&self) -> bool {
        matches!(
            self,
            Self::PottsPairs
                | Self::RampPairs { .. }
                | Self::TablePairs
                | Self::StoredPairs(_)
                | Self::GridPairs(_)
                | Self::PointPairs
                | Self::ValuePairs
                | Self::FilterPairs
        )
    }

    /// For a filter, the form that takes a shortlist of labels for each node, and a slot's work.
    pub fn narrowed(&self, vectors: Vectors) -> Option<(Self, usize)> {
        match self {
            Self::RampPairs { .. } | Self::FilterPairs => {
                Some((Self::FilterPairs, filter_work(vectors.counted_stride(), vectors)))
            }
            Self::Slopes { .. } | Self::Bends { .. } | Self::Triples => {
                Some((Self::Triples, triples_work(vectors.counted_stride(), vectors)))
            }
            Self::Quads => {
                let labels = vectors.counted_stride();
                Some((Self::Quads, labels * triples_work(labels, vectors)))
            }
            _ => None,
        }
    }

    /// The kernel, in either precision.
    pub fn slaves<T: Real>(
        &self,
        source: &Source,
        chains: &[(u32, u32)],
    ) -> Result<Box<dyn Slaves<T>>> {
        let term = &source.term;
        macro_rules! pairs {
            ($link:expr) => {
                slaves(Pairs { source: source.clone(), link: $link }, source)
            };
        }
        let filter = || match term.structure() {
            Structure::Polynomial(polynomial) => Filter::<T>::polynomial(source, polynomial),
            Structure::Filter(filter) => Filter::truncated(source, filter),
            _ => unreachable!("only filters have taps"),
        };
        Ok(match (self, term.structure()) {
            (Self::PottsPairs, Structure::Potts(potts)) => pairs!(PottsLink::new(source, potts)?),
            (Self::RampPairs { spacing }, Structure::Filter(filter)) => {
                pairs!(RampLink::new(source, filter, *spacing)?)
            }
            (Self::TablePairs, Structure::Table(table)) => {
                pairs!(TableLink::of_table(source, table)?)
            }
            (Self::TablePairs, _) => pairs!(TableLink::of_shared(source)?),
            (Self::StoredPairs(leasts), Structure::Table(table)) => {
                pairs!(StoredLink::new(source, table, leasts.clone()))
            }
            (Self::GridPairs(grid), Structure::Distance(distance)) => {
                pairs!(GridLink::new(source, distance, grid.clone())?)
            }
            (Self::PointPairs, _) => pairs!(PointLink::new::<T>(source)),
            (Self::ValuePairs, Structure::ValuePotts(potts)) => {
                pairs!(ValueLink::new(source, potts)?)
            }
            (Self::ValueRuns, Structure::ValuePotts(potts)) => slaves(
                ValueRuns { source: source.clone(), link: ValueLink::new(source, potts)? },
                source,
            ),
            (Self::Bends { spacing }, Structure::Filter(filter)) => {
                slaves(Bends::new(source, filter, *spacing)?, source)
            }
            (Self::Quads, _) => {
                slaves(Triples::<T, 4> { source: source.clone(), filter: filter()? }, source)
            }
            (Self::FilterPairs, _) => pairs!(FilterLink(filter()?)),
            (Self::Slopes { spacing }, Structure::Polynomial(polynomial)) => {
                slaves(Slopes::new(source, polynomial, *spacing)?, source)
            }
            (Self::Triples, _) => {
                slaves(Triples::<T, 3> { source: source.clone(), filter: filter()? }, source)
            }
            (Self::Runs, Structure::RobustPnPotts(robust)) => {
                slaves(Runs::<T, 0>::new(source, Some(robust))?, source)
            }
            (Self::Runs, _) if source.traversal.cross_section(0).1 == 3 => {
                slaves(Runs::<T, 3>::new(source, None)?, source)
            }
            (Self::Runs, _) => slaves(Runs::<T, 0>::new(source, None)?, source),
            (Self::Counts, Structure::Count(count)) => {
                let sizes = chains.iter().map(|chain| term.cliques.size_of(chain.0 as usize));
                slaves(Counts::new(source, count, sizes.max().unwrap_or(0))?, source)
            }
            (Self::LabelFactors(factors), _) => Box::new(factors.clone()),
            (Self::CountFactors, Structure::Count(count)) => {
                Box::new(CountFactors::new(source, count.label, chains))
            }
            (Self::PatternPaths(automaton), _) => {
                slaves(PatternPaths::new(source, automaton.clone())?, source)
            }
            _ => unreachable!("the form was chosen for this structure"),
        })
    }
}
