//! The slaves of the dual decomposition, and the node sets on which they must agree.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::network::support::{Lists, Meter, Metered, Mixed, greatest_finite};
use crate::network::tables::{Ledger, Network, Projection, sorted_indices};
use crate::network::tuning::dual::*;

/// An edge of the region graph, which links a cluster to a separator inside it.
#[derive(Clone, Copy, Debug, Default)]
pub struct RegionEdge {
    pub cluster: u32,
    pub separator: u32,
    pub projection: u32,
}

/// A network as clusters, none inside another, and separators: every node, and sets that
/// clusters share. Both carry costs; the unaries are in the single-node separators.
pub struct Regions {
    pub clusters: Network,
    /// In lexicographic order of scope.
    pub separators: Network,
    /// Each separator's links, without those whose agreement follows from larger separators.
    pub links: Lists<RegionEdge>,
    /// Each cluster's links, redundant ones included, to single nodes first.
    pub members: Lists<RegionEdge>,
    pub projections: Vec<Projection>,
    /// The separator of each node.
    pub singletons: Vec<u32>,
}

pub fn contains(scope: &[u32], part: &[u32]) -> bool {
    part.iter().all(|node| scope.contains(node))
}

impl Regions {
    /// Arranges a network with sorted scopes, with further clusters of no cost on `extra`.
    pub fn new(
        network: &Network,
        extra: &Lists<u32>,
        ledger: &mut Ledger,
        meter: &mut Meter,
    ) -> Metered<Self> {
        let clusters = absorb(network, extra, ledger, meter)?;
        let incidence = clusters.incidence();
        let scopes = separator_scopes(&clusters, meter)?;
        let mut separators = network.without_factors();
        let mut singletons = Vec::new();
        let mut all_links = Lists::default();
        let mut shapes = Shapes::default();
        let mut links = Vec::new();
        for scope in scopes.iter() {
            let separator = all_links.len() as u32;
            if let [node] = *scope {
                singletons.push(separator);
                separators.add_factor(scope, network.unary(node));
            } else {
                separators.add_factor(scope, &vec![0.0; network.table_size(scope)]);
            }
            links.clear();
            let holds = |&&cluster: &&u32| contains(clusters.scope(cluster as usize), scope);
            for &cluster in candidates(&incidence, scope, meter)?.iter().filter(holds) {
                meter.spend(100)?;
                let projection = shapes.find(network, clusters.scope(cluster as usize), scope);
                links.push(RegionEdge { cluster, separator, projection });
            }
            all_links.push(&links);
        }
        let is_single = |link: &&RegionEdge| scopes[link.separator as usize].len() == 1;
        let all = all_links.items().iter();
        let singles_first =
            all.clone().filter(is_single).chain(all.filter(|link| !is_single(link)));
        let members = Lists::grouped(
            clusters.factors().len(),
            singles_first.map(|link| (link.cluster as usize, *link)),
        );
        let links = needed_links(&all_links, &members, &scopes, meter)?;
        Ok(Self {
            clusters,
            separators,
            links,
            members,
            projections: shapes.projections,
            singletons,
        })
    }

    /// The same costs as one network.
    pub fn to_network(&self) -> Network {
        let mut network = self.clusters.clone();
        for separator in self.separators.factors() {
            let table = self.separators.table(separator);
            match self.separators.scope(separator) {
                [node] => network.unary_mut(*node).copy_from_slice(table),
                scope if table.iter().any(|&cost| cost > 0.0) => network.add_factor(scope, table),
                _ => {}
            }
        }
        network
    }
}

/// The shortest of the lists of a scope's nodes: whatever contains the scope is in all of them.
fn candidates<'a>(lists: &'a Lists<u32>, scope: &[u32], meter: &mut Meter) -> Metered<&'a [u32]> {
    let fewest = scope
        .iter()
        .map(|&node| &lists[node as usize])
        .min_by_key(|list| list.len())
        .unwrap_or(&[]);
    meter.spend(30 + 6 * fewest.len())?;
    Ok(fewest)
}

/// Adds each table into a maximal scope around it.
fn absorb(
    network: &Network,
    extra: &Lists<u32>,
    ledger: &mut Ledger,
    meter: &mut Meter,
) -> Metered<Network> {
    let tables =
        network.factors().map(|factor| (network.scope(factor), Some(network.table(factor))));
    let mut terms: Vec<_> = tables.chain(extra.iter().map(|scope| (scope, None))).collect();
    terms.sort_by_key(|(scope, _)| Reverse(scope.len()));
    let mut clusters = network.without_factors();
    let members = terms
        .iter()
        .zip(0..)
        .flat_map(|((scope, _), term)| scope.iter().map(move |&node| (node as usize, term)));
    let terms_at = Lists::grouped(network.node_count(), members);
    // The cluster that each term so far has become, if any.
    let mut became: Vec<Option<u32>> = Vec::with_capacity(terms.len());
    let mut projection = Projection::default();
    for (scope, table) in terms {
        let mut earlier = candidates(&terms_at, scope, meter)?
            .iter()
            .filter_map(|&term| *became.get(term as usize)?);
        let holder = earlier.find(|&cluster| contains(clusters.scope(cluster as usize), scope));
        became.push(holder.is_none().then_some(clusters.factors().end as u32));
        match (holder, table) {
            (Some(cluster), Some(table)) => {
                projection.aim(network, clusters.scope(cluster as usize), scope);
                let sum = clusters.table_mut(cluster as usize);
                projection.add(table, sum);
                ledger.charge(1, greatest_finite(sum));
                meter.spend(100 + 2 * sum.len())?;
            }
            (Some(_), None) => {}
            (None, _) => {
                meter.spend(50 + network.table_size(scope))?;
                match table {
                    Some(table) => clusters.add_factor(scope, table),
                    None => clusters.add_factor(scope, &vec![0.0; network.table_size(scope)]),
                }
            }
        }
    }
    Ok(clusters)
}

/// Every node and the intersections of clusters, sorted and distinct.
fn separator_scopes(clusters: &Network, meter: &mut Meter) -> Metered<Lists<u32>> {
    let mut scopes = Lists::default();
    clusters.nodes().for_each(|node| scopes.push(&[node]));
    // The latest clusters around each pair of nodes.
    let mut sharing: HashMap<(u32, u32), [u32; PARTNERS], Mixed> = HashMap::default();
    let mut partners: Vec<u32> = Vec::new();
    for cluster in clusters.factors().filter(|&cluster| clusters.scope(cluster).len() > 2) {
        let scope = clusters.scope(cluster);
        partners.clear();
        for (index, &node) in scope.iter().enumerate() {
            meter.spend(80 * index)?;
            for &other in &scope[..index] {
                let earlier = sharing.entry((other, node)).or_insert([u32::MAX; PARTNERS]);
                partners.extend(earlier.iter().filter(|&&partner| partner != u32::MAX));
                earlier.rotate_right(1);
                earlier[0] = cluster as u32;
            }
        }
        partners.sort_unstable();
        partners.dedup();
        meter.spend(30 * partners.len())?;
        for &partner in &partners {
            let other = clusters.scope(partner as usize);
            scopes.push_iter(scope.iter().copied().filter(|node| other.contains(node)));
        }
    }
    let mut sorted = sorted_indices(&scopes, clusters.node_count(), meter)?;
    sorted.dedup_by_key(|index| &scopes[*index as usize]);
    let mut distinct = Lists::default();
    sorted.iter().for_each(|&index| distinct.push(&scopes[index as usize]));
    Ok(distinct)
}

/// Of clusters that already agree on a separator through larger ones, links only one to it.
fn needed_links(
    all: &Lists<RegionEdge>,
    members: &Lists<RegionEdge>,
    scopes: &Lists<u32>,
    meter: &mut Meter,
) -> Metered<Lists<RegionEdge>> {
    let mut needed = Lists::default();
    // The last separator from which each cluster, and each larger separator, was reached.
    let (mut reached, mut crossed) = (vec![usize::MAX; members.len()], vec![usize::MAX; all.len()]);
    let (mut kept, mut stack) = (Vec::new(), Vec::new());
    for (separator, scope) in scopes.iter().enumerate() {
        kept.clear();
        crossed[separator] = separator;
        for &link in &all[separator] {
            if reached[link.cluster as usize] != separator {
                kept.push(link);
                stack.push(link.cluster as usize);
            }
            while let Some(cluster) = stack.pop() {
                if std::mem::replace(&mut reached[cluster], separator) == separator {
                    continue;
                }
                meter.spend(8 * members[cluster].len())?;
                for larger in members[cluster].iter().map(|link| link.separator as usize) {
                    if crossed[larger] != separator && contains(&scopes[larger], scope) {
                        crossed[larger] = separator;
                        stack.extend(all[larger].iter().map(|link| link.cluster as usize));
                    }
                }
            }
        }
        // A lone link of several nodes would only hand the same costs back and forth.
        needed.push(if kept.len() > 1 || scope.len() == 1 { &kept } else { &[] });
    }
    Ok(needed)
}

/// Projections, shared by links of the same shape.
#[derive(Default)]
struct Shapes {
    known: HashMap<Vec<u64>, u32, Mixed>,
    projections: Vec<Projection>,
    key: Vec<u64>,
}

impl Shapes {
    fn find(&mut self, network: &Network, scope: &[u32], part: &[u32]) -> u32 {
        self.key.clear();
        self.key.extend(
            scope
                .iter()
                .map(|node| 2 * network.label_count(*node) as u64 + u64::from(part.contains(node))),
        );
        if let Some(&index) = self.known.get(&self.key) {
            return index;
        }
        let mut projection = Projection::default();
        projection.aim(network, scope, part);
        self.known.insert(self.key.clone(), self.projections.len() as u32);
        self.projections.push(projection);
        self.projections.len() as u32 - 1
    }
}
