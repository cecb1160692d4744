//! The kinds of move, and the choices that each gives.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use super::binary::Choices;
use super::labelling::Labelling;
use super::level::{Level, Unary};
use crate::cut::Scale;
use crate::model::nodes::Label;

/// So many swaps for each label cost about as much as a cycle of expansions.
const SWAPS_PER_LABEL: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    /// Any node may take the label (Boykov, Veksler and Zabih, 2001).
    Expansion(Label),
    /// One label's nodes may take another, and get a bonus for it, so that the energy may rise.
    Balloon { winner: Label, loser: Label, bonus: i64 },
    /// An expansion within a band: up to `width` edges from the `seeds`.
    Band { label: Label, seeds: Vec<u32>, width: usize },
    /// Nodes with either label may take the other. It needs no triangle inequality.
    Swap([Label; 2]),
    /// Any node may add this to its label (Veksler, 1999).
    Jump(i32),
    /// These nodes may take these labels (Lempitsky and others, 2010).
    Fusion(Vec<(u32, Label)>),
}

/// The pairs of labels that meet at an edge, those that do so most often first.
pub fn meeting(level: &Level, labels: &[Label]) -> impl Iterator<Item = [Label; 2]> + use<> {
    let mut counts = BTreeMap::<[Label; 2], usize>::new();
    for (&own, node) in labels.iter().zip(0..) {
        let others = level.graph.of(node).iter().map(|arc| labels[arc.head as usize]);
        others.filter(|&other| other > own).for_each(|other| {
            *counts.entry([own, other]).or_default() += 1;
        });
    }
    let mut pairs = Vec::from_iter(counts);
    pairs.sort_by_key(|pair| Reverse(pair.1));
    pairs.into_iter().map(|pair| pair.0)
}

impl Move {
    /// Every label's expansion, in a random order.
    pub fn expansions(level: &Level, random: &mut SmallRng) -> Vec<Self> {
        let mut all: Vec<Self> = (0..level.labels as Label).map(Self::Expansion).collect();
        all.shuffle(random);
        all
    }

    /// The swaps of the labels that meet most often.
    pub fn swaps(level: &Level, labels: &[Label]) -> impl Iterator<Item = Self> + use<> {
        meeting(level, labels).take(SWAPS_PER_LABEL * level.labels).map(Self::Swap)
    }

    /// Lists the nodes that can change, and returns how many it looked at.
    pub fn choose(
        &self,
        level: &Level,
        Labelling { labels, costs, .. }: &Labelling,
        scale: Scale,
        choices: &mut Choices,
    ) -> usize {
        // With the present label on side 1, what flows is the wish to change, which is small, and
        // not the resistance to it. On seams, that search takes 0.6 of the work.
        let offer = |choices: &mut Choices, node: u32, label: Label| {
            let own = labels[node as usize];
            let cost = level.cost(node, label);
            if own != label && cost <= level.limits[node as usize] {
                choices.push(node, [label, own], scale.difference(costs[node as usize], cost));
            }
        };
        let all = 0..level.nodes() as u32;
        match (self, &level.unary) {
            (&Self::Expansion(label), Unary::ByValue(by_value)) => {
                by_value.holders.of(label).iter().for_each(|&node| offer(choices, node, label));
                return by_value.holders.of(label).len();
            }
            (&Self::Expansion(label), _) => all.for_each(|node| offer(choices, node, label)),
            (&Self::Balloon { winner, loser, bonus }, _) => {
                let held = all.filter(|&node| labels[node as usize] == loser);
                held.for_each(|node| offer(choices, node, winner));
                choices.all.iter_mut().for_each(|choice| choice.cost += bonus);
            }
            (&Self::Band { label, ref seeds, width }, _) => {
                let visit = |choices: &mut Choices, node: u32| {
                    if choices.place(node).is_none() {
                        offer(choices, node, label);
                    }
                };
                seeds.iter().for_each(|&node| visit(choices, node));
                let mut done = 0;
                for _ in 1..width {
                    for at in std::mem::replace(&mut done, choices.all.len())..done {
                        let arcs = level.graph.of(choices.all[at].node);
                        arcs.iter().for_each(|arc| visit(choices, arc.head));
                    }
                }
                return seeds.len() + 4 * done;
            }
            (&Self::Swap(pair), _) => {
                for (node, own) in all.zip(labels).filter(|(_, own)| pair.contains(own)) {
                    if level.is_open(node, pair[usize::from(*own == pair[0])]) {
                        let [first, second] = pair.map(|label| level.cost(node, label));
                        choices.push(node, pair, scale.difference(second, first));
                    }
                }
                return level.nodes() / 4;
            }
            (&Self::Jump(step), _) => {
                for (node, own) in all.zip(labels) {
                    let label = own.wrapping_add_signed(step);
                    if (label as usize) < level.labels {
                        offer(choices, node, label);
                    }
                }
            }
            (Self::Fusion(offers), _) => {
                offers.iter().for_each(|&(node, label)| offer(choices, node, label));
                return offers.len();
            }
        }
        level.nodes()
    }
}
