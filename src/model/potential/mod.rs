//! What a clique costs.
//!
//! A new potential is one file here that implements [`CliqueCost`], and a variant of [`Structure`].

mod all_different;
mod cardinality;
mod distance;
mod filter;
mod label_costs;
mod patterns;
mod pn_potts;
mod polynomial;
mod potts;
mod robust;
mod seam;
mod site;
mod structure;
mod table;
mod taps;
mod value_potts;

use std::fmt::Debug;
use std::ops::{ControlFlow, Range};

pub use self::all_different::AllDifferent;
pub use self::cardinality::Cardinality;
pub use self::distance::Distance;
pub use self::filter::TruncatedFilter;
pub use self::label_costs::LabelCosts;
pub use self::patterns::Patterns;
pub use self::pn_potts::PnPotts;
pub use self::polynomial::PiecewisePolynomial;
pub use self::potts::Potts;
pub use self::robust::RobustPnPotts;
pub use self::seam::Seam;
pub use self::site::Site;
pub use self::structure::Structure;
pub use self::table::Table;
pub use self::taps::Taps;
pub use self::value_potts::ValuePotts;
use super::domain::Domain;
use super::energy;
use super::nodes::Label;
use super::span::Span;
use super::summary::Summary;
use super::term::Term;
use crate::base::error::Result;

/// Any one of the potentials, each of which converts into it.
#[derive(Debug)]
pub struct Potential(pub(super) Box<dyn CliqueCost>);

impl<P: CliqueCost> From<P> for Potential {
    fn from(potential: P) -> Self {
        Self(Box::new(potential))
    }
}

impl Clone for Potential {
    fn clone(&self) -> Self {
        self.0.structure().to_potential()
    }
}

/// Receives patterns one at a time, and may stop the listing.
pub type PatternSink<'a> = &'a mut dyn FnMut(&[Label]) -> ControlFlow<()>;

/// The costs of a term's cliques, before weights.
///
/// Every potential is also a sparse set of patterns with a default cost. That view is enough to
/// solve it; slaves have faster kernels for the potentials that they know.
pub trait CliqueCost: Debug + Send + Sync + 'static {
    /// What engines may rely on, beyond the costs.
    fn structure(&self) -> Structure<'_>;

    /// The potential's name, for messages.
    fn name(&self) -> &'static str {
        self.structure().name()
    }

    /// Checks the arguments against the cliques, and binds arrays to them. Called once, first.
    fn place(&mut self, site: &Site) -> Result<()>;

    fn cost(&self, clique: &Clique, labels: &[Label]) -> f64;

    /// Bounds on the costs of a clique of `size` nodes. They need not be reached.
    fn span(&self, clique: usize, size: usize) -> Span;

    /// A power of two that divides every finite cost, or 0 if none is known.
    fn grain(&self, domain: &Domain) -> f64;

    /// Whether all cliques of one size have the same costs.
    fn is_shared(&self) -> bool;

    /// Whether the order of a clique's members makes no difference.
    fn is_symmetric(&self) -> bool {
        false
    }

    /// Whether a masked node only leaves its clique. Other cliques vanish with any of their nodes.
    fn shrinks(&self) -> bool {
        false
    }

    /// The cost of whatever [`patterns`](Self::patterns) leaves out.
    fn default_cost(&self, _clique: usize) -> f64 {
        f64::INFINITY
    }

    /// Lists, once each, the labellings that may cost something other than the default.
    fn patterns(&self, clique: &Clique, sink: PatternSink) -> ControlFlow<()> {
        all_tuples(&vec![clique.domain.labels; clique.members.len()], sink)
    }

    /// Whether [`patterns`](Self::patterns) usually lists far fewer than all labellings.
    fn is_sparse(&self) -> bool {
        true
    }

    /// Whether all cliques of one size list the same patterns.
    fn shares_patterns(&self) -> bool {
        true
    }

    /// The patterns' costs in the order listed, if they are stored that way.
    fn pattern_costs(&self, _clique: usize) -> Option<&[f64]> {
        None
    }

    /// Writes the costs of the cliques from `first` on, under a labelling of the whole model. It is
    /// here so that each potential gets a loop with its `cost` inlined.
    fn write_costs(&self, term: &Term, first: usize, labelling: &[Label], costs: &mut [f64]) {
        energy::write_costs(
            term,
            first,
            labelling,
            costs,
            #[inline(always)]
            |clique, labels| self.cost(clique, labels),
        );
    }

    /// Here for the same reason, with `span` inlined.
    fn summarise(&self, term: &Term, cliques: Range<usize>) -> Summary {
        Summary::of_cliques(self, term, cliques)
    }
}

/// One clique of a term.
#[derive(Clone, Copy, Debug)]
pub struct Clique<'a> {
    pub index: usize,
    pub members: &'a [u32],
    pub domain: &'a Domain,
}

/// Lists every tuple below `counts`, the last place changing fastest.
pub fn all_tuples(counts: &[usize], sink: PatternSink) -> ControlFlow<()> {
    let mut labels = vec![0; counts.len()];
    loop {
        sink(&labels)?;
        let Some(place) = (0..counts.len()).rfind(|&i| labels[i] as usize + 1 < counts[i]) else {
            return ControlFlow::Continue(());
        };
        labels[place] += 1;
        labels[place + 1..].fill(0);
    }
}

/// Zero if all labels agree. In a noisy labelling, an early exit would be mispredicted.
#[inline(always)]
fn dissent(labels: &[Label]) -> u32 {
    labels.iter().fold(0, |bits, label| bits | (label ^ labels[0]))
}

/// Lists the labellings in which all of a clique's nodes agree.
fn uniform_tuples(clique: &Clique, sink: PatternSink) -> ControlFlow<()> {
    (0..clique.domain.labels as Label)
        .try_for_each(|label| sink(&vec![label; clique.members.len()]))
}
