//! Stringing listed pairs into paths, which need fewer slots and carry costs further.
//!
//! A pair leads from its earlier node to its later one. At each node, the first pair that arrives
//! goes on as the first that leaves, and so on. That is a local rule, so blocks apply it apart.

use std::sync::Arc;

use super::partition::Partition;
use super::pieces::Pieces;
use crate::model::term::Term;
use crate::slave::{Family, Site};

const NONE: u32 = u32::MAX;

/// The families of paths, by term.
pub struct Paths<'a> {
    terms: &'a [Arc<Term>],
    families: Vec<Vec<(usize, &'a Family)>>,
}

/// One end of a pair.
#[derive(Clone, Copy)]
struct End {
    family: usize,
    node: u32,
    leaves: bool,
    clique: u32,
    other: u32,
}

/// A site, with the nodes before and after it.
struct PathSite {
    site: Site,
    others: [u32; 2],
}

impl<'a> Paths<'a> {
    /// Nothing if no family has paths.
    pub fn new(terms: &'a [Arc<Term>], all: &'a [Family]) -> Option<Self> {
        let mut families = vec![Vec::new(); terms.len()];
        let strung = all.iter().enumerate().filter(|(_, family)| family.has_paths());
        strung.for_each(|(index, family)| families[family.term].push((index, family)));
        families.iter().any(|list| !list.is_empty()).then_some(Self { terms, families })
    }

    /// Adds the pieces of paths that run through part number `own`.
    pub fn add_to(&self, pieces: &mut Pieces, partition: &Partition, own: usize) {
        for ends in self.ends(partition, own).chunk_by(|a, b| a.family == b.family) {
            let (family, path_sites) = (ends[0].family, path_sites(ends));
            let beyond = |path_site: &PathSite, side: usize| {
                let part = (path_site.others[side] != NONE)
                    .then(|| partition.part_of(path_site.others[side]));
                part.filter(|&part| part != own)
            };
            let site = |node, clique| Site { node, clique, ..Site::default() };
            for mut path_site in path_sites
                .iter()
                .filter(|path_site| path_site.site.ends[1] || beyond(path_site, 0).is_some())
            {
                pieces.push(family, path_site.site);
                if let Some(part) = beyond(path_site, 0) {
                    pieces.cross(0, part, [site(path_site.others[0], NONE), path_site.site]);
                }
                while !path_site.site.ends[0] {
                    let next = site(path_site.others[1], path_site.site.column);
                    if let Some(part) = beyond(path_site, 1) {
                        pieces.cross(1, part, [path_site.site, next]);
                        break;
                    }
                    let key = |site: Site| (site.node, site.clique);
                    path_site = &path_sites
                        [path_sites.partition_point(|path_site| key(path_site.site) < key(next))];
                    pieces.push(family, path_site.site);
                }
            }
        }
    }

    /// The ends at a part's nodes, by family and node, those that arrive first.
    fn ends(&self, partition: &Partition, own: usize) -> Vec<End> {
        let (mut ends, mut buffer) = (Vec::new(), Vec::new());
        let mut nodes: Vec<u32> = partition.parts[own].runs.iter().cloned().flatten().collect();
        nodes.sort_unstable();
        for node in nodes {
            let first = ends.len();
            partition.incidence.around(node, |term, clique| {
                for &(index, family) in &self.families[term] {
                    let members = self.terms[term].cliques.members(clique, &mut buffer);
                    let is_reversed = partition.rank(members[0]) > partition.rank(members[1]);
                    if family.takes(is_reversed) {
                        let leaves = node == members[usize::from(is_reversed)];
                        let other = members[0] ^ members[1] ^ node;
                        ends.push(End {
                            family: index,
                            node,
                            leaves,
                            clique: clique as u32,
                            other,
                        });
                    }
                }
            });
            ends[first..].sort_unstable_by_key(|end| (end.leaves, end.clique));
        }
        ends.sort_by_key(|end| end.family);
        ends
    }
}

/// The sites of one family, by node and then by the pair that arrives.
fn path_sites(ends: &[End]) -> Vec<PathSite> {
    let mut path_sites = Vec::with_capacity(ends.len());
    for ends in ends.chunk_by(|a, b| a.node == b.node) {
        let (arriving, leaving) = ends.split_at(ends.partition_point(|end| !end.leaves));
        for index in 0..arriving.len().max(leaving.len()) {
            let pairs = [arriving.get(index), leaving.get(index)];
            let [clique, column] = pairs.map(|end| end.map_or(NONE, |end| end.clique));
            let site = Site {
                node: ends[0].node,
                clique,
                column,
                row: 0,
                ends: [column == NONE, clique == NONE],
            };
            path_sites.push(PathSite {
                site,
                others: pairs.map(|end| end.map_or(NONE, |end| end.other)),
            });
        }
    }
    path_sites
}
