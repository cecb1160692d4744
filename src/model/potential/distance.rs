use super::{Clique, CliqueCost, Site, Structure};
use crate::base::error::{Result, ensure};
use crate::base::number::lesser;
use crate::model::costs::{Costs, MAX_MAGNITUDE};
use crate::model::domain::Domain;
use crate::model::nodes::Label;
use crate::model::span::Span;
use crate::model::vectors::Points;

/// `min(scale * sum(|v[p] - v[q]|^power), cap)` for the vectors of a pair's labels, or for their
/// values if the model has no vectors.
#[derive(Clone, Debug)]
pub struct Distance {
    pub(crate) scale: Costs,
    pub(crate) cap: Costs,
    pub(crate) power: f64,
    /// No two labels are further apart, before the scale.
    pub(crate) largest: f64,
    shared_points: bool,
}

impl Distance {
    /// The L1 distance, with no cap. `scale` is a number, or one per clique.
    pub fn new(scale: impl Into<Costs>) -> Self {
        let (scale, cap) = (scale.into(), f64::INFINITY.into());
        Self { scale, cap, power: 1.0, largest: 0.0, shared_points: true }
    }

    /// Sets the most that a pair pays: a number, or one per clique.
    pub fn cap(self, cap: impl Into<Costs>) -> Self {
        Self { cap: cap.into(), ..self }
    }

    /// Sets the power of each coordinate's difference: 2 gives the squared Euclidean distance.
    pub fn power(self, power: f64) -> Self {
        Self { power, ..self }
    }

    /// What one coordinate's difference adds, before the scale.
    #[inline(always)]
    pub(crate) fn of_difference(&self, difference: f64) -> f64 {
        match self.power {
            1.0 => difference.abs(),
            2.0 => difference * difference,
            power => difference.abs().powf(power),
        }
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
        let distance = points.sum_over(nodes, labels, |difference| self.of_difference(difference));
        lesser(self.scale.at(clique) * distance, self.cap.at(clique))
    }
}

/// Binds the two arguments of `min(scale * distance, cap)`, for distances up to `largest`.
pub(super) fn bind_truncation(
    scale: &mut Costs,
    cap: &mut Costs,
    largest: f64,
    site: &Site,
) -> Result<()> {
    ensure!(
        largest <= MAX_MAGNITUDE,
        "potential",
        "distances between labels reach {largest:e}, above the limit of {MAX_MAGNITUDE:e}"
    );
    cap.bind("cap", site.grid, &[])?;
    cap.require("cap", "at least 0", |cap| cap >= 0.0)?;
    scale.bind("scale", site.grid, &[])?;
    scale.require("scale", "0 to 1e50", |scale| (0.0..=1e50).contains(&scale))
}

impl CliqueCost for Distance {
    fn structure(&self) -> Structure<'_> {
        Structure::Distance(self)
    }

    fn place(&mut self, site: &Site) -> Result<()> {
        let power = self.power;
        ensure!(power > 0.0 && power.is_finite(), "power", "must be above 0, but is {power}");
        site.require_size(self.name(), 2)?;
        let widths = site.domain.widths().into_iter();
        self.largest = widths.map(|width| self.of_difference(width)).sum::<f64>() * (1.0 + 1e-12);
        self.shared_points = site.domain.points().is_shared();
        bind_truncation(&mut self.scale, &mut self.cap, self.largest, site)
    }

    #[inline(always)]
    fn cost(&self, clique: &Clique, labels: &[Label]) -> f64 {
        let nodes = [clique.members[0], clique.members[1]];
        self.pair(clique.domain.points(), clique.index, nodes, [labels[0], labels[1]])
    }

    #[inline]
    fn span(&self, clique: usize, _size: usize) -> Span {
        Span::of(&[0.0, lesser(self.scale.at(clique) * self.largest, self.cap.at(clique))])
    }

    fn grain(&self, domain: &Domain) -> f64 {
        let distance = match self.power {
            1.0 | 2.0 => self.of_difference(domain.points().grain()),
            _ => 0.0,
        };
        self.cap.grain().min(self.scale.grain() * distance)
    }

    fn is_sparse(&self) -> bool {
        false
    }

    fn is_shared(&self) -> bool {
        self.scale.is_shared() && self.cap.is_shared() && self.shared_points
    }

    fn is_symmetric(&self) -> bool {
        self.shared_points
    }
}
