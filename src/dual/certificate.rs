//! Bounds that hold in exact arithmetic.
//!
//! The multipliers are taken as they are, except that a node's first slot gets whatever makes them
//! sum to the unary cost. The slaves are then solved in `f64`. Rounded addition is monotone, so a
//! computed minimum is at most the rounded sum along the true shortest path. That sum is off by at
//! most one rounding per operation on its terms' magnitudes, which the margin covers.

use std::sync::Mutex;

use super::Dual;
use super::layout::Block;
use super::sweep::{Engine, Halos, Visit, wavefront};
use crate::base::error::Result;

use super::tuning::caching::MAX_EXACT_HALOS;
use crate::base::number::{Sum, lesser};
use crate::base::threads::{Interrupt, lock};
use crate::kernel::{Job, Lanes, Real, zip};
use crate::model::survey::Survey;
use crate::slave::{Action, Direction, Family, Offset};

/// No kernel rounds more often than this on one path through one slot.
const ROUNDINGS_PER_SLOT: f64 = 8.0;

/// A lower bound on the optimum.
#[derive(Clone, Copy, Debug)]
pub struct Certificate {
    pub bound: f64,
    /// What was taken off to allow for rounding.
    pub margin: f64,
}

/// What the last certificate found, so that the next need only visit blocks that have changed.
pub(super) struct CertificateCache {
    /// Nothing if it would take too much memory to keep.
    pub halos: Option<Halos<f64>>,
    /// Each block's total, and the sum of its slots' most negative multipliers.
    totals: Vec<(Offset, f64)>,
    pub outdated: Vec<bool>,
}

impl CertificateCache {
    pub fn new(blocks: &[Block]) -> Self {
        let len: usize = blocks.iter().map(|block| block.schedule.borders[0].len()).sum();
        let halos = (len <= MAX_EXACT_HALOS).then(|| Halos::new(blocks.len()));
        Self {
            halos,
            totals: vec![Default::default(); blocks.len()],
            outdated: vec![true; blocks.len()],
        }
    }

    pub fn outdate(&mut self, blocks: impl Iterator<Item = usize>) {
        blocks.for_each(|block| self.outdated[block] = true);
    }
}

impl Dual {
    /// The dual's value, or nothing if it was interrupted.
    pub fn certify(&self, survey: &Survey, interrupt: &Interrupt) -> Result<Option<Certificate>> {
        let mut certified = lock(&self.certified);
        let CertificateCache { halos: kept, totals, outdated } = &mut *certified;
        let (blocks, passing) = (&self.layout.blocks, Halos::new(self.blocks()));
        let entries = Mutex::new((&mut *totals, outdated));
        let halos = kept.as_ref().unwrap_or(&passing);
        let is_due = |block: usize| kept.is_none() || lock(&entries).1[block];
        let done = self.exact_pass(
            (halos, Direction::Reverse),
            is_due,
            interrupt,
            |visit, rows, negative_part| {
                let index = visit.index;
                let total = visit.pass(Action::Total, Direction::Reverse, rows);
                let before = halos.sent(index, 0).clone();
                visit.send(Direction::Reverse);
                let has_changed = before != *halos.sent(index, 0);
                let (totals, outdated) = &mut *lock(&entries);
                (totals[index], outdated[index]) = ((total, negative_part), false);
                blocks[index]
                    .neighbours(0)
                    .for_each(|successor| outdated[successor] |= has_changed);
                if kept.is_none() {
                    halos.discard(blocks, index, Direction::Reverse);
                }
            },
        )?;
        let (mut offsets, negative_parts): (Vec<Offset>, Vec<f64>) = totals.iter().copied().unzip();
        let engine = self.exact_engine()?;
        Ok(done.map(|()| {
            offsets.extend(self.factor_index.totals(engine));
            self.bound(engine, survey, &offsets, negative_parts.iter().sum())
        }))
    }

    /// The bound from the blocks' totals, given the sum of each slot's most negative multiplier.
    pub(super) fn bound<T: Real>(
        &self,
        engine: &Engine<T>,
        survey: &Survey,
        totals: &[Offset],
        negative_part: f64,
    ) -> Certificate {
        let value = Sum::from_iter(totals.iter().map(|total| total.sum)).value();
        if value == f64::INFINITY {
            return Certificate { bound: value, margin: 0.0 };
        }
        let magnitude =
            totals.iter().map(|total| total.magnitude).sum::<f64>() + 2.0 * negative_part;
        let paths = self.families.iter().any(Family::has_paths).then(|| self.layout.depth());
        // A global factor's sums are compensated, so it rounds no more than one slot does.
        let chains = zip!(&self.families, &engine.slaves)
            .filter(|(_, slaves)| slaves.global_factors().is_none());
        let longest = chains.map(|(family, _)| family.longest).chain(paths).fold(1, usize::max);
        let schedules = self.layout.blocks.iter().map(|block| &block.schedule);
        let summands = schedules.map(|each| each.widest + each.levels()).max().unwrap_or(0);
        let share =
            ROUNDINGS_PER_SLOT * longest as f64 * T::EPSILON + summands as f64 * f64::EPSILON;
        let kernels: f64 = engine.slaves.iter().map(|slaves| slaves.error()).sum();
        let margin = (share / 2.0 * magnitude + kernels) / self.settings.unit + survey.rounding;
        Certificate { bound: survey.floor + (value / self.settings.unit - margin), margin }
    }

    fn exact_engine(&self) -> Result<&Engine<f64>> {
        if let Some(engine) = self.exact.get() {
            return Ok(engine);
        }
        let engine = Engine::new(&self.families, self.engine.vectors)?;
        Ok(self.exact.get_or_init(|| engine))
    }

    /// Calls `job` in each block that is due, with its exact multipliers and the sum of their
    /// negative parts. Returns nothing if it was interrupted.
    pub(super) fn exact_pass(
        &self,
        (halos, direction): (&Halos<f64>, Direction),
        is_due: impl Fn(usize) -> bool + Sync,
        interrupt: &Interrupt,
        job: impl Fn(&mut Visit<f64>, &[f64], f64) + Sync,
    ) -> Result<Option<()>> {
        let (engine, blocks) = (self.exact_engine()?, &self.layout.blocks);
        engine.reserve(blocks, true)?;
        let all: Vec<usize> = (0..blocks.len()).collect();
        let visited =
            wavefront((engine, halos), blocks, (&all, direction), interrupt, |mut visit| {
                if is_due(visit.index) {
                    let block = visit.block;
                    let mut buffer = visit.memory.rows.take().expect("reserved with rows");
                    let rows = &mut buffer[..block.slots() * engine.vectors.stride];
                    let negative_part =
                        engine.vectors.run(Widen { dual: self, index: visit.index, rows });
                    job(&mut visit, rows, negative_part);
                    visit.memory.rows = Some(buffer);
                }
            });
        Ok(visited.map(drop))
    }
}

/// Writes a block's exact multipliers, and returns the sum of each slot's most negative one.
struct Widen<'a> {
    dual: &'a Dual,
    index: usize,
    rows: &'a mut [f64],
}

impl Job<f64> for Widen<'_> {
    type Output = f64;
    const LIGHT: bool = true;

    #[inline(always)]
    fn run(self, v: impl Lanes<f64>) -> f64 {
        let Self { dual, index, rows } = self;
        let (block, narrow) = (&dual.layout.blocks[index], dual.rows(index));
        // In a layout by chains, a node's slots are in several blocks.
        let multipliers = if dual.layout.is_by_chains() { dual.multipliers.all() } else { &narrow };
        let (stride, mut negative_part) = (v.stride(), v.splat(0.0));
        for (node, members) in block.nodes() {
            let (siblings, base) = dual.layout.siblings(block, node, members);
            for slot in members.iter().map(|&slot| slot as usize) {
                let row = &mut rows[slot * stride..][..stride];
                if base + slot == siblings[0] as usize {
                    dual.nodes.write_costs(node, row);
                    let least = v.first(v.hard_least_of(row));
                    row.iter_mut().for_each(|cost| *cost = (*cost - least) * dual.settings.unit);
                    for &other in &siblings[1..] {
                        let taken = &multipliers[other as usize * stride..][..stride];
                        zip!(&mut *row, taken).for_each(|(cost, &taken)| {
                            *cost -= f64::from(lesser(taken, f32::HUGE))
                        });
                    }
                } else {
                    let own = &narrow[slot * stride..][..stride];
                    zip!(&mut *row, own).for_each(|(to, &own)| *to = own.into());
                }
                negative_part = negative_part - v.hard_min(v.hard_least_of(row), v.splat(0.0));
            }
        }
        v.first(negative_part)
    }
}
