//! What the readers share: a file's variables and factors, gathered into a model of few terms.

use std::collections::HashMap;

use ndarray::{Array2, ArrayD, ArrayView1, aview1, s};

use super::tokens::Tokens;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::number::Sum;
use crate::model::Model;
use crate::model::domain::{Domain, MAX_LABELS};
use crate::model::nodes::Label;
use crate::model::placement::Placement;
use crate::model::potential::{AllDifferent, Cardinality, Patterns, Potential, Table};
use crate::model::ragged::Ragged;
use crate::model::unary::Unary;

/// A file may ask for this many labels in all, and [`LABELS_PER_BYTE`] more for each of its bytes.
const SPARE_LABELS: usize = MAX_LABELS;
const LABELS_PER_BYTE: usize = 64;
/// Rows of one length are quicker to use, so the unary costs may grow this many times by padding.
const MAX_PADDING: usize = 4;

/// What a factor's row of costs means.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Form {
    /// A cost for each labelling, given the label counts.
    Table(Vec<usize>),
    /// A cost for each of the distinct tuples, and then the default.
    Patterns { size: usize, tuples: Vec<Label> },
    /// A cost for each number of members that take the label.
    Count { size: usize, label: Label },
    /// The same, paid once for each of the `labels` except `free`.
    EveryCount { size: usize, labels: usize, free: Option<Label> },
}

/// Factors of one form, which become one term.
pub struct Group<C> {
    pub form: Form,
    scopes: Vec<i64>,
    /// The number of scopes.
    pub count: usize,
    /// The number of costs in a row.
    pub width: usize,
    /// A row for each scope, or one for all.
    pub costs: Vec<C>,
}

/// A model being read, with costs of type `C`.
pub struct Builder<C> {
    pub counts: Vec<u32>,
    /// For each variable, the last scope that held it.
    last_scope: Vec<usize>,
    scopes_seen: usize,
    pub groups: Vec<Group<C>>,
    group_of: HashMap<Form, usize>,
}

impl<C> Builder<C> {
    pub fn new() -> Self {
        let (counts, last_scope, groups, group_of) = Default::default();
        Self { counts, last_scope, scopes_seen: 0, groups, group_of }
    }

    /// Reads the label count of each variable.
    pub fn read_label_counts(tokens: &mut Tokens, variables: usize) -> Result<Self> {
        let mut builder = Self::new();
        for variable in 0..variables {
            let count = tokens.integer(format_args!("the label count of variable {variable}"))?;
            builder.add_variable(tokens, &variable, count)?;
        }
        Ok(builder)
    }

    /// `count` is the current word.
    pub fn add_variable(
        &mut self,
        tokens: &mut Tokens,
        name: &dyn std::fmt::Display,
        count: i64,
    ) -> Result<()> {
        if count < 0 {
            return Err(tokens.error(format_args!(
                "variable {name} has a negative label count, and interval variables are not \
                 supported"
            )));
        }
        if !(1..=MAX_LABELS as i64).contains(&count) {
            let what = format_args!("the label count of variable {name} (1 to {MAX_LABELS})");
            return Err(tokens.unexpected(&what));
        }
        memory::grow("the variables", &mut self.counts, 1, 0)?;
        self.counts.push(count as u32);
        self.last_scope.push(0);
        Ok(())
    }

    pub fn variables(&self) -> usize {
        self.counts.len()
    }

    pub fn label_count(&self, variable: u32) -> usize {
        self.counts[variable as usize] as usize
    }

    /// A variable that the scope holds twice.
    pub fn repeated(&mut self, scope: &[u32]) -> Option<u32> {
        self.scopes_seen += 1;
        let (last, this) = (&mut self.last_scope, self.scopes_seen);
        scope.iter().copied().find(|&at| std::mem::replace(&mut last[at as usize], this) == this)
    }

    /// Reads the `size` distinct variables of a factor into `scope`. `size` is at most
    /// [`variables`](Self::variables).
    pub fn read_scope(
        &mut self,
        tokens: &mut Tokens,
        factor: usize,
        size: usize,
        scope: &mut Vec<u32>,
    ) -> Result<()> {
        scope.clear();
        for _ in 0..size {
            let what = format_args!("a variable of scope {factor}");
            scope.push(tokens.within(0..=self.variables() - 1, what)? as u32);
        }
        self.repeated(scope).map_or(Ok(()), |variable| {
            Err(tokens.error(format_args!("scope {factor} holds variable {variable} twice")))
        })
    }

    /// The form of a table on `scope`. Variables with one label do not change a table's layout,
    /// and leaving them out makes fewer forms and smaller cliques.
    pub fn table_form(&self, scope: &[u32]) -> Form {
        Form::Table(scope.iter().map(|&at| self.label_count(at)).filter(|&n| n > 1).collect())
    }

    /// The index of the group in which each factor of this form has a row of its own.
    pub fn group_for(&mut self, form: Form) -> Result<usize> {
        if let Some(&group) = self.group_of.get(&form) {
            return Ok(group);
        }
        let group = self.new_group(form.clone(), Vec::new())?;
        self.group_of.insert(form, group);
        Ok(group)
    }

    /// The index of a new group, whose factors share the row `costs` if there is one.
    pub fn new_group(&mut self, form: Form, costs: Vec<C>) -> Result<usize> {
        let bytes = 8 * size_of::<Group<C>>();
        memory::grow("the factors", &mut self.groups, 1, bytes)?;
        self.groups.push(Group { width: form.width(), form, scopes: Vec::new(), count: 0, costs });
        Ok(self.groups.len() - 1)
    }

    /// Adds a factor to a group, without its costs.
    pub fn place(&mut self, group: usize, scope: &[u32]) -> Result<()> {
        let group = &mut self.groups[group];
        let keeps_all = group.form.size() == scope.len();
        let kept = scope.iter().filter(|&&at| keeps_all || self.counts[at as usize] > 1);
        memory::grow("the scopes", &mut group.scopes, scope.len(), 0)?;
        group.scopes.extend(kept.map(|&variable| i64::from(variable)));
        group.count += 1;
        Ok(())
    }

    /// Adds a factor, and returns its row of costs, which is filled with `cost`.
    pub fn add(&mut self, form: Form, scope: &[u32], cost: C) -> Result<&mut [C]>
    where
        C: Clone,
    {
        let group = self.group_for(form)?;
        self.place(group, scope)?;
        let Group { costs, width, .. } = &mut self.groups[group];
        memory::grow("the costs", costs, *width, 0)?;
        let start = costs.len();
        costs.resize(start + *width, cost);
        Ok(&mut costs[start..])
    }

    /// The same factors with costs of another type, which `convert` makes of each group's.
    pub fn map<D>(self, mut convert: impl FnMut(&mut Group<C>) -> Vec<D>) -> Builder<D> {
        let groups = self.groups.into_iter().map(|mut group| {
            let (costs, Group { form, scopes, count, width, .. }) = (convert(&mut group), group);
            Group { form, scopes, count, width, costs }
        });
        Builder { counts: self.counts, groups: groups.collect(), ..Builder::new() }
    }
}

/// Refuses a file that is far too small to say anything about so many labels in all.
pub fn check_labels(tokens: &mut Tokens, labels: usize) -> Result<()> {
    let bytes = tokens.bytes_read();
    if labels <= SPARE_LABELS + LABELS_PER_BYTE * bytes {
        return Ok(());
    }
    Err(tokens
        .error(format_args!("{labels} labels in all are too many for a file of {bytes} bytes")))
}

impl Builder<f64> {
    /// Call once the file has been read to its end.
    pub fn finish(self, tokens: &mut Tokens) -> Result<Model> {
        check_labels(tokens, self.counts.iter().map(|&count| count as usize).sum())?;
        let labels = self.counts.iter().max().map_or(1, |&most| most as usize);
        let domain = Domain::new(&[self.variables(), labels])?;
        let mut unary = Ragged::zeroed(&self.counts, labels)?;
        let (mut constant, mut terms) = (Sum::default(), Vec::new());
        for group in self.groups {
            let rows = group.costs.chunks(group.width).cycle().take(group.count);
            match &group.form {
                Form::Table(shape) if shape.is_empty() => rows.for_each(|row| constant.add(row[0])),
                Form::Table(shape) if shape.len() == 1 => {
                    for (&node, row) in group.scopes.iter().zip(rows) {
                        let sums = unary.row_mut(node as usize);
                        sums.iter_mut().zip(row).for_each(|(sum, cost)| *sum += cost);
                    }
                }
                _ => terms.push(group),
            }
        }
        let unary = match self.counts.len() * labels {
            padded if padded == unary.costs.len() => Unary::Double(unary.costs),
            padded if padded <= MAX_PADDING * unary.costs.len() => Unary::Double(unary.padded()?),
            _ => Unary::Ragged(unary),
        };
        let model = Model::of_nodes(domain, unary, Vec::new());
        let mut model = model.with_label_counts(aview1(&self.counts))?;
        model.add_constant(constant.value())?;
        terms.into_iter().try_for_each(|group| group.add_to(&mut model))?;
        Ok(model)
    }
}

/// The number of entries in a table, or `usize::MAX` if that overflows.
pub fn table_size(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}

impl Form {
    fn size(&self) -> usize {
        match *self {
            Self::Table(ref shape) => shape.len(),
            Self::Patterns { size, .. } | Self::Count { size, .. } => size,
            Self::EveryCount { size, .. } => size,
        }
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Table(shape) => table_size(shape),
            Self::Patterns { size, tuples } => tuples.len() / size + 1,
            Self::Count { size, .. } | Self::EveryCount { size, .. } => size + 1,
        }
    }
}

impl Group<f64> {
    fn add_to(mut self, model: &mut Model) -> Result<()> {
        // Engines are quicker on costs that they know to be shared.
        if self.costs[self.width..] == self.costs[..self.costs.len() - self.width] {
            self.costs = self.costs[..self.width].to_vec();
        }
        let rows = self.costs.len() / self.width;
        let costs = Array2::from_shape_vec((rows, self.width), self.costs).expect("whole rows");
        let scopes = ArrayD::from_shape_vec(vec![self.count, self.form.size()], self.scopes);
        let cliques = Placement::Cliques(scopes.expect("whole scopes"));
        let potential: Potential = match self.form {
            Form::Table(shape) => {
                let tables = costs.into_shape_with_order([&[rows], &*shape].concat());
                Table::new(tables.expect("whole tables")).into()
            }
            Form::Patterns { size, tuples } => {
                let tuples = Array2::from_shape_vec((self.width - 1, size), tuples);
                let (listed, default) = (costs.slice(s![.., ..-1]), costs.slice(s![.., -1]));
                Patterns::new(tuples.expect("whole tuples").view(), listed, default).into()
            }
            Form::Count { label, .. } => Cardinality::new(costs, label).into(),
            Form::EveryCount { free, .. } if costs.rows().into_iter().all(allows_one_at_most) => {
                AllDifferent::new(free).into()
            }
            Form::EveryCount { labels, free, .. } => {
                for label in (0..labels as Label).filter(|&label| Some(label) != free) {
                    model.add(Cardinality::new(costs.view(), label), cliques.clone())?;
                }
                return Ok(());
            }
        };
        model.add(potential, cliques)?;
        Ok(())
    }
}

fn allows_one_at_most(costs: ArrayView1<f64>) -> bool {
    costs.indexed_iter().all(|(count, &cost)| cost == if count <= 1 { 0.0 } else { f64::INFINITY })
}
