//! toulbar2's global functions, of which those that count labels have potentials here.
//!
//! WCSP and CFN give their parameters in one order, and differ only in how they write them.

use super::builder::{Builder, Form};
use super::exact::{Cost, Scale};
use super::tokens::Tokens;
use crate::base::error::Result;
use crate::model::nodes::Label;

const SUPPORTED: &str = "alldiff, salldiff, salldiffdp, salldiffkp, walldiff, sgcc, sgccdp, wgcc, \
                         samong, samongdp, wamong";

/// A format's way to write parameters, each of which has a tag.
pub trait Parameters<'a> {
    fn tokens(&mut self) -> &mut Tokens<'a>;
    fn word(&mut self, tag: &str) -> Result<String>;
    fn count(&mut self, tag: &str) -> Result<usize>;
    /// In the file's units.
    fn cost(&mut self, tag: &str) -> Result<i128>;
    /// Whether a list follows that may be left out.
    fn has_list(&mut self) -> Result<bool>;
    fn list<T>(&mut self, tag: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>>;
}

/// How a cost grows with the distance of a count from its range.
#[derive(Clone, Copy)]
enum Growth {
    Flat,
    Linear,
    Square,
    /// With the pairs of members that share a label.
    Pairs,
}

/// What a count costs.
struct Penalty {
    growth: Growth,
    least: usize,
    most: usize,
    shortage: i128,
    excess: i128,
}

impl Penalty {
    fn new(growth: Growth, least: usize, most: usize, cost: i128) -> Self {
        Self { growth, least, most, shortage: cost, excess: cost }
    }

    fn of(&self, count: usize) -> i128 {
        let grown = |distance: usize| {
            let distance = distance as i128;
            match self.growth {
                Growth::Flat => distance.min(1),
                Growth::Linear => distance,
                Growth::Square => distance * distance,
                Growth::Pairs => distance * (distance + 1) / 2,
            }
        };
        let shortage = self.shortage.saturating_mul(grown(self.least.saturating_sub(count)));
        shortage.max(self.excess.saturating_mul(grown(count.saturating_sub(self.most))))
    }
}

/// The next word, which must name a function that is supported.
pub fn read_name(tokens: &mut Tokens) -> Result<String> {
    tokens.expect("the name of a global function")?;
    let name = tokens.text().to_owned();
    if SUPPORTED.split(", ").any(|known| known == name) {
        return Ok(name);
    }
    Err(tokens.error(format_args!(
        "the global function {name:?} is not supported; those that are: {SUPPORTED}"
    )))
}

/// Reads the parameters of the function `name`, and adds it on `scope`.
pub fn read<'a, P: Parameters<'a>>(
    from: &mut P,
    name: &str,
    scale: &Scale,
    builder: &mut Builder<Cost>,
    scope: &[u32],
) -> Result<()> {
    let labels = scope.iter().map(|&variable| builder.label_count(variable)).max().unwrap_or(0);
    let size = scope.len();
    for (label, penalty) in penalties(from, name, scale)? {
        let costs = (0..=size).map(|count| scale.cost(from.tokens(), penalty.of(count)));
        let costs = costs.collect::<Result<Vec<_>>>()?;
        let (form, scope) = match label {
            Counted::One(label) if label < labels => {
                (Form::Count { size, label: label as Label }, scope)
            }
            Counted::AllBut(free) if size > 0 => {
                let free = free.filter(|&free| free < labels).map(|free| free as Label);
                (Form::EveryCount { size, labels, free }, scope)
            }
            // The count is always zero.
            _ => (Form::Table(Vec::new()), &[][..]),
        };
        let row = builder.add(form, scope, 0)?;
        row.copy_from_slice(&costs[..row.len()]);
    }
    Ok(())
}

/// The labels whose counts a penalty is on.
enum Counted {
    One(usize),
    AllBut(Option<usize>),
}

fn penalties<'a, P: Parameters<'a>>(
    from: &mut P,
    name: &str,
    scale: &Scale,
) -> Result<Vec<(Counted, Penalty)>> {
    let refuse = |from: &mut P, case: &str| {
        let problem = format_args!("the global function \"{name}\" is not supported {case}");
        Err(from.tokens().error(problem))
    };
    let values = |from: &mut P, tag| from.list(tag, |from| from.count("value"));
    if name == "alldiff" {
        let free = if from.has_list()? { values(from, "exceptedvalues")? } else { Vec::new() };
        if free.len() > 1 {
            return refuse(from, "with more than one excepted value");
        }
        let penalty = Penalty::new(Growth::Flat, 0, 1, i128::MAX);
        return Ok(vec![(Counted::AllBut(free.first().copied()), penalty)]);
    }

    let (metric, cost) = (from.word("metric")?, from.cost("cost")?);
    // Where labellings are only allowed or forbidden, every metric gives the same function.
    let is_hard = scale.is_hard(cost);
    let cost = if is_hard && (name, &*metric) == ("sgcc", "var") { i128::MAX } else { cost };
    let growth = match (name, &*metric) {
        ("salldiff", "dec" | "decbi") => Growth::Pairs,
        // This one takes the greater of all shortages and all excesses, which is no sum over labels.
        ("sgcc", "var") if !is_hard => return refuse(from, "as a soft var"),
        ("sgcc", "dec" | "wdec") | (_, "var" | "lin") => Growth::Linear,
        (_, "quad") => Growth::Square,
        (_, "hard") => Growth::Flat,
        _ => return refuse(from, &format!("with the metric \"{metric}\"")),
    };
    let range = |from: &mut P| -> Result<Penalty> {
        Ok(Penalty::new(growth, from.count("min")?, from.count("max")?, cost))
    };
    let (values, penalty) = match name {
        "samong" | "samongdp" => {
            let penalty = range(from)?;
            (values(from, "values")?, penalty)
        }
        "wamong" => (values(from, "values")?, range(from)?),
        "sgcc" | "sgccdp" | "wgcc" => {
            return from.list("bounds", |from| {
                let (label, mut penalty) = (from.count("value")?, range(from)?);
                if metric == "wdec" {
                    (penalty.shortage, penalty.excess) = (from.cost("cost")?, from.cost("cost")?);
                }
                Ok((Counted::One(label), penalty))
            });
        }
        _ => return Ok(vec![(Counted::AllBut(None), Penalty::new(growth, 0, 1, cost))]),
    };
    match values[..] {
        [label] => Ok(vec![(Counted::One(label), penalty)]),
        _ => refuse(from, "with other than one value"),
    }
}
