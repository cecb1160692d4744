//! Models whose labels are steps along a line, and the proof that jumps give if they are convex.
//!
//! If each pair's cost is convex in the difference of its labels, and each unary cost is convex, the
//! energy is L♮-convex (Murota, 2003). The way to any other labelling is then a series of at most
//! `labels - 1` jumps up and as many down, and together they gain no more than each would gain if it
//! were made first. So where no jump gains, the labelling is optimal.

use crate::base::arrays::PIECE;
use crate::base::number::greater;
use crate::base::threads::map_pieces;
use crate::model::Model;
use crate::model::potential::Structure;
use crate::model::term::Term;

/// Values count as evenly spaced within this share of their step, which allows for `f32`.
const EVEN: f64 = 1e-3;
/// Unary costs count as convex within this share of their size, which allows for `f64`.
const CONVEX: f64 = 1e-14;

/// A model of pairs whose costs depend on the difference of values that rise in equal steps.
pub struct Steps {
    /// Whether each node's values start from its own, so that a label means nothing by itself.
    pub are_relative: bool,
    /// If the model is convex, how far rounding may have moved an energy from that of a convex one.
    pub convex_within: Option<f64>,
}

impl Steps {
    pub fn need_only_jumps(&self) -> bool {
        self.are_relative || self.convex_within.is_some()
    }

    pub fn of(model: &Model) -> Option<Self> {
        let (values, labels) = (&model.nodes.domain.values, model.labels());
        let slopes: Vec<_> = model.terms.iter().map(|term| slope(term)).collect::<Option<_>>()?;
        let first = values.row(0);
        let step = (first[labels - 1] - first[0]) / (labels - 1) as f64;
        let deviations = map_pieces(values.data.len() / labels, PIECE.div_ceil(labels), |nodes| {
            let off = |row: &[f64], label: usize| (row[label] - row[0] - label as f64 * step).abs();
            let rows = nodes.map(|node| values.row(node as u32));
            rows.flat_map(|row| (0..labels).map(move |label| off(row, label))).fold(0.0, greater)
        });
        let deviation = deviations.into_iter().fold(0.0, greater);
        (deviation < EVEN * step.abs()).then_some(())?;
        let shift =
            2.0 * deviation + 16.0 * f64::EPSILON * values.most.abs().max(values.least.abs());
        let of_pairs = slopes.into_iter().sum::<Option<f64>>().map(|slope| slope * shift);
        let convex_within = of_pairs.and_then(|error| Some(error + unary_error(model)?));
        Some(Self { are_relative: !values.is_shared(), convex_within })
    }
}

/// Nothing unless a term is a function of the difference of two values. If that is convex, the sum
/// of its cliques' steepest slopes.
fn slope(term: &Term) -> Option<Option<f64>> {
    let values = &term.domain.values;
    let (scale, cap, steepest) = match term.structure() {
        Structure::Filter(filter) => {
            let &[one, other] = &filter.taps.filter[..] else { return None };
            (one == -other).then_some(())?;
            (&filter.scale, &filter.cap, filter.taps.max_step.is_infinite().then_some(one.abs()))
        }
        Structure::Distance(distance) if term.domain.vectors.is_none() => {
            let steepest = distance.power * (values.most - values.least).powf(distance.power - 1.0);
            (&distance.scale, &distance.cap, (distance.power >= 1.0).then_some(steepest))
        }
        _ => return None,
    };
    let is_convex = !term.summary.negative_weights && cap.all().iter().all(|cap| cap.is_infinite());
    let factors = (0..term.cliques.count()).map(|at| term.weights.at(at) * scale.at(at));
    Some(steepest.filter(|_| is_convex).map(|steepest| steepest * factors.sum::<f64>()))
}

/// How far the unary costs are from convex ones in all; nothing if that is more than rounding.
fn unary_error(model: &Model) -> Option<f64> {
    let labels = model.labels();
    let pieces = map_pieces(model.node_count(), PIECE.div_ceil(labels), |nodes| {
        let (mut row, mut total) = (vec![0.0; labels], 0.0);
        for node in nodes {
            model.nodes.write_costs(node as u32, &mut row);
            let first = row.iter().position(|cost| cost.is_finite())?;
            let allowed = &row[first..=row.iter().rposition(|cost| cost.is_finite())?];
            let size = allowed.iter().map(|cost| cost.abs()).fold(0.0, greater);
            let bends = allowed.windows(3).map(|at| (at[1] - at[0]) - (at[2] - at[1]));
            let concavity: f64 = bends.map(|bend| greater(0.0, bend)).sum();
            (size.is_finite() && concavity <= CONVEX * size * labels as f64).then_some(())?;
            total += (concavity + 2.0 * f64::EPSILON * size) * labels as f64;
        }
        Some(total)
    });
    pieces.into_iter().sum()
}

/// How far below an energy the optimum can be, if no jump by one of so many `labels` gains more than
/// `gain`, and the model is convex within `error`.
pub fn margin(labels: usize, gain: f64, error: f64) -> f64 {
    2.0 * (labels - 1) as f64 * (gain + 2.0 * error) + 2.0 * error
}
