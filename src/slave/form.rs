//! Choosing the fastest kernel that is exact for a term.

use std::sync::Arc;

use super::automaton::Automaton;
use super::chain::{
    Counts, Filter, FilterLink, Graph, Pairs, PottsLink, RampLink, Runs, Slopes, Source, TableLink,
    Triples, filter_work, slaves, triples_work,
};
use super::{Hubs, Slaves};
use crate::base::error::Result;
use crate::base::threads::Interrupt;
use crate::kernel::{Real, Vectors};
use crate::model::potential::Structure;
use crate::model::term::Term;

/// With shared values and more labels than this, a filter's patterns are fewer than its triples.
const DENSE_LABELS: usize = 64;

/// Which kernel a family uses.
pub enum Form {
    PottsPairs,
    RampPairs { spacing: f64 },
    TablePairs,
    FilterPairs,
    Slopes { spacing: f64 },
    Triples,
    Runs,
    Counts,
    Hubs,
    Graph(Arc<Automaton>),
}

impl Form {
    /// The form for `chains`, as a family lists them.
    pub fn choose(source: &Source, chains: &[(u32, u32)], interrupt: &Interrupt) -> Result<Self> {
        if let Some(form) = Self::special(source) {
            return Ok(form);
        }
        let cliques: Vec<u32> = match source.course.strips {
            Some(_) => (0..source.term.cliques.count() as u32).collect(),
            None => chains.iter().map(|chain| chain.0).collect(),
        };
        Ok(Self::Graph(Arc::new(Automaton::new(
            &source.term,
            &source.course,
            &cliques,
            interrupt,
        )?)))
    }

    fn special(source: &Source) -> Option<Self> {
        let term = &source.term;
        let line = term.cliques.size().filter(|_| source.course.is_line());
        let (taps, is_polynomial) = match term.structure() {
            Structure::Count(_) => return Some(Self::Counts),
            Structure::Potts(_) if line == Some(2) && Self::has_runs(term) => {
                return Some(Self::PottsPairs);
            }
            _ if Self::has_runs(term) => return Some(Self::Runs),
            Structure::Table(_) if line == Some(2) => return Some(Self::TablePairs),
            Structure::Polynomial(polynomial) => (&polynomial.taps, true),
            Structure::Filter(filter) => (&filter.taps, false),
            _ => return None,
        };
        let order = &source.course.order;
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
        match (line?, spacing) {
            (2, Some(spacing)) if !is_polynomial && taps.filter[0] == -taps.filter[1] => {
                Some(Self::RampPairs { spacing })
            }
            (2, _) => Some(Self::FilterPairs),
            (3, Some(spacing)) if is_polynomial => Some(Self::Slopes { spacing }),
            (3, _) if dense => Some(Self::Triples),
            _ => None,
        }
    }

    /// Whether one kernel serves all of the term's cliques, whatever their size and order.
    pub fn is_symmetric_for(term: &Term) -> bool {
        term.is_count() || Self::has_runs(term)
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
            Self::PottsPairs | Self::RampPairs { .. } | Self::TablePairs | Self::FilterPairs
        )
    }

    /// For a filter, the form that takes a shortlist of labels for each node, and a slot's work.
    pub fn narrowed(&self, vectors: Vectors) -> Option<(Self, usize)> {
        match self {
            Self::RampPairs { .. } | Self::FilterPairs => {
                Some((Self::FilterPairs, filter_work(vectors.stride, vectors)))
            }
            Self::Slopes { .. } | Self::Triples => {
                Some((Self::Triples, triples_work(vectors.stride, vectors)))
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
            (Self::FilterPairs, _) => pairs!(FilterLink(filter()?)),
            (Self::Slopes { spacing }, Structure::Polynomial(polynomial)) => {
                slaves(Slopes::new(source, polynomial, *spacing)?, source)
            }
            (Self::Triples, _) => {
                slaves(Triples { source: source.clone(), filter: filter()? }, source)
            }
            (Self::Runs, Structure::RobustPnPotts(robust)) => {
                slaves(Runs::<T, 0>::new(source, Some(robust))?, source)
            }
            (Self::Runs, _) if source.course.cross_section(0).1 == 3 => {
                slaves(Runs::<T, 3>::new(source, None)?, source)
            }
            (Self::Runs, _) => slaves(Runs::<T, 0>::new(source, None)?, source),
            (Self::Counts, Structure::Count(count)) => {
                let sizes = chains.iter().map(|chain| term.cliques.size_of(chain.0 as usize));
                slaves(Counts::new(source, count, sizes.max().unwrap_or(0))?, source)
            }
            (Self::Hubs, Structure::Count(count)) => {
                Box::new(Hubs::new(source, count.label, chains))
            }
            (Self::Graph(automaton), _) => slaves(Graph::new(source, automaton.clone()), source),
            _ => unreachable!("the form was chosen for this structure"),
        })
    }
}
