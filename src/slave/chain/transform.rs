//! A truncated distance between labels on a grid, by a distance transform along each axis in turn.
//!
//! The grid is one flat row, in which a step along any axis is a fixed shift. So every axis runs on
//! whole vectors, and an infinite distance keeps a shift from wrapping into the next line.

use std::sync::Arc;

use super::pairs::PairKernel;
use super::{Cursor, Grid, PerClique, Sizes, Source};
use crate::base::error::Result;
use crate::base::memory::Buffer;
use crate::base::number::greater;
use crate::kernel::{COUNTED_LANES, Lanes, Real, zip};
use crate::model::potential::Distance;
use crate::slave::tuning::MAX_STEPS;

/// One pass over the grid.
enum Pass<T> {
    /// Each cell may take the cost of those a shift away on either side. A shift's row has the
    /// distance from each cell to the later one, after a margin.
    Shifts(Vec<(usize, Buffer<T>)>),
    /// The lower envelope of parabolas along an axis (Felzenszwalb and Huttenlocher, 2012).
    Envelope(usize),
}

pub struct GridLink<T> {
    grid: Arc<Grid>,
    passes: Vec<Pass<T>>,
    /// The cost of the largest distance, in which all are measured, and the cap.
    costs: PerClique<T>,
    largest: f64,
    /// The padded length of the grid, and of the infinite margins that shifts run into.
    len: usize,
    margin: usize,
    work: usize,
    error: f64,
}

/// For each axis, how many steps can cost less than the cap.
fn radii(source: &Source, distance: &Distance, grid: &Grid) -> Vec<usize> {
    let distinct = if source.term.potential.is_shared() { 1 } else { source.term.cliques.count() };
    let reaches = (0..distinct).map(|clique| distance.cap.at(clique) / distance.scale.at(clique));
    let reach = reaches.fold(0.0, greater);
    let radius = |axis: &Vec<f64>| {
        let is_near = |from: f64, to: &f64| distance.of_difference(to - from) < reach;
        let steps =
            (0..axis.len()).map(|at| axis[at + 1..].partition_point(|to| is_near(axis[at], to)));
        steps.max().unwrap_or(0)
    };
    grid.axes.iter().map(radius).collect()
}

impl<T: Real> GridLink<T> {
    /// Whether the transform takes about linear time. Only powers 1 and 2 do at any radius.
    pub fn is_quick(source: &Source, distance: &Distance, grid: &Grid) -> bool {
        [1.0, 2.0].contains(&distance.power)
            || radii(source, distance, grid).iter().all(|&radius| radius <= MAX_STEPS)
    }

    pub fn new(source: &Source, distance: &Distance, grid: Arc<Grid>) -> Result<Self> {
        let (term, largest) = (&source.term, distance.largest.max(f64::MIN_POSITIVE));
        let radii = radii(source, distance, &grid);
        // Each pass is an axis and its steps; with none, it is an envelope.
        let mut plan: Vec<(usize, Vec<usize>)> = Vec::new();
        for (axis, &radius) in radii.iter().enumerate().filter(|(_, radius)| **radius > 0) {
            match distance.power {
                // Distances add along a line, so steps of 1, 2, 4, ... make all others.
                1.0 => plan.extend((0..=radius.ilog2()).map(|bit| (axis, vec![1 << bit]))),
                2.0 if radius > MAX_STEPS => plan.push((axis, Vec::new())),
                _ => plan.push((axis, Vec::from_iter(1..=radius))),
            }
        }
        let shifts = plan
            .iter()
            .flat_map(|(axis, steps)| steps.iter().map(|step| step * grid.stride(*axis)));
        let lanes = source.vectors.lanes;
        let margin = shifts.clone().max().unwrap_or(0).next_multiple_of(lanes);
        let len = grid.cells.next_multiple_of(lanes).max(source.vectors.stride);
        let envelopes = plan.iter().filter(|(_, steps)| steps.is_empty()).count();
        let scalar = 12 * envelopes * grid.cells + 2 * grid.cell_of.len();
        let work = scalar + 4 * shifts.count() * grid.cells.div_ceil(COUNTED_LANES);
        let shift = |axis: usize, step: usize| {
            let (line, stride) = (&grid.axes[axis], grid.stride(axis));
            let mut row = Buffer::zeroed("the distances", margin + len)?;
            row.fill(T::INFINITY);
            for (cell, to) in row[margin..][..grid.cells].iter_mut().enumerate() {
                let at = cell / stride % line.len();
                if let Some(far) = line.get(at + step) {
                    *to = T::of(distance.of_difference(far - line[at]) / largest);
                }
            }
            Ok((step * stride, row))
        };
        let pass = |(axis, steps): &(usize, Vec<usize>)| match steps.is_empty() {
            true => Ok(Pass::Envelope(*axis)),
            false => steps
                .iter()
                .map(|&step| shift(*axis, step))
                .collect::<Result<_>>()
                .map(Pass::Shifts),
        };
        let passes = plan.iter().map(pass).collect::<Result<Vec<_>>>()?;
        let is_shared = term.potential.is_shared();
        let costs = source.per_clique(is_shared, 2, |clique, row: &mut [T]| {
            row[0] = T::of(source.scaled(clique, distance.scale.at(clique) * largest));
            row[1] = T::of(source.scaled(clique, distance.cap.at(clique)));
        })?;
        // Each pass rounds costs below the cap a few times. An envelope rounds whole parabolas.
        let capped = source.total(is_shared, |clique| term.potential.span(clique, 2).most);
        let whole = source.total(is_shared, |clique| distance.scale.at(clique) * largest);
        let error = 4.0 * (passes.len() + 1) as f64 * T::EPSILON * capped
            + 16.0 * envelopes as f64 * f64::EPSILON * whole;
        Ok(Self { grid, passes, costs, largest, len, margin, work, error })
    }

    /// Writes the lower envelope along each line of an axis. `stack` has room for a line.
    fn envelope(
        &self,
        axis: usize,
        [scale, cap]: [T; 2],
        from: &[T],
        to: &mut [T],
        stack: &mut [T],
    ) {
        let (line, stride) = (&self.grid.axes[axis], self.grid.stride(axis));
        let scale = scale.into() / self.largest;
        let place = |at: usize| (line[at] - line[0]).abs();
        for start in (0..self.grid.cells).filter(|cell| (cell / stride).is_multiple_of(line.len()))
        {
            let cost = |at: usize| -> f64 { from[start + at * stride].into() };
            // Where a later parabola takes over from an earlier one.
            let crossing = |a: usize, b: usize| {
                (cost(b) - cost(a)) / (scale * (place(b) - place(a))) + place(a) + place(b)
            };
            let mut count = 0;
            for at in (0..line.len()).filter(|&at| cost(at) < cap.into()) {
                while count >= 2 && {
                    let (before, last) = (stack[count - 2].index(), stack[count - 1].index());
                    crossing(last, at) <= crossing(before, last)
                } {
                    count -= 1;
                }
                stack[count] = T::of_index(at);
                count += 1;
            }
            let mut lowest = 0;
            for at in 0..line.len() {
                while lowest + 1 < count
                    && crossing(stack[lowest].index(), stack[lowest + 1].index()) <= 2.0 * place(at)
                {
                    lowest += 1;
                }
                to[start + at * stride] = match count {
                    0 => T::INFINITY,
                    _ => {
                        let source = stack[lowest].index();
                        T::of(cost(source) + scale * (line[at] - line[source]).powi(2))
                    }
                };
            }
        }
        to[self.grid.cells..].fill(T::INFINITY);
    }
}

impl<T: Real> PairKernel<T> for GridLink<T> {
    fn sizes(&self) -> Sizes {
        Sizes { cell: 0, scratch: 3 * self.len + 4 * self.margin, work: self.work }
    }

    fn error(&self) -> f64 {
        self.error
    }

    #[inline(always)]
    fn cross(&self, v: impl Lanes<T>, _: &Source, clique: usize, step: &mut Cursor<T>) -> T {
        let (row, len, margin) = (&mut step.ahead[..v.stride()], self.len, self.margin);
        let &[scale, cap] = &self.costs.from(clique)[..2] else { unreachable!() };
        if scale == T::ZERO {
            v.fill(row, v.splat(T::ZERO));
            return T::ZERO;
        }
        let (copies, stack) = step.scratch.split_at_mut(2 * (len + 2 * margin));
        v.fill(copies, v.infinity());
        let (mut from, mut to) = copies.split_at_mut(len + 2 * margin);
        match &*self.grid.cell_of {
            [] => from[margin..][..row.len()].copy_from_slice(row),
            cells => {
                zip!(cells, &*row).for_each(|(&cell, &cost)| from[margin + cell as usize] = cost)
            }
        }
        for pass in &self.passes {
            let (costs, out) = (&from[margin..][..len], &mut to[margin..][..len]);
            match pass {
                Pass::Envelope(axis) => self.envelope(*axis, [scale, cap], costs, out, stack),
                Pass::Shifts(shifts) => {
                    for (index, (shift, distances)) in shifts.iter().enumerate() {
                        let earlier = zip!(
                            v.read(&from[margin - shift..]),
                            v.read(&distances[margin - shift..])
                        );
                        let later =
                            zip!(v.read(&from[margin + shift..]), v.read(&distances[margin..]));
                        for (out, own, earlier, later) in
                            zip!(v.write(out), v.read(costs), earlier, later)
                        {
                            let earlier = earlier.0 + v.splat(scale) * earlier.1;
                            let later = later.0 + v.splat(scale) * later.1;
                            let best = if index == 0 { own } else { v.load(out) };
                            v.store(out, v.min(best, v.min(earlier, later)));
                        }
                    }
                }
            }
            (from, to) = (to, from);
        }
        match &*self.grid.cell_of {
            [] => row.copy_from_slice(&from[margin..][..v.stride()]),
            cells => zip!(cells, &mut *row)
                .for_each(|(&cell, cost)| *cost = from[margin + cell as usize]),
        }
        for cost in v.write(row) {
            v.store(cost, v.min(v.load(cost), v.splat(cap)));
        }
        T::ZERO
    }
}
