//! Finding what the nodes of a matching compete for.

use std::cmp::Reverse;

use crate::network::support::{Lists, Meter, Metered};
use crate::network::tables::{Conflicts, Network};

/// Splits the slots into *resources*: cliques of the conflict graph with at most one slot of each
/// node. Returns the sorted slots of each, and the resource of each slot.
pub fn partition(conflicts: &mut Conflicts, meter: &mut Meter) -> Metered<(Lists<u32>, Vec<u32>)> {
    const NONE: u32 = u32::MAX;
    let (mut members, mut resources) = (Lists::default(), vec![NONE; conflicts.nodes.len()]);
    let mut is_candidate = vec![false; resources.len()];
    for seed in 0..resources.len() {
        if resources[seed] != NONE {
            continue;
        }
        let Conflicts { rivals, nodes, .. } = &*conflicts;
        let is_open =
            |&slot: &u32| resources[slot as usize] == NONE && nodes[slot as usize] != nodes[seed];
        let mut candidates: Vec<u32> = rivals[seed].iter().copied().filter(is_open).collect();
        // A stray conflict of the seed has few rivals among the others, and so comes last.
        candidates.iter().for_each(|&slot| is_candidate[slot as usize] = true);
        candidates.sort_by_cached_key(|&slot| {
            let is_common = |&&rival: &&u32| {
                is_candidate[rival as usize] && nodes[rival as usize] != nodes[slot as usize]
            };
            Reverse(rivals[slot as usize].iter().filter(is_common).count())
        });
        candidates.iter().for_each(|&slot| is_candidate[slot as usize] = false);
        meter.spend(candidates.iter().map(|&slot| 20 + rivals[slot as usize].len()).sum())?;
        let mut clique = vec![seed as u32];
        meter.spend(50 + conflicts.grow(&mut clique, &mut candidates))?;
        clique.sort_unstable();
        clique.dedup_by_key(|slot| conflicts.nodes[*slot as usize]);
        clique.iter().for_each(|&slot| resources[slot as usize] = members.len() as u32);
        members.push(&clique);
    }
    Ok((members, resources))
}

/// The network in which two nodes may share a resource at no cost. Tables that are then all zeros,
/// as most are in a graph matching, are left out.
pub fn without_resources(
    network: &Network,
    resources: &[u32],
    meter: &mut Meter,
) -> Metered<Network> {
    let (mut rest, mut table) = (network.without_factors(), Vec::new());
    for factor in network.factors() {
        table.clear();
        table.extend_from_slice(network.table(factor));
        meter.spend(20 + 2 * table.len())?;
        if let &[first, second] = network.scope(factor) {
            let others = &resources[network.slots(second)];
            for (row, own) in
                table.chunks_exact_mut(others.len()).zip(&resources[network.slots(first)])
            {
                let shared = row.iter_mut().zip(others).filter(|&(_, other)| other == own);
                shared.for_each(|(cost, _)| *cost = 0.0);
            }
        }
        if table.iter().any(|&cost| cost > 0.0) {
            rest.add_factor(network.scope(factor), &table);
        }
    }
    Ok(rest)
}
