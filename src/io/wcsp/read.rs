//! Reading WCSP.

use std::collections::HashMap;
use std::fmt::Display;

use crate::base::error::Result;
use crate::io::builder::Builder;
use crate::io::exact::{Cost, Scale};
use crate::io::globals::{self, Parameters};
use crate::io::numbers::{parse_integer, parse_wide};
use crate::io::sparse::Sparse;
use crate::io::tokens::Tokens;
use crate::model::Model;
use crate::model::nodes::Label;

/// Up to this arity, toulbar2 ignores the default cost where a shared table is reused, and its own
/// files have a dummy there.
const MAX_DENSE_ARITY: usize = 3;

struct Reader<'t, 'a> {
    tokens: &'t mut Tokens<'a>,
    builder: Builder<Cost>,
    scale: Scale,
    /// The function being read, and its scope.
    function: Sparse,
    scope: Vec<u32>,
    shared: Vec<Sparse>,
    /// The builder's group for each shared table and default cost.
    groups: HashMap<(usize, Cost), usize>,
}

pub fn read(tokens: &mut Tokens) -> Result<Model> {
    tokens.expect("the problem's name")?;
    let variables = tokens.count("the number of variables")?;
    tokens.integer("the largest label count")?;
    let functions = tokens.count("the number of functions")?;
    let bound = read_units(tokens, "the upper bound")?;
    let scale = Scale::of_integers(tokens, bound)?;
    let builder = Builder::read_label_counts(tokens, variables)?;
    let (function, scope, shared, groups) = Default::default();
    let mut reader = Reader { tokens, builder, scale, function, scope, shared, groups };
    (0..functions).try_for_each(|index| reader.read_function(index))?;
    reader.tokens.expect_end("the last function")?;
    scale.finish(reader.builder, reader.tokens)
}

#[inline(always)]
fn read_units(tokens: &mut Tokens, what: impl Display) -> Result<i128> {
    tokens.expect(&what)?;
    let units = parse_wide(tokens.word()).filter(|&units| units >= 0);
    units.ok_or_else(|| tokens.unexpected(&format_args!("{what} (an integer from 0 up)")))
}

impl Reader<'_, '_> {
    fn read_function(&mut self, index: usize) -> Result<()> {
        let is_shared = self.read_scope(index)?;
        let what = format_args!("the default cost of function {index}");
        if self.tokens.take_if(|tokens| tokens.is("-1"))? {
            if self.tokens.take_if(|tokens| parse_integer(tokens.word()).is_some())? {
                let problem = format_args!("expected {what} (an integer from 0 up), but found -1");
                return Err(self.tokens.error(problem));
            }
            let (name, from) = (globals::read_name(self.tokens)?, &mut Counted(self.tokens));
            return globals::read(from, &name, &self.scale, &mut self.builder, &self.scope);
        }
        let default = read_units(self.tokens, what)?;
        self.function.reset(&self.builder, &self.scope, self.scale.cost(self.tokens, default)?);
        let count = self.tokens.integer(format_args!("the tuple count of function {index}"))?;
        if count < 0 {
            let number = count.unsigned_abs() as usize;
            self.place_shared(index, number)?;
            if is_shared {
                self.shared.push(self.shared[number - 1].clone());
            }
            return Ok(());
        }
        self.read_tuples(index, count as usize)?;
        if !is_shared {
            return self.function.add_to(&mut self.builder, &self.scope);
        }
        self.shared.push(self.function.clone());
        self.place_shared(index, self.shared.len())
    }

    /// Returns whether the function defines a shared table, which a negative arity says.
    fn read_scope(&mut self, index: usize) -> Result<bool> {
        let what = format_args!("the arity of function {index}");
        let (arity, variables) = (self.tokens.integer(what)?, self.builder.variables());
        let size = arity.unsigned_abs() as usize;
        if size > variables {
            return Err(self.tokens.unexpected(&format_args!("{what} (at most {variables})")));
        }
        self.builder.read_scope(self.tokens, index, size, &mut self.scope)?;
        Ok(arity < 0)
    }

    fn read_tuples(&mut self, index: usize, count: usize) -> Result<()> {
        let numbers = count.saturating_mul(self.scope.len() + 1);
        self.tokens.check_room(numbers, format_args!("the tuple count of function {index}"))?;
        self.function.reserve(count)?;
        let Sparse { shape, tuples, costs, .. } = &mut self.function;
        let label = format_args!("a label in function {index}");
        let cost = format_args!("a cost in function {index}");
        for _ in 0..count {
            for labels in shape.iter() {
                tuples.push(self.tokens.within(0..=labels - 1, label)? as Label);
            }
            let units = read_units(self.tokens, cost)?;
            costs.push(self.scale.cost(self.tokens, units)?);
        }
        Ok(())
    }

    fn place_shared(&mut self, index: usize, number: usize) -> Result<()> {
        let Some(table) = self.shared.get_mut(number - 1) else {
            let problem = format_args!("shared table {number} is not defined yet");
            return Err(self.tokens.error(problem));
        };
        if table.shape != self.function.shape {
            return Err(self.tokens.error(format_args!(
                "function {index} must have the label counts of shared table {number}"
            )));
        }
        if table.shape.len() > MAX_DENSE_ARITY {
            table.default = self.function.default;
        }
        let key = (number, table.default);
        let group = match self.groups.get(&key) {
            Some(&group) => group,
            None => table.share(&mut self.builder, &self.scope)?,
        };
        self.groups.insert(key, group);
        self.builder.place(group, &self.scope)
    }
}

/// Parameters without their tags, and lists that start with their lengths.
struct Counted<'t, 'a>(&'t mut Tokens<'a>);

impl<'a> Parameters<'a> for Counted<'_, 'a> {
    fn tokens(&mut self) -> &mut Tokens<'a> {
        self.0
    }

    fn word(&mut self, tag: &str) -> Result<String> {
        self.0.expect(format_args!("the {tag}"))?;
        Ok(self.0.text().into())
    }

    fn count(&mut self, tag: &str) -> Result<usize> {
        self.0.within(0..=Label::MAX as usize, format_args!("the {tag}"))
    }

    fn cost(&mut self, tag: &str) -> Result<i128> {
        read_units(self.0, format_args!("the {tag}"))
    }

    /// This is the one place where a line break means something.
    fn has_list(&mut self) -> Result<bool> {
        let (line, mut follows) = (self.0.line(), false);
        if self.0.advance()? {
            follows = self.0.line() == line;
            self.0.retreat();
        }
        Ok(follows)
    }

    fn list<T>(&mut self, tag: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.0.count(format_args!("the number of {tag}"))?).map(|_| item(self)).collect()
    }
}
