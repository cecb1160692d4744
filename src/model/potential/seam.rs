use super::distance::bind_truncation;
use super::{Clique, CliqueCost, Site, Structure};
use crate::base::error::{Result, ensure};
use crate::base::number::lesser;
use crate::model::costs::Costs;
use crate::model::domain::Domain;
use crate::model::nodes::Label;
use crate::model::span::Span;
use crate::model::vectors::Points;

/// The cost of a photomontage (Agarwala and others, 2004), in which a label is a source image and
/// its vector at a node is that source's colour there.
///
/// A pair with labels `a != b` pays `penalty`, and `min(scale * |v[n, a] - v[n, b]|, cap)` at each
/// of its two nodes `n`. The norm is Euclidean, so the cost is a metric on the labels.
#[derive(Clone, Debug)]
pub struct Seam {
    pub(crate) scale: Costs,
    pub(crate) cap: Costs,
    pub(crate) penalty: Costs,
    /// No two labels are further apart, before the scale.
    pub(crate) largest: f64,
}

impl Seam {
    /// A seam with no cap and no penalty. `scale` is a number, or one per clique.
    pub fn new(scale: impl Into<Costs>) -> Self {
        Self { scale: scale.into(), cap: f64::INFINITY.into(), penalty: 0.0.into(), largest: 0.0 }
    }

    /// Sets the most that each side of a seam pays: a number, or one per clique.
    pub fn cap(self, cap: impl Into<Costs>) -> Self {
        Self { cap: cap.into(), ..self }
    }

    /// Sets what a seam pays even where its sources agree: a number, or one per clique.
    pub fn penalty(self, penalty: impl Into<Costs>) -> Self {
        Self { penalty: penalty.into(), ..self }
    }

    /// The cost of a pair whose `nodes` take `labels`. `points` are the domain's.
    #[inline(always)]
    pub(crate) fn pair(
        &self,
        points: Points,
        clique: usize,
        nodes: [u32; 2],
        labels: [Label; 2],
    ) -> f64 {
        if labels[0] == labels[1] {
            return 0.0;
        }
        let (scale, cap) = (self.scale.at(clique), self.cap.at(clique));
        let side = |node| lesser(scale * points.sum_over([node; 2], labels, |d| d * d).sqrt(), cap);
        side(nodes[0]) + side(nodes[1]) + self.penalty.at(clique)
    }
}

impl CliqueCost for Seam {
    fn structure(&self) -> Structure<'_> {
        Structure::Seam(self)
    }

    fn place(&mut self, site: &Site) -> Result<()> {
        ensure!(
            site.domain.vectors.is_some() || !site.domain.values.is_default,
            "potential",
            "Seam compares the sources' colours, so the model needs vectors or values"
        );
        ensure!(
            site.domain.vectors.as_ref().is_none_or(|vectors| !vectors.has_gaps),
            "vectors",
            "Seam reads a neighbour's label at each node, so they must be finite beyond label_counts too"
        );
        site.require_size(self.name(), 2)?;
        let squares = site.domain.widths().into_iter().map(|width| width * width);
        self.largest = squares.sum::<f64>().sqrt() * (1.0 + 1e-12);
        bind_truncation(&mut self.scale, &mut self.cap, self.largest, site)?;
        self.penalty.bind("penalty", site.grid, &[])?;
        self.penalty.require("penalty", "finite and at least 0", |penalty| {
            (0.0..f64::INFINITY).contains(&penalty)
        })
    }

    #[inline(always)]
    fn cost(&self, clique: &Clique, labels: &[Label]) -> f64 {
        let nodes = [clique.members[0], clique.members[1]];
        self.pair(clique.domain.points(), clique.index, nodes, [labels[0], labels[1]])
    }

    #[inline]
    fn span(&self, clique: usize, _size: usize) -> Span {
        let side = lesser(self.scale.at(clique) * self.largest, self.cap.at(clique));
        Span::of(&[0.0, 2.0 * side + self.penalty.at(clique)])
    }

    /// Square roots have no common divisor worth knowing.
    fn grain(&self, _domain: &Domain) -> f64 {
        0.0
    }

    fn is_sparse(&self) -> bool {
        false
    }

    fn is_shared(&self) -> bool {
        false
    }
}
