//! What messages say about `log Z`: two bounds, and Bethe's estimate.
//!
//! With beliefs `q` and messages `m`, `Z` is a known scale times the mean under `q` of the product
//! of `g = exp(-cost) / m` over the cliques. Finner's inequality bounds that mean by the product of
//! the `p`-norms of the `g`, if no member of a clique is in more than its `p` cliques. Bethe's
//! estimate is the same with `p = 1`. The lower bound is the mean-field one, for `q`.

use super::listing::{Listing, SLACK};
use super::{
    Group, LogProduct, Messages, PAIRS_AT_ONCE, Pair, normalise, potts_weights, with_rows,
};
use crate::base::arrays::map_each;
use crate::base::number::{Sum, greater, lesser};
use crate::base::threads::Interrupt;
use crate::inference::query::{Accuracy, Estimate, Margin};
use crate::network::sums::{Meter, Metered, Semiring, SumProduct};

/// What some cliques add to the lower bound, the estimate, the upper bound and the energy.
#[derive(Clone, Copy, Default)]
struct Totals {
    lower: Sum,
    estimate: Sum,
    upper: Sum,
    energy: Sum,
}

impl Messages<'_> {
    /// The beliefs as an answer, and the number of cliques at each node. If interrupted, the bounds
    /// come from the cliques' least and greatest costs instead.
    pub fn finish(mut self, interrupt: &Interrupt) -> (Estimate, Vec<u32>) {
        let (model, width) = (self.model, self.model.labels());
        let bands = self.beliefs.chunks_mut(self.band_nodes * width);
        let of_nodes = map_each(bands.zip((0..).step_by(self.band_nodes)), |(rows, first)| {
            let (mut scale, mut entropy) = (LogProduct::new(), Sum::default());
            let rows = rows.chunks_mut(width).zip(first..);
            for (row, _) in rows.filter(|&(_, node)| !model.nodes.is_masked(node)) {
                scale.times(normalise(row));
                // Leaving out the least likely labels only lowers the bound.
                entropy.add(row.iter().filter(|&&p| p > 1e-9).map(|p| -p * p.ln()).sum());
            }
            (scale.value(), entropy.value())
        });
        let log_scale = self.log_scale + of_nodes.iter().map(|sums| sums.0).sum::<f64>();
        let mut energies = vec![0.0; model.share_count()];
        energies[0] = model.expected_unary(&self.beliefs);
        let free = of_nodes.iter().map(|sums| sums.1).sum::<f64>() - energies[0];
        let bands = map_each(self.bands.iter().filter(|_| self.is_whole), |groups| {
            let meter = &mut Meter::new(interrupt, u64::MAX);
            groups.iter().map(|group| Ok((group.index, self.total(group, meter)?))).collect()
        });
        let bands: Metered<Vec<Vec<_>>> = bands.into_iter().collect();
        let (mut lower, mut log_z, mut upper) = (free, log_scale, log_scale);
        if let Some(bands) = bands.ok().filter(|_| self.is_whole) {
            for (term, totals) in bands.into_iter().flatten() {
                lower += totals.lower.value();
                log_z += totals.estimate.value();
                upper += totals.upper.value();
                energies[model.share_of(term)] += totals.energy.value();
            }
        } else {
            let likeliest = self.beliefs.chunks(width).map(likeliest);
            let shares = model.energies_of(&Vec::from_iter(likeliest));
            energies[1..].copy_from_slice(&shares[1..]);
            log_z = free - energies[1..].iter().sum::<f64>();
            (lower, upper) = (-shares.iter().sum::<f64>(), f64::INFINITY);
        }
        let survey = model.survey();
        let plain = model.present_nodes() as f64 * (width as f64).ln() - survey.floor;
        // Infinite costs can make any of these sums NaN.
        let lower = if lower.is_nan() { f64::NEG_INFINITY } else { lower };
        let margin = Margin::new(model, &survey);
        let bounds = margin.widen(lower, upper.min(plain));
        let log_z = log_z.min(bounds.1).max(bounds.0);
        let (samples, accuracy) = (Vec::new(), Accuracy::Approximate);
        let probabilities = self.beliefs;
        (
            Estimate { probabilities, log_z, bounds, margin, energies, samples, accuracy },
            self.degrees,
        )
    }

    #[inline(always)]
    fn belief(&self, node: u32, width: usize) -> &[f64] {
        &self.beliefs[node as usize * width..][..width]
    }

    /// Sets `row` to a belief over the `power` of a message, and scales it to the sum 1. Returns
    /// the scale as a sum and a least message, of which it takes the `-power`.
    #[inline(always)]
    fn tilt(&self, node: u32, message: &[f32], power: u32, row: &mut [f64]) -> (f64, f64) {
        let (belief, message) = (self.belief(node, row.len()), &message[..row.len()]);
        let least = f64::from(message.iter().copied().fold(1.0, lesser));
        for ((value, &belief), &message) in row.iter_mut().zip(belief).zip(message) {
            let (mut base, mut raised, mut bits) = (least / f64::from(message), 1.0, power);
            while bits > 1 {
                raised *= if bits & 1 == 1 { base } else { 1.0 };
                (base, bits) = (greater(base * base, 1e-150), bits / 2);
                raised = greater(raised, 1e-150);
            }
            *value = SumProduct::times(greater(belief, 0.0), greater(raised * base, 1e-150));
        }
        (normalise(row), least)
    }

    fn total(&self, group: &Group, meter: &mut Meter) -> Metered<Totals> {
        let (term, width, mut totals) = (group.term, self.model.labels(), Totals::default());
        let messages = group.messages.chunks(2 * width * PAIRS_AT_ONCE);
        for (pairs, messages) in group.pairs.chunks(PAIRS_AT_ONCE).zip(messages) {
            meter.spend(pairs.len() * 15 * width)?;
            with_rows!(width, |row| self.add_pairs(pairs, messages, [row(), row()], &mut totals));
        }
        let (mut listing, mut buffer, mut rows) = (Listing::new(term), Vec::new(), Vec::new());
        let mut rest = &group.messages[..];
        for clique in group.cliques.iter().map(|&clique| clique as usize) {
            let (members, weight) =
                (term.cliques.members(clique, &mut buffer), term.weights.at(clique));
            let messages = rest.split_off(..members.len() * width).expect("one for each");
            let is_listed = listing.aim(clique, members);
            meter.spend(20 * messages.len() + if is_listed { 3 * listing.work() } else { 0 })?;
            if !is_listed {
                let span = term.span(clique);
                let labels = members.iter().map(|&node| likeliest(self.belief(node, width)));
                let cost = term.cost(clique, members, &Vec::from_iter(labels));
                let cost = if cost < f64::INFINITY { cost } else { span.least };
                totals.lower.add(if span.forbids { f64::NEG_INFINITY } else { -span.most });
                totals.estimate.add(-cost);
                totals.upper.add(-span.least);
                totals.energy.add(cost);
                continue;
            }
            rows.clear();
            members.iter().for_each(|&node| rows.extend_from_slice(self.belief(node, width)));
            totals.lower.add(-listing.mean_cost(weight, &rows, width));
            let mut norm = |power: u32, slot| {
                let mut log = 0.0;
                for ((&node, message), row) in
                    members.iter().zip(messages.chunks(width)).zip(rows.chunks_mut(width))
                {
                    let (sum, least) = self.tilt(node, message, power, row);
                    log += sum.ln() - f64::from(power) * least.ln();
                }
                let (log_mean, cost) = listing.sum(weight * f64::from(power), slot, &rows, width);
                ((log + log_mean) / f64::from(power), weight * cost)
            };
            let (estimate, energy) = norm(1, 0);
            totals.estimate.add(estimate);
            totals.energy.add(energy);
            totals.upper.add(norm(self.power(members), 1).0);
        }
        Ok(totals)
    }

    #[inline(always)]
    fn power(&self, members: &[u32]) -> u32 {
        members.iter().fold(1, |most, &node| most.max(self.degrees[node as usize]))
    }

    #[inline(always)]
    fn add_pairs(
        &self,
        pairs: &[Pair],
        messages: &[f32],
        mut rows: [impl AsMut<[f64]>; 2],
        totals: &mut Totals,
    ) {
        let [a, b] = rows.each_mut().map(AsMut::as_mut);
        let width = a.len();
        // The probabilities that two labels are equal, and no less than that they are not.
        let agreement = |a: &[f64], b: &[f64]| {
            let equal: f64 = a.iter().zip(b).map(|(a, b)| a * b).sum();
            [equal, 1.0 - equal + SLACK * width as f64]
        };
        let [mut estimate, mut norms, mut leasts] = [LogProduct::new(); 3];
        let (mut mean, mut energy, mut shifts) = (0.0, 0.0, 0.0);
        let (mut power, mut raised) = (1, (0.0, [1.0; 2]));
        for (&Pair { nodes, penalty, weights }, messages) in
            pairs.iter().zip(messages.chunks_exact(2 * width))
        {
            let [_, unequal] =
                agreement(self.belief(nodes[0], width), self.belief(nodes[1], width));
            mean += penalty * unequal + 2.0 * SLACK * width as f64 * penalty.abs();
            shifts -= lesser(penalty, 0.0);
            let mut norm = |power, [equal, unequal]: [f64; 2], product: &mut LogProduct| {
                let first = self.tilt(nodes[0], messages, power, a);
                let second = self.tilt(nodes[1], &messages[width..], power, b);
                let chances = agreement(a, b);
                let total = greater(equal * chances[0] + unequal * chances[1], 1e-190);
                [first.0, second.0, total].into_iter().for_each(|factor| product.times(factor));
                (first.1 * second.1, unequal * chances[1] / total)
            };
            let (least, unequal) = norm(1, weights.map(f64::from), &mut estimate);
            leasts.times(least);
            energy += if penalty < f64::INFINITY { penalty * unequal } else { 0.0 };
            if self.power(&nodes) != power {
                totals.upper.add(norms.value() / f64::from(power));
                (power, norms) = (self.power(&nodes), LogProduct::new());
            }
            if raised.0 != penalty * f64::from(power) {
                raised = (penalty * f64::from(power), potts_weights(penalty * f64::from(power)));
            }
            norm(power, raised.1, &mut norms);
        }
        totals.lower.add(-mean);
        totals.estimate.add(estimate.value() - leasts.value() + shifts);
        totals.upper.add(norms.value() / f64::from(power) - leasts.value() + shifts);
        totals.energy.add(energy);
    }
}

fn likeliest(row: &[f64]) -> u32 {
    (0..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best }) as u32
}
