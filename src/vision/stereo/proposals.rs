//! Smoother disparity maps that an estimate suggests.

use super::guided::Lanes;
use super::regions::Regions;
use super::view::Map;
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::sets::Sets;
use crate::vision::vectorised;

/// Planes are fitted again with each of these tolerances, for ever less weight on outliers.
const TOLERANCES: [f32; 3] = [2.0, 1.0, 0.6];
/// Two planes become one if that adds less squared error than these, for each pixel of their
/// border and for the plane saved.
const BORDER_COST: f64 = 1.0;
const PLANE_COST: f64 = 10.0;

/// The estimate, smoothed and not; planes on two segmentations; and larger planes, spread out by
/// `reach` in four directions.
pub fn planes(
    estimate: &Map<f32>,
    trust: &Map<f32>,
    segmentations: [&Regions; 2],
    reach: isize,
) -> Result<Map<Lanes>> {
    let mut fits = map_each(segmentations, |regions| fitted(estimate, trust, regions));
    let [fine, coarse] = [0, 1].map(|at| Vec::from_iter(fits[at].iter().map(Moments::plane)));
    let (large, smooth) = (merged(fits.swap_remove(0), segmentations[0])?, smoothed(estimate)?);
    estimate.like(|y, x| {
        let on = |planes: &[Plane], level: usize, shift| {
            planes[segmentations[level].ids.near(y, x, shift) as usize].at(y, x)
        };
        let [a, b, c, d] = around(reach).map(|shift| on(&large, 0, shift));
        [
            estimate.at(y, x),
            smooth.at(y, x),
            a,
            b,
            c,
            d,
            on(&fine, 0, (0, 0)),
            on(&coarse, 1, (0, 0)),
        ]
    })
}

/// For an estimate that was enlarged: itself; smoothed, and then nearer and farther; and its
/// neighbours' values, which move its outlines.
pub fn details(estimate: &Map<f32>) -> Result<Map<Lanes>> {
    /// Halving loses about this much of a disparity, and of an outline's place.
    const NUDGE: f32 = 0.6;
    const REACH: isize = 2;
    let smooth = smoothed(estimate)?;
    estimate.like(|y, x| {
        let ([a, b, c, d], own) =
            (around(REACH).map(|shift| smooth.near(y, x, shift)), smooth.at(y, x));
        [estimate.at(y, x), own, own + NUDGE, own - NUDGE, a, b, c, d]
    })
}

fn around(reach: isize) -> [(isize, isize); 4] {
    [(0, reach), (0, -reach), (reach, 0), (-reach, 0)]
}

/// Averages the pairs of opposite neighbours that are nearly in line: slopes and jumps stay.
fn smoothed(estimate: &Map<f32>) -> Result<Map<f32>> {
    const RADIUS: usize = 4;
    const IN_LINE: f32 = 0.4;
    let (width, back) = (estimate.width, -(RADIUS as isize));
    let padded =
        Map::new(estimate.height, width + 2 * RADIUS, |y, x| estimate.near(y, x, (0, back)))?;
    Map::by_bands(estimate.height, width, |top, rows| {
        vectorised!(|_| {
            for (totals, y) in rows.chunks_mut(width).zip(top as isize..) {
                let (own, mut counts) = (estimate.row(y), vec![0.0; width]);
                for (rise, x) in
                    (0..=RADIUS as isize).flat_map(|rise| (0..=2 * RADIUS).map(move |x| (rise, x)))
                {
                    let (above, below) = (
                        &padded.row(y - rise)[x..][..width],
                        &padded.row(y + rise)[2 * RADIUS - x..][..width],
                    );
                    for at in 0..width {
                        let bend = 0.5 * (above[at] + below[at]) - own[at];
                        totals[at] += if bend.abs() < IN_LINE { bend } else { 0.0 };
                        counts[at] += if bend.abs() < IN_LINE { 1.0f32 } else { 0.0 };
                    }
                }
                totals
                    .iter_mut()
                    .zip(own)
                    .zip(counts)
                    .for_each(|((total, own), count)| *total = own + *total / count);
            }
        })
    })
}

/// The disparity at the origin, and its slopes down and along.
#[derive(Clone, Copy)]
struct Plane([f32; 3]);

impl Plane {
    #[inline(always)]
    fn at(self, y: usize, x: usize) -> f32 {
        self.0[0] + self.0[1] * y as f32 + self.0[2] * x as f32
    }
}

/// The weighted sums of `1, y, x, d, yy, yx, xx, yd, xd, dd` over a region. They add up in a union.
#[derive(Clone, Copy, Default)]
struct Moments([f64; 10]);

impl Moments {
    fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] + other.0[at]))
    }

    /// The least-squares plane and its squared error.
    fn fit(&self) -> (Plane, f64) {
        /// Keeps the fit of one pixel, or of one line, solvable.
        const RIDGE: f64 = 1e-4;
        let [weight, y, x, d, yy, yx, xx, yd, xd, dd] = self.0;
        let share = 1.0 / weight.max(f64::MIN_POSITIVE);
        let (yy, yx, xx) =
            (yy - y * y * share + RIDGE, yx - y * x * share, xx - x * x * share + RIDGE);
        let (yd, xd) = (yd - y * d * share, xd - x * d * share);
        let determinant = (yy * xx - yx * yx).max(RIDGE * RIDGE);
        let (down, along) = ((yd * xx - xd * yx) / determinant, (xd * yy - yd * yx) / determinant);
        let plane = [(d - down * y - along * x) * share, down, along].map(|part| part as f32);
        (Plane(plane), dd - d * d * share - down * yd - along * xd)
    }

    fn plane(&self) -> Plane {
        self.fit().0
    }
}

fn fitted(estimate: &Map<f32>, trust: &Map<f32>, regions: &Regions) -> Vec<Moments> {
    let sum = |planes: &[Plane], tolerance: f32| {
        let mut moments = vec![Moments::default(); regions.count];
        for (row, ids) in regions.ids.items.chunks(estimate.width).enumerate() {
            let mut first = 0;
            for run in ids.chunk_by(|a, b| a == b) {
                let (id, mut sums) = (run[0] as usize, [0.0; 6]);
                for column in first..first + run.len() {
                    let disparity = estimate.at(row, column);
                    let miss = (planes[id].at(row, column) - disparity) / tolerance;
                    let weight = f64::from(trust.at(row, column) / (1.0 + miss * miss).powi(2));
                    let (x, d) = (f64::from(column as u32), f64::from(disparity));
                    let terms = [1.0, x, d, x * x, x * d, d * d];
                    sums = std::array::from_fn(|at| sums[at] + weight * terms[at]);
                }
                let ([weight, x, d, xx, xd, dd], y) = (sums, row as f64);
                let own =
                    Moments([weight, y * weight, x, d, y * y * weight, y * x, xx, y * d, xd, dd]);
                (moments[id], first) = (moments[id].plus(own), first + run.len());
            }
        }
        moments
    };
    let plain = sum(&vec![Plane([0.0; 3]); regions.count], f32::INFINITY);
    TOLERANCES.into_iter().fold(plain, |moments, tolerance| {
        sum(&Vec::from_iter(moments.iter().map(Moments::plane)), tolerance)
    })
}

/// Each region's plane, after joining neighbours that one plane fits nearly as well.
fn merged(mut moments: Vec<Moments>, regions: &Regions) -> Result<Vec<Plane>> {
    let (ids, mut sets) = (&regions.ids, Sets::new(regions.count)?);
    let neighbours = [1, ids.width].into_iter().flat_map(|step| {
        let pairs = ids.items.iter().zip(&ids.items[step..]).enumerate();
        pairs.filter(move |(at, (a, b))| a != b && (step > 1 || (at + 1) % ids.width > 0))
    });
    let mut borders = Vec::from_iter(neighbours.map(|(_, (&a, &b))| (a, b, 1)));
    loop {
        for (a, b, _) in &mut borders {
            let ends = [*a, *b].map(|end| sets.find(end as usize) as u32);
            (*a, *b) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
        }
        borders.retain(|(a, b, _)| a != b);
        borders.dedup_by(join_lengths);
        borders.sort_unstable();
        borders.dedup_by(join_lengths);
        let ratio = |moments: &[Moments], a: usize, b: usize, length: u32| {
            let added =
                moments[a].plus(moments[b]).fit().1 - moments[a].fit().1 - moments[b].fit().1;
            added / (BORDER_COST * f64::from(length) + PLANE_COST)
        };
        let offers = borders
            .iter()
            .map(|&(a, b, length)| (ratio(&moments, a as usize, b as usize, length), a, b, length));
        let mut offers = Vec::from_iter(offers.filter(|offer| offer.0 < 1.0));
        if offers.is_empty() {
            return Ok((0..regions.count).map(|id| moments[sets.find(id)].plane()).collect());
        }
        offers.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, a, b, length) in offers {
            let (a, b) = (sets.find(a as usize), sets.find(b as usize));
            if a != b && ratio(&moments, a, b, length) < 1.0 {
                moments[sets.join(a, b)] = moments[a].plus(moments[b]);
            }
        }
    }
}

/// Whether two pieces are of one border, which then gets both lengths.
fn join_lengths(later: &mut (u32, u32, u32), earlier: &mut (u32, u32, u32)) -> bool {
    let is_same = (later.0, later.1) == (earlier.0, earlier.1);
    earlier.2 += if is_same { later.2 } else { 0 };
    is_same
}
