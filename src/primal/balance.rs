//! Mending the counts of large cardinality cliques, one node at a time.
//!
//! Nodes join or leave the counted label in order of what that costs their surroundings, so regions
//! grow or shrink at their rims. The best point on that path is kept.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::{Add, Sub};

use crate::base::threads::{Interrupt, map_pieces};
use crate::model::Model;
use crate::model::incidence::Incidence;
use crate::model::nodes::Label;
use crate::model::potential::Structure;
use crate::slave::LONGEST_COUNT;

/// Nodes per parallel task, which takes about a millisecond.
const PIECE: usize = 1 << 11;
/// How many times a path may look at each node of its clique, on average.
const LOOKS: usize = 8;
/// How often the cliques may pass a forbidden count on to each other.
const ROUNDS: u8 = 24;

/// How far from feasible something is, and then what it costs.
#[derive(Clone, Copy, Default, PartialEq)]
struct Cost(i64, f64);

impl Cost {
    const WORST: Self = Self(1 << 40, 0.0);

    fn of(cost: f64) -> Self {
        if cost < f64::INFINITY { Self(0, cost) } else { Self(1, 0.0) }
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl Sub for Cost {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

impl Eq for Cost {}

impl Ord for Cost {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0).then(self.1.total_cmp(&other.1))
    }
}

impl PartialOrd for Cost {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A term and one of its cliques.
type Id = (usize, usize);

/// A large cardinality clique under the labelling.
struct Counter {
    label: Label,
    count: usize,
    /// A forbidden count is as infeasible as it is far from an allowed one.
    costs: Vec<Cost>,
}

impl Counter {
    fn new(model: &Model, (term, clique): Id, labels: &[Label]) -> Option<Self> {
        let (term, mut buffer) = (&model.terms[term], Vec::new());
        let Structure::Count(cardinality) = term.structure() else { return None };
        let weight = term.weights.at(clique);
        let (label, members) = (cardinality.label, term.cliques.members(clique, &mut buffer));
        let given = &cardinality.costs.row(clique)[..=members.len()];
        let eased =
            |&cost: &f64| if cost.is_finite() { Cost(0, weight * cost) } else { Cost::WORST };
        let mut costs: Vec<Cost> = given.iter().map(eased).collect();
        let neighbours = (1..costs.len()).map(|count| (count, count - 1));
        for (to, from) in neighbours.clone().chain(neighbours.rev().map(|(a, b)| (b, a))) {
            costs[to] = costs[to].min(costs[from] + Cost(1, 0.0));
        }
        let count = members.iter().filter(|&&node| labels[node as usize] == label).count();
        Some(Self { label, count, costs })
    }

    /// The count once a node has changed its label.
    fn after(&self, from: Label, to: Label) -> usize {
        self.count + usize::from(to == self.label) - usize::from(from == self.label)
    }
}

pub struct Balancer<'a> {
    model: &'a Model,
    incidence: &'a Incidence<'a>,
    labels: &'a mut [Label],
    /// By term, the counters of its large cliques.
    counters: Vec<BTreeMap<usize, Counter>>,
    /// The round from which each node may change again, so that two cliques do not undo each other.
    rests_until: Vec<u8>,
    round: u8,
}

impl<'a> Balancer<'a> {
    pub fn new(model: &'a Model, incidence: &'a Incidence<'a>, labels: &'a mut [Label]) -> Self {
        let of_term = |term: usize| {
            let cliques = &model.terms[term].cliques;
            let count = if cliques.largest() > LONGEST_COUNT { cliques.count() } else { 0 };
            let large = (0..count).filter(|&clique| cliques.size_of(clique) > LONGEST_COUNT);
            large
                .filter_map(|clique| Some((clique, Counter::new(model, (term, clique), labels)?)))
                .collect()
        };
        let rests_until = vec![0; labels.len()];
        Self {
            model,
            incidence,
            rests_until,
            round: 0,
            counters: (0..model.terms.len()).map(of_term).collect(),
            labels,
        }
    }

    /// Changes the counts of `cliques` where that pays, and then any that are forbidden.
    pub fn balance(&mut self, mut cliques: Vec<Id>, interrupt: &Interrupt) {
        for round in 0..ROUNDS {
            self.round = round;
            cliques.drain(..).for_each(|id| self.balance_one(id, interrupt));
            for (term, counters) in self.counters.iter().enumerate() {
                let forbidden = counters.iter().filter(|(_, each)| each.costs[each.count].0 > 0);
                cliques.extend(forbidden.map(|(&clique, _)| (term, clique)));
            }
        }
    }

    fn balance_one(&mut self, id: Id, interrupt: &Interrupt) {
        for grows in [true, false] {
            let Some(Counter { count, costs, .. }) = self.counters[id.0].get(&id.1) else { return };
            // A clique puts its own feasibility first, and so pushes a fault on to one that may mend it.
            let own = |cost: &Cost| Cost(2 * cost.0, cost.1);
            let path: Vec<Cost> = match grows {
                true => costs[*count..].iter().map(own).collect(),
                false => costs[..=*count].iter().rev().map(own).collect(),
            };
            if path.iter().any(|&cost| cost < path[0]) && !interrupt.is_due() {
                self.follow(id, grows, &path, interrupt);
            }
        }
    }

    /// Changes nodes while the clique's costs, which go as in `path`, may still repay it.
    fn follow(&mut self, id: Id, grows: bool, path: &[Cost], interrupt: &Interrupt) {
        let mut hopes = path.to_vec();
        (1..hopes.len()).rev().for_each(|step| hopes[step - 1] = hopes[step - 1].min(hopes[step]));
        let (mut buffer, mut scratch) = (Vec::new(), Default::default());
        let mut members = self.model.terms[id.0].cliques.members(id.1, &mut buffer).to_vec();
        members.sort_unstable();
        let offers = map_pieces(members.len(), PIECE, |piece| {
            let mut scratch = Default::default();
            let offer = |&node: &u32| {
                self.offer(id, grows, node, &mut scratch).map(|(cost, _)| Reverse((cost, node)))
            };
            let nodes = if interrupt.is_due() { &[] } else { &members[piece] };
            Vec::from_iter(nodes.iter().filter_map(offer))
        });
        let mut queue = BinaryHeap::from(offers.concat());
        let (mut undo, mut paid, mut best) = (Vec::new(), Cost::default(), (path[0], 0));
        for look in 0..LOOKS * members.len() {
            let is_hopeless = hopes.get(undo.len() + 1).is_none_or(|&hope| paid + hope >= best.0);
            if is_hopeless || look % 1024 == 0 && interrupt.is_due() {
                break;
            }
            let Some(Reverse((promised, node))) = queue.pop() else { break };
            let Some((cost, label)) = self.offer(id, grows, node, &mut scratch) else { continue };
            // Other counters move all offers at once, so only a clear rise is worth a new place.
            if cost > promised + Cost(0, promised.1.abs() / 8.0) {
                queue.push(Reverse((cost, node)));
                continue;
            }
            undo.push((node, self.relabel(node, label)));
            paid = paid + cost;
            best = best.min((paid + path[undo.len()], undo.len()));
            self.incidence.neighbours(node, &mut buffer, |other| {
                if members.binary_search(&other).is_ok() {
                    let offer = self.offer(id, grows, other, &mut scratch);
                    queue.extend(offer.map(|(cost, _)| Reverse((cost, other))));
                }
            });
        }
        for (node, label) in undo.drain(best.1..).rev() {
            self.relabel(node, label);
        }
        undo.iter().for_each(|&(node, _)| self.rests_until[node as usize] = self.round + 2);
    }

    /// The cheapest way for a member to move the count, apart from what that costs its clique.
    fn offer(
        &self,
        id: Id,
        grows: bool,
        node: u32,
        (buffer, tuple): &mut (Vec<u32>, Vec<Label>),
    ) -> Option<(Cost, Label)> {
        let (counted, own) = (self.counters[id.0][&id.1].label, self.labels[node as usize]);
        if (own == counted) == grows || self.round < self.rests_until[node as usize] {
            return None;
        }
        let mut cost_with = |label: Label| {
            let mut total = Cost::of(self.model.nodes.cost(node, label));
            self.incidence.around(node, |index, clique| {
                let term = &self.model.terms[index];
                if term.cliques.size_of(clique) <= LONGEST_COUNT {
                    let members = term.cliques.members(clique, buffer);
                    let label_of =
                        |&at: &u32| if at == node { label } else { self.labels[at as usize] };
                    tuple.clear();
                    tuple.extend(members.iter().map(label_of));
                    total = total + Cost::of(term.cost(clique, members, tuple));
                } else if (index, clique) != id
                    && let Some(counter) = self.counters[index].get(&clique)
                {
                    total = total + counter.costs[counter.after(own, label)];
                }
            });
            total
        };
        let now = cost_with(own);
        let labels = if grows { counted..counted + 1 } else { 0..self.model.labels() as Label };
        let is_open =
            |&label: &Label| label != own && self.model.nodes.cost(node, label).is_finite();
        labels.filter(is_open).map(|label| (cost_with(label) - now, label)).min()
    }

    /// Returns the node's old label.
    fn relabel(&mut self, node: u32, label: Label) -> Label {
        let old = std::mem::replace(&mut self.labels[node as usize], label);
        self.incidence.around(node, |term, clique| {
            if let Some(counter) = self.counters[term].get_mut(&clique) {
                counter.count = counter.after(old, label);
            }
        });
        old
    }
}
