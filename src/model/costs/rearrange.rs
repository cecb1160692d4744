//! New arrays from the rows of placed ones, for presolve. Each row is stored once, however many
//! cliques use it.

use ndarray::{ArrayViewD, Slice};

use rustc_hash::FxHashMap;

use super::{Costs, RowOfClique};
use crate::base::arrays::copy;
use crate::base::error::Result;
use crate::base::memory::reserved;

const WHAT: &str = "the presolved costs";

impl Costs {
    pub(crate) fn row_shape(&self) -> &[usize] {
        &self.shape[self.shape.len() - self.row_axes..]
    }

    fn stored_rows(&self) -> usize {
        self.data.len() / self.width.max(1)
    }

    fn placed(row: &[usize], data: Vec<f64>, rows: RowOfClique) -> Self {
        let width: usize = row.iter().product();
        let stored = data.len() / width.max(1);
        let rows = if stored <= 1 { RowOfClique::Shared } else { rows };
        let mut costs = Self {
            width,
            row_axes: row.len(),
            rows,
            ..Self::new(&[&[stored], row].concat(), data)
        };
        (costs.is_placed, costs.is_checked) = (true, true);
        costs.cache_spans();
        costs
    }

    /// A number for each clique, or one for all.
    pub(crate) fn of_cliques(numbers: impl ExactSizeIterator<Item = f64>) -> Result<Self> {
        let mut data = reserved(WHAT, numbers.len())?;
        data.extend(numbers);
        if data.iter().all(|&number| number == data[0]) {
            data.truncate(1);
            data.shrink_to_fit();
        }
        Ok(Self::placed(&[], data, RowOfClique::Own))
    }

    /// For each pick, which is one of `parts` and a clique, that clique's row. The parts' rows have
    /// one shape.
    pub(crate) fn gather(
        parts: &[&Self],
        picks: impl ExactSizeIterator<Item = (u32, u32)>,
    ) -> Result<Self> {
        let picks = picks.map(|(part, clique)| (part as usize, clique as usize));
        match parts {
            [part] if part.is_shared() => {
                return Ok(Self::placed(part.row_shape(), part.data.clone(), RowOfClique::Shared));
            }
            [part, ..] if part.row_axes == 0 => {
                return Self::of_cliques(picks.map(|(part, clique)| parts[part].at(clique)));
            }
            _ => {}
        }
        // Each part's first row, among those that are kept. Equal shared rows are kept once.
        let (mut kept, mut stored, mut known) = (Vec::new(), 0, FxHashMap::default());
        let first_row = |index: usize| {
            let part = parts[index];
            let bits: &[u64] = bytemuck::cast_slice(&part.data);
            let first =
                if part.is_shared() { *known.entry(bits).or_insert(stored) } else { stored };
            if first == stored {
                stored += part.stored_rows();
                kept.push(&part.data[..]);
            }
            first
        };
        let firsts: Vec<usize> = (0..parts.len()).map(first_row).collect();
        let (mut data, mut rows) =
            (reserved(WHAT, stored * parts[0].width)?, reserved(WHAT, picks.len())?);
        kept.into_iter().for_each(|rows| data.extend_from_slice(rows));
        rows.extend(
            picks.map(|(part, clique)| (firsts[part] + parts[part].row_index(clique)) as u32),
        );
        Ok(Self::placed(parts[0].row_shape(), data, RowOfClique::Mapped(rows)))
    }

    /// Each of `count` cliques' row, less that clique's `floor`.
    pub(crate) fn less(&self, count: usize, floor: impl Fn(usize) -> f64) -> Result<Self> {
        let (mut kept, mut known, mut rows) =
            (Vec::new(), FxHashMap::default(), reserved(WHAT, count)?);
        for clique in 0..count {
            let row = match self.rows {
                RowOfClique::Own => clique,
                _ => *known
                    .entry((self.row_index(clique), floor(clique).to_bits()))
                    .or_insert(kept.len()),
            };
            kept.extend((row == kept.len()).then_some(clique));
            rows.push(row as u32);
        }
        let mut data = reserved(WHAT, kept.len() * self.width)?;
        for &clique in &kept {
            let floor = floor(clique);
            data.extend(self.row(clique).iter().map(|cost| cost - floor));
        }
        let rows = if kept.len() == count { RowOfClique::Own } else { RowOfClique::Mapped(rows) };
        Ok(Self::placed(self.row_shape(), data, rows))
    }

    /// The same rows, with at most `labels` entries along each axis.
    pub(crate) fn cropped(&self, labels: usize) -> Result<Self> {
        let shape = [&[self.stored_rows()], self.row_shape()].concat();
        let mut all = ArrayViewD::from_shape(shape, &self.data).expect("whole rows");
        all.slice_each_axis_inplace(|axis| {
            Slice::from(..if axis.axis.0 == 0 { axis.len } else { axis.len.min(labels) })
        });
        Ok(Self::placed(&all.shape()[1..], copy(WHAT, all.view())?, self.rows.clone()))
    }
}

impl Costs<f32> {
    /// The same in double precision, in which presolve works.
    pub(crate) fn widened(&self) -> Result<Costs> {
        let mut data = reserved(WHAT, self.data.len())?;
        data.extend(self.data.iter().copied().map(f64::from));
        Ok(Costs::placed(&self.shape[self.shape.len() - self.row_axes..], data, self.rows.clone()))
    }
}
