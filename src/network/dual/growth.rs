//! The limits on larger slaves, and the blind way of finding some.

use super::averaging::Beliefs;
use super::regions::Regions;
use crate::network::support::{Lists, Meter, Metered, least, mix};
use crate::network::tuning::dual::*;

/// What one search for larger slaves may use.
pub struct Allowance {
    /// Entries of one new cluster, and of all of them.
    pub cluster: usize,
    pub total: usize,
    pub work: u64,
}

/// Scopes that merge the clusters around undecided nodes, as far as their undecided nodes go.
/// This is blind, and serves where the disagreement is too diffuse for any one label to be refuted.
pub fn merged_slaves(
    regions: &Regions,
    beliefs: &Beliefs,
    slack: f64,
    allowance: &Allowance,
    meter: &mut Meter,
) -> Metered<Lists<u32>> {
    let network = &regions.clusters;
    let is_undecided = |&separator: &u32| {
        let costs = beliefs.separators.table(separator as usize);
        let limit = least(costs) + slack;
        costs.iter().filter(|&&cost| cost <= limit).count() > 1
    };
    let undecided: Vec<bool> = regions.singletons.iter().map(is_undecided).collect();
    let incidence = network.incidence();
    let mut centres: Vec<u32> = network.nodes().filter(|&node| undecided[node as usize]).collect();
    // A different scatter each time, since the allowance may not reach all of them.
    centres.sort_by_cached_key(|&node| mix(mix(network.size() as u64) ^ u64::from(node)));
    let (mut chosen, mut total, mut merged) = (Lists::default(), 0, Vec::new());
    for centre in centres {
        let clusters = incidence[centre as usize].iter().map(|&cluster| cluster as usize);
        let largest =
            clusters.clone().map(|cluster| network.table(cluster).len()).max().unwrap_or(0);
        let limit = allowance.cluster.min(MERGE_GROWTH * largest);
        let mut scope = Vec::new();
        for cluster in clusters {
            meter.spend(100)?;
            merged.clone_from(&scope);
            merged.extend(network.scope(cluster).iter().filter(|&&node| undecided[node as usize]));
            merged.sort_unstable();
            merged.dedup();
            if network.table_size(&merged) <= limit {
                std::mem::swap(&mut scope, &mut merged);
            }
        }
        if scope.len() > 2 && total < allowance.total {
            total += network.table_size(&scope);
            chosen.push(&scope);
        }
    }
    Ok(chosen)
}
