//! toulbar2's CFN format: a bound, named variables, and functions with decimal costs.

mod json;

use std::collections::BTreeMap;

use self::json::{Json, closes, opens};
use super::builder::Builder;
use super::exact::{Cost, Scale};
use super::globals;
use super::named::{List, Named};
use super::numbers::{parse_decimal, parse_integer};
use super::sparse::Sparse;
use super::tokens::Tokens;
use crate::base::error::Result;
use crate::base::memory;
use crate::model::Model;

/// With more, not even 1 is a 64-bit number of units.
const MAX_PLACES: usize = 18;

struct Reader<'t, 'a> {
    json: Json<'t, 'a>,
    builder: Builder<Cost>,
    named: Named,
    /// The function being read, and its scope.
    function: Sparse,
    scope: Vec<u32>,
    /// The scopes that use the costs of a later function, with their lines, by its name.
    waiting: BTreeMap<String, Vec<(Vec<u32>, usize)>>,
}

pub fn read(tokens: &mut Tokens) -> Result<Model> {
    let json = Json { tokens, scale: Scale::UNBOUNDED, maximises: false };
    let (named, function, scope, waiting) = Default::default();
    let mut reader = Reader { json, builder: Builder::new(), named, function, scope, waiting };
    reader.json.open("the file")?;
    reader.read_problem()?;
    let has_names = reader.read_variables()?;
    reader.read_functions()?;

    let Reader { json: Json { tokens, scale, .. }, builder, named, waiting, .. } = reader;
    // Some of toulbar2's own files lack their last bracket.
    tokens.take_if(|tokens| closes(tokens))?;
    tokens.expect_end("the functions")?;
    if let Some((name, users)) = waiting.first_key_value() {
        let problem = format_args!("no table after this one is named {name:?}");
        return Err(tokens.error_at(users[0].1, problem));
    }
    let model = scale.finish(builder, tokens)?;
    if has_names { named.give_to(model) } else { Ok(model) }
}

impl Reader<'_, '_> {
    fn read_problem(&mut self) -> Result<()> {
        let json = &mut self.json;
        json.take_tag("problem")?;
        json.open("the problem")?;
        json.field("name")?;
        json.field("mustbe")?;
        let what = format_args!("a bound such as <10.00 or >-5, with up to {MAX_PLACES} decimals");
        let [direction @ (b'<' | b'>'), number @ ..] = json.tokens.unquoted() else {
            return Err(json.tokens.unexpected(&what));
        };
        let places = number.iter().skip_while(|&&byte| byte != b'.').skip(1).count();
        let is_plain = places <= MAX_PLACES && !number.iter().any(u8::is_ascii_alphabetic);
        json.maximises = *direction == b'>';
        let Some(bound) = parse_decimal(number, places as u32).filter(|_| is_plain) else {
            return Err(json.tokens.unexpected(&what));
        };
        let bound = if json.maximises { -bound } else { bound };
        json.scale = Scale::of_decimals(json.tokens, bound, places as u32)?;
        json.close("the problem")
    }

    /// Returns whether any variable or label has a name. A variable without one gets its number.
    fn read_variables(&mut self) -> Result<bool> {
        let Self { json, builder, named, .. } = self;
        json.take_tag("variables")?;
        json.open("the variables")?;
        let mut has_names = false;
        while json.next_in("the variables")? {
            let mut name = builder.variables().to_string();
            if !opens(json.tokens) && parse_integer(json.tokens.word()).is_none() {
                (name, has_names) = (json.name("the name of a variable")?, true);
                json.tokens.expect(format_args!("the values of {name}"))?;
            }
            let (what, mut labels) = (format_args!("the values of {name}"), List::default());
            let count = if opens(json.tokens) {
                while json.next_in(what)? {
                    if parse_integer(json.tokens.word()).is_some() {
                        return Err(json.tokens.unexpected(&"a value's name, which is no number"));
                    }
                    let label = json.name(what)?;
                    labels.push(json.tokens, "values", label)?;
                }
                has_names = true;
                labels.names().len() as i64
            } else {
                parse_integer(json.tokens.unquoted())
                    .ok_or_else(|| json.tokens.unexpected(&what))?
            };
            builder.add_variable(json.tokens, &name, count)?;
            named.variables.push(json.tokens, "variables", name)?;
            named.labels.push(labels);
        }
        Ok(has_names)
    }

    fn read_functions(&mut self) -> Result<()> {
        self.json.take_tag("functions")?;
        self.json.open("the functions")?;
        let mut index = 0;
        while self.json.next_in("the functions")? {
            let mut name = index.to_string();
            if !opens(self.json.tokens) {
                name = self.json.name("a function")?;
                self.json.open(format_args!("function {name}"))?;
            }
            self.read_scope(&name)?;
            self.read_body(&name)?;
            self.json.close(format_args!("function {name}"))?;
            index += 1;
        }
        Ok(())
    }

    fn read_scope(&mut self, name: &str) -> Result<()> {
        let Self { json, builder, named, scope, .. } = self;
        let what = format_args!("the scope of function {name}");
        json.take_tag("scope")?;
        json.open(what)?;
        scope.clear();
        while json.next_in(what)? {
            let find = |name: &str| named.variables.find(name);
            scope.push(json.place(
                builder.variables(),
                find,
                format_args!("a variable in {what}"),
            )?);
        }
        builder.repeated(scope).map_or(Ok(()), |variable| {
            Err(json.tokens.error(format_args!("{what} holds {} twice", named.name(variable))))
        })
    }

    fn read_body(&mut self, name: &str) -> Result<()> {
        let json = &mut self.json;
        let is_number = |tokens: &mut Tokens| parse_decimal(tokens.unquoted(), 0).is_some();
        if json.take_tag("type")? {
            let kind = globals::read_name(json.tokens)?;
            json.take_tag("params")?;
            json.open("the parameters")?;
            let scale = json.scale;
            globals::read(json, &kind, &scale, &mut self.builder, &self.scope)?;
            return json.close("the parameters");
        }
        let is_sparse = match json.take_tag("defaultcost")? {
            true => json.tokens.expect("the default cost").map(|()| true)?,
            false => json.tokens.take_if(is_number)?,
        };
        let default = if is_sparse { Some(json.table_cost("the default cost")?) } else { None };
        json.field("costs")?;
        if !opens(json.tokens) {
            let what = format_args!("the costs of function {name}");
            if is_sparse {
                return Err(json.tokens.unexpected(&what));
            }
            let user = (self.scope.clone(), json.tokens.line());
            let users = self.waiting.entry(json.name(what)?).or_default();
            memory::grow("the scopes", users, 1, size_of_val(&self.scope[..]))?;
            users.push(user);
            return Ok(());
        }
        match (default, self.waiting.remove(name)) {
            (Some(default), None) => {
                self.read_tuples(name, default)?;
                self.function.add_to(&mut self.builder, &self.scope)
            }
            (Some(default), Some(users)) => {
                self.read_tuples(name, default)?;
                let group = self.function.share(&mut self.builder, &self.scope)?;
                self.place_users(name, group, users)
            }
            (None, users) => self.read_table(name, users),
        }
    }

    fn read_table(&mut self, name: &str, users: Option<Vec<(Vec<u32>, usize)>>) -> Result<()> {
        let Self { json, builder, scope, .. } = self;
        let form = builder.table_form(scope);
        let size = form.width();
        json.tokens.check_room(size, format_args!("function {name}"))?;
        let mut read = |costs: &mut [Cost]| {
            let what = format_args!("one of the {size} costs of function {name}");
            for cost in costs {
                json.tokens.expect(what)?;
                *cost = json.table_cost(what)?;
            }
            json.close(format_args!("the {size} costs of function {name}"))
        };
        let Some(users) = users else { return read(builder.add(form, scope, 0)?) };
        let mut costs = memory::zeroed("a table", size)?;
        read(&mut costs)?;
        let group = builder.new_group(form, costs)?;
        self.place_users(name, group, users)
    }

    fn read_tuples(&mut self, name: &str, default: Cost) -> Result<()> {
        let Self { json, builder, named, function, scope, .. } = self;
        function.reset(builder, scope, default);
        let what = format_args!("the tuples of function {name}");
        while json.next_in(what)? {
            function.reserve(1)?;
            for (&variable, &count) in scope.iter().zip(&function.shape) {
                let value = format_args!("a value of {} in {what}", named.name(variable));
                function.tuples.push(json.place(
                    count,
                    |name| named.label(variable, name),
                    value,
                )?);
                json.tokens.expect(format_args!("the rest of {what}"))?;
            }
            function.costs.push(json.table_cost(format_args!("a cost in {what}"))?);
        }
        Ok(())
    }

    /// Places the current function in its shared group, with those that use its costs.
    fn place_users(
        &mut self,
        name: &str,
        group: usize,
        users: Vec<(Vec<u32>, usize)>,
    ) -> Result<()> {
        for (scope, line) in users {
            let count = |&variable: &u32| self.builder.label_count(variable);
            if !scope.iter().map(count).eq(self.scope.iter().map(count)) {
                let problem =
                    format_args!("the scope must have the label counts of function {name}");
                return Err(self.json.tokens.error_at(line, problem));
            }
            self.builder.place(group, &scope)?;
        }
        self.builder.place(group, &self.scope)
    }
}
