use super::{Clique, CliqueCost, Site, Structure};
use crate::base::error::{Result, ensure};
use crate::model::domain::Domain;
use crate::model::nodes::Label;
use crate::model::span::Span;

/// Forbids any two nodes of the clique to take the same label.
#[derive(Clone, Debug)]
pub struct AllDifferent {
    pub(crate) free: Option<Label>,
}

impl AllDifferent {
    /// Any number of nodes may take the label `free`, which usually means "unmatched".
    pub fn new(free: Option<Label>) -> Self {
        Self { free }
    }
}

impl CliqueCost for AllDifferent {
    fn structure(&self) -> Structure<'_> {
        Structure::AllDifferent(self)
    }

    fn place(&mut self, site: &Site) -> Result<()> {
        let (free, labels) = (self.free.unwrap_or(0), site.domain.labels);
        ensure!((free as usize) < labels, "free", "is {free}, but there are {labels} labels");
        Ok(())
    }

    fn cost(&self, _clique: &Clique, labels: &[Label]) -> f64 {
        let mut taken: Vec<Label> =
            labels.iter().copied().filter(|&label| Some(label) != self.free).collect();
        taken.sort_unstable();
        if taken.windows(2).any(|pair| pair[0] == pair[1]) { f64::INFINITY } else { 0.0 }
    }

    #[inline]
    fn span(&self, _clique: usize, size: usize) -> Span {
        Span { least: 0.0, most: 0.0, forbids: size > 1 }
    }

    fn grain(&self, _domain: &Domain) -> f64 {
        f64::INFINITY
    }

    fn is_sparse(&self) -> bool {
        false
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn shrinks(&self) -> bool {
        true
    }

    fn is_symmetric(&self) -> bool {
        true
    }
}
