//! Messages across a seam, or a distance between arbitrary vectors. Each cost is computed from the
//! model's vectors when it is needed, so nothing is stored per clique.

use super::pairs::PairKernel;
use super::{Cursor, Sizes, Source};
use crate::base::number::lesser;
use crate::kernel::{Lanes, Real, zip};
use crate::model::costs::Costs;
use crate::model::potential::Structure;
use crate::model::term::Term;
use crate::model::vectors::{Numbers, Points};

pub struct PointLink {
    /// What coordinates are multiplied by, to keep single precision's squares in range, and what
    /// that does to a distance.
    unit: f64,
    gain: f64,
    sizes: Sizes,
    error: f64,
}

/// The arguments of both potentials. A seam has a penalty, and a distance has a power.
struct Arguments<'a> {
    scale: &'a Costs,
    cap: &'a Costs,
    penalty: Option<&'a Costs>,
    power: f64,
    largest: f64,
}

#[inline(always)]
fn arguments(term: &Term) -> Arguments<'_> {
    let (scale, cap, penalty, power, largest) = match term.structure() {
        Structure::Seam(it) => (&it.scale, &it.cap, Some(&it.penalty), 1.0, it.largest),
        Structure::Distance(it) => (&it.scale, &it.cap, None, it.power, it.largest),
        _ => unreachable!("only seams and distances read points"),
    };
    Arguments { scale, cap, penalty, power, largest }
}

impl PointLink {
    pub fn new<T: Real>(source: &Source) -> Self {
        let (term, vectors, given) = (&source.term, source.vectors, arguments(&source.term));
        let (dims, labels) = (term.domain.points().dims, term.domain.labels);
        let widest = term.domain.widths().into_iter().fold(1e-100, f64::max);
        // A certificate sees the model's own differences.
        let unit = if T::CERTIFIES { 1.0 } else { (-widest.log2().ceil()).exp2() };
        let is_shared = term.potential.is_shared();
        let whole = |clique| given.scale.at(clique) * given.largest;
        let error = match T::CERTIFIES {
            true => 0.0,
            false => (8 + dims) as f64 * given.power.max(1.0) * source.total(is_shared, whole),
        } + 4.0 * source.total(is_shared, |clique| term.potential.span(clique, 2).most);
        let per_vector = match (given.penalty, given.power) {
            (Some(_), _) => 4 * dims + 10,
            (None, 1.0 | 2.0) => 2 * dims + 3,
            (None, _) => 100 * dims,
        };
        let work = labels * (per_vector * vectors.counted() + dims) + 20;
        let sizes = Sizes { cell: 0, scratch: (2 * dims + 1) * vectors.stride, work };
        Self { unit, gain: unit.powf(given.power), sizes, error: T::EPSILON * error }
    }

    /// Writes a row for each coordinate of a node's labels, measured from the point `origin`.
    #[inline(always)]
    fn write_planes<T: Real>(
        &self,
        points: Points,
        [first, origin]: [usize; 2],
        labels: usize,
        planes: &mut [T],
    ) {
        let stride = planes.len() / points.dims;
        macro_rules! write {
            ($data:ident) => {{
                let vectors = &$data[first * points.dims..][..labels * points.dims];
                for dim in 0..points.dims {
                    let origin = if T::CERTIFIES { 0.0 } else { points.coordinate(origin, dim) };
                    for (label, to) in planes[dim * stride..][..labels].iter_mut().enumerate() {
                        let x = f64::from(vectors[label * points.dims + dim]);
                        *to = T::round((x - origin) * self.unit);
                    }
                }
            }};
        }
        match points.data {
            Numbers::Single(data) => write!(data),
            Numbers::Double(data) => write!(data),
        }
    }
}

/// Sums each coordinate's difference, to `power`, between `label` in one set of planes and the
/// vector of labels from `lane` in another.
#[inline(always)]
fn apart<T: Real, L: Lanes<T>>(v: L, from: (&[T], usize), to: (&[T], usize), power: f64) -> L::V {
    let mut sum = v.splat(T::ZERO);
    for (x, y) in zip!(from.0.chunks_exact(v.stride()), to.0.chunks_exact(v.stride())) {
        let (x, y) = (x[from.1], &y[to.1..][..L::N]);
        let difference = v.splat(x) - v.load(y);
        sum = sum
            + match power {
                1.0 => v.abs(difference),
                2.0 => difference * difference,
                _ => v.load(&powers(x, y, power)),
            };
    }
    sum
}

#[inline(never)]
fn powers<T: Real>(x: T, others: &[T], power: f64) -> [T; 16] {
    let mut powers = [T::ZERO; 16];
    zip!(&mut powers, others).for_each(|(to, &y)| *to = T::of((x - y).into().abs().powf(power)));
    powers
}

impl<T: Real> PairKernel<T> for PointLink {
    const NARROWS: bool = true;

    fn sizes(&self) -> Sizes {
        self.sizes
    }

    fn error(&self) -> f64 {
        self.error
    }

    #[inline(always)]
    fn cross(&self, v: impl Lanes<T>, source: &Source, clique: usize, step: &mut Cursor<T>) -> T {
        let (term, given, stride) = (&*source.term, arguments(&source.term), v.stride());
        let next = source.traversal.neighbour(&term.cliques, step.site, step.is_forward());
        let (row, weight) = (&mut step.ahead[..stride], source.scaled(clique, 1.0));
        if weight == 0.0 {
            v.fill(row, v.splat(T::ZERO));
            return T::ZERO;
        }
        let (points, labels) = (term.domain.points(), term.domain.labels);
        let (costs, planes) = step.scratch.split_at_mut(stride);
        let planes = &mut planes[..2 * points.dims * stride];
        v.fill(planes, v.splat(T::ZERO));
        let (here, there) = planes.split_at_mut(points.dims * stride);
        let origin = points.index(step.site.node, 0);
        self.write_planes(points, [origin, origin], labels, here);
        self.write_planes(points, [points.index(next, 0), origin], labels, there);

        let (scale, cap) = (given.scale.at(clique), given.cap.at(clique));
        let penalty = given.penalty.map_or(0.0, |penalty| penalty.at(clique));
        let sides = if given.penalty.is_some() { 2.0 } else { 1.0 };
        let spread = T::of(weight.abs() * (sides * lesser(scale * given.largest, cap) + penalty));
        let [scale, cap, penalty] =
            [scale / self.gain, cap, penalty].map(|cost| v.splat(T::of(weight.abs() * cost)));
        for (to, from) in zip!(v.write(costs), v.read(row)) {
            v.store(to, from);
        }
        v.fill(row, v.infinity());
        let (lanes, limit) =
            (v.collect(|lane| T::round(lane as f64)), spread + T::of(4.0) * v.temperature());
        for (label, &cost) in costs[..labels].iter().enumerate() {
            // A label that is dearer than the clique's whole spread improves nothing.
            if cost > limit {
                continue;
            }
            for (lane, best) in zip!((0..).step_by(v.width()), v.write(row)) {
                let mut pair_cost;
                if given.penalty.is_some() {
                    let near = v.sqrt(apart(v, (here, label), (here, lane), 2.0));
                    let far = v.sqrt(apart(v, (there, label), (there, lane), 2.0));
                    let differs = v.abs(lanes - v.splat(T::round(label as f64 - lane as f64)));
                    let paid = v.hard_min(differs, v.splat(T::of(1.0))) * penalty;
                    pair_cost = v.hard_min(scale * near, cap) + v.hard_min(scale * far, cap) + paid;
                } else {
                    let distance = apart(v, (here, label), (there, lane), given.power);
                    pair_cost = v.hard_min(scale * distance, cap);
                }
                if weight < 0.0 {
                    pair_cost = v.max(v.splat(spread) - pair_cost, v.splat(T::ZERO));
                }
                v.store(best, v.min(v.load(best), v.splat(cost) + pair_cost));
            }
        }
        T::ZERO
    }
}
