//! One normal form for the many ways to write an energy, so that speed and proofs do not depend on
//! which was used.
//!
//! The normal form has the same nodes and labels, and gives every labelling its energy less a
//! constant, so it also serves for probabilities. [`Presolved::reduced`] keeps only the minimum.
//!
//! | Rule | File |
//! |---|---|
//! | Alike lists of cliques become one term | `merge` |
//! | Counts or pairs that keep labels apart become `AllDifferent` | `different` |
//! | Tables of a Potts or a distance term become that potential | `recognise` |
//! | Lists that lie on a grid become windows | `grid` |
//! | Terms on one node join the unary costs, and large constants are taken out | `constants` |
//! | The few nodes with many labels keep their best responses | `widths` |

mod constants;
mod different;
mod grid;
mod merge;
mod parameters;
mod recognise;
mod widths;

use std::sync::Arc;

use self::constants::Constant;
use crate::base::error::Result;
use crate::base::number::round_up;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::domain::Domain;
use crate::model::nodes::Label;
use crate::model::survey::Survey;
use crate::model::term::Term;

/// Which rules may be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    All,
    /// Only those that leave the slaves of a named decomposition as they are.
    KeepPlacements,
}

/// What the rules make of a model's terms. It outlasts changes to the unary costs, so that a
/// re-solve meets the same terms and can keep what it built from them.
pub struct NormalTerms {
    given: Vec<Arc<Term>>,
    allowed: Rules,
    /// The domain of `terms`, if it has another shape than the model's.
    grid: Option<Arc<Domain>>,
    terms: Vec<Arc<Term>>,
    /// The terms on one node each, which are not among `terms`.
    singles: Vec<Arc<Term>>,
    constant: Constant,
    is_shifted: bool,
    used: Vec<&'static str>,
}

impl NormalTerms {
    /// Once `interrupt` is due, rules that only gain speed are left out.
    fn new(original: &Model, allowed: Rules, interrupt: &Interrupt) -> Result<Self> {
        let (mut model, mut constant, mut used) =
            (original.with_terms(original.terms.clone()), Constant::default(), Vec::new());
        let mut note = |rule, has_changed: bool| used.extend(has_changed.then_some(rule));
        note("merged terms", merge::merge(&mut model, interrupt)?);
        let mut singles =
            Vec::from_iter(model.terms.extract_if(.., |term| term.cliques.size() == Some(1)));
        note("one-node terms", !singles.is_empty());
        constants::shift_terms(&mut singles, &model.nodes, 0.0, &mut constant)?;
        if allowed == Rules::All {
            note("all different", different::gather(&mut model, interrupt)?);
            note("recognised tables", recognise::recognise(&mut model, &mut constant, interrupt)?);
            note("grid", grid::lay_on_grid(&mut model, interrupt)?);
        }
        let grid = (model.shape() != original.shape()).then_some(model.nodes.domain);
        let (given, terms) = (original.terms.clone(), model.terms);
        Ok(Self { given, allowed, grid, terms, singles, constant, is_shifted: false, used })
    }
}

/// A model that the engines solve in place of the user's, and the way back.
pub struct Presolved<'a> {
    pub original: &'a Model,
    pub model: Model,
    pub survey: Survey,
    /// The names of the rules that changed something.
    pub rules: Vec<&'static str>,
    /// What the original's energies have more.
    constant: Constant,
    /// The nodes whose labels are numbered anew, each with the original's labels.
    renumbered: widths::Kept,
}

impl<'a> Presolved<'a> {
    /// The normal form. `kept` holds the last call's terms, and receives this one's.
    pub fn new(
        original: &'a Model,
        allowed: Rules,
        kept: &mut Option<NormalTerms>,
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let serves = |kept: &NormalTerms| {
            kept.allowed == allowed && original.has_terms(&kept.given) && !kept.given.is_empty()
        };
        let mut normal = match kept.take().filter(serves) {
            Some(normal) => normal,
            None => NormalTerms::new(original, allowed, interrupt)?,
        };
        let mut model = original.with_terms(normal.terms.clone());
        normal.grid.iter().for_each(|grid| model.nodes.domain = grid.clone());
        let mut constant = Constant::default();
        constant.add(1.0, std::mem::take(&mut model.constant));
        if !normal.singles.is_empty() {
            constants::shift_rows(&mut model.nodes, &normal.singles, &mut constant)?;
        }
        let mut survey = model.survey();
        let harmless = constants::harmless_floor(&model, &survey);
        if let Some(harmless) = harmless {
            if !std::mem::replace(&mut normal.is_shifted, true) {
                constants::shift_terms(
                    &mut normal.terms,
                    &model.nodes,
                    harmless,
                    &mut normal.constant,
                )?;
                model = model.with_terms(normal.terms.clone());
            }
            constants::shift_rows(&mut model.nodes, &[], &mut constant)?;
            survey = model.survey();
        }
        constant.merge(normal.constant);
        if constant.value() == f64::INFINITY {
            (model.constant, survey.floor, survey.rounding) = (f64::INFINITY, f64::INFINITY, 0.0);
        } else {
            model.ceiling = constant.taken_from(original.ceiling);
        }
        let rules = normal.used.iter().copied().chain(harmless.map(|_| "constants")).collect();
        *kept = (!interrupt.is_due()).then_some(normal);
        Ok(Self { original, model, survey, rules, constant, renumbered: widths::Kept::new() })
    }

    /// The labelling to start from: `init` where its labels are allowed, else the cheapest.
    pub fn start(&mut self, init: Option<Vec<Label>>) -> Vec<Label> {
        let mut labels = std::mem::take(&mut self.survey.cheapest);
        for ((label, given), node) in labels.iter_mut().zip(init.into_iter().flatten()).zip(0..) {
            if self.model.nodes.cost(node, given) < f64::INFINITY {
                *label = given;
            }
        }
        labels
    }

    /// A smaller model with the same minimum, if there is one. `start` becomes a labelling of it
    /// that is no worse.
    pub fn reduced(&self, start: &mut [Label], interrupt: &Interrupt) -> Result<Option<Self>> {
        if self.survey.floor == f64::INFINITY {
            return Ok(None);
        }
        let Some((model, renumbered)) = widths::narrow(&self.model, start, interrupt)? else {
            return Ok(None);
        };
        let (survey, rules) = (model.survey(), [&self.rules[..], &["fewer labels"]].concat());
        Ok(Some(Self { model, survey, rules, renumbered, ..*self }))
    }

    /// The original's energy for one of this model's, up to rounding.
    pub fn energy(&self, energy: f64) -> f64 {
        self.constant.added_to(energy)
    }

    /// A bound on the original for one on this model.
    pub fn bound(&self, bound: f64) -> f64 {
        self.constant.added_to(bound) - self.constant.rounding(bound)
    }

    /// Turns a final labelling into the original's, and makes its figures exact.
    pub fn restore(
        &self,
        labels: &mut [Label],
        energy: &mut f64,
        bound: &mut f64,
        is_optimal: bool,
    ) {
        for (node, kept) in &self.renumbered {
            labels[*node as usize] = kept[labels[*node as usize] as usize];
        }
        if energy.is_finite() && (!self.rules.is_empty() || self.original.constant != 0.0) {
            *energy = self.original.energy_of(labels);
            if is_optimal && *bound < *energy {
                *bound = round_up(*bound, self.original.grain());
            }
            *bound = bound.min(*energy);
        }
    }
}
