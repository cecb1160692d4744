//! Writing WCSP.
//!
//! The format has no negative costs, so each function is written less its least cost, and one
//! constant function holds the sum of those.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::Path;

use crate::base::error::{Result, ensure};
use crate::base::threads::Interrupt;
use crate::io::exact::MAX_EXACT;
use crate::io::factors::{Factor, check_size, factors, print_label_counts};
use crate::io::file::{self, MAX_NUMBERS, Output};
use crate::model::Model;
use crate::model::nodes::Label;
use crate::model::span::Span;

/// Most numbers are labels, of one or two digits.
const BYTES_PER_NUMBER: f64 = 3.0;

/// A factor as the format lists it.
struct Function {
    default: f64,
    tuples: Vec<Label>,
    costs: Vec<f64>,
}

/// What the file must say before its functions.
struct Totals {
    functions: usize,
    constant: f64,
    upper_bound: f64,
}

pub fn write(model: &Model, path: &Path, interrupt: &Interrupt) -> Result<()> {
    check_size(model, interrupt, BYTES_PER_NUMBER, count_numbers)?;
    let totals = Totals::of(model, interrupt)?;
    file::replace(path, |output| print(output, model, &totals, interrupt))
}

/// Gives up at the limit, since a large clique can have more patterns than could ever be listed.
fn count_numbers(factor: &Factor) -> f64 {
    let mut numbers = factor.scope.len() + 4;
    let _ = factor.patterns(&mut |tuple| {
        numbers += tuple.len() + 1;
        if numbers > MAX_NUMBERS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    numbers as f64
}

impl Function {
    fn of(factor: &Factor) -> Self {
        let (default, mut tuples, mut costs) = (factor.default_cost(), Vec::new(), Vec::new());
        let _ = factor.patterns(&mut |tuple| {
            let exists = tuple.iter().zip(&factor.shape).all(|(&label, &n)| (label as usize) < n);
            if let Some(cost) = exists.then(|| factor.cost(tuple)).filter(|&cost| cost != default) {
                tuples.extend(tuple);
                costs.push(cost);
            }
            ControlFlow::Continue(())
        });
        Self { default, tuples, costs }
    }

    /// The least and the greatest finite cost; zeros if everything is forbidden.
    fn finite_range(&self) -> (f64, f64) {
        let Span { least, most, .. } = Span::of(&self.costs).with(self.default);
        if least.is_finite() { (least, most) } else { (0.0, 0.0) }
    }
}

impl Totals {
    fn of(model: &Model, interrupt: &Interrupt) -> Result<Self> {
        let (mut functions, mut constant, mut greatest, mut magnitude) = (1, 0.0, 0.0, 0.0);
        for factor in factors(model) {
            interrupt.check()?;
            let function = Function::of(&factor);
            for &cost in function.costs.iter().chain([&function.default]) {
                ensure!(
                    cost == cost.trunc(),
                    "model",
                    "WCSP costs are integers, but {} has the cost {cost:?}; write .LG",
                    factor.name()
                );
            }
            let (least, most) = function.finite_range();
            functions += 1;
            constant += least;
            greatest += most;
            magnitude += most.max(0.0) - least.min(0.0);
        }
        ensure!(
            magnitude < MAX_EXACT as f64,
            "model",
            "its costs sum to {magnitude:e}, and integers are exact only below 2^53; write .LG"
        );
        ensure!(
            constant >= 0.0,
            "model",
            "WCSP has no negative energies, but the least costs sum to {constant}; write .LG"
        );
        let upper_bound = model.ceiling.ceil().clamp(0.0, greatest + 1.0);
        Ok(Self { functions, constant, upper_bound })
    }
}

fn print(
    output: &mut Output,
    model: &Model,
    totals: &Totals,
    interrupt: &Interrupt,
) -> io::Result<()> {
    let capped = |cost: f64| cost.min(totals.upper_bound) as u64;
    let (nodes, labels, functions) = (model.node_count(), model.labels(), totals.functions);
    writeln!(output, "hypermrf {nodes} {labels} {functions} {}", capped(f64::INFINITY))?;
    print_label_counts(output, model)?;
    writeln!(output, "0 {} 0", capped(totals.constant))?;
    for factor in factors(model) {
        interrupt.check().map_err(io::Error::other)?;
        let (function, arity) = (Function::of(&factor), factor.scope.len());
        let (least, _) = function.finite_range();
        write!(output, "{arity} ")?;
        print_words(output, &factor.scope)?;
        if arity == 0 {
            // toulbar2 takes no tuples here, so the cost goes in the default.
            writeln!(output, "{} 0", capped(factor.cost(&[]) - least))?;
            continue;
        }
        writeln!(output, "{} {}", capped(function.default - least), function.costs.len())?;
        for (tuple, cost) in function.tuples.chunks(arity).zip(&function.costs) {
            print_words(output, tuple)?;
            writeln!(output, "{}", capped(cost - least))?;
        }
    }
    Ok(())
}

fn print_words(output: &mut Output, words: &[u32]) -> io::Result<()> {
    words.iter().try_for_each(|word| write!(output, "{word} "))
}
