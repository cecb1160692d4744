//! The Bayesian network interchange format: named variables, and a conditional table for each.

use super::builder::Builder;
use super::named::{List, Named};
use super::numbers::{Entries, Memo, ROUNDED_SUM, excess_probability};
use super::syntax::Class;
use super::tokens::Tokens;
use crate::base::error::Result;
use crate::model::Model;

/// Marks the rows of a table that have not been given.
const MISSING: f64 = f64::NAN;

struct Reader<'t, 'a> {
    tokens: &'t mut Tokens<'a>,
    builder: Builder<f64>,
    named: Named,
    has_table: Vec<bool>,
    memo: Memo,
}

pub fn read(tokens: &mut Tokens) -> Result<Model> {
    let (builder, named, memo) = (Builder::new(), Named::default(), Memo::new());
    let mut reader = Reader { tokens, builder, named, has_table: Vec::new(), memo };
    let what = "network, variable or probability";
    reader.tokens.expect(what)?;
    loop {
        match &*reader.tokens.word().to_ascii_lowercase() {
            b"network" => {
                read_phrases(reader.tokens, "{")?;
                skip_properties(reader.tokens)?;
                reader.tokens.expect_word("}")?;
            }
            b"variable" => reader.read_variable()?,
            b"probability" => reader.read_table()?,
            _ => return Err(reader.tokens.unexpected(&what)),
        }
        if !reader.tokens.advance()? {
            break;
        }
    }
    let Reader { tokens, builder, named, has_table, .. } = reader;
    if let Some(variable) = has_table.iter().position(|has| !has) {
        let name = named.name(variable as u32);
        let problem = format_args!("expected the probabilities of {name}, but the file ends");
        return Err(tokens.error(problem));
    }
    named.give_to(builder.finish(tokens)?)
}

fn skip_properties(tokens: &mut Tokens) -> Result<()> {
    while tokens.take_if(|tokens| tokens.is("property"))? {
        while !tokens.is(";") {
            tokens.expect("\";\"")?;
        }
    }
    Ok(())
}

/// The words between commas, up to one of the marks in `ends`. Some writers leave out the commas,
/// and others do not quote names with spaces, so the caller decides which words make one name.
fn read_phrases(tokens: &mut Tokens, ends: &str) -> Result<Vec<Vec<String>>> {
    let what = format_args!("a name or \"{}\"", &ends[..1]);
    let mut phrases = vec![Vec::new()];
    loop {
        tokens.expect(what)?;
        if tokens.class() != Class::Mark {
            phrases.last_mut().expect("not empty").push(tokens.text().to_owned());
        } else if tokens.is(",") {
            phrases.push(Vec::new());
        } else if ends.contains(tokens.text()) {
            phrases.retain(|words| !words.is_empty());
            return Ok(phrases);
        } else {
            return Err(tokens.unexpected(&what));
        }
    }
}

/// Exactly `count` names, up to the mark `end`.
fn read_names(tokens: &mut Tokens, count: usize, end: &str) -> Result<Vec<String>> {
    let names = match read_phrases(tokens, end)? {
        phrases if phrases.len() == 1 && count > 1 => phrases.concat(),
        phrases => phrases.iter().map(|words| words.join(" ")).collect(),
    };
    if names.len() != count {
        return Err(tokens.error(format_args!("expected {count} names, but found {}", names.len())));
    }
    Ok(names)
}

/// Reads as many probabilities as `costs` holds, and the semicolon after them.
fn read_costs<'c>(
    tokens: &mut Tokens,
    memo: &mut Memo,
    child: &str,
    costs: impl Iterator<Item = &'c mut f64>,
) -> Result<()> {
    let what = format_args!("a probability of {child}");
    for cost in costs {
        tokens.expect(what)?;
        if tokens.is(",") {
            tokens.expect(what)?;
        }
        *cost = memo.cost(tokens, Entries::Factors).ok_or_else(|| tokens.unexpected(&what))?;
    }
    tokens.take_if(|tokens| tokens.is(","))?;
    tokens.expect_word(";")
}

impl Reader<'_, '_> {
    fn read_variable(&mut self) -> Result<()> {
        let tokens = &mut *self.tokens;
        let name = read_names(tokens, 1, "{")?.remove(0);
        self.named.variables.push(tokens, "variables", name.clone())?;
        skip_properties(tokens)?;
        ["type", "discrete", "["].into_iter().try_for_each(|word| tokens.expect_word(word))?;
        let count = tokens.integer(format_args!("the label count of variable {name}"))?;
        self.builder.add_variable(tokens, &name, count)?;
        ["]", "{"].into_iter().try_for_each(|word| tokens.expect_word(word))?;
        let mut labels = List::default();
        for label in read_names(tokens, count as usize, "}")? {
            labels.push(tokens, "states", label)?;
        }
        self.named.labels.push(labels);
        self.has_table.push(false);
        tokens.take_if(|tokens| tokens.is(";"))?;
        skip_properties(tokens)?;
        tokens.expect_word("}")
    }

    /// The parents in their order, and then the child.
    fn read_scope(&mut self) -> Result<Vec<u32>> {
        self.tokens.expect_word("(")?;
        let mut phrases = read_phrases(self.tokens, ")|")?;
        if self.tokens.is("|") {
            phrases.extend(read_phrases(self.tokens, ")")?);
        }
        let (known, mut scope) = (&self.named.variables, Vec::new());
        for words in phrases {
            let whole = words.join(" ");
            let each = || words.iter().map(|word| known.find(word)).collect::<Option<Vec<_>>>();
            let Some(variables) = known.find(&whole).map(|one| vec![one]).or_else(each) else {
                return Err(self.tokens.error(format_args!("no variable is named {whole:?}")));
            };
            scope.extend(variables);
        }
        let Some(&child) = scope.first() else { return Err(self.tokens.unexpected(&"a variable")) };
        if let Some(variable) = self.builder.repeated(&scope) {
            let name = self.named.name(variable);
            return Err(self.tokens.error(format_args!("the table holds {name} twice")));
        }
        if std::mem::replace(&mut self.has_table[child as usize], true) {
            let name = self.named.name(child);
            return Err(self.tokens.error(format_args!("{name} has two tables")));
        }
        scope.rotate_left(1);
        Ok(scope)
    }

    fn read_table(&mut self) -> Result<()> {
        let scope = self.read_scope()?;
        let Self { tokens, builder, named, memo, .. } = self;
        let (&child, parents) = scope.split_last().expect("checked");
        let (width, child) = (builder.label_count(child), named.name(child));
        let form = builder.table_form(&scope);
        tokens.check_room(form.width(), format_args!("the table of {child}"))?;
        let table = builder.add(form, &scope, MISSING)?;
        let (rows, mut default) = (table.len() / width, vec![MISSING; width]);

        tokens.expect_word("{")?;
        let what = format_args!("a row of the table of {child}, or \"}}\"");
        loop {
            skip_properties(tokens)?;
            tokens.expect(what)?;
            if tokens.is("}") {
                break;
            } else if tokens.is("default") {
                read_costs(tokens, memo, child, default.iter_mut())?;
            } else if tokens.is("table") {
                read_whole_table(tokens, memo, child, table, width)?;
            } else if tokens.is("(") {
                let row = &mut table[read_row_index(tokens, named, parents)? * width..][..width];
                if !row[0].is_nan() {
                    return Err(tokens.error(format_args!("{child} has this row already")));
                }
                read_costs(tokens, memo, child, row.iter_mut())?;
            } else {
                return Err(tokens.unexpected(&what));
            }
        }
        let missing = table.chunks_mut(width).filter(|row| row[0].is_nan());
        match missing.map(|row| row.copy_from_slice(&default)).count() {
            missing @ 1.. if default[0].is_nan() => Err(tokens
                .error(format_args!("the table of {child} lacks {missing} of its {rows} rows"))),
            _ => Ok(()),
        }
    }
}

fn read_row_index(tokens: &mut Tokens, named: &Named, parents: &[u32]) -> Result<usize> {
    let states = read_names(tokens, parents.len(), ")")?;
    parents.iter().zip(states).try_fold(0, |row, (&parent, state)| {
        let Some(label) = named.label(parent, &state) else {
            return Err(tokens.error(format_args!("{} has no state {state:?}", named.name(parent))));
        };
        Ok(row * named.labels[parent as usize].names().len() + label as usize)
    })
}

/// In a whole table the child changes slowest. Some writers differ, which its sums show.
fn read_whole_table(
    tokens: &mut Tokens,
    memo: &mut Memo,
    child: &str,
    table: &mut [f64],
    width: usize,
) -> Result<()> {
    let (rows, mut listed) = (table.len() / width, table.to_vec());
    read_costs(tokens, memo, child, listed.iter_mut())?;
    for (at, cost) in listed.into_iter().enumerate() {
        table[at % rows * width + at / rows] = cost;
    }
    let is_wrong = |row: &[f64]| excess_probability(row.iter().copied()) > ROUNDED_SUM;
    if rows > 1 && table.chunks(width).any(is_wrong) {
        return Err(tokens.error(format_args!(
            "the table of {child} does not sum to 1 with {child} changing slowest; give a row for \
             each state of its parents"
        )));
    }
    Ok(())
}
