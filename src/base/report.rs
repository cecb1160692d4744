//! What a solve ran, and what each part of it gained.

use std::fmt;

/// The work and the gains of one method.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Entry {
    /// The method's name.
    pub name: &'static str,
    /// How many steps it was given.
    pub steps: u64,
    /// Its counted work, in units of about a nanosecond on one core. The count does not depend on
    /// the clock, the processor or the number of threads.
    pub work: u64,
    /// The work on its critical path, which threads cannot share. Only the methods on chains count
    /// it; the others give all their work.
    pub span: u64,
    /// How far it lowered the energy. Finding the first feasible labelling counts as nothing.
    pub energy_gain: f64,
    /// How far it raised the bound. Proving infeasibility counts as nothing.
    pub bound_gain: f64,
    /// The methods that it ran in turn, whose work is part of its own.
    pub parts: Vec<Entry>,
}

impl Entry {
    pub(crate) fn new(name: &'static str) -> Self {
        Self { name, ..Self::default() }
    }

    /// Adds `other` to the entry with its name, or else as a new one.
    pub(crate) fn merge(entries: &mut Vec<Self>, other: &Self) {
        let Some(own) = entries.iter_mut().find(|own| own.name == other.name) else {
            return entries.push(other.clone());
        };
        own.steps += other.steps;
        own.work += other.work;
        own.span += other.span;
        own.energy_gain += other.energy_gain;
        own.bound_gain += other.bound_gain;
        other.parts.iter().for_each(|part| Self::merge(&mut own.parts, part));
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, indent: usize) -> fmt::Result {
        let Self { name, steps, energy_gain, bound_gain, .. } = self;
        let (name, work) = (format!("{:indent$}{name}", ""), self.work as f64);
        write!(f, "\n{name:<22}{steps:>8}{work:>10.2e}{energy_gain:>13.4e}{bound_gain:>13.4e}")?;
        self.parts.iter().try_for_each(|part| part.write(f, indent + 2))
    }
}

/// What a solve ran. It prints as a table.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The presolve rules that changed the model, in order.
    pub presolve: Vec<&'static str>,
    /// The subsolvers that took a step, in the order of the plan.
    pub subsolvers: Vec<Entry>,
}

impl Report {
    /// The entry of a subsolver, if it ran.
    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.subsolvers.iter().find(|entry| entry.name == name)
    }

    /// The counted work of all subsolvers.
    pub fn work(&self) -> u64 {
        self.subsolvers.iter().map(|entry| entry.work).sum()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rules =
            if self.presolve.is_empty() { "nothing".into() } else { self.presolve.join(", ") };
        writeln!(f, "presolve: {rules}")?;
        write!(f, "subsolver                steps      work  energy gain   bound gain")?;
        self.subsolvers.iter().try_for_each(|entry| entry.write(f, 0))
    }
}
