//! The labellings of least energy, in order.
//!
//! Where elimination fits, it lists them outright. Elsewhere `shortlist` eliminates the few labels
//! that can matter, and `partition` solves one subproblem after another. `diverse` keeps the
//! labellings apart.

mod diverse;
mod partition;
mod shortlist;

use std::time::Instant;

use ndarray::{ArrayD, ArrayView};

use super::exact::{Elimination, RANKING_ENTRIES, is_wide, rows};
use super::query::{Query, check_working_memory, has_index, solve_options, sooner};
use crate::base::error::{Result, ensure};
use crate::base::memory::check_fits;
use crate::base::report::Report;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::nodes::Label;
use crate::network::sums::Meter;
use crate::solve::{Progress, Solution, Status};

/// How many labellings, and how many labels in all, are listed in search of ones that are far
/// enough apart: about a third of a second's.
const SIFTED_LABELLINGS: usize = 1 << 18;
const SIFTED_LABELS: usize = 1 << 23;

/// A labelling, and a bound on all that could take its place in the list.
struct Listed {
    labels: Vec<Label>,
    energy: f64,
    bound: f64,
}

/// The best distinct labellings found so far.
struct Pool<'a> {
    model: &'a Model,
    count: usize,
    /// Lowest energy first.
    listed: Vec<Listed>,
    /// No labelling that is not listed has less energy.
    floor: f64,
    /// How far rounding can move an energy of the model.
    rounding: f64,
}

impl Pool<'_> {
    /// The energy from which a labelling is of no use.
    fn threshold(&self) -> f64 {
        self.listed.get(self.count - 1).map_or(self.model.ceiling, |last| last.energy)
    }

    /// Whether a bound reaches an energy, up to rounding.
    fn reaches(&self, bound: f64, energy: f64) -> bool {
        bound >= energy || energy - bound <= self.rounding + 1e-13 * bound.abs().min(energy.abs())
    }

    fn is_proved(&self) -> bool {
        self.reaches(self.floor, self.threshold())
    }

    fn offer(&mut self, labels: Vec<Label>) {
        let energy = self.model.energy_of(&labels);
        let place = self.listed.partition_point(|listed| listed.energy <= energy);
        let mut tied = self.listed[..place].iter().rev().take_while(|at| at.energy == energy);
        if energy < self.threshold() && !tied.any(|listed| listed.labels == labels) {
            self.listed.insert(place, Listed { labels, energy, bound: f64::NEG_INFINITY });
            self.listed.truncate(self.count);
        }
    }
}

impl Model {
    /// Up to `count` labellings of finite energy, lowest first, of which any two differ at
    /// `min_difference` nodes or more.
    ///
    /// Each one's bound and status are about the labellings that differ enough from those before
    /// it: [`Status::Optimal`] means that none of them has less energy.
    ///
    /// ```
    /// use hypermrf::{Model, Query, ndarray::array};
    ///
    /// let model = Model::new(array![[0.0, 1.0], [0.0, 2.0]].view())?;
    /// let best = model.best(3, 1, &Query::default())?;
    /// assert_eq!(Vec::from_iter(best.iter().map(|found| found.energy)), [0.0, 1.0, 2.0]);
    /// # Ok::<(), hypermrf::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `min_difference` is 0, or memory is short, or the search ends with neither a labelling
    /// nor a proof that there is none.
    pub fn best(
        &self,
        count: usize,
        min_difference: usize,
        query: &Query,
    ) -> Result<Vec<Solution>> {
        ensure!(min_difference > 0, "min_difference", "must be at least 1");
        query.check()?;
        check_working_memory(self)?;
        let (start, survey) = (Instant::now(), self.survey());
        if count == 0 || survey.floor >= self.ceiling {
            return Ok(Vec::new());
        }
        let labellings: f64 =
            (0..self.node_count() as u32).map(|at| self.nodes.domain.count(at) as f64).product();
        let bytes = 400 + self.node_count() * size_of::<Label>();
        check_fits("the labellings", labellings.min(count as f64) * bytes as f64)?;
        let (listed, floor, rounding) =
            (Vec::new(), survey.floor - survey.rounding, survey.rounding);
        let mut pool = Pool { model: self, count, listed, floor, rounding };
        let unproved = query.run(|interrupt| {
            search(&mut pool, min_difference, interrupt)?;
            let early = if interrupt.is_stopped() { Status::Stopped } else { Status::TimeLimit };
            Ok(if interrupt.is_due() { early } else { Status::Converged })
        })?;
        let seconds = start.elapsed().as_secs_f64();
        let listed = std::mem::take(&mut pool.listed);
        let solution = |Listed { labels, energy, bound }| {
            let is_proved = pool.reaches(bound, energy);
            let lower_bound = if is_proved { energy } else { bound };
            Solution {
                labels: ArrayD::from_shape_vec(self.shape(), labels).expect("one per node"),
                energy,
                lower_bound,
                status: if is_proved { Status::Optimal } else { unproved },
                history: vec![Progress { iteration: 1, seconds, energy, lower_bound }],
                report: Report::default(),
                min_marginals: None,
            }
        };
        Ok(listed.into_iter().map(solution).collect())
    }

    /// A copy without a ceiling, in which `change` has rewritten each node's unary costs.
    fn with_rows(&self, mut change: impl FnMut(usize, &mut [f64])) -> Result<Self> {
        let mut unary = rows(self)?;
        for (node, row) in unary.chunks_mut(self.labels()).enumerate() {
            self.nodes.write_costs(node as u32, row);
            change(node, row);
        }
        let mut model = self.clone();
        model.ceiling = f64::INFINITY;
        model.set_unary(ArrayView::from_shape(self.unary_shape(), &unary).expect("own shape"))?;
        Ok(model)
    }
}

fn search(pool: &mut Pool, min_difference: usize, interrupt: &Interrupt) -> Result<()> {
    let model = pool.model;
    if eliminate(pool, min_difference, &sooner(interrupt, 0.6))? {
        return Ok(());
    }
    if pool.listed.is_empty() {
        let first = model.solve(&solve_options(&sooner(interrupt, 0.5)))?;
        ensure!(
            first.energy < f64::INFINITY || first.status == Status::Infeasible,
            "time_limit",
            "the search ended before it found a labelling of finite energy; give it longer"
        );
        pool.floor = pool.floor.max(least_energy(&first));
        pool.offer(first.labels.into_iter().collect());
    }
    if pool.listed.is_empty() {
        return Ok(());
    }
    let can_go_on = has_index(model, interrupt)?;
    if min_difference > 1 {
        pool.listed[0].bound = pool.listed[0].bound.max(pool.floor);
        return if can_go_on { diverse::extend(pool, min_difference, interrupt) } else { Ok(()) };
    }
    if can_go_on {
        shortlist::fill(pool, interrupt)?;
        partition::fill(pool, interrupt)?;
    }
    pool.listed.iter_mut().for_each(|listed| listed.bound = pool.floor);
    Ok(())
}

/// Lists what elimination can, and says whether that is all.
fn eliminate(pool: &mut Pool, min_difference: usize, interrupt: &Interrupt) -> Result<bool> {
    let (model, meter) = (pool.model, &mut Meter::new(interrupt, u64::MAX));
    if is_wide(model, RANKING_ENTRIES, interrupt) {
        return Ok(false);
    }
    let Ok(Some(elimination)) = Elimination::new(model, |_, _| true, RANKING_ENTRIES, meter) else {
        return Ok(false);
    };
    let sifted = SIFTED_LABELLINGS.min(SIFTED_LABELS / model.node_count().max(1));
    let wanted = pool.count.saturating_add(if min_difference > 1 { sifted } else { 0 });
    let Ok(Some(mut ranked)) = elimination.rank(wanted, meter) else { return Ok(false) };
    let mut is_all = false;
    for _ in 0..wanted {
        let Ok(next) = ranked.next(meter) else { break };
        let is_near = |labels: &[Label]| {
            let is_near = |listed: &Listed| difference(&listed.labels, labels) < min_difference;
            min_difference > 1 && pool.listed.iter().any(is_near)
        };
        if next.as_deref().is_some_and(is_near) {
            continue;
        }
        let energy = next.as_ref().map_or(f64::INFINITY, |labels| model.energy_of(labels));
        let kept = next.filter(|_| energy < model.ceiling);
        is_all = kept.is_none() || pool.listed.len() + 1 == pool.count;
        pool.listed.extend(kept.map(|labels| Listed { labels, energy, bound: energy }));
        pool.floor = energy;
        if is_all {
            break;
        }
    }
    // The ranking's own sums round differently.
    pool.listed.sort_by(|a, b| a.energy.total_cmp(&b.energy));
    Ok(is_all)
}

/// What a solve has proved about the least energy. An optimal one's bound may be a rounding short.
fn least_energy(found: &Solution) -> f64 {
    if found.status == Status::Optimal { found.energy } else { found.lower_bound }
}

/// The number of nodes at which two labellings differ.
pub fn difference(a: &[Label], b: &[Label]) -> usize {
    a.iter().zip(b).filter(|(a, b)| a != b).count()
}
