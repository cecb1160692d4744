//! The probability of each node's true label given all the others (Besag, 1975).
//!
//! It needs no sum over labellings, and its maximum still tends to the true factors.

use ndarray::{Array1, Array2};

use super::Example;
use super::newton::Point;
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory::check_fits;
use crate::base::number::least;
use crate::base::threads::Interrupt;
use crate::inference::conditionals::Conditionals;
use crate::inference::query::has_index;
use crate::network::sums::{Lists, Meter, mix};

/// Beyond this many numbers only a random share of the nodes is used, so that a step takes about
/// 50 ms. That is still hundreds of thousands of nodes.
const MOST_NUMBERS: f64 = (1 << 22) as f64;
/// Nodes per parallel task.
const PIECE: usize = 1 << 12;

pub struct Pseudolikelihood {
    shares: usize,
    /// For each node and each other label that it could take, how far each share would rise.
    rises: Lists<f64>,
}

impl Pseudolikelihood {
    /// If interrupted, it has only the nodes up to there.
    pub fn new(examples: &[Example], interrupt: &Interrupt) -> Result<Self> {
        let (shares, meter) =
            (examples[0].model.share_count(), &mut Meter::new(interrupt, u64::MAX));
        let slots = |example: &Example| (example.truth.len() * example.model.labels()) as f64;
        let numbers = shares as f64 * examples.iter().map(slots).sum::<f64>();
        let kept = MOST_NUMBERS / numbers;
        // A list that doubles is held three times over for a moment.
        check_fits("the examples", 4.0 * numbers.min(MOST_NUMBERS) * size_of::<f64>() as f64)?;
        let (mut rises, mut seen) = (Lists::default(), 0);
        for Example { model, truth } in examples {
            if !has_index(model, interrupt)? {
                break;
            }
            let (width, incidence) = (model.labels(), model.incidence());
            let mut conditionals = Conditionals::new(model, truth.clone())?;
            let mut rows = vec![0.0; shares * width];
            for node in (0..truth.len() as u32).filter(|&node| !model.nodes.is_masked(node)) {
                seen += 1;
                if mix(seen) as f64 > kept * u64::MAX as f64 {
                    continue;
                }
                rows.fill(0.0);
                model.nodes.write_costs(node, &mut rows[..width]);
                // No term is asked about labels that the node does not have.
                let (count, mut work) = (model.nodes.domain.count(node), 10 * rows.len());
                rows.chunks_mut(width).for_each(|row| row[count..].fill(f64::INFINITY));
                incidence.around(node, |term, clique| {
                    let row = &mut rows[model.share_of(term) * width..][..width];
                    work += conditionals.add_costs(term, clique, node, row);
                });
                if meter.spend(work).is_err() {
                    break;
                }
                let (own, rows) = (truth[node as usize] as usize, rows.chunks(width));
                let is_open =
                    |&at: &usize| at != own && rows.clone().all(|row| row[at].is_finite());
                let rise = |at: usize| rows.clone().map(move |row| row[at] - row[own]);
                rises.push_iter((0..width).filter(is_open).flat_map(rise));
            }
        }
        Ok(Self { shares, rises })
    }

    /// The root mean square of each share's rises; 0 if no change of one node shows it.
    pub fn scales(&self) -> Array1<f64> {
        let (rows, mut squares) =
            (self.rises.items().chunks(self.shares), Array1::zeros(self.shares));
        let count = rows.len().max(1) as f64;
        rows.for_each(|row| {
            squares.iter_mut().zip(row).for_each(|(sum, rise)| *sum += rise * rise)
        });
        squares.mapv(|sum: f64| (sum / count).sqrt())
    }

    /// The negative logarithm at some factors.
    pub fn evaluate(&self, at: Array1<f64>) -> Point {
        let (shares, factors) = (self.shares, at.to_vec());
        let pieces = map_each((0..self.rises.len()).step_by(PIECE), |first| {
            let (mut value, mut gradient, mut hessian) =
                (0.0, vec![0.0; shares], vec![0.0; shares * shares]);
            let (mut weights, mut mean) = (Vec::new(), vec![0.0; shares]);
            let mut add_outer = |scale: f64, row: &[f64]| {
                for (sums, one) in hessian.chunks_mut(shares).zip(row) {
                    sums.iter_mut().zip(row).for_each(|(sum, other)| *sum += scale * one * other);
                }
            };
            for node in first..self.rises.len().min(first + PIECE) {
                let rows = self.rises[node].chunks(shares);
                weights.clear();
                weights.extend(
                    rows.clone()
                        .map(|row| row.iter().zip(&factors).map(|(a, b)| a * b).sum::<f64>()),
                );
                let shift = least(&weights).min(0.0);
                weights.iter_mut().for_each(|cost| *cost = (shift - *cost).exp());
                let total = shift.exp() + weights.iter().sum::<f64>();
                value += total.ln() - shift;
                mean.fill(0.0);
                for (row, weight) in rows.zip(&weights) {
                    mean.iter_mut().zip(row).for_each(|(sum, rise)| *sum += weight / total * rise);
                    add_outer(weight / total, row);
                }
                add_outer(-1.0, &mean);
                gradient.iter_mut().zip(&mean).for_each(|(sum, mean)| *sum -= mean);
            }
            (
                value,
                Array1::from(gradient),
                Array2::from_shape_vec((shares, shares), hessian).expect("square"),
            )
        });
        let zero = (0.0, Array1::zeros(shares), Array2::zeros((shares, shares)));
        let (value, gradient, hessian) = pieces
            .into_iter()
            .fold(zero, |sum, piece| (sum.0 + piece.0, sum.1 + piece.1, sum.2 + piece.2));
        Point { at, value, gradient, hessian: Some(hessian) }
    }
}
