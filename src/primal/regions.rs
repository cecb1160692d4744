//! Which connected regions of a list of changes lower the energy.
//!
//! Threads evaluate the changes, each clique at its first changed member. Only joining them into
//! regions is serial, which reads no costs.

use crate::base::number::Sum;
use crate::base::sets::Sets;
use crate::base::threads::map_pieces;
use crate::model::Model;
use crate::model::incidence::Incidence;
use crate::model::nodes::Label;

/// Zero, so that the pages of nodes that never change take no memory.
pub const UNCHANGED: u32 = 0;
/// A larger clique is put off, so that its members are searched once and not by each change.
const SMALL_CLIQUE: usize = 32;
/// Changes per parallel task, which take about a tenth of a millisecond.
const PIECE: usize = 256;

pub struct Changes<'a> {
    pub model: &'a Model,
    pub incidence: &'a Incidence<'a>,
    pub labels: &'a [Label],
    pub list: &'a [(u32, Label)],
    /// For each node, one more than its index in the list.
    pub places: &'a [u32],
}

/// What some changes do to the finite costs, and how many costs are infinite before and after.
#[derive(Clone, Copy, Default)]
struct Effect {
    gain: Sum,
    forbidden: [u32; 2],
}

impl Effect {
    fn add(&mut self, costs: [f64; 2]) {
        for (side, sign) in [1.0, -1.0].into_iter().enumerate() {
            match costs[side] {
                f64::INFINITY => self.forbidden[side] += 1,
                cost => self.gain.add(sign * cost),
            }
        }
    }

    fn merge(&mut self, other: Self) {
        self.gain.merge(other.gain);
        (0..2).for_each(|side| self.forbidden[side] += other.forbidden[side]);
    }

    fn is_better(self) -> bool {
        let [before, after] = self.forbidden;
        after < before || after == before && self.gain.value() > 0.0
    }
}

/// What one task has found.
#[derive(Default)]
struct Evaluated {
    effects: Vec<Effect>,
    /// Pairs of changes that share a clique.
    links: Vec<[u32; 2]>,
    /// The term and the number of each large clique, with repeats.
    large: Vec<(usize, usize)>,
    members: Vec<u32>,
    labels: Vec<Label>,
}

impl Changes<'_> {
    /// Whether to take each change, and what that gains: infinity if it replaces a forbidden cost.
    pub fn choose(&self) -> (Vec<bool>, f64) {
        let pieces = map_pieces(self.list.len(), PIECE, |piece| {
            let mut found = Evaluated::default();
            piece.for_each(|change| self.evaluate_change(change, &mut found));
            found
        });
        let (mut all, mut regions) = (Evaluated::default(), Sets::unchecked(self.list.len()));
        all.effects.reserve_exact(self.list.len());
        for piece in pieces {
            all.effects.extend(piece.effects);
            all.large.extend(piece.large);
            join(&mut regions, piece.links);
        }
        let mut large = std::mem::take(&mut all.large);
        large.sort_unstable();
        large.dedup();
        for clique in large {
            let (first, costs) =
                self.evaluate_clique(clique, None, &mut all).expect("has a change");
            all.effects[first].add(costs);
        }
        join(&mut regions, all.links);

        let (mut effects, mut gain) = (all.effects, Sum::default());
        // A region's root is its first change, so it is reached after all the others.
        for change in (0..effects.len()).rev() {
            let (root, effect) = (regions.find(change), effects[change]);
            if root < change {
                effects[root].merge(effect);
            } else if effect.is_better() {
                gain.add(if effect.forbidden[0] > 0 { f64::INFINITY } else { effect.gain.value() });
            }
        }
        let is_taken = |change| effects[regions.find(change)].is_better();
        ((0..effects.len()).map(is_taken).collect(), gain.value())
    }

    fn evaluate_change(&self, change: usize, found: &mut Evaluated) {
        let ((node, label), mut effect) = (self.list[change], Effect::default());
        effect.add(
            [self.labels[node as usize], label].map(|label| self.model.nodes.cost(node, label)),
        );
        self.incidence.around(node, |term, clique| {
            if self.model.terms[term].cliques.size_of(clique) > SMALL_CLIQUE {
                found.large.push((term, clique));
            } else if let Some((_, costs)) = self.evaluate_clique((term, clique), Some(node), found)
            {
                effect.add(costs);
            }
        });
        found.effects.push(effect);
    }

    /// Links a clique's changes, and returns the first with the clique's cost before and after.
    /// With `at`, it does nothing unless that is the first changed member.
    fn evaluate_clique(
        &self,
        (term, clique): (usize, usize),
        at: Option<u32>,
        found: &mut Evaluated,
    ) -> Option<(usize, [f64; 2])> {
        let (term, Evaluated { members, labels, links, .. }) = (&self.model.terms[term], found);
        let members = term.cliques.members(clique, members);
        let change_of = |node: u32| self.places[node as usize].checked_sub(1);
        let start = members.iter().position(|&node| change_of(node).is_some())?;
        let first =
            change_of(members[start]).filter(|_| at.is_none_or(|at| at == members[start]))?;
        labels.clear();
        labels.extend(members.iter().map(|&node| self.labels[node as usize]));
        let before = term.cost(clique, members, labels);
        for (label, &node) in labels.iter_mut().zip(members).skip(start) {
            if let Some(change) = change_of(node) {
                *label = self.list[change as usize].1;
                links.extend((change != first).then_some([first, change]));
            }
        }
        Some((first as usize, [before, term.cost(clique, members, labels)]))
    }
}

fn join(regions: &mut Sets, links: Vec<[u32; 2]>) {
    for link in links {
        let [a, b] = link.map(|change| regions.find(change as usize));
        regions.join(a, b);
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array, IxDyn};
    use rand::prelude::*;

    use crate::primal::Incumbent;
    use crate::{Model, Placement, Potts};

    /// On a signal, regions are runs of changes, and those that reach into the one large clique are one.
    #[test]
    fn a_merge_takes_just_the_regions_that_gain_on_their_own() {
        const NODES: usize = 1500;
        for seed in 0..10 {
            let random = &mut SmallRng::seed_from_u64(seed);
            let unary =
                Array::from_shape_simple_fn((NODES, 3), || f64::from(random.random_range(0..9)));
            let mut model = Model::new(unary.view()).unwrap();
            model.add(Potts::new(2.0), Placement::Lines(2)).unwrap();
            let large = Array::from_shape_fn(IxDyn(&[1, 40]), |at| at[1] as i64);
            model.add(Potts::new(5.0), Placement::Cliques(large)).unwrap();
            let start = Vec::from_iter((0..NODES).map(|at| u32::from(at >= 40 && random.random())));
            let changed = Vec::from_iter((0..NODES as u32).filter(|_| random.random_bool(0.4)));

            let mut expected = start.clone();
            for region in changed.chunk_by(|&a, &b| b == a + 1 || b < 40) {
                let mut tried = expected.clone();
                region.iter().for_each(|&node| tried[node as usize] = 2);
                if model.energy_of(&tried) < model.energy_of(&expected) {
                    expected = tried;
                }
            }
            let mut best = Incumbent::new(&model, start.clone());
            best.merge(changed.iter().rev().map(|&node| (node, 2)));
            assert!(best.labels == expected && expected != start, "seed {seed}");
            assert_eq!(best.energy, model.energy_of(&expected));
        }
    }
}
