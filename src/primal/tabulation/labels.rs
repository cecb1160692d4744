//! Cliques whose costs depend on which labels their members take, as small tables.

use std::collections::BTreeMap;

use super::Builder;
use crate::base::number::cheapest;
use crate::model::nodes::Label;
use crate::model::potential::RobustPnPotts;

fn forbidden_if(is_forbidden: bool) -> f64 {
    if is_forbidden { f64::INFINITY } else { 0.0 }
}

impl Builder<'_> {
    /// How many of the clique's held members have each label.
    fn held_labels(&self) -> BTreeMap<Label, usize> {
        let (mut held, mut free) = (BTreeMap::new(), self.positions.iter().peekable());
        for (position, &label) in self.tuple.iter().enumerate() {
            if free.next_if_eq(&&position).is_none() {
                *held.entry(label).or_default() += 1;
            }
        }
        held
    }

    /// The places of the free members that may take each label; nothing if those alone pass the limit.
    fn takers(&mut self) -> Option<BTreeMap<Label, Vec<u32>>> {
        self.afford(self.counts.iter().sum())?;
        let mut takers = BTreeMap::<_, Vec<_>>::new();
        for &place in &self.scope {
            self.free
                .labels(place)
                .iter()
                .for_each(|&label| takers.entry(label).or_default().push(place));
        }
        Some(takers)
    }

    fn afford(&mut self, entries: usize) -> Option<()> {
        self.entries += entries as f64;
        (self.entries <= self.limit).then_some(())
    }

    fn start_label(&self, place: u32) -> Label {
        self.free.labels(place)[self.start[place as usize] as usize]
    }

    /// Adds a table between `node`, whose labels stand for `choices`, and a free member.
    fn link<C: Copy>(
        &mut self,
        (node, choices): (u32, &[C]),
        place: u32,
        cost: impl Fn(C, Label) -> f64,
    ) -> Option<()> {
        let (labels, cost) = (self.free.labels(place), &cost);
        self.afford(choices.len() * labels.len())?;
        self.table.clear();
        let rows =
            choices.iter().map(|&choice| labels.iter().map(move |&label| cost(choice, label)));
        self.table.extend(rows.flatten());
        self.network.add_factor(&[node, place], &self.table);
        Some(())
    }

    /// Adds a node for each label that says whether it is paid for.
    pub(super) fn add_label_costs(&mut self, costs: &[f64], weight: f64) -> Option<()> {
        let (held, fee) = (self.held_labels(), |label: Label| weight * costs[label as usize]);
        self.network.add_factor(&[], &[held.keys().copied().map(fee).sum()]);
        for (label, places) in self.takers()? {
            if held.contains_key(&label) || fee(label) == 0.0 {
                continue;
            }
            if fee(label) < 0.0 {
                self.add_counts(label, 1, |count| if count > 0 { fee(label) } else { 0.0 });
                self.afford(self.scope.len())?;
                continue;
            }
            let is_used = places.iter().any(|&place| self.start_label(place) == label);
            let node = self.network.add_node(&[0.0, fee(label)]);
            self.start.push(is_used.into());
            for place in places {
                let cost = |is_paid: bool, taken| forbidden_if(taken == label && !is_paid);
                self.link((node, &[false, true]), place, cost)?;
            }
        }
        Some(())
    }

    /// Adds a table for each pair of free members that may clash.
    pub(super) fn add_all_different(&mut self, free: Option<Label>) -> Option<()> {
        let (mut held, selection) = (self.held_labels(), self.free);
        held.retain(|&label, _| Some(label) != free);
        self.network.add_factor(&[], &[forbidden_if(held.values().any(|&count| count > 1))]);
        let mut takers = self.takers()?;
        takers.retain(|&label, _| Some(label) != free);
        for place in self.scope.clone() {
            let labels = selection.labels(place);
            let taken =
                Vec::from_iter(labels.iter().map(|label| forbidden_if(held.contains_key(label))));
            self.network.add_factor(&[place], &taken);
            let rivals = labels.iter().filter_map(|label| takers.get(label)).flatten();
            let mut rivals = Vec::from_iter(rivals.copied().filter(|&rival| rival > place));
            rivals.sort_unstable();
            rivals.dedup();
            for rival in rivals {
                self.link((place, labels), rival, |a, b| forbidden_if(a == b && Some(a) != free))?;
            }
        }
        Some(())
    }

    /// Adds a node that picks the dominant label, or the default (Kohli, Ladický and Torr, 2008).
    pub(super) fn add_robust(
        &mut self,
        robust: &RobustPnPotts,
        clique: usize,
        weight: f64,
    ) -> Option<()> {
        let (held, takers) = (self.held_labels(), self.takers()?);
        let (size, free) = (self.tuple.len(), self.scope.len());
        let slope = |label: Label| robust.slope(clique, label as usize);
        // What a label costs when `members` are still to be counted.
        let offer = |label: Label, members: usize| {
            let lacking = size - members - held.get(&label).unwrap_or(&0);
            robust.costs.row(clique)[label as usize] + slope(label) * lacking as f64
        };
        let labels = 0..robust.costs.row(clique).len() as Label;
        let others =
            labels.filter(|label| !takers.contains_key(label)).map(|label| offer(label, 0));
        let default = others.fold(robust.default.at(clique), f64::min);
        let choices = Vec::from_iter(takers.keys().copied().map(Some).chain([None]));
        let cost =
            |choice: &Option<Label>| weight * choice.map_or(default, |label| offer(label, free));
        let mut costs = Vec::from_iter(choices.iter().map(cost));
        let node = self.network.add_node(&costs);
        self.start.push(0);
        let dissent = |choice: Option<Label>, taken| {
            choice.filter(|&label| label != taken).map_or(0.0, |label| weight * slope(label))
        };
        for place in self.scope.clone() {
            self.link((node, &choices), place, dissent)?;
            let taken = self.start_label(place);
            costs
                .iter_mut()
                .zip(&choices)
                .for_each(|(cost, &choice)| *cost += dissent(choice, taken));
        }
        self.start[node as usize] = cheapest(&costs) as u32;
        Some(())
    }
}
