//! Multi-label fusion: exact re-solves of regions, among the labels that other labellings chose.

use std::collections::HashMap;

use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::{Incumbent, Restriction};
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::incidence::Incidence;
use crate::model::nodes::Label;
use crate::network::{self, Effort};
use crate::slave::LONGEST_COUNT;

/// How many labels each node remembers.
const REMEMBERED: usize = 4;
/// The nodes in a region.
const REGION: usize = 100;
/// The nodes in a pool of regions; the tables that count them grow with its cube.
const POOLED: usize = 32;
/// The work that one node buys its region's search, at least and at most.
const WORK_PER_NODE: (u64, u64) = (8000, 1 << 17);
/// What making a table entry takes.
const WORK_PER_ENTRY: u64 = 16;

/// The labels that each node has had lately.
#[derive(Default)]
pub struct Pool {
    /// For each node, its labels plus one, the latest first, in `width` bytes each; 0 is none.
    recent: Vec<u8>,
    width: usize,
}

impl Pool {
    pub fn remember(&mut self, model: &Model, labelled: impl IntoIterator<Item = (u32, Label)>) {
        let width = model.labels().ilog2() as usize / 8 + 1;
        self.width = width;
        self.recent.resize(model.node_count() * REMEMBERED * width, 0);
        for (node, label) in labelled {
            let old =
                self.of(node).position(|other| other == Some(label)).unwrap_or(REMEMBERED - 1);
            let recent = &mut self.recent[node as usize * REMEMBERED * width..];
            (0..old * width).rev().for_each(|at| recent[at + width] = recent[at]);
            (0..width).for_each(|at| recent[at] = ((label + 1) >> (8 * at)) as u8);
        }
    }

    fn of(&self, node: u32) -> impl Iterator<Item = Option<Label>> {
        (0..REMEMBERED).map(move |age| {
            let bytes =
                &self.recent[(node as usize * REMEMBERED + age) * self.width..][..self.width];
            bytes.iter().rfold(0, |label, &byte| label << 8 | Label::from(byte)).checked_sub(1)
        })
    }

    fn choices(&self, node: u32, best: Label) -> impl Iterator<Item = Label> {
        self.of(node).flatten().filter(move |&label| label != best).take(REMEMBERED - 1)
    }

    /// Cuts the nodes that have a choice into regions, and re-solves each with the others
    /// held, within about `budget`. Returns the work done.
    pub fn fuse(
        &self,
        model: &Model,
        best: &mut Incumbent,
        nodes: &[u32],
        budget: u64,
        random: &mut SmallRng,
        interrupt: &Interrupt,
    ) -> u64 {
        let is_open = |node: u32| self.choices(node, best.labels[node as usize]).next().is_some();
        let mut seeds: Vec<u32> = nodes.iter().copied().filter(|&node| is_open(node)).collect();
        seeds.shuffle(random);
        let per_node = (budget / (seeds.len() as u64 + 1)).clamp(WORK_PER_NODE.0, WORK_PER_NODE.1);
        // Where the budget is too thin to spread over all nodes, some wait for the next time.
        let affordable = budget.div_ceil(per_node) as usize;
        let regions = regions(model, best.incidence(), seeds, is_open, affordable, interrupt);
        let solve = |mut region: Vec<u32>| {
            if interrupt.is_due() {
                return None;
            }
            region.sort_unstable();
            let (mut restriction, mut choices) = (Restriction::default(), Vec::new());
            for &node in &region {
                let label = best.labels[node as usize];
                choices.extend(self.choices(node, label).chain([label]));
                choices.sort_unstable();
                restriction.free(node, choices.drain(..));
            }
            let work = per_node * region.len() as u64;
            let tables = restriction.tabulate_around(
                model,
                best.incidence(),
                &best.labels,
                (work / WORK_PER_ENTRY) as usize,
            )?;
            let effort = Effort { work, persistent: false, parallel: false };
            let outcome = network::solve(
                &tables.network,
                Some(&tables.start),
                &effort,
                &mut interrupt.clone(),
            )
            .ok()?;
            let changes: Vec<_> =
                outcome.labels.iter().flat_map(|labels| restriction.decode(labels)).collect();
            Some((changes, outcome.work + WORK_PER_ENTRY * tables.entries as u64))
        };
        let solved: Vec<_> = regions.into_par_iter().with_max_len(4).filter_map(solve).collect();
        let mut work = 0;
        for (changes, spent) in solved {
            best.merge(changes);
            work += spent;
        }
        work
    }
}

/// Grows regions of open nodes from `seeds`, until they hold `affordable` nodes.
///
/// Regions follow small cliques. Those that end early are pooled if they share a large cardinality
/// clique, so that one can make up for a change in another's count.
fn regions(
    model: &Model,
    incidence: &Incidence,
    seeds: Vec<u32>,
    is_open: impl Fn(u32) -> bool,
    mut affordable: usize,
    interrupt: &Interrupt,
) -> Vec<Vec<u32>> {
    let (mut taken, mut buffer) = (vec![false; model.node_count()], Vec::new());
    let (mut regions, mut pools) = (Vec::<Vec<u32>>::new(), HashMap::new());
    for seed in seeds {
        if affordable == 0 || interrupt.is_due() {
            break;
        }
        if std::mem::replace(&mut taken[seed as usize], true) {
            continue;
        }
        let (mut region, mut next) = (vec![seed], 0);
        while next < region.len() && region.len() < REGION {
            incidence.neighbours(region[next], &mut buffer, |node| {
                if is_open(node) && !std::mem::replace(&mut taken[node as usize], true) {
                    region.push(node);
                }
            });
            next += 1;
        }
        affordable = affordable.saturating_sub(region.len());
        let mut factor = None;
        incidence.around(seed, |index, clique| {
            let term = &model.terms[index];
            if term.cliques.size_of(clique) > LONGEST_COUNT && term.is_count() {
                factor = Some((index, clique));
            }
        });
        match pools.get(&factor).map(|&pool: &usize| &mut regions[pool]) {
            Some(pool) if factor.is_some() && pool.len() + region.len() <= POOLED => {
                pool.extend(region)
            }
            _ => {
                pools.insert(factor, regions.len());
                regions.push(region);
            }
        }
    }
    regions
}
