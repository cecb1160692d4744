//! Writing UAI, in its form with logs.

use std::io::{self, Write};
use std::iter::once;
use std::ops::ControlFlow;
use std::path::Path;

use crate::base::error::{Result, ensure};
use crate::base::number::Sum;
use crate::base::threads::Interrupt;
use crate::io::factors::{Factor, check_size, factors, print_label_counts, print_line};
use crate::io::file::{self, Output};
use crate::model::Model;
use crate::model::costs::{MAX_MAGNITUDE, is_cost};
use crate::model::potential::all_tuples;
use crate::model::span::Span;

/// Stands for the log of zero, since toulbar2 cannot read `-inf`.
const FORBIDDING_LOG: f64 = -1e308;
/// Entries take from 4 to about 20 bytes.
const BYTES_PER_ENTRY: f64 = 10.0;

/// Each entry is exactly minus a cost.
pub fn write(model: &Model, path: &Path, interrupt: &Interrupt) -> Result<()> {
    check_size(model, interrupt, BYTES_PER_ENTRY, |factor| {
        let entries: f64 = factor.shape.iter().map(|&labels| labels as f64).product();
        entries + factor.scope.len() as f64 + 3.0
    })?;
    let mut greatest = Sum::default();
    for factor in factors(model) {
        interrupt.check()?;
        let costs = table(&factor);
        let is_readable = costs.iter().all(|&cost| is_cost(cost));
        ensure!(is_readable, "model", "{} has a cost beyond ±{MAX_MAGNITUDE:e}", factor.name());
        greatest.add(Span::of(&costs).most);
    }
    ensure!(
        greatest.value() < model.ceiling,
        "model",
        "energies from {} up are forbidden, which .LG cannot say; write .wcsp",
        model.ceiling
    );
    file::replace(path, |output| print(output, model, interrupt))
}

fn table(factor: &Factor) -> Vec<f64> {
    let mut costs = Vec::new();
    let _ = all_tuples(&factor.shape, &mut |labels| {
        costs.push(factor.cost(labels));
        ControlFlow::Continue(())
    });
    costs
}

fn print(output: &mut Output, model: &Model, interrupt: &Interrupt) -> io::Result<()> {
    writeln!(output, "MARKOV\n{}", model.node_count())?;
    print_label_counts(output, model)?;
    writeln!(output, "{}", factors(model).count())?;
    for factor in factors(model) {
        print_line(output, once(factor.scope.len() as u32).chain(factor.scope))?;
    }
    for factor in factors(model) {
        interrupt.check().map_err(io::Error::other)?;
        let costs = table(&factor);
        writeln!(output, "\n{}", costs.len())?;
        // `Debug` gives the shortest digits that read back exactly, with an exponent if needed.
        costs
            .iter()
            .try_for_each(|cost| write!(output, " {:?}", FORBIDDING_LOG.max(0.0 - cost)))?;
        writeln!(output)?;
    }
    Ok(())
}
