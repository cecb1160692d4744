//! Reading UAI: label counts, then scopes, then a full table for each scope.

use crate::base::error::{Error, Result};
use crate::base::memory;
use crate::io::builder::Builder;
use crate::io::format::READABLE;
use crate::io::numbers::{Entries, Memo, ROUNDED_SUM, excess_probability};
use crate::io::tokens::Tokens;
use crate::model::Model;

/// Sums of probabilities that differ by less than this may differ through rounding alone.
const EXACT_SUM: f64 = 1e-6;

struct Factor {
    group: usize,
    /// The label count of the scope's last variable, which in a Bayesian network is the child.
    last_axis: usize,
}

pub fn read(tokens: &mut Tokens, entries: Entries) -> Result<Model> {
    let header = format_args!(
        "MARKOV or BAYES (the name or --format says which of {READABLE} a file is; no other \
         format is read)"
    );
    tokens.expect(header)?;
    let is_bayesian = tokens.is("BAYES");
    if !is_bayesian && !tokens.is("MARKOV") {
        return Err(tokens.unexpected(&header));
    }
    let header_line = tokens.line();
    let (builder, factors) =
        read_body(tokens, entries).map_err(|error| blame_pyagrum(tokens, error))?;
    // Four lines of header, a line for each scope, an empty one, and two for each table.
    let has_pgmpys_lines = tokens.is_last_byte() && tokens.line() == 5 + 3 * factors.len();
    if is_bayesian && is_transposed(&builder, &factors, has_pgmpys_lines) {
        let problem = "the probabilities sum to 1 with each table's first variable changing \
                       fastest, as pgmpy writes them, but in UAI the last does. Save the network \
                       as BIF; or to read the tables as UAI defines them, change BAYES to MARKOV";
        return Err(tokens.error_at(header_line, problem));
    }
    builder.finish(tokens)
}

fn read_body(tokens: &mut Tokens, entries: Entries) -> Result<(Builder<f64>, Vec<Factor>)> {
    let variables = tokens.count("the number of variables")?;
    let mut builder = Builder::read_label_counts(tokens, variables)?;
    let factors = read_scopes(tokens, &mut builder)?;
    let rule = match entries {
        Entries::Factors => "a number from 0 up; logs need a name with .LG",
        Entries::Logs => "a number up to 1e100",
    };
    let mut memo = Memo::new();
    for (index, factor) in factors.iter().enumerate() {
        let group = &mut builder.groups[factor.group];
        let size = group.width;
        if tokens.integer(format_args!("the size of table {index}"))? != size as i64 {
            return Err(tokens.unexpected(&format_args!("{size} as the size of table {index}")));
        }
        let what = format_args!("an entry of table {index}");
        for _ in 0..size {
            tokens.expect(what)?;
            let Some(cost) = memo.cost(tokens, entries) else {
                return Err(tokens.unexpected(&format_args!("{what} ({rule})")));
            };
            group.costs.push(cost);
        }
    }
    tokens.expect_end("the last table")?;
    Ok((builder, factors))
}

/// Also makes room for every factor's costs.
fn read_scopes(tokens: &mut Tokens, builder: &mut Builder<f64>) -> Result<Vec<Factor>> {
    let count = tokens.count("the number of factors")?;
    let mut factors = memory::reserved("the factors", count)?;
    let (mut scope, mut entries) = (Vec::new(), 0_usize);
    for index in 0..count {
        let what = format_args!("the size of scope {index}");
        let size = tokens.within(0..=builder.variables(), what)?;
        builder.read_scope(tokens, index, size, &mut scope)?;
        let group = builder.group_for(builder.table_form(&scope))?;
        builder.place(group, &scope)?;
        entries = entries.saturating_add(builder.groups[group].width);
        tokens.check_room(entries, format_args!("scope {index}, with those before it,"))?;
        let last_axis = scope.last().map_or(1, |&child| builder.label_count(child));
        factors.push(Factor { group, last_axis });
    }
    for group in &mut builder.groups {
        group.costs = memory::reserved("the tables", group.count * group.width)?;
    }
    Ok(factors)
}

/// pyAgrum's files always have `#` comments. Skipping those would misread its tables.
fn blame_pyagrum(tokens: &mut Tokens, error: Error) -> Error {
    if !matches!(error, Error::Parse { .. }) || !tokens.word().starts_with(b"#") {
        return error;
    }
    tokens.error(
        "UAI's comments start with c, not #. If pyAgrum wrote this file, its tables are not in \
         UAI's order either, so removing them would give wrong answers. Save a Bayesian \
         network as BIF",
    )
}

/// Whether the conditional tables are distributions with the child changing slowest, and clearly
/// less so with it changing fastest. Valid files have rows that sum to anything, so the second
/// alone shows nothing. If they are distributions in both orders, only the layout can tell.
fn is_transposed(builder: &Builder<f64>, factors: &[Factor], has_pgmpys_lines: bool) -> bool {
    let mut tables: Vec<_> =
        builder.groups.iter().map(|group| group.costs.chunks(group.width)).collect();
    let (mut as_written, mut transposed, mut order_matters) = (0.0_f64, 0.0_f64, false);
    for factor in factors {
        let table = tables[factor.group].next().expect("a table for each factor");
        let rows = table.len() / factor.last_axis;
        for row in (0..rows).filter(|_| rows > 1) {
            let across = table[row..].iter().step_by(rows).copied();
            transposed = transposed.max(excess_probability(across.clone()));
            if transposed > ROUNDED_SUM {
                return false;
            }
            let along = table[row * factor.last_axis..][..factor.last_axis].iter().copied();
            as_written = as_written.max(excess_probability(along.clone()));
            order_matters |= rows != factor.last_axis || along.ne(across);
        }
    }
    as_written > 2.0 * transposed + EXACT_SUM || has_pgmpys_lines && order_matters
}
