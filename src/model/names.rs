//! The names of nodes and labels, and evidence that uses them.

use std::collections::HashMap;
use std::sync::Arc;

use super::Model;
use super::nodes::FREE;
use crate::base::error::{Result, ensure, refuse};

/// An error lists this many of the names that there are.
const MAX_LISTED: usize = 20;

#[derive(Debug)]
pub struct Names {
    nodes: Vec<String>,
    labels: Vec<Vec<String>>,
}

impl Model {
    /// Names each node, in C order, and each of its labels.
    ///
    /// # Errors
    /// Unless there is one name for each node, and one for each label that the node has.
    pub fn with_names(mut self, nodes: Vec<String>, labels: Vec<Vec<String>>) -> Result<Self> {
        let (count, domain) = (self.node_count(), &self.nodes.domain);
        ensure!(nodes.len() == count, "names", "expected {count}, but got {}", nodes.len());
        let counts = (0..count as u32).map(|node| domain.count(node));
        let is_complete = labels.iter().map(Vec::len).eq(counts);
        ensure!(is_complete, "label_names", "expected a name for each label of each node");
        self.names = Some(Arc::new(Names { nodes, labels }));
        Ok(self)
    }

    /// The name of each node, if the model has names, as those from BIF and CFN files do.
    pub fn names(&self) -> Option<&[String]> {
        Some(&self.names.as_ref()?.nodes)
    }

    /// The names of each node's labels, if the model has names.
    pub fn label_names(&self) -> Option<&[Vec<String>]> {
        Some(&self.names.as_ref()?.labels)
    }

    /// Fixes nodes to labels, given as pairs of names. Nodes that are fixed already stay so.
    ///
    /// Numbers such as `"0"` serve as well, wherever none of the names is a number.
    ///
    /// ```
    /// use hypermrf::{Model, Options, ndarray::array};
    ///
    /// let labels = vec![vec!["yes".into(), "no".into()]];
    /// let mut model = Model::new(array![[0.0, 2.0]].view())?.with_names(vec!["xray".into()], labels)?;
    /// model.observe([("xray", "no")])?;
    /// assert_eq!(model.solve(&Options::default())?.energy, 2.0);
    /// # Ok::<(), hypermrf::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a name is unknown, or a node gets two labels. The model is then unchanged.
    pub fn observe<S: AsRef<str>>(
        &mut self,
        evidence: impl IntoIterator<Item = (S, S)>,
    ) -> Result<()> {
        let nodes = Choices::new(self.names().unwrap_or_default(), self.node_count());
        let mut fixed = self.nodes.fixed.clone();
        for (name, label) in evidence {
            let (name, label) = (name.as_ref(), label.as_ref());
            let Some(node) = nodes.find(name) else {
                refuse!("evidence", "there is no variable {name:?}, only {}", nodes.listing());
            };
            let names = self.label_names().map_or(&[][..], |names| &names[node]);
            let labels = Choices::new(names, self.nodes.domain.count(node as u32));
            let Some(chosen) = labels.find(label) else {
                refuse!("evidence", "{name} has no label {label:?}, only {}", labels.listing());
            };
            fixed.resize(self.node_count(), FREE);
            let earlier = std::mem::replace(&mut fixed[node], chosen as u32);
            ensure!([FREE, chosen as u32].contains(&earlier), "evidence", "{name} gets two labels");
        }
        self.nodes.fixed = fixed;
        Ok(())
    }
}

/// Things to choose from, by name if they have names.
struct Choices<'a> {
    names: &'a [String],
    index: HashMap<&'a str, usize>,
    count: usize,
    /// False where a number could be mistaken for a name.
    takes_numbers: bool,
}

impl<'a> Choices<'a> {
    fn new(names: &'a [String], count: usize) -> Self {
        let index = names.iter().map(String::as_str).zip(0..).collect();
        let takes_numbers = names.iter().all(|name| name.parse::<f64>().is_err());
        Self { names, index, count, takes_numbers }
    }

    fn find(&self, name: &str) -> Option<usize> {
        let number = || name.parse().ok().filter(|&at| self.takes_numbers && at < self.count);
        self.index.get(name).copied().or_else(number)
    }

    fn listing(&self) -> String {
        match self.names.len() {
            0 => format!("the numbers below {}", self.count),
            1..=MAX_LISTED => self.names.join(", "),
            all => format!("{} and {} more", self.names[..MAX_LISTED].join(", "), all - MAX_LISTED),
        }
    }
}
