//! One cardinality clique, solved by sorting.
//!
//! A node's *lead* is what the counted label costs it beyond its best other label. For any count,
//! the nodes with the least leads take the label, so only the count has to be searched for.

use rayon::prelude::*;

use crate::base::number::{Sum, cheapest, greater, lesser};
use crate::kernel::zip;
use crate::slave::tuning::{BISECTIONS, PARALLEL_SORT};

pub struct Ranking {
    /// The nodes that have a choice, by rising lead: each lead and the node's place in the clique.
    free: Vec<(f64, u32)>,
    /// For each number of those that take the label: the clique's cost, and that plus what the
    /// nodes pay beyond their cheapest labels.
    costs: Vec<f64>,
    totals: Vec<f64>,
    /// The number with the least total.
    best: usize,
}

impl Ranking {
    /// A lead of minus infinity forces the label, and one of infinity or NaN forbids it.
    pub fn new(leads: impl Iterator<Item = f64>, cost: impl Fn(usize) -> f64) -> Self {
        let leads: Vec<f64> = leads.collect();
        let forced = leads.iter().filter(|&&lead| lead == f64::NEG_INFINITY).count();
        let free = sorted(&leads);
        let costs: Vec<f64> = (forced..=forced + free.len()).map(cost).collect();

        // Summing outwards from what the nodes would choose adds no terms that cancel.
        let (mut totals, willing) = (costs.clone(), free.partition_point(|node| node.0 < 0.0));
        let mut paid = [Sum::default(); 2];
        for rank in willing..free.len() {
            paid[0].add(free[rank].0);
            totals[rank + 1] += paid[0].value();
        }
        for rank in (0..willing).rev() {
            paid[1].add(-free[rank].0);
            totals[rank] += paid[1].value();
        }
        Self { best: cheapest(&totals), free, costs, totals }
    }

    /// The slave's minimum, less the sum of each node's cheapest label.
    pub fn minimum(&self) -> f64 {
        self.totals[self.best]
    }

    /// The clique's own cost in the minimiser.
    pub fn cost(&self) -> f64 {
        self.costs[self.best]
    }

    /// Each free node's place in the clique and whether it takes the label, by rank.
    pub fn minimiser(&self) -> impl Iterator<Item = (usize, bool)> {
        self.free.iter().enumerate().map(|(rank, node)| (node.1 as usize, rank < self.best))
    }

    /// By rank, what to add to a lead to get the difference between the node's min-marginals.
    pub fn exact_messages(&self) -> Vec<f64> {
        // The least total in which the node is among the first `count`, or else takes the place
        // of the last of them; and the same with the node left out.
        let (size, lead) = (self.free.len(), |rank: usize| self.free[rank].0);
        let (mut below, mut replacing) = (f64::INFINITY, f64::INFINITY);
        let mut halves = Vec::with_capacity(size);
        for rank in 0..size {
            below = lesser(below, self.totals[rank]);
            halves.push((below, replacing + lead(rank)));
            replacing = lesser(replacing, self.totals[rank + 1] - lead(rank));
        }
        let (mut above, mut replaced) = (f64::INFINITY, f64::INFINITY);
        let mut messages = vec![0.0; size];
        for (rank, (without, with)) in halves.into_iter().enumerate().rev() {
            above = lesser(above, self.totals[rank + 1]);
            messages[rank] =
                lesser(with, above) - lesser(without, replaced - lead(rank)) - lead(rank);
            replaced = lesser(replaced, self.totals[rank] + lead(rank));
        }
        messages
    }

    /// By rank, messages under which each node on its own makes the minimiser's choice, as firmly as
    /// all of them can at once. None exceeds the node's lead by more than `cap`.
    ///
    /// The slave is then at least the sum of the nodes with their messages and a constant, with equality at
    /// the minimiser, so whatever raises that sum raises the slave. Each node gets its slope on
    /// the totals' convex hull, cut back where that would change the ranking.
    pub fn shared_messages(&self, cap: f64) -> Vec<f64> {
        let [inside, outside] = hull_slopes(&self.totals, self.best);
        let (takers, others) = self.free.split_at(self.best);
        let inside: Vec<f64> = zip!(takers.iter().rev(), inside)
            .map(|(node, slope)| -node.0 - slope.min(cap))
            .collect();
        let outside: Vec<f64> =
            zip!(others, outside).map(|(node, slope)| slope.min(cap) - node.0).collect();
        let [mut rising, mut falling] = match (takers.last(), others.first()) {
            (Some(last), Some(next)) => {
                let allowed = |message: f64| message.clamp(-next.0, -last.0);
                [(allowed(inside[0]) + allowed(outside[0])) / 2.0; 2]
            }
            _ => [f64::NEG_INFINITY, f64::INFINITY],
        };
        let mut messages = Vec::with_capacity(self.free.len());
        for message in inside {
            rising = greater(rising, message);
            messages.push(rising);
        }
        messages.reverse();
        for message in outside {
            falling = lesser(falling, message);
            messages.push(falling);
        }
        messages
    }

    /// What to add to all `messages` if nodes blend choices that are within `temperature`: so much
    /// that the count which the nodes expect is the one that the clique prefers.
    pub fn smoothing(&self, messages: &[f64], temperature: f64) -> f64 {
        let (mut kept, mut refund) = (self.costs.clone(), 0.0);
        for (kept, message) in zip!(&mut kept[1..], messages) {
            refund += message;
            *kept -= refund;
        }
        let [fewer, more] = hull_slopes(&kept, self.best);
        let (near, far): (Vec<f64>, Vec<f64>) = zip!(&self.free, messages)
            .map(|(node, message)| node.0 + message)
            .partition(|lead| lead.abs() < 2.0 * temperature);
        let certain = far.iter().filter(|&&lead| lead < 0.0).count();
        let (mut low, mut high) = (-temperature, temperature);
        for _ in 0..BISECTIONS {
            let shift = (low + high) / 2.0;
            let chance = |lead: &f64| (0.5 - (lead + shift) / (2.0 * temperature)).clamp(0.0, 1.0);
            let expected = certain as f64 + near.iter().map(chance).sum::<f64>();
            let preferred = self.best + more.partition_point(|&slope| slope < shift)
                - fewer.partition_point(|&slope| slope < -shift);
            if expected > preferred as f64 { low = shift } else { high = shift }
        }
        (low + high) / 2.0
    }
}

/// The finite leads in rising order, each with its place.
fn sorted(leads: &[f64]) -> Vec<(f64, u32)> {
    // Plain integers sort fastest, so a lead's last bits make way for its place at first.
    let place_bits = leads.len().next_power_of_two() as i64 - 1;
    let key = |(lead, place): (&f64, i64)| {
        let bits = lead.to_bits() as i64;
        (bits ^ (bits >> 63 & i64::MAX)) & !place_bits | place
    };
    let mut keys = Vec::with_capacity(leads.len());
    keys.extend(zip!(leads, 0..).filter(|(lead, _)| lead.is_finite()).map(key));
    if keys.len() < PARALLEL_SORT {
        keys.sort_unstable()
    } else {
        keys.par_sort_unstable()
    }
    let places = keys.into_iter().map(|key| (key & place_bits) as u32);
    let mut sorted: Vec<(f64, u32)> = places.map(|place| (leads[place as usize], place)).collect();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    sorted
}

/// The slopes of the lower convex hull of `costs`, step by step leftwards and rightwards from
/// `start`. They are infinite beyond the last finite cost.
fn hull_slopes(costs: &[f64], start: usize) -> [Vec<f64>; 2] {
    fn outwards<'a>(costs: impl ExactSizeIterator<Item = &'a f64>) -> Vec<f64> {
        let (steps, mut hull) = (costs.len() - 1, Vec::<(f64, f64)>::new());
        for (step, &cost) in costs.enumerate().filter(|(_, cost)| cost.is_finite()) {
            let step = step as f64;
            while let [.., a, b] = hull[..]
                && (b.1 - a.1) * (step - b.0) >= (cost - b.1) * (b.0 - a.0)
            {
                hull.pop();
            }
            hull.push((step, cost));
        }
        let mut slopes = Vec::with_capacity(steps);
        for edge in hull.windows(2) {
            slopes.resize(edge[1].0 as usize, (edge[1].1 - edge[0].1) / (edge[1].0 - edge[0].0));
        }
        slopes.resize(steps, f64::INFINITY);
        slopes
    }
    [outwards(costs[..=start].iter().rev()), outwards(costs[start..].iter())]
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::Ranking;

    #[test]
    fn shared_messages_split_a_factor_into_parts_whose_minima_sum_to_its_own() {
        for seed in 0..3000 {
            let mut random = SmallRng::seed_from_u64(seed);
            let size = random.random_range(1..9);
            let leads: Vec<f64> = (0..size).map(|_| random.random_range(-6..7).into()).collect();
            let mut cost = || {
                if random.random_ratio(1, 4) {
                    f64::INFINITY
                } else {
                    random.random_range(0..15).into()
                }
            };
            let costs: Vec<f64> = (0..=size).map(|_| cost()).collect();
            let least = |extras: &[f64]| {
                let total = |set: u32| {
                    let taken = (0..size).filter(|node| set >> node & 1 == 1);
                    costs[set.count_ones() as usize] + taken.map(|node| extras[node]).sum::<f64>()
                };
                (0..1 << size).map(total).fold(f64::INFINITY, f64::min)
            };
            let ranking = Ranking::new(leads.iter().copied(), |count| costs[count]);
            if least(&leads) == f64::INFINITY {
                assert_eq!(ranking.minimum(), f64::INFINITY);
                continue;
            }
            let (mut refunds, mut nodes) = (vec![0.0; size], 0.0);
            for ((node, _), message) in ranking.minimiser().zip(ranking.shared_messages(100.0)) {
                refunds[node] = -message;
                nodes += (leads[node] + message).min(0.0);
            }
            assert!((least(&refunds) + nodes - least(&leads)).abs() < 1e-9, "seed {seed}");
        }
    }
}
