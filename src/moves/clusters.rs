//! Which nodes to contract: neighbours that are dear to part and have the same labels open.

use rand::Rng;
use rand::rngs::SmallRng;

use super::graph::{Graph, Lists, WHAT};
use super::level::{Level, PIECE};
use super::pairs::Pairs;
use super::tuning::{HEAVY, JITTER};
use crate::base::error::Result;
use crate::base::memory::{check_fits, reserved, zeroed};
use crate::base::number::greater;
use crate::base::threads::{Interrupt, map_pieces};
use crate::model::nodes::Label;

/// The cluster of a node that nothing joins to another, and which needs no moves.
pub const NONE: u32 = u32::MAX;

/// A level's nodes in clusters.
pub struct Clusters {
    /// Each node's cluster.
    pub of_node: Vec<u32>,
    /// The graph of the clusters. Its edges run upwards, in the order of their ends.
    pub graph: Graph,
    /// What it typically costs to give the ends of each edge different labels.
    pub weights: Vec<f64>,
    traits: Vec<Traits>,
}

#[derive(Clone, Copy, Default)]
struct Traits {
    /// A hash of the labels that are open.
    open: u32,
    is_in_group: bool,
}

impl Clusters {
    /// Clusters of about two nodes.
    pub fn of_level(level: &Level, random: &mut SmallRng, interrupt: &Interrupt) -> Result<Self> {
        let (traits, own) = survey(level, interrupt)?;
        let weights =
            if let Pairs::Weighted { weights, .. } = &level.pairs { weights } else { &own };
        Self::pair_up(&level.graph, weights, &traits, random, interrupt)
    }

    /// Clusters of about two of these.
    pub fn doubled(mut self, random: &mut SmallRng, interrupt: &Interrupt) -> Result<Self> {
        let next = Self::pair_up(&self.graph, &self.weights, &self.traits, random, interrupt)?;
        for cluster in self.of_node.iter_mut().filter(|cluster| **cluster != NONE) {
            *cluster = next.of_node[*cluster as usize];
        }
        Ok(Self { of_node: self.of_node, ..next })
    }

    /// Matches each node with a free neighbour across a heavy edge. If it has none, it joins the
    /// cluster across its heaviest, so that light edges, where labels will change, stay.
    fn pair_up(
        graph: &Graph,
        weights: &[f64],
        traits: &[Traits],
        random: &mut SmallRng,
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let mut of_node: Vec<u32> = reserved(WHAT, graph.len())?;
        of_node.resize(graph.len(), NONE);
        let mut merged: Vec<Traits> = reserved(WHAT, graph.len())?;
        for nodes in interrupt.pieces(graph.len()) {
            for node in nodes? {
                let (own, arcs) = (traits[node], graph.of(node as u32));
                if of_node[node] != NONE || arcs.is_empty() && !own.is_in_group {
                    continue;
                }
                let (mut best, mut best_free) = ((-1.0, node), (-1.0, node));
                let mut noise: u64 = random.random();
                for arc in arcs {
                    let (head, weight) = (arc.head as usize, weights[arc.edge()]);
                    if traits[head].open != own.open || weight < 0.0 {
                        continue;
                    }
                    noise = noise.rotate_left(9);
                    let rating = weight * (1.0 + JITTER / 256.0 * f64::from(noise as u8));
                    if rating > best.0 {
                        best = (rating, head);
                    }
                    if rating > best_free.0 && of_node[head] == NONE {
                        best_free = (rating, head);
                    }
                }
                let mate = if best_free.0 >= HEAVY * best.0 { best_free.1 } else { best.1 };
                if of_node[mate] == NONE {
                    of_node[mate] = merged.len() as u32;
                    merged.push(traits[mate]);
                }
                if mate != node {
                    of_node[node] = of_node[mate];
                    merged[of_node[node] as usize].is_in_group |= own.is_in_group;
                }
            }
        }
        let (graph, weights) = quotient(graph, weights, &of_node, merged.len(), interrupt)?;
        Ok(Self { of_node, graph, weights, traits: merged })
    }
}

/// The nodes of each of `count` clusters.
pub fn members(of_node: &[u32], count: usize) -> Result<Lists<u32>> {
    Lists::new(count, of_node.iter().copied().zip(0..).filter(|entry| entry.0 != NONE))
}

/// The graph of the clusters, with the weights between each two summed.
fn quotient(
    graph: &Graph,
    weights: &[f64],
    of_node: &[u32],
    count: usize,
    interrupt: &Interrupt,
) -> Result<(Graph, Vec<f64>)> {
    let members = members(of_node, count)?;
    check_fits(WHAT, 48.0 * graph.edges() as f64)?;
    let pieces = map_pieces(count, PIECE, |clusters| {
        let (mut ends, mut sums, mut found) = (Vec::new(), Vec::new(), Vec::new());
        for cluster in clusters.take(if interrupt.is_due() { 0 } else { PIECE }).map(|c| c as u32) {
            for arc in members.of(cluster).iter().flat_map(|&node| graph.of(node)) {
                let other = of_node[arc.head as usize];
                if other > cluster {
                    found.push((other, weights[arc.edge()]));
                }
            }
            found.sort_unstable_by_key(|found| found.0);
            for parallel in found.chunk_by(|a, b| a.0 == b.0) {
                ends.push([cluster, parallel[0].0]);
                sums.push(parallel.iter().map(|found| found.1).sum::<f64>());
            }
            found.clear();
        }
        (ends, sums)
    });
    interrupt.check()?;
    let (ends, sums): (Vec<_>, Vec<_>) = pieces.into_iter().unzip();
    Ok((Graph::of_edges(count, &ends.concat())?, sums.concat()))
}

/// Each node's traits and, unless the edges have weights already, a weight for each: the mean cost
/// of parting its ends, over one pair for each open label.
fn survey(level: &Level, interrupt: &Interrupt) -> Result<(Vec<Traits>, Vec<f64>)> {
    let needs_weights = !matches!(level.pairs, Pairs::Weighted { .. });
    let mut weights = zeroed(WHAT, if needs_weights { level.graph.edges() } else { 0 })?;
    check_fits(WHAT, (24 * level.nodes() + 16 * weights.len()) as f64)?;
    let pieces = map_pieces(level.nodes(), PIECE, |nodes| {
        let (mut traits, mut found) = (Vec::with_capacity(nodes.len()), Vec::new());
        let (mut row, mut open) = (Vec::new(), Vec::new());
        for node in nodes.take(if interrupt.is_due() { 0 } else { PIECE }).map(|node| node as u32) {
            level.write_costs(node, &mut row);
            let limit = level.limits[node as usize];
            let mixed = |label: u32| (label + 1).wrapping_mul(label ^ 0x9E37_79B9).rotate_left(13);
            let parts =
                row.iter().zip(0..).map(|(&cost, l)| if cost <= limit { mixed(l) } else { 0 });
            let is_in_group = !level.groups.of(node).is_empty();
            traits.push(Traits { open: parts.fold(0, u32::wrapping_add), is_in_group });
            if !needs_weights {
                continue;
            }
            open.clear();
            open.extend((0..row.len() as Label).filter(|&label| row[label as usize] <= limit));
            for &arc in level.graph.of(node).iter().filter(|arc| arc.is_forward()) {
                let pairs = open.iter().zip(open.iter().cycle().skip(1));
                let parting = pairs.map(|(&a, &b)| {
                    let [apart, together] = level.pairs.costs(node, arc, [[a, b], [a, a]]);
                    greater(0.0, apart - together)
                });
                found.push((arc.edge(), parting.sum::<f64>() / open.len().max(1) as f64));
            }
        }
        (traits, found)
    });
    interrupt.check()?;
    let (traits, found): (Vec<_>, Vec<_>) = pieces.into_iter().unzip();
    found.into_iter().flatten().for_each(|(edge, weight)| weights[edge] = weight);
    Ok((traits.concat(), weights))
}
