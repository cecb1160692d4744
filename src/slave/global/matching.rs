//! Turning a labelling with clashes into one whose labels all differ.

use std::collections::VecDeque;

use crate::model::nodes::Label;

const NOBODY: usize = usize::MAX;

/// Of the variables that share a label, the one that it suits best keeps it. Each other takes its
/// cheapest unused label, or failing that starts a shortest chain of displacements. A variable for
/// which there is none keeps its label. `cost(variable, label)` is infinite where that is forbidden.
pub fn separate(
    labels: &mut [Label],
    count: usize,
    free: Option<Label>,
    cost: impl Fn(usize, usize) -> f32,
) {
    let (mut owners, mut displaced) = (vec![NOBODY; count], Vec::new());
    let regret = |variable: usize, label: usize| {
        let others = (0..count).filter(|&other| other != label).map(|other| cost(variable, other));
        others.fold(f32::INFINITY, f32::min) - cost(variable, label)
    };
    for (variable, &label) in labels.iter().enumerate().filter(|(_, label)| Some(**label) != free) {
        let (label, owner) = (label as usize, owners[label as usize]);
        if owner == NOBODY || regret(variable, label) > regret(owner, label) {
            owners[label] = variable;
            displaced.extend((owner != NOBODY).then_some(owner));
        } else {
            displaced.push(variable);
        }
    }
    for first in displaced {
        // Who would take each label that the search has reached.
        let (mut takers, mut queue) = (vec![NOBODY; count], VecDeque::from([first]));
        let found = loop {
            // One variable without a place leaves the labelling forbidden, whatever the others do.
            let Some(variable) = queue.pop_front() else { return };
            let open = (0..count).filter(|&label| cost(variable, label) < f32::INFINITY);
            let unused = open.clone().filter(|&label| owners[label] == NOBODY);
            if let Some(label) =
                unused.min_by(|&a, &b| cost(variable, a).total_cmp(&cost(variable, b)))
            {
                takers[label] = variable;
                break label;
            }
            for label in open {
                if takers[label] == NOBODY {
                    takers[label] = variable;
                    queue.push_back(owners[label]);
                }
            }
        };
        let mut next = Some(found);
        while let Some(label) = next {
            let variable = takers[label];
            let left = std::mem::replace(&mut labels[variable], label as Label);
            owners[label] = if Some(label as Label) == free { NOBODY } else { variable };
            next = (variable != first).then_some(left as usize);
        }
    }
}
