//! Arrays of costs whose leading axes broadcast over cliques.

mod rearrange;

use ndarray::{Array, ArrayD, ArrayView, ArrayViewD, Dimension, IxDyn};

use super::span::Span;
use super::unary::Float;
use crate::base::arrays::{PIECE, copy, copy_checked, first_wrong, map_each};
use crate::base::error::{Error, Result, ensure, refuse, tuple};
use crate::base::number::grain_of;

/// The largest magnitude of a finite cost, weight or value, so that no sum can overflow.
pub const MAX_MAGNITUDE: f64 = 1e100;

/// Rows at least this wide have their spans cached.
const WIDE_ROW: usize = 32;

/// A number or an array of numbers, given to a potential or as weights.
///
/// The potential says what the trailing axes mean. Any axes before them run over the cliques
/// and broadcast as in NumPy, without being copied. Made with `into()` from an `f64`, a slice,
/// a `Vec`, or an ndarray array or view.
#[derive(Clone, Debug)]
pub struct Costs<F = f64> {
    data: Vec<F>,
    shape: Vec<usize>,
    width: usize,
    /// How many of the last axes make a row.
    row_axes: usize,
    /// Whether presolve has made it for its cliques, so that `shape` does not follow theirs.
    is_placed: bool,
    rows: RowOfClique,
    spans: Vec<Span>,
    /// Whether all numbers are known to be costs.
    is_checked: bool,
    /// The size of an array that there was no memory to copy. Adding the term reports it.
    missing_bytes: Option<f64>,
}

#[derive(Clone, Debug)]
enum RowOfClique {
    Shared,
    Own,
    Mapped(Vec<u32>),
}

impl<F: Float> Costs<F> {
    fn new(shape: &[usize], data: Vec<F>) -> Self {
        let (width, rows) = (data.len(), RowOfClique::Shared);
        let (shape, spans) = (shape.to_vec(), Vec::new());
        Self {
            data,
            shape,
            width,
            row_axes: 0,
            is_placed: false,
            rows,
            spans,
            is_checked: false,
            missing_bytes: None,
        }
    }

    /// A copy of an array, or an error if memory is short.
    pub(crate) fn copy_of(what: &str, array: ArrayViewD<F>) -> Result<Self> {
        let (data, wrong) = copy_checked(what, array.view(), |cost| cost, F::is_cost)?;
        Ok(Self { is_checked: wrong.is_none(), ..Self::new(array.shape(), data) })
    }

    /// The array's shape.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Fails if the conversion that made these costs ran out of memory.
    pub(crate) fn check_copied(&self, name: &str) -> Result<()> {
        check_copied(name, self.missing_bytes)
    }

    /// Checks the numbers, and gives each clique of `grid` a row of shape `row`.
    pub(crate) fn bind(&mut self, name: &'static str, grid: Grid, row: &[usize]) -> Result<()> {
        self.check_copied(name)?;
        if !self.is_checked {
            check_costs(name, &self.shape, &self.data)?;
        }
        self.bind_unchecked(name, grid, row)
    }

    /// The same, for numbers that are checked later.
    pub(super) fn bind_unchecked(
        &mut self,
        name: &'static str,
        grid: Grid,
        row: &[usize],
    ) -> Result<()> {
        if self.is_placed {
            return Ok(());
        }
        let leading = self.shape[..self.shape.len().saturating_sub(row.len())].to_vec();
        let is_shared = leading.iter().all(|&size| size == 1) && leading.len() <= grid.shape.len();
        let is_short = self.shape[leading.len()..] != *row;
        let fits_row = !is_short || row.len() == 1 && broadcasts(&self.shape[leading.len()..], row);
        ensure!(
            is_shared || !grid.per_axis || !fits_row,
            name,
            "an array per clique needs a window with a size for each axis, since an integer \
             window has different cliques along each axis; got shape {}",
            tuple(&self.shape)
        );
        ensure!(
            fits_row && broadcasts(&leading, grid.shape),
            name,
            "expected shape {}, or one that broadcasts to it, but got {}",
            tuple(&[grid.shape, row].concat()),
            tuple(&self.shape)
        );
        if is_short {
            let shape = [&leading, row].concat();
            let array = ArrayViewD::from_shape(&*self.shape, &self.data).expect("own shape");
            self.data = copy(name, array.broadcast(&*shape).expect("checked"))?;
            self.shape = shape;
        }
        (self.width, self.row_axes) = (row.iter().product(), row.len());
        self.rows = if is_shared { RowOfClique::Shared } else { rows(name, leading, grid.shape)? };
        self.cache_spans();
        Ok(())
    }

    fn cache_spans(&mut self) {
        if self.width >= WIDE_ROW {
            let pieces = self.data.chunks(PIECE.next_multiple_of(self.width));
            let spans = |rows: &[F]| Vec::from_iter(rows.chunks(self.width).map(Span::of));
            self.spans = map_each(pieces, spans).concat();
        }
    }

    /// Which of the stored rows a clique uses.
    #[inline(always)]
    pub(crate) fn row_index(&self, clique: usize) -> usize {
        match &self.rows {
            RowOfClique::Shared => 0,
            RowOfClique::Own => clique,
            RowOfClique::Mapped(rows) => rows[clique] as usize,
        }
    }

    #[inline(always)]
    pub(crate) fn row(&self, clique: usize) -> &[F] {
        &self.data[self.row_index(clique) * self.width..][..self.width]
    }

    #[inline(always)]
    pub(crate) fn span(&self, clique: usize) -> Span {
        let cached = self.spans.get(self.row_index(clique));
        cached.copied().unwrap_or_else(|| Span::of(self.row(clique)))
    }

    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.rows, RowOfClique::Shared)
    }

    pub(crate) fn all(&self) -> &[F] {
        &self.data
    }

    pub(crate) fn grain(&self) -> f64 {
        grain_of(&self.data)
    }
}

impl Costs {
    /// A number for each clique of `grid`, known to be a cost.
    pub(super) fn per_clique(grid: &[usize], data: Vec<f64>) -> Self {
        let rows = if data.len() == 1 { RowOfClique::Shared } else { RowOfClique::Own };
        Self { width: 1, rows, is_checked: true, ..Self::new(grid, data) }
    }

    /// Fails unless every number keeps a rule, which `wording` states.
    pub(crate) fn require(
        &self,
        name: &'static str,
        wording: &str,
        rule: impl Fn(f64) -> bool + Sync,
    ) -> Result<()> {
        match first_wrong(&self.data, rule) {
            Some(at) => refuse!(name, "must be {wording}, but holds {}", self.data[at]),
            None => Ok(()),
        }
    }

    /// A clique's number, where rows hold just one.
    #[inline(always)]
    pub(crate) fn at(&self, clique: usize) -> f64 {
        self.data[self.row_index(clique)]
    }

    /// Replaces each of `targets` by `combine(number, target)`, with the numbers of the cliques from
    /// `first` on.
    #[inline(always)]
    pub(super) fn update(
        &self,
        first: usize,
        targets: &mut [f64],
        combine: impl Fn(f64, f64) -> f64,
    ) {
        let update = |(target, number): (&mut f64, f64)| *target = combine(number, *target);
        let targets = targets.iter_mut();
        match &self.rows {
            RowOfClique::Shared => {
                let number = self.data[0];
                targets.map(|target| (target, number)).for_each(update);
            }
            RowOfClique::Own => targets.zip(self.data[first..].iter().copied()).for_each(update),
            RowOfClique::Mapped(_) => targets.zip((first..).map(|at| self.at(at))).for_each(update),
        }
    }
}

/// Conversions and constructors cannot fail, so a copy that they could not make is reported here.
pub(super) fn check_copied(name: &str, missing_bytes: Option<f64>) -> Result<()> {
    missing_bytes.map_or(Ok(()), |bytes| {
        let reason = "which is more memory than this process can get".into();
        Err(Error::TooLarge { what: format!("a copy of {name}"), bytes, reason })
    })
}

/// Whether NumPy would broadcast the shape `given` to `wanted`.
fn broadcasts(given: &[usize], wanted: &[usize]) -> bool {
    let mut trailing = given.iter().rev().zip(wanted.iter().rev());
    given.len() <= wanted.len() && trailing.all(|(given, wanted)| given == wanted || *given == 1)
}

/// Which row each clique of `grid` gets from rows of shape `leading`, which broadcasts to it.
fn rows(name: &str, leading: Vec<usize>, grid: &[usize]) -> Result<RowOfClique> {
    let count: usize = leading.iter().product();
    if count == grid.iter().product::<usize>() {
        return Ok(RowOfClique::Own);
    }
    let ids = ArrayD::from_shape_vec(leading, (0..count as u32).collect()).expect("counted");
    Ok(RowOfClique::Mapped(copy(name, ids.broadcast(grid).expect("checked"))?))
}

/// The shape in which a term's cliques are numbered.
#[derive(Clone, Copy, Debug)]
pub struct Grid<'a> {
    pub shape: &'a [usize],
    /// Whether the term is one of several that an integer window makes.
    pub per_axis: bool,
}

#[inline(always)]
pub(crate) fn is_cost(x: f64) -> bool {
    (x.abs() <= MAX_MAGNITUDE) | (x == f64::INFINITY)
}

/// Fails on NaN, minus infinity and magnitudes that could overflow, naming the entry.
pub(super) fn check_costs<F: Float>(name: &'static str, shape: &[usize], data: &[F]) -> Result<()> {
    first_wrong(data, F::is_cost)
        .map_or(Ok(()), |at| Err(not_a_cost(name, shape, at, data[at].into())))
}

/// The error for what was `found` at an entry of an array.
pub(super) fn not_a_cost(name: &'static str, shape: &[usize], entry: usize, found: f64) -> Error {
    let place = match shape {
        [] => String::new(),
        _ => format!(" at {}", tuple(&unravel(entry, shape))),
    };
    let problem = match found.is_nan() {
        true => format!("NaN{place}"),
        false => format!("{found:e}{place}; a cost is within ±{MAX_MAGNITUDE:e}, or inf to forbid"),
    };
    Error::Invalid { argument: name, problem }
}

/// The coordinates of a C-order index.
pub(crate) fn unravel(mut index: usize, shape: &[usize]) -> Vec<usize> {
    let mut coordinates = vec![0; shape.len()];
    for (coordinate, &size) in coordinates.iter_mut().zip(shape).rev() {
        (*coordinate, index) = (index % size, index / size);
    }
    coordinates
}

impl From<f64> for Costs {
    fn from(cost: f64) -> Self {
        Self::new(&[], vec![cost])
    }
}

impl From<Vec<f64>> for Costs {
    fn from(costs: Vec<f64>) -> Self {
        Self::new(&[costs.len()], costs)
    }
}

impl From<&[f64]> for Costs {
    fn from(costs: &[f64]) -> Self {
        ArrayView::from(costs).into()
    }
}

impl<const N: usize> From<[f64; N]> for Costs {
    fn from(costs: [f64; N]) -> Self {
        costs.to_vec().into()
    }
}

impl<F: Float, D: Dimension> From<ArrayView<'_, F, D>> for Costs<F> {
    fn from(costs: ArrayView<'_, F, D>) -> Self {
        let missing_bytes = Some(size_of::<F>() as f64 * costs.len() as f64);
        Self::copy_of("the costs", costs.into_dyn())
            .unwrap_or_else(|_| Self { missing_bytes, ..Self::new(&[0], Vec::new()) })
    }
}

impl<D: Dimension> From<Array<f64, D>> for Costs {
    fn from(costs: Array<f64, D>) -> Self {
        let (shape, len) = (IxDyn(costs.shape()), costs.len());
        if !costs.is_standard_layout() {
            return costs.view().into();
        }
        let (mut data, start) = costs.into_raw_vec_and_offset();
        data.drain(..start.unwrap_or(0));
        data.truncate(len);
        Self::new(shape.slice(), data)
    }
}
