//! Probabilities and samples: exact where elimination fits, and else as good as the time allows.

use ndarray::ArrayD;

use super::exact::{Elimination, is_wide, sum_exactly};
use super::messages::Messages;
use super::query::{
    Accuracy, Estimate, Query, check_wanted, check_working_memory, probability_zero, sooner,
};
use super::sampling::Sampler;
use crate::base::error::{Result, ensure};
use crate::base::memory::check_fits;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::nodes::Label;
use crate::network::sums::Meter;

/// Without a time limit, elimination may have this many entries in its buckets: about 20 s,
/// or two minutes if they leave the cache.
const PATIENT_BUDGET: f64 = (1_u64 << 33) as f64;
/// How many entries a thread sums in a second, forwards and back, and how many threads it can use.
const ENTRIES_PER_SECOND: f64 = 4e8;
const MOST_THREADS: usize = 8;
/// The shares of the time that is left for messages, and for finding an order.
const MESSAGES_SHARE: f64 = 0.5;
const ORDER_SHARE: f64 = 0.5;
/// An elimination that needs over this share of its budget may overrun, on a busy machine or with
/// buckets that leave the cache. An approximate answer then comes first, in that share of the time
/// that the elimination should take.
const RISKY_SHARE: f64 = 0.02;
const INSURANCE_SHARE: f64 = 0.2;
/// Up to this many nodes, tables are made even if they are too wide, for sampling blocks of them.
/// With hard constraints, which can hold strips in place, up to that many.
const BLOCK_NODES: usize = 2500;
const CONSTRAINED_BLOCK_NODES: usize = 20_000;
/// With more entries than these in the tables, too few blocks would be sampled.
const BLOCK_ENTRIES: usize = 1 << 21;

/// Up to this many unary costs or samples, a sum of that much work is tried before all else.
const TINY: usize = 1024;
const TINY_WORK: u64 = 1 << 20;

/// The distribution `p(x) = exp(-energy(x)) / Z`, node by node.
#[derive(Clone, Debug)]
pub struct Marginals {
    /// The probability of each label of each node, in the shape of the unary costs. A masked node
    /// has label 0 for certain.
    pub probabilities: ArrayD<f64>,
    /// The natural logarithm of `Z`, or an estimate of it.
    pub log_z: f64,
    /// A lower and an upper bound on `log Z`, which hold whatever the status.
    pub log_z_bounds: (f64, f64),
    /// The expectation of each share of [`Model::energies`].
    pub energies: Vec<f64>,
    /// Whether all these are exact.
    pub status: Accuracy,
}

/// Labellings drawn from `p(x) = exp(-energy(x)) / Z`.
#[derive(Clone, Debug)]
pub struct Samples {
    /// Their shape is `(count, nodes...)`. Each has a finite energy.
    pub labels: ArrayD<Label>,
    /// Exact samples are independent. Others come from Markov chains.
    pub status: Accuracy,
}

/// An approximate answer, and what the chains need to know of the messages.
struct Known {
    estimate: Estimate,
    degrees: Vec<u32>,
    has_settled: bool,
}

impl Model {
    /// The probability of each label of each node, for `p(x)` proportional to `exp(-energy(x))`.
    ///
    /// ```
    /// use hypermrf::{Accuracy, Model, Placement, Potts, Query, ndarray::array};
    ///
    /// let mut model = Model::new(array![[0.0, f64::INFINITY], [0.0, 0.0]].view())?;
    /// model.add(Potts::new(3.0_f64.ln()), Placement::Lines(2))?;
    /// let found = model.marginals(&Query::default())?;
    /// assert_eq!(found.status, Accuracy::Exact);
    /// assert!((found.probabilities[[1, 0]] - 0.75).abs() < 1e-12);
    /// # Ok::<(), hypermrf::Error>(())
    /// ```
    ///
    /// # Errors
    /// If every labelling is proved to be forbidden, memory is short, or the query is stopped.
    pub fn marginals(&self, query: &Query) -> Result<Marginals> {
        Ok(self.marginals_from(self.answer(0, query)?))
    }

    /// The marginals, if they take so little time that nobody need be able to stop them.
    #[cfg(feature = "python")]
    pub(crate) fn marginals_at_once(&self, query: &Query) -> Result<Option<Marginals>> {
        query.check()?;
        Ok(self.at_once((0, query.seed))?.map(|found| self.marginals_from(found)))
    }

    fn marginals_from(&self, found: Estimate) -> Marginals {
        let probabilities = ArrayD::from_shape_vec(self.unary_shape(), found.probabilities);
        Marginals {
            probabilities: probabilities.expect("a row per node"),
            log_z: found.log_z,
            log_z_bounds: found.bounds,
            energies: found.energies,
            status: found.accuracy,
        }
    }

    /// Draws `count` labellings from that distribution. They are exact where the marginals are.
    ///
    /// # Errors
    /// If no labelling of finite energy is found, memory is short, or the query is stopped.
    pub fn sample(&self, count: usize, query: &Query) -> Result<Samples> {
        // Each sample is held in up to four forms on the way.
        let labels = count as f64 * self.node_count() as f64;
        check_fits("the samples", 4.0 * labels * size_of::<Label>() as f64 + 48.0 * count as f64)?;
        let found = self.answer(count, query)?;
        ensure!(
            found.samples.len() == count * self.node_count(),
            "time_limit",
            "the search ended before it found a labelling of finite energy; give it longer"
        );
        let labels = ArrayD::from_shape_vec([&[count], self.shape()].concat(), found.samples);
        Ok(Samples { labels: labels.expect("just checked"), status: found.accuracy })
    }

    /// The exact answer, if it takes less time than waking threads would.
    fn at_once(&self, draws: (usize, u64)) -> Result<Option<Estimate>> {
        let is_small = (self.node_count() * self.labels()).max(draws.0) <= TINY;
        if !is_small || self.survey().floor >= self.ceiling {
            return Ok(None);
        }
        let never = Interrupt::default();
        sum_exactly(self, TINY_WORK as f64 / 8.0, draws, &mut Meter::new(&never, TINY_WORK))
    }

    fn answer(&self, count: usize, query: &Query) -> Result<Estimate> {
        query.check()?;
        match self.at_once((count, query.seed))? {
            Some(exact) => Ok(exact),
            None => query.run(|interrupt| {
                let found = self.estimate((count, query.seed), interrupt)?;
                check_wanted(interrupt).map(|()| found)
            }),
        }
    }

    fn estimate(&self, draws: (usize, u64), interrupt: &Interrupt) -> Result<Estimate> {
        check_working_memory(self)?;
        let survey = self.survey();
        if survey.floor >= self.ceiling {
            return Err(probability_zero());
        }
        let propagate = || -> Result<_> {
            let mut messages = Messages::new(self, interrupt)?;
            let has_settled = messages.propagate(&sooner(interrupt, MESSAGES_SHARE));
            let (estimate, degrees) = messages.finish(&survey, interrupt)?;
            Ok(Known { estimate, degrees, has_settled })
        };
        // Under a time limit, a large model needs an answer before anything that may not finish.
        let nodes = self.present_nodes();
        let is_hurried = interrupt.deadline.is_some() && nodes > BLOCK_NODES;
        let mut known = is_hurried.then(propagate).transpose()?;
        let elimination = self.prepare(nodes, &sooner(interrupt, ORDER_SHARE));
        if elimination.as_ref().is_some_and(|it| it.slice.is_none()) {
            return Err(probability_zero());
        }
        let approximate = |known: Option<Known>, share: f64| {
            check_wanted(interrupt)?;
            let mut known = known.map_or_else(propagate, Ok)?;
            let elimination = elimination.as_ref().filter(|it| {
                nodes <= self.block_nodes() && it.tables.network.size() <= BLOCK_ENTRIES
            });
            let sampler = Sampler {
                model: self,
                degrees: &known.degrees,
                has_settled: known.has_settled,
                elimination,
                draws,
            };
            sampler.improve(&mut known.estimate, &sooner(interrupt, share)).map(|()| known)
        };
        let budget = budget(interrupt);
        let conditioning = elimination.as_ref().and_then(|it| Some((it, it.conditioning(budget)?)));
        if let Some((elimination, conditioning)) = conditioning {
            let is_risky = interrupt.deadline.is_some() && conditioning.cost > RISKY_SHARE * budget;
            if is_risky {
                known = Some(approximate(known, INSURANCE_SHARE * conditioning.cost / budget)?);
            }
            let meter = &mut Meter::new(interrupt, u64::MAX);
            if let Some(exact) = elimination.sum(self, &conditioning, draws, interrupt, meter)? {
                return Ok(exact);
            }
            if let Some(Known { estimate, .. }) = known.take_if(|_| is_risky && interrupt.is_due())
            {
                return Ok(estimate);
            }
        }
        Ok(approximate(known, 1.0)?.estimate)
    }

    fn block_nodes(&self) -> usize {
        let forbids = self.terms.iter().any(|term| term.summary.forbids);
        if forbids { CONSTRAINED_BLOCK_NODES } else { BLOCK_NODES }
    }

    /// The tables and their order, unless they are of no use or take too long.
    fn prepare(&self, nodes: usize, interrupt: &Interrupt) -> Option<Elimination> {
        let (meter, budget) = (&mut Meter::new(interrupt, u64::MAX), 2.0 * budget(interrupt));
        meter.check().ok()?;
        if nodes > self.block_nodes() && is_wide(self, budget, interrupt) {
            return None;
        }
        Elimination::new(self, |_, _| true, budget, meter).ok()?
    }
}

/// How many entries an elimination's buckets may have.
fn budget(interrupt: &Interrupt) -> f64 {
    let threads = rayon::current_num_threads().min(MOST_THREADS) as f64;
    interrupt
        .time_left()
        .map_or(PATIENT_BUDGET, |left| left.as_secs_f64() * ENTRIES_PER_SECOND * threads)
}
