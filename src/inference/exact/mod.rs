//! Exact answers by elimination.

mod automaton;
mod ceiling;
mod probe;
mod tables;

pub use self::ceiling::may_bind;
pub use self::probe::is_wide;
pub use self::tables::Tables;
use super::query::{Estimate, probability_zero};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::number::Sum;
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::nodes::Label;
use crate::network::sums::{
    Conditioning, Meter, Metered, Order, Posterior, Ranking, Slice, find_order,
};

/// A ranking keeps all its buckets, which may have this many entries: 1 GB.
pub const RANKING_ENTRIES: f64 = (1 << 27) as f64;

/// A model's tables after their zeros have been propagated, and the best order found for them.
pub struct Elimination {
    pub tables: Tables,
    /// Nothing if every labelling is forbidden.
    pub slice: Option<Slice>,
    /// Nothing if none comes near the budget.
    pub order: Option<Order>,
}

impl Elimination {
    /// Prepares for the labels that `allows` leaves, and for buckets of `budget` entries in all.
    /// Returns nothing if the tables are too large.
    pub fn new(
        model: &Model,
        allows: impl Fn(u32, Label) -> bool,
        budget: f64,
        meter: &mut Meter,
    ) -> Metered<Option<Self>> {
        let Some(tables) = Tables::new(model, allows, meter)? else { return Ok(None) };
        let slice = Slice::new(&tables.network, &[], meter)?;
        let slice = slice.filter(|_| tables.constant() < f64::INFINITY);
        let order = slice.as_ref().map(|slice| find_order(&slice.network, budget, meter));
        let order = order.transpose()?.flatten();
        Ok(Some(Self { tables, slice, order }))
    }

    /// A way to sum within `budget` entries, if there is one.
    pub fn conditioning(&self, budget: f64) -> Option<Conditioning> {
        Conditioning::new(&self.slice.as_ref()?.network, self.order.as_ref()?, budget)
    }

    /// The exact distribution, with `draws`: a number of samples and their seed. Returns nothing if
    /// interrupted, if it would not end before the deadline of `pace`, or if too many labellings lie
    /// on either side of the model's ceiling.
    pub fn sum(
        &self,
        model: &Model,
        conditioning: &Conditioning,
        draws: (usize, u64),
        pace: &Interrupt,
        meter: &mut Meter,
    ) -> Result<Option<Estimate>> {
        let (tables, slice) = (&self.tables, self.slice.as_ref().ok_or_else(probability_zero)?);
        let Ok(found) = conditioning.sum(&slice.network, draws, pace, meter) else {
            return Ok(None);
        };
        let found: Posterior = slice.lift(&tables.network, found.ok_or_else(probability_zero)?);
        let log_z = found.log_z - tables.constant();
        if may_bind(model, log_z) {
            return ceiling::sum_below(model, self, draws, meter);
        }
        let mut probabilities = rows(model)?;
        tables.add_probabilities(&found.probabilities, 1.0, &mut probabilities);
        let mut shares = tables.constants.clone();
        for (&share, &cost) in tables.shares.iter().zip(&found.costs) {
            shares[share as usize].add(cost);
        }
        let mut energies: Vec<f64> = shares.into_iter().map(Sum::value).collect();
        energies[0] = model.expected_unary(&probabilities);
        let samples = found.samples.iter().flat_map(|sample| tables.decode(sample)).collect();
        Ok(Some(Estimate::exact(model, log_z, probabilities, energies, samples)))
    }

    /// Lists up to `wanted` labellings, lowest energy first, whatever the model's ceiling. Returns
    /// nothing if the buckets would not fit.
    pub fn rank(&self, wanted: usize, meter: &mut Meter) -> Metered<Option<Ranked<'_>>> {
        let Some(slice) = &self.slice else { return Ok(Some(Ranked(None))) };
        let fits = |order: &&Order| {
            let bytes = order.cost * size_of::<f64>() as f64;
            order.cost <= RANKING_ENTRIES && memory::check_fits("the tables", bytes).is_ok()
        };
        let Some(order) = self.order.as_ref().filter(fits) else { return Ok(None) };
        let ranking = Ranking::new(&slice.network, order, wanted, meter)?;
        Ok(Some(Ranked(Some((ranking, slice, &self.tables)))))
    }
}

/// A model's labellings of finite energy, in order.
pub struct Ranked<'a>(Option<(Ranking, &'a Slice, &'a Tables)>);

impl Ranked<'_> {
    pub fn next(&mut self, meter: &mut Meter) -> Metered<Option<Vec<Label>>> {
        let Some((ranking, slice, tables)) = &mut self.0 else { return Ok(None) };
        Ok(ranking.next(meter)?.map(|mut labels| {
            slice.lift_labels(&mut labels);
            tables.decode(&labels)
        }))
    }
}

/// The exact distribution, unless it takes more than `budget` entries or the meter allows.
pub fn sum_exactly(
    model: &Model,
    budget: f64,
    draws: (usize, u64),
    meter: &mut Meter,
) -> Result<Option<Estimate>> {
    let Ok(Some(elimination)) = Elimination::new(model, |_, _| true, budget, meter) else {
        return Ok(None);
    };
    let Some(conditioning) = elimination.conditioning(budget) else { return Ok(None) };
    elimination.sum(model, &conditioning, draws, &Interrupt::default(), meter)
}

/// A row of zeros for each node.
pub fn rows(model: &Model) -> Result<Vec<f64>> {
    memory::zeroed("the probabilities", model.node_count() * model.labels())
}
