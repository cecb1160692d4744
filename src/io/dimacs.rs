//! Clauses: DIMACS CNF, and the MaxSAT evaluations' WCNF with a header or, since 2022, without.
//!
//! The file's variable `v` becomes node `v - 1`, with label 1 for true. A clause costs its weight
//! under the one labelling that makes it false.

use super::builder::{Builder, Form, check_labels};
use super::exact::{Cost, FORBIDDEN, Scale};
use super::format::Format;
use super::numbers::parse_wide;
use super::syntax;
use super::tokens::Tokens;
use crate::base::error::Result;
use crate::base::memory;
use crate::model::Model;
use crate::model::domain::MAX_COUNT;
use crate::model::nodes::Label;

/// A longer clause is stored as one pattern, since a table doubles with each literal.
const MAX_TABULATED: usize = 3;

struct Header {
    variables: usize,
    clauses: usize,
    is_weighted: bool,
    /// Weights from here up are hard.
    top: i128,
}

pub fn read(tokens: &mut Tokens, format: Format) -> Result<Model> {
    let header = match tokens.take_if(|tokens| tokens.is("p"))? {
        true => Some(read_header(tokens)?),
        false if format == Format::Cnf => return Err(tokens.error("expected the line \"p cnf\"")),
        false => None,
    };
    let (mut builder, mut literals, mut scope) = (Builder::new(), Vec::new(), Vec::new());
    let (mut variables, mut clauses) = (header.as_ref().map_or(0, |header| header.variables), 0);
    // SATLIB's files end in "%" and a stray zero.
    while tokens.advance()? && !tokens.is("%") {
        tokens.retreat();
        clauses += 1;
        let weight = read_clause(tokens, header.as_ref(), clauses, &mut literals)?;
        let last = literals.iter().map(|literal| literal.unsigned_abs() as usize).max();
        variables = variables.max(last.unwrap_or(0));
        add_clause(&mut builder, &mut literals, &mut scope, weight)?;
    }
    match header {
        Some(Header { clauses: stated, .. }) if stated != clauses => {
            let problem = format_args!("expected {stated} clauses, but the file has {clauses}");
            return Err(tokens.error(problem));
        }
        None if clauses == 0 => return Err(tokens.error("expected a clause, but the file ends")),
        _ => {}
    }
    check_labels(tokens, 2 * variables)?;
    builder.counts = memory::reserved("the variables", variables)?;
    builder.counts.resize(variables, 2);
    Scale::UNBOUNDED.finish(builder, tokens)
}

fn read_header(tokens: &mut Tokens) -> Result<Header> {
    // Otherwise "cnf" would start a comment.
    tokens.syntax = &syntax::WORDS;
    tokens.expect("cnf or wcnf")?;
    tokens.syntax = &syntax::DIMACS;
    let is_weighted = tokens.is("wcnf");
    if !is_weighted && !tokens.is("cnf") {
        return Err(tokens.unexpected(&"cnf or wcnf"));
    }
    let variables = tokens.within(0..=MAX_COUNT, "the number of variables")?;
    let clauses = tokens.count("the number of clauses")?;
    let line = tokens.line();
    let has_top = is_weighted && tokens.take_if(|tokens| tokens.line() == line)?;
    let top = if has_top { weight(tokens, &"the weight of hard clauses")? } else { i128::MAX };
    Ok(Header { variables, clauses, is_weighted, top })
}

fn weight(tokens: &mut Tokens, what: &dyn std::fmt::Display) -> Result<i128> {
    let weight = parse_wide(tokens.word()).filter(|&weight| weight >= 0);
    weight.ok_or_else(|| tokens.unexpected(&format_args!("{what} (an integer from 0 up)")))
}

/// Reads clause `number`, and returns its weight.
fn read_clause(
    tokens: &mut Tokens,
    header: Option<&Header>,
    number: usize,
    literals: &mut Vec<i32>,
) -> Result<Cost> {
    let mut cost = 1;
    if header.is_none_or(|header| header.is_weighted) {
        let what = format_args!("h or the weight of clause {number}");
        tokens.expect(what)?;
        let weight = if tokens.is("h") { i128::MAX } else { weight(tokens, &what)? };
        let is_hard = header.is_some_and(|header| weight >= header.top);
        cost = if is_hard { FORBIDDEN } else { Scale::UNBOUNDED.cost(tokens, weight)? };
    }
    // With no clause count, only the lines show that a zero is missing.
    let line = header.is_none().then(|| tokens.line());
    let most = header.map_or(MAX_COUNT, |header| header.variables);
    let what = format_args!("a literal of clause {number} (within ±{most}), or 0");
    literals.clear();
    loop {
        match tokens.integer(what)? {
            0 => break,
            literal if literal.abs() <= most as i64 => literals.push(literal as i32),
            _ => return Err(tokens.unexpected(&what)),
        }
    }
    match line {
        Some(line) if line != tokens.line() => {
            Err(tokens.error_at(line, format_args!("clause {number} does not end in 0")))
        }
        _ => Ok(cost),
    }
}

fn add_clause(
    builder: &mut Builder<Cost>,
    literals: &mut Vec<i32>,
    scope: &mut Vec<u32>,
    weight: Cost,
) -> Result<()> {
    // Sorted, clauses with as many literals of each sign have one pattern.
    literals.sort_unstable();
    literals.dedup();
    let (size, negated) = (literals.len(), literals.partition_point(|&literal| literal < 0));
    if literals[..negated].iter().any(|literal| literals.binary_search(&-literal).is_ok()) {
        return Ok(());
    }
    scope.clear();
    scope.extend(literals.iter().map(|literal| literal.unsigned_abs() - 1));
    let falsifying = (0..size).map(|at| Label::from(at < negated));
    let (form, entry) = match size {
        ..=MAX_TABULATED => {
            (Form::Table(vec![2; size]), falsifying.fold(0, |at, label| 2 * at + label as usize))
        }
        _ => (Form::Patterns { size, tuples: falsifying.collect() }, 0),
    };
    builder.add(form, scope, 0)?[entry] = weight;
    Ok(())
}
