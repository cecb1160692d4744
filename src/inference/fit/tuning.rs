//! Factors for the fewest wrong labels, where the model cannot describe the examples.
//!
//! Real label maps have both thin structures and wide even regions. No Potts prior has both, and
//! the likeliest one smooths away the first: on slices of a brain, 12.1% of the best labelling is
//! then wrong, against 9.5% at the best strength.
//!
//! The test for that needs no mixing. If the true labellings were samples of the model, a Markov
//! chain started from them would stay samples, and so stay as far from the best labelling.

use ndarray::Array1;

use super::{Example, groups};
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::threads::Interrupt;
use crate::inference::best::difference;
use crate::inference::query::solve_until;
use crate::inference::sampling::wander;
use crate::model::nodes::Label;

/// Examples are left out evenly until they have about this many nodes.
const MOST_NODES: usize = 1 << 19;
/// The length of the chains.
const SWEEPS: usize = 30;
/// Two counts of errors differ if they do by this share and that many standard deviations. Errors
/// come in clumps, so both are generous.
const DIFFERENT_SHARE: f64 = 0.05;
const DEVIATIONS: f64 = 5.0;
/// The ratios by which one factor after another is changed, each for at most so many passes.
const STEPS: [f64; 3] = [2.0, 1.41, 1.19];
const PASSES: usize = 6;
/// Solves stop at this relative gap, beyond which hardly a label changes.
const TOLERANCE: f64 = 1e-3;

/// Returns the likeliest `factors` as they are, unless the examples refute their model.
pub fn tune(
    examples: &[Example],
    factors: Array1<f64>,
    interrupt: &Interrupt,
) -> Result<Array1<f64>> {
    if interrupt.is_due() {
        return Ok(factors);
    }
    let nodes: usize = examples.iter().map(|example| example.model.present_nodes()).sum();
    let kept = Vec::from_iter(examples.iter().step_by(nodes.div_ceil(MOST_NODES).max(1)).cloned());
    let groups = groups(&kept);
    // The wrong labels of the best labellings, against the truths and against the chains' ends.
    let count = |factors: &Array1<f64>, sweeps: usize| -> Result<Option<[f64; 2]>> {
        let counts = map_each(&groups, |group| -> Result<_> {
            let mut model = group[0].model.scaled(&factors.to_vec())?;
            model.ceiling = f64::INFINITY;
            let best = Vec::from_iter(solve_until(&model, TOLERANCE, interrupt)?.labels);
            let truths = group.iter().map(|example| &example.truth[..]);
            let ends = wander(&model, truths.clone(), sweeps, interrupt)?;
            let wrong = |labels: &[Label]| difference(&best, labels) as f64;
            Ok([truths.map(wrong).sum::<f64>(), ends.iter().map(|end| wrong(end)).sum()])
        });
        let counts = counts.into_iter().collect::<Result<Vec<_>>>()?;
        let total = |side: usize| counts.iter().map(|count| count[side]).sum();
        Ok((!interrupt.is_due()).then(|| [total(0), total(1)]))
    };
    let differ = |a: f64, b: f64| (a - b).abs() > DIFFERENT_SHARE * a + DEVIATIONS * (a + b).sqrt();
    let refuted = count(&factors, SWEEPS)?.filter(|&[seen, expected]| differ(seen, expected));
    let Some([mut errors, _]) = refuted else { return Ok(factors) };
    let mut best = factors;
    for step in STEPS {
        for _ in 0..PASSES {
            let before = errors;
            // A common factor changes no best labelling, so of two shares one is enough.
            for share in 0..if best.len() > 2 { best.len() } else { best.len() - 1 } {
                for ratio in [step, step.recip()] {
                    let mut tried = best.clone();
                    tried[share] *= ratio;
                    let Some([found, _]) = count(&tried, 0)? else { return Ok(best) };
                    if found < errors {
                        (best, errors) = (tried, found);
                        break;
                    }
                }
            }
            if errors == before {
                break;
            }
        }
    }
    Ok(best)
}
