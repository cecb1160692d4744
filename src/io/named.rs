//! The variables of a format that names them, while it is read.

use std::collections::HashMap;

use super::tokens::Tokens;
use crate::base::error::Result;
use crate::base::memory;
use crate::model::Model;
use crate::model::nodes::Label;

/// A name, in a list and as the key of a map.
const BYTES_PER_NAME: usize = 160;

/// Distinct names in their order.
#[derive(Default)]
pub struct List {
    names: Vec<String>,
    index: HashMap<String, u32>,
}

impl List {
    /// Appends the name of one of `what`.
    pub fn push(&mut self, tokens: &mut Tokens, what: &str, name: String) -> Result<()> {
        memory::grow("the names", &mut self.names, 1, BYTES_PER_NAME)?;
        if self.index.insert(name.clone(), self.names.len() as u32).is_some() {
            return Err(tokens.error(format_args!("two {what} are named {name:?}")));
        }
        self.names.push(name);
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<u32> {
        self.index.get(name).copied()
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }
}

#[derive(Default)]
pub struct Named {
    pub variables: List,
    /// For each variable; empty where the labels have no names.
    pub labels: Vec<List>,
}

impl Named {
    pub fn name(&self, variable: u32) -> &str {
        &self.variables.names[variable as usize]
    }

    pub fn label(&self, variable: u32, name: &str) -> Option<Label> {
        self.labels[variable as usize].find(name)
    }

    /// Labels without names get their numbers.
    pub fn give_to(self, model: Model) -> Result<Model> {
        let counts = (0..).map(|node| model.nodes.domain.count(node));
        let bytes = counts.clone().take(model.node_count()).sum::<usize>() * BYTES_PER_NAME;
        memory::check_fits("the names", bytes as f64)?;
        let labels = self.labels.into_iter().zip(counts).map(|(list, count)| match list.names {
            names if names.is_empty() => (0..count).map(|label| label.to_string()).collect(),
            names => names,
        });
        let labels = labels.collect();
        model.with_names(self.variables.names, labels)
    }
}
