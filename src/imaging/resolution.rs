//! How coarse a classifier's scores are, judged along a sample of the grid's lines.
//!
//! Smoothing must suit the errors. A network that decides once in 16 pixels errs in blobs of that
//! size, and a classifier of single voxels errs at single voxels.

use super::image::Image;
use super::spread;
use crate::model::nodes::Label;

/// Lines along each axis, and more if they hold fewer than `NODES` nodes.
const LINES: usize = 48;
const NODES: usize = 1 << 15;
const LONGEST_LINE: usize = 1 << 13;
/// Cost differences are cut off here: a probability of 1e-6 says no less than one of 0.
pub const SUREST: f32 = 14.0;
/// Segmentation networks decide about this many times along an image's side.
const USUAL_CELLS: f32 = 28.0;
/// Nothing coarser than this many cells a side is believed.
const FEWEST_CELLS: f32 = 6.0;
/// Of the contrast at a boundary and four nodes to either side, the share at the boundary is a third
/// by chance, under 0.37 for a stride of 14, and over 0.4 for true outlines or a stride of 4. Over
/// this range, moving the boundaries stops paying.
const ON_EDGES: (f32, f32) = (0.355, 0.405);
/// The share of boundaries that have one step nearby with most of the contrast is under 0.55 in
/// photographs. Over this range, the image becomes clean enough to be believed anyway.
const CLEAN_STEPS: (f32, f32) = (0.55, 0.75);

/// Differences across a boundary add up by this factor more than independent noise does. It is 2 or
/// more in photographs. Without an image to follow, smoothing would only shrink regions.
const STRUCTURED: (f32, f32) = (1.2, 1.5);

/// What the estimate needs to know of the scores.
pub trait Ranking {
    /// A node's cheapest label, and by how much it is; `None` if the node is left out.
    fn winner(&self, node: usize) -> Option<(Label, f32)>;
    /// How much less `label` costs than `rival`, up to [`SUREST`] either way.
    fn lead(&self, node: usize, label: Label, rival: Label) -> f32;
}

/// Lengths are in steps along the axis of the finest spacing.
#[derive(Clone, Copy, Debug)]
pub struct Resolution {
    /// The distance between independent decisions; at least 1.
    pub stride: f32,
    /// The median lead of a node's cheapest label.
    pub margin: f32,
    /// The distance at which two nodes' labels have lost half of their correlation, noise apart.
    pub extent: f32,
    /// The share of the changes of label that the very next node undoes or changes again, about.
    pub speckle: f32,
    /// The number of labels that would give two nodes the same chance to agree, if equally common.
    pub variety: f32,
    /// Whether the labels come in blocks, so that they cannot follow the image's edges.
    pub has_blocks: bool,
}

impl Resolution {
    /// What is left of a `stride` once the boundaries' [misplacement](Sample::misplacement) is known.
    pub fn lessened(&self, stride: f32, misplacement: f32) -> f32 {
        if self.has_blocks { stride } else { stride.min(1.0 + (stride - 1.0) * misplacement) }
    }
}

/// Consecutive nodes along one axis, none of them left out.
struct Line {
    axis: usize,
    /// The first node, its place on the axis, and the difference to the next.
    first: usize,
    place: usize,
    step: usize,
    winners: Vec<Label>,
}

impl Line {
    fn node(&self, at: usize) -> usize {
        self.first + at * self.step
    }

    /// Each `at` whose label differs from that of `at + 1`.
    fn crossings(&self) -> impl Iterator<Item = usize> + Clone {
        (1..self.winners.len())
            .filter(|&at| self.winners[at - 1] != self.winners[at])
            .map(|at| at - 1)
    }
}

/// The lines of one image, along the axes of about the finest spacing.
pub struct Sample {
    lines: Vec<Line>,
    margins: Vec<f32>,
    /// The geometric mean of the lengths of those axes.
    side: f32,
}

impl Sample {
    /// `spacing` is relative to the finest.
    pub fn new(
        grid: &[usize],
        spacing: &[f64],
        winner: impl Fn(usize) -> Option<(Label, f32)>,
    ) -> Self {
        let nodes: usize = grid.iter().product();
        let axes = Vec::from_iter((0..grid.len()).filter(|&a| grid[a] > 1 && spacing[a] < 1.5));
        let (mut lines, mut margins) = (Vec::new(), Vec::new());
        for &axis in &axes {
            let (step, len) = (grid[axis + 1..].iter().product(), grid[axis].min(LONGEST_LINE));
            for index in spread(nodes / grid[axis], LINES.max(NODES / len)) {
                let start: usize = index / step * step * grid[axis] + index % step;
                let mut is_open = false;
                for place in ((grid[axis] - len) / 2..).take(len) {
                    let first = start + place * step;
                    let winner = winner(first);
                    if let Some((label, margin)) = winner {
                        if !is_open {
                            lines.push(Line { axis, first, place, step, winners: Vec::new() });
                        }
                        lines.last_mut().expect("an open line").winners.push(label);
                        margins.push(margin);
                    }
                    is_open = winner.is_some();
                }
            }
        }
        let logs = axes.iter().map(|&axis| (grid[axis] as f32).ln());
        Self { lines, margins, side: (logs.sum::<f32>() / axes.len().max(1) as f32).exp() }
    }

    pub fn resolution(&self, ranking: &impl Ranking) -> Resolution {
        let runs = self.lines.iter().flat_map(|line| gaps(line.crossings()));
        let mut runs = Vec::from_iter(runs);
        let (ramp, lattice, variety) = (self.ramp(ranking), self.lattice(), self.variety());
        // Few regions are thinner than a cell.
        let thinnest = quantile(&mut runs, 0.25).unwrap_or(self.side);
        let has_blocks = ramp == 1.0 && lattice >= 3.0;
        let stride = match has_blocks {
            true => lattice,
            false if ramp > 1.0 => ramp.min(1.0 + 2.0 * (thinnest - 1.0)),
            false => thinnest.min(self.side / USUAL_CELLS),
        };
        let stride = stride.min(self.side / FEWEST_CELLS).max(1.0);
        let margin = quantile(&mut self.margins.clone(), 0.5).unwrap_or(0.0);
        Resolution {
            has_blocks,
            stride,
            variety,
            margin,
            extent: self.extent(variety),
            speckle: if self.differing(1) > 0.0 {
                2.0 - self.differing(2) / self.differing(1)
            } else {
                1.0
            },
        }
    }

    /// The width over which scores change steadily across a boundary, as interpolated ones do.
    fn ramp(&self, ranking: &impl Ranking) -> f32 {
        /// The ramp has ended once its mean slope has fallen to this share of that at its centre.
        const FLATTENED: f64 = 0.8;
        let crossings = self.crossings();
        let slope = |reach: usize| {
            let rise = |&(line, at): &(&Line, usize)| {
                let (before, after) = (line.winners[at], line.winners[at + 1]);
                let lead = |place| f64::from(ranking.lead(line.node(place), before, after));
                lead(at.saturating_sub(reach)) - lead((at + 1 + reach).min(line.winners.len() - 1))
            };
            crossings.iter().map(rise).sum::<f64>() / (2 * reach + 1) as f64
        };
        let enough = FLATTENED * slope(0);
        let reach = lags().find(|&reach| reach as f32 > self.side || slope(reach) <= enough);
        (2 * reach.unwrap_or(1) - 1) as f32
    }

    /// The usual distance between the places at which any line has a boundary. Only labels in
    /// blocks make it large.
    fn lattice(&self) -> f32 {
        let places = self
            .lines
            .iter()
            .flat_map(|line| line.crossings().map(|at| (line.axis, line.place + at)));
        let mut places = Vec::from_iter(places);
        let crossings = places.len();
        places.sort_unstable();
        places.dedup();
        let axes = places.chunk_by(|a, b| a.0 == b.0);
        let mut gaps = Vec::from_iter(axes.flat_map(|axis| gaps(axis.iter().map(|place| place.1))));
        let is_shared = crossings >= 2 * places.len();
        quantile(&mut gaps, 0.25).filter(|_| is_shared).unwrap_or(1.0)
    }

    /// The share of the pairs of nodes `lag` apart that have different labels.
    fn differing(&self, lag: usize) -> f32 {
        let (mut differ, mut all) = (0, 0);
        for line in &self.lines {
            let pairs = line.winners.iter().zip(line.winners.get(lag..).unwrap_or_default());
            (differ, all) =
                (differ + pairs.clone().filter(|(a, b)| a != b).count(), all + pairs.len());
        }
        differ as f32 / all.max(1) as f32
    }

    fn variety(&self) -> f32 {
        let mut labels =
            Vec::from_iter(self.lines.iter().flat_map(|line| line.winners.iter().step_by(7)));
        labels.sort_unstable();
        let shares =
            labels.chunk_by(|a, b| a == b).map(|same| same.len() as f32 / labels.len() as f32);
        shares
            .map(|share| share * share)
            .sum::<f32>()
            .recip()
            .clamp(1.0, labels.len().max(1) as f32)
    }

    fn extent(&self, variety: f32) -> f32 {
        let by_chance = 1.0 - variety.recip();
        let halfway = (self.differing(1) + by_chance) / 2.0;
        let lag =
            lags().find(|&lag| lag as f32 > self.side / 2.0 || self.differing(lag) >= halfway);
        lag.unwrap_or(1) as f32
    }

    /// From 0 if the boundaries already lie on the image's edges, to 1 if they do so only by chance.
    pub fn misplacement(&self, image: &Image) -> f32 {
        /// A contrast that is only rounding.
        const FLAT: f32 = 1e-6;
        let (crossings, mut on_edges, mut clean) = (self.crossings(), 0.0, 0.0);
        for &(line, at) in &crossings {
            // The squared steps from five before the boundary to five after it.
            let squares: [f32; 11] = std::array::from_fn(|offset| {
                let place = (at + offset).saturating_sub(5).min(line.winners.len() - 2);
                let ends = image.at(line.node(place)).iter().zip(image.at(line.node(place + 1)));
                ends.map(|(a, b)| (a - b) * (a - b)).sum()
            });
            let [before, near, after] = [0, 4, 8]
                .map(|at| squares[at..at + 3].iter().map(|square| square.sqrt()).sum::<f32>());
            on_edges += (near + FLAT) / (before + near + after + 3.0 * FLAT);
            clean +=
                f32::from(2.0 * squares.into_iter().fold(0.0, f32::max) > squares.iter().sum());
        }
        let count = crossings.len().max(1) as f32;
        (1.0 - level(on_edges / count, ON_EDGES)).max(level(clean / count, CLEAN_STEPS))
    }

    /// From 0 if the image is blank or mere noise around the boundaries, to 1 if it shows anything.
    pub fn structure(&self, image: &Image, stride: f32) -> f32 {
        let reach = (stride as usize).clamp(4, 16);
        let (mut together, mut apart) = (0.0, f32::MIN_POSITIVE);
        for (line, at) in self.crossings() {
            let pixel = |place: usize| image.at(line.node(place.min(line.winners.len() - 1)));
            for channel in 0..image.channels {
                let rises = (0..reach).map(|far| {
                    pixel(at + 1 + far)[channel] - pixel(at.saturating_sub(far))[channel]
                });
                together += rises.clone().sum::<f32>().abs();
                apart += rises.map(f32::abs).sum::<f32>();
            }
        }
        level(together / apart * (reach as f32).sqrt(), STRUCTURED)
    }

    /// Enough of the places where the label changes for a mean over them.
    fn crossings(&self) -> Vec<(&Line, usize)> {
        const ENOUGH: usize = 2000;
        let all = self.lines.iter().flat_map(|line| line.crossings().map(move |at| (line, at)));
        let all = Vec::from_iter(all);
        spread(all.len(), ENOUGH).map(|index| all[index]).collect()
    }
}

/// How far `value` has come from `low` to `high`, from 0 to 1.
pub fn level(value: f32, (low, high): (f32, f32)) -> f32 {
    ((value - low) / (high - low)).clamp(0.0, 1.0)
}

/// 1, 2, 3 and so on, and later in steps of an eighth.
fn lags() -> impl Iterator<Item = usize> {
    std::iter::successors(Some(1), |lag| Some(lag + 1 + lag / 8))
}

fn gaps(places: impl Iterator<Item = usize> + Clone) -> impl Iterator<Item = f32> {
    places.clone().zip(places.skip(1)).map(|(before, after)| (after - before) as f32)
}

fn quantile(numbers: &mut [f32], share: f32) -> Option<f32> {
    let at = (numbers.len().checked_sub(1)? as f32 * share) as usize;
    Some(*numbers.select_nth_unstable_by(at, f32::total_cmp).1)
}
