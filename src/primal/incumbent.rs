//! The best labelling so far, which takes the better side of each region where another differs.

use std::mem::{replace, swap, take};
use std::sync::OnceLock;

use super::regions::{Changes, UNCHANGED};
use crate::model::Model;
use crate::model::incidence::Incidence;
use crate::model::nodes::Label;

/// Changes to more than one node in so many mostly make one region, and those to more than one in
/// the second figure beat a first guess. Comparing whole energies is then quicker.
const MANY_CHANGES: [usize; 2] = [4, 64];
/// Up to this many changes, comparing regions takes too little time to matter.
const FEW_CHANGES: usize = 1 << 12;

pub struct Incumbent<'a> {
    model: &'a Model,
    pub labels: Vec<Label>,
    /// Kept up to date by differences, and so a few roundings from the labels' energy.
    pub energy: f64,
    is_counted: bool,
    /// Whether it has yet to meet a rival.
    is_first: bool,
    incidence: OnceLock<Incidence<'a>>,
    /// See [`Changes::places`]. All are unchanged between merges, and it is empty before the first.
    places: Vec<u32>,
}

impl<'a> Incumbent<'a> {
    pub fn new(model: &'a Model, labels: Vec<Label>) -> Self {
        let (energy, incidence, places) = (model.energy_of(&labels), OnceLock::new(), Vec::new());
        Self { model, labels, energy, is_counted: true, is_first: true, incidence, places }
    }

    pub fn incidence(&self) -> &Incidence<'a> {
        self.incidence.get_or_init(|| self.model.incidence())
    }

    /// Computes the energy afresh.
    pub fn recount(&mut self) {
        if !replace(&mut self.is_counted, true) {
            self.energy = self.model.energy_of(&self.labels);
        }
    }

    /// Takes `labels` if they are better as a whole.
    pub fn offer(&mut self, labels: &[Label]) -> bool {
        let energy = self.model.energy_of(labels);
        let better = energy < self.energy;
        if better {
            self.labels.copy_from_slice(labels);
            (self.energy, self.is_counted) = (energy, true);
        }
        better
    }

    /// Takes each connected region of `changes` that lowers the energy. The result is no worse
    /// than taking all of them or none. A node may be listed once.
    pub fn merge(&mut self, changes: impl IntoIterator<Item = (u32, Label)>) {
        let differs = |&(node, label): &(u32, Label)| self.labels[node as usize] != label;
        let mut list = Vec::from_iter(changes.into_iter().filter(differs));
        let many = self.labels.len() / MANY_CHANGES[usize::from(take(&mut self.is_first))];
        if list.is_empty() || list.len() > many.max(FEW_CHANGES) && self.take_all(&mut list) {
            return;
        }
        if self.places.is_empty() {
            self.places = vec![UNCHANGED; self.labels.len()];
        }
        list.iter().zip(1..).for_each(|(&(node, _), place)| self.places[node as usize] = place);
        let (model, incidence) = (self.model, self.incidence());
        let changes =
            Changes { model, incidence, labels: &self.labels, list: &list, places: &self.places };
        let (is_taken, gain) = changes.choose();
        for ((node, label), is_taken) in list.into_iter().zip(is_taken) {
            self.places[node as usize] = UNCHANGED;
            if is_taken {
                (self.labels[node as usize], self.is_counted) = (label, false);
            }
        }
        self.energy -= gain;
        // Taking off a huge cost leaves no digits of what remains.
        if !gain.is_finite() || gain > self.energy.abs() {
            self.recount();
        }
    }

    /// Takes all of `changes` if they are better as a whole, and else leaves both as they were.
    fn take_all(&mut self, changes: &mut [(u32, Label)]) -> bool {
        let mut exchange = |labels: &mut [Label]| {
            changes.iter_mut().for_each(|(node, label)| swap(label, &mut labels[*node as usize]));
        };
        exchange(&mut self.labels);
        let energy = self.model.energy_of(&self.labels);
        if energy < self.energy {
            (self.energy, self.is_counted) = (energy, true);
            return true;
        }
        exchange(&mut self.labels);
        false
    }
}
