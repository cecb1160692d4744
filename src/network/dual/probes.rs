//! Finding where larger slaves would raise the bound.
//!
//! The entries of nearly zero cost form a constraint problem, which has a solution only if the
//! bound is nearly tight. Fix one node's label and propagate: if that ends in a contradiction,
//! the slaves on its path disagree about something that none of them sees. Adding the fixed node
//! to each step of the path lets them see it. On a frustrated cycle this is a triangulation.

use std::collections::HashSet;

use super::averaging::Beliefs;
use super::growth::Allowance;
use super::regions::{Regions, contains};
use crate::network::support::{Lists, Meter, Metered, Mixed, Worklist, least};
use crate::network::tuning::dual::*;

/// The time of death of a separator entry that is alive.
const ALIVE: u32 = u32::MAX;
/// The killer of an entry that died by assumption.
const ASSUMED: u32 = u32::MAX;

/// Scopes of new clusters that refute labels whose costs are within `slack` of the least.
pub fn probed_slaves(
    regions: &Regions,
    beliefs: &Beliefs,
    slack: f64,
    allowance: &Allowance,
    meter: &mut Meter,
) -> Metered<Lists<u32>> {
    let mut prober = Prober::new(regions, beliefs, slack, meter)?;
    let until = meter.spent() + allowance.work;
    let network = &regions.clusters;
    let mut chosen = Lists::default();
    let mut known: HashSet<Vec<u32>, Mixed> = HashSet::default();
    // One cycle is found from each of its nodes, and once is enough.
    let mut served = vec![false; network.node_count()];
    let mut total = 0;
    // Short contradictions first: they need fewer clusters, and gain sooner.
    for reach in REACHES {
        for node in network.nodes() {
            if total >= allowance.total || meter.spent() >= until {
                return Ok(chosen);
            }
            if served[node as usize] {
                continue;
            }
            let scopes = prober.refute(node, reach, meter)?;
            if scopes.iter().any(|scope| network.table_size(scope) > allowance.cluster) {
                continue;
            }
            for scope in scopes {
                scope.iter().for_each(|&member| served[member as usize] = true);
                if !known.contains(&scope) {
                    total += network.table_size(&scope);
                    chosen.push(&scope);
                    known.insert(scope);
                }
            }
        }
    }
    Ok(chosen)
}

/// Arc consistency on the cheap entries, with the reason for each removal.
struct Prober<'a> {
    regions: &'a Regions,
    /// Each cluster's cheap entries, as one separator entry per member link.
    rows: Lists<u32>,
    /// Each separator's cheap entries, numbered across all separators, and its clusters.
    entries: Lists<u32>,
    neighbours: Lists<u32>,
    /// Each entry's place in `deaths`, or 0 if it was dead before the probe.
    died: Vec<u32>,
    /// The entries that died in this probe, each with the cluster that lacked support for it.
    deaths: Vec<(u32, u32)>,
    supported: Vec<bool>,
    pending: Worklist,
}

impl<'a> Prober<'a> {
    fn new(
        regions: &'a Regions,
        beliefs: &Beliefs,
        slack: f64,
        meter: &mut Meter,
    ) -> Metered<Self> {
        let (Regions { members, projections, .. }, Beliefs { clusters, separators }) =
            (regions, beliefs);
        let (mut starts, mut died, mut entries) = (Vec::new(), Vec::new(), Lists::default());
        for table in separators.factors().map(|separator| separators.table(separator)) {
            meter.spend(20 + 2 * table.len())?;
            let (start, limit) = (died.len(), least(table) + slack);
            starts.push(start);
            died.extend(table.iter().map(|&cost| if cost <= limit { ALIVE } else { 0 }));
            entries.push_iter(
                (start..died.len()).filter(|&entry| died[entry] == ALIVE).map(|entry| entry as u32),
            );
        }
        let mut rows = Lists::default();
        for (cluster, links) in members.iter().enumerate() {
            let table = clusters.table(cluster);
            let limit = least(table) + slack;
            let starts = &starts;
            let row = |entry| {
                links.iter().map(move |link| {
                    (starts[link.separator as usize]
                        + projections[link.projection as usize].image(entry))
                        as u32
                })
            };
            rows.push_iter((0..table.len()).filter(|&entry| table[entry] <= limit).flat_map(row));
            meter.spend(20 + table.len() + 6 * rows[cluster].len())?;
        }
        let pairs = members.items().iter().map(|link| (link.separator as usize, link.cluster));
        Ok(Self {
            regions,
            rows,
            entries,
            neighbours: Lists::grouped(starts.len(), pairs),
            supported: vec![false; died.len()],
            died,
            deaths: vec![(0, ASSUMED)],
            pending: Worklist::new(members.len()),
        })
    }

    /// Kills the separator entries that a cluster no longer supports, unless that is all of them.
    fn revise(&mut self, cluster: u32, meter: &mut Meter) -> Metered<bool> {
        let (rows, links) = (&self.rows[cluster as usize], &self.regions.members[cluster as usize]);
        meter.spend(20 + 6 * links.len() + 2 * rows.len())?;
        let mut feasible = false;
        for row in rows.chunks_exact(links.len()) {
            if row.iter().all(|&entry| self.died[entry as usize] == ALIVE) {
                row.iter().for_each(|&entry| self.supported[entry as usize] = true);
                feasible = true;
            }
        }
        if !feasible {
            return Ok(rows.is_empty());
        }
        for separator in links.iter().map(|link| link.separator as usize) {
            let before = self.deaths.len();
            for &entry in &self.entries[separator] {
                if !std::mem::take(&mut self.supported[entry as usize])
                    && self.died[entry as usize] == ALIVE
                {
                    self.died[entry as usize] = self.deaths.len() as u32;
                    self.deaths.push((entry, cluster));
                }
            }
            if self.deaths.len() > before {
                meter.spend(3 * self.neighbours[separator].len())?;
                let others = self.neighbours[separator].iter().filter(|&&other| other != cluster);
                others.for_each(|&other| self.pending.push(other));
            }
        }
        Ok(true)
    }

    /// The scopes that refute every cheap label of `node`; none if one label survives.
    fn refute(&mut self, node: u32, reach: usize, meter: &mut Meter) -> Metered<Vec<Vec<u32>>> {
        let separator = self.regions.singletons[node as usize] as usize;
        let mut scopes = Vec::new();
        if self.entries[separator].len() < 2 {
            return Ok(scopes);
        }
        for rank in 0..self.entries[separator].len() {
            for (_, &entry) in
                self.entries[separator].iter().enumerate().filter(|&(other, _)| other != rank)
            {
                self.died[entry as usize] = self.deaths.len() as u32;
                self.deaths.push((entry, ASSUMED));
            }
            self.neighbours[separator].iter().for_each(|&cluster| self.pending.push(cluster));
            let mut revisions = reach + self.neighbours[separator].len();
            meter.spend(self.deaths.len() + 3 * self.neighbours[separator].len())?;
            let mut conflict = None;
            while let Some(cluster) = self.pending.pop() {
                if conflict.is_none() && revisions > 0 && !self.revise(cluster, meter)? {
                    conflict = Some(cluster);
                }
                revisions = revisions.saturating_sub(1);
            }
            if let Some(cluster) = conflict {
                self.explain(node, cluster, &mut scopes, meter)?;
            }
            self.deaths.drain(1..).for_each(|(entry, _)| self.died[entry as usize] = ALIVE);
            if conflict.is_none() {
                return Ok(Vec::new());
            }
        }
        Ok(scopes)
    }

    /// Traces a contradiction back to the assumption on `node`, adding a scope for each step.
    fn explain(
        &self,
        node: u32,
        conflict: u32,
        scopes: &mut Vec<Vec<u32>>,
        meter: &mut Meter,
    ) -> Metered {
        let mut traced = vec![false; self.deaths.len()];
        let mut steps = vec![(None, conflict)];
        while let Some((victim, cluster)) = steps.pop() {
            let rows = &self.rows[cluster as usize];
            let links = &self.regions.members[cluster as usize];
            meter.spend(100 + 2 * rows.len())?;
            let mut used = vec![false; links.len()];
            for row in rows.chunks_exact(links.len()) {
                if let Some(victim) = victim {
                    let Some(place) = row.iter().position(|&entry| entry == victim) else {
                        continue;
                    };
                    used[place] = true;
                }
                let times = row.iter().map(|&entry| self.died[entry as usize] as usize);
                let (time, place) = times.zip(0..).min().expect("a cluster has nodes");
                used[place] = true;
                let (entry, killer) = self.deaths[time];
                if killer != ASSUMED && !std::mem::replace(&mut traced[time], true) {
                    steps.push((Some(entry), killer));
                }
            }
            let mut scope = vec![node];
            for (link, _) in links.iter().zip(used).filter(|&(_, used)| used) {
                scope.extend(self.regions.separators.scope(link.separator as usize));
            }
            scope.sort_unstable();
            scope.dedup();
            let holders = &self.neighbours[self.regions.singletons[node as usize] as usize];
            meter.spend(6 * holders.len())?;
            let covers =
                |&holder: &u32| contains(self.regions.clusters.scope(holder as usize), &scope);
            if !holders.iter().any(covers) {
                scopes.push(scope);
            }
        }
        Ok(())
    }
}
