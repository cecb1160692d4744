//! A coarser level: the same energy, for labellings that are constant on each cluster.

use rand::rngs::SmallRng;

use super::clusters::{Clusters, NONE, members};
use super::graph::{Graph, Lists, WHAT};
use super::groups::vote;
use super::level::{Level, Unary};
use super::pairs::Pairs;
use super::tuning::CONTRACTION;
use crate::base::arrays::map_each;
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::threads::Interrupt;
use crate::model::nodes::Label;

/// Clusters per parallel task.
const PIECE: usize = 1 << 9;

pub struct Coarse<'a> {
    pub level: Level<'a>,
    /// The cluster of each node of the finer level.
    clusters: Vec<u32>,
}

impl<'a> Coarse<'a> {
    /// Contracts `fine` until its costs are at most `budget` numbers. Nothing if too few of its
    /// nodes can be joined.
    pub fn new(
        fine: &Level<'a>,
        budget: usize,
        random: &mut SmallRng,
        interrupt: &Interrupt,
    ) -> Result<Option<Self>> {
        let labels = fine.labels;
        let table = fine.pairs.entries(labels);
        let mut clusters = Clusters::of_level(fine, random, interrupt)?;
        let mut before = fine.nodes();
        loop {
            let (nodes, edges) = (clusters.graph.len(), clusters.graph.edges());
            let fits = nodes * labels + edges * table <= budget;
            let has_stalled = 5 * nodes >= 4 * before;
            if fits
                && (nodes as f64 * CONTRACTION <= fine.nodes() as f64
                    || has_stalled && 2 * nodes <= fine.nodes())
            {
                break;
            } else if has_stalled {
                return Ok(None);
            }
            (before, clusters) = (nodes, clusters.doubled(random, interrupt)?);
        }

        let Clusters { of_node, graph, weights, .. } = clusters;
        let members = members(&of_node, graph.len())?;
        let sums = Sums { fine, of_node: &of_node, members: &members, graph: &graph, interrupt };
        let mut rows = sums.unary()?;
        let pairs = match &fine.pairs {
            Pairs::Weighted { table, .. } => Pairs::Weighted { weights, table: table.clone() },
            _ => Pairs::Tables { costs: sums.tables(&mut rows)?, labels },
        };
        let groups = fine.groups.contracted(&of_node, graph.len())?;
        let level = Level::new((labels, Unary::Rows(rows)), graph, pairs, groups, interrupt)?;
        Ok(Some(Self { level, clusters: of_node }))
    }

    /// A label for each cluster: that of most of its nodes, if there is one.
    pub fn majorities(&self, labels: &[Label]) -> Result<Vec<Label>> {
        let mut votes = zeroed::<[u32; 2]>(WHAT, self.level.nodes())?;
        for (&cluster, &label) in self.clusters.iter().zip(labels).filter(|each| *each.0 != NONE) {
            let votes = &mut votes[cluster as usize];
            *votes = vote(*votes, label);
        }
        Ok(votes.into_iter().map(|votes| votes[0]).collect())
    }

    /// The nodes of the marked clusters.
    pub fn nodes_of(&self, is_marked: &[bool]) -> impl Iterator<Item = u32> {
        let marked = |each: &(&u32, u32)| is_marked.get(*each.0 as usize) == Some(&true);
        self.clusters.iter().zip(0..).filter(marked).map(|each| each.1)
    }

    /// Gives each node of the finer level its cluster's label.
    pub fn project(&self, labels: &[Label], fine: &Level) -> Vec<Label> {
        let label = |(&cluster, &cheapest): (&u32, &Label)| match cluster {
            NONE => cheapest,
            _ => labels[cluster as usize],
        };
        self.clusters.iter().zip(&fine.cheapest).map(label).collect()
    }
}

struct Sums<'a> {
    fine: &'a Level<'a>,
    of_node: &'a [u32],
    members: &'a Lists<u32>,
    graph: &'a Graph,
    interrupt: &'a Interrupt,
}

impl Sums<'_> {
    /// The members' unary costs above their least, with closed labels forbidden.
    fn unary(&self) -> Result<Vec<f64>> {
        let Self { fine, members, interrupt, .. } = *self;
        let mut rows = zeroed::<f64>(WHAT, members.len() * fine.labels)?;
        map_each(
            rows.chunks_mut(PIECE * fine.labels).zip((0..).step_by(PIECE)),
            |(rows, first)| {
                let (mut row, count) = (Vec::new(), if interrupt.is_due() { 0 } else { PIECE });
                for (sums, cluster) in rows.chunks_mut(fine.labels).zip(first..).take(count) {
                    for &node in members.of(cluster) {
                        fine.write_costs(node, &mut row);
                        let least = row[fine.cheapest[node as usize] as usize];
                        let limit = fine.limits[node as usize];
                        for (sum, &cost) in sums.iter_mut().zip(&row) {
                            *sum += if cost <= limit { cost - least } else { f64::INFINITY };
                        }
                    }
                }
            },
        );
        interrupt.check().map(|()| rows)
    }

    /// The tables between clusters, for the labels that `rows` allow. Edges within a cluster are
    /// added to its row.
    fn tables(&self, rows: &mut [f64]) -> Result<Vec<f64>> {
        let Self { fine, of_node, members, graph, interrupt } = *self;
        let (labels, size) = (fine.labels, fine.labels * fine.labels);
        let allowed = rows.chunks(labels).zip(0..).flat_map(|(row, cluster)| {
            row.iter().zip(0..).filter(|(cost, _)| cost.is_finite()).map(move |(_, l)| (cluster, l))
        });
        let allowed: Lists<Label> = Lists::new(graph.len(), allowed)?;
        let mut tables = zeroed::<f64>(WHAT, graph.edges() * size)?;
        // A piece of the clusters owns the edges that start in it, which are consecutive.
        let (mut rest, mut pieces, mut first_edge) = (&mut tables[..], Vec::new(), 0);
        for (rows, first) in rows.chunks_mut(PIECE * labels).zip((0..).step_by(PIECE)) {
            let arcs = (first..).take(rows.len() / labels).flat_map(|cluster| graph.of(cluster));
            let edges = arcs.filter(|arc| arc.is_forward()).count();
            let own;
            (own, rest) = rest.split_at_mut(edges * size);
            pieces.push((rows, first, own, first_edge));
            first_edge += edges;
        }
        map_each(pieces, |(rows, first, tables, first_edge)| {
            for (row, cluster) in rows.chunks_mut(labels).zip(first..) {
                if cluster % 32 == 0 && interrupt.is_due() {
                    return;
                }
                let coarse_arcs = graph.of(cluster);
                for &node in members.of(cluster) {
                    for &arc in fine.graph.of(node) {
                        let cost = |a, b| fine.pairs.costs(node, arc, [[a, b]])[0];
                        let (other, own) = (of_node[arc.head as usize], allowed.of(cluster));
                        if other == cluster && arc.is_forward() {
                            own.iter().for_each(|&a| row[a as usize] += cost(a, a));
                        } else if other > cluster {
                            let at = coarse_arcs.partition_point(|arc| arc.head < other);
                            let table = &mut tables[(coarse_arcs[at].edge() - first_edge) * size..];
                            for &a in own {
                                let row = &mut table[a as usize * labels..];
                                allowed
                                    .of(other)
                                    .iter()
                                    .for_each(|&b| row[b as usize] += cost(a, b));
                            }
                        }
                    }
                }
            }
        });
        interrupt.check().map(|()| tables)
    }
}
