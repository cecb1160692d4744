//! Engines for hard constraints on many nodes at once. See docs/constraints.md.
//!
//! [`Matchings`] and [`Flow`] minimise any unary costs exactly under their constraints. That
//! bounds the energy, and with the [`Gradient`] of the other terms it also improves a labelling.
//! [`Multipliers`] instead keeps the other terms, and moves the counts into the objective.

mod assignment;
mod auction;
mod flow;
mod gradient;
mod matchings;
mod multipliers;

pub use self::flow::Flow;
pub use self::gradient::Gradient;
pub use self::matchings::Matchings;
pub use self::multipliers::Multipliers;
use crate::base::error::Result;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::nodes::Label;
use crate::model::potential::Structure;
use crate::model::term::{Term, weighted};

/// Writes a node's cost for each label.
pub type Rows<'a> = &'a (dyn Fn(u32, &mut [f64]) + Sync);

/// How closely a minimum is wanted.
#[derive(Clone, Copy)]
pub enum Aim {
    /// With a bound. Costs more than `cap` above their node's least need not be told apart.
    Proof { cap: f64, is_whole: bool },
    /// Only for its labelling, which may be a little off.
    Direction,
}

/// What minimising some unary costs under constraints gave.
pub struct Minimum {
    /// A labelling that meets the constraints, if one was found.
    pub labels: Option<Vec<Label>>,
    /// No labelling's unary costs and constraints are less far above the sum of their least values,
    /// in exact arithmetic. It is `inf` if the constraints cannot be met.
    pub excess: f64,
    /// How much of the excess rounding may have lost.
    pub margin: f64,
    pub work: u64,
}

/// Constraints under which unary costs are easy to minimise.
pub trait Tractable: Send {
    /// Whether a term is among the constraints, with all its cliques.
    fn covers(&self, term: &Term) -> bool;

    /// Minimises `rows` under the constraints.
    ///
    /// # Errors
    ///
    /// If memory is short or the interrupt is due.
    fn minimise(&self, rows: Rows, aim: Aim, interrupt: &Interrupt) -> Result<Minimum>;
}

/// One clique of a cardinality term.
pub struct Count {
    /// The term and the clique.
    pub id: (usize, usize),
    pub members: Vec<u32>,
    /// The label that is counted. With two labels, that is always 1.
    pub label: Label,
    /// The weighted cost of each count.
    pub costs: Vec<f64>,
}

/// The counts that have a weight.
fn counts(model: &Model) -> impl Iterator<Item = Count> {
    let terms = model.terms.iter().enumerate().filter_map(|(index, term)| match term.structure() {
        Structure::Count(count) => Some((index, term, count)),
        _ => None,
    });
    terms.flat_map(move |(index, term, count)| {
        let cliques = (0..term.cliques.count()).filter(|&clique| term.weights.at(clique) != 0.0);
        cliques.map(move |clique| {
            let members = term.cliques.members(clique, &mut Vec::new()).to_vec();
            let given = count.costs.row(clique)[..=members.len()].iter();
            let mut costs = Vec::from_iter(given.map(|&at| weighted(term.weights.at(clique), at)));
            let label = if model.labels() == 2 { 1 } else { count.label };
            if label != count.label {
                costs.reverse();
            }
            Count { id: (index, clique), members, label, costs }
        })
    })
}
