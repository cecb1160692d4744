//! What the writers share: any model as a flat list of factors.

use std::fmt::Display;
use std::io::{self, Write};
use std::iter::once;
use std::ops::ControlFlow;

use super::file::{MAX_NUMBERS, Output};
use crate::base::error::{Error, Result};
use crate::base::threads::Interrupt;
use crate::model::Model;
use crate::model::nodes::Label;
use crate::model::potential::{PatternSink, Structure, all_tuples};
use crate::model::term::Term;

/// The constant, a node's unary costs, a clique, or two nodes of a clique that must differ.
pub struct Factor<'a> {
    model: &'a Model,
    pub scope: Vec<u32>,
    /// The label count of each node of the scope.
    pub shape: Vec<usize>,
    clique: Option<(&'a Term, usize)>,
}

/// The factors that sum to the model's energy. A masked node has none, so it is free.
pub fn factors(model: &Model) -> impl Iterator<Item = Factor<'_>> {
    let constant = (model.constant != 0.0).then_some((Vec::new(), None));
    let nodes = (0..model.node_count() as u32).filter(|&node| !model.nodes.is_masked(node));
    let cliques = model.terms.iter().flat_map(|term| {
        let kept = (0..term.cliques.count()).filter(|&index| term.weights.at(index) != 0.0);
        kept.flat_map(move |index| {
            scopes(term, index).map(move |scope| (scope, Some((&**term, index))))
        })
    });
    let all = constant.into_iter().chain(nodes.map(|node| (vec![node], None))).chain(cliques);
    all.map(move |(scope, clique)| {
        let shape = scope.iter().map(|&node| model.nodes.domain.count(node)).collect();
        Factor { model, scope, shape, clique }
    })
}

/// A clique's members; or for `AllDifferent`, whose table grows exponentially, each pair of them.
fn scopes(term: &Term, clique: usize) -> Box<dyn Iterator<Item = Vec<u32>>> {
    let members = term.cliques.members(clique, &mut Vec::new()).to_vec();
    if !matches!(term.structure(), Structure::AllDifferent(_)) {
        return Box::new(once(members));
    }
    let pairs = (0..members.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    Box::new(pairs.map(move |(first, second)| vec![members[first], members[second]]))
}

impl Factor<'_> {
    fn is_inequality(&self) -> bool {
        self.clique.is_some_and(|(term, _)| matches!(term.structure(), Structure::AllDifferent(_)))
    }

    pub fn cost(&self, labels: &[Label]) -> f64 {
        match (self.clique, labels) {
            (Some((term, index)), _) => term.cost(index, &self.scope, labels),
            (None, &[label]) => self.model.nodes.cost(self.scope[0], label),
            (None, _) => self.model.constant,
        }
    }

    /// The cost of whatever [`patterns`](Self::patterns) leaves out.
    pub fn default_cost(&self) -> f64 {
        let Some((term, index)) = self.clique else { return f64::INFINITY };
        if self.is_inequality() {
            return 0.0;
        }
        let default = term.potential.default_cost(index);
        // Under a negative weight, an infinite default is one that no labelling pays.
        if default.is_finite() { term.weights.at(index) * default } else { default }
    }

    /// Lists the labellings that may cost something other than the default, among them any
    /// whose labels the nodes do not have.
    pub fn patterns(&self, sink: PatternSink) -> ControlFlow<()> {
        match self.clique {
            _ if self.is_inequality() => {
                (0..self.shape[0] as Label).try_for_each(|label| sink(&[label; 2]))
            }
            Some((term, index)) => term.potential.patterns(&term.clique(index, &self.scope), sink),
            None => all_tuples(&self.shape, sink),
        }
    }

    pub fn name(&self) -> String {
        match (self.clique, &*self.scope) {
            (Some((term, index)), _) => format!("clique {index} of {}", term.potential.name()),
            (None, [node]) => format!("node {node}"),
            (None, _) => "the constant".into(),
        }
    }
}

/// Refuses a file of more than [`MAX_NUMBERS`], given how many each factor needs. Counting stops
/// at the limit, and the size is estimated from the factors seen by then.
pub fn check_size(
    model: &Model,
    interrupt: &Interrupt,
    bytes_per_number: f64,
    numbers: fn(&Factor) -> f64,
) -> Result<()> {
    let (mut total, mut cliques_seen) = (0.0, 0);
    for factor in factors(model) {
        interrupt.check()?;
        total += numbers(&factor);
        cliques_seen += usize::from(factor.clique.is_some());
        if total > MAX_NUMBERS as f64 {
            let cliques: usize = model.terms().map(|(_, cliques)| cliques).sum();
            let share_seen = if cliques_seen == 0 {
                1.0
            } else {
                (cliques_seen as f64 / cliques as f64).min(1.0)
            };
            return Err(Error::TooLarge {
                what: "the file".into(),
                bytes: total * bytes_per_number / share_seen,
                reason: format!("as {} passes the limit of {MAX_NUMBERS} numbers", factor.name()),
            });
        }
    }
    Ok(())
}

pub fn print_label_counts(output: &mut Output, model: &Model) -> io::Result<()> {
    print_line(output, (0..model.node_count() as u32).map(|node| model.nodes.domain.count(node)))
}

pub fn print_line(
    output: &mut Output,
    words: impl IntoIterator<Item = impl Display>,
) -> io::Result<()> {
    for (place, word) in words.into_iter().enumerate() {
        write!(output, "{}{word}", if place == 0 { "" } else { " " })?;
    }
    writeln!(output)
}
