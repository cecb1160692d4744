//! Recognising labels whose vectors lie on a grid.

use crate::model::vectors::Points;
use crate::slave::tuning::MAX_CELLS_PER_LABEL;

/// All combinations of some coordinates, among which are the labels' vectors.
pub struct Grid {
    /// Each axis' coordinates, rising or falling; they need not be evenly spaced. The last axis
    /// changes fastest.
    pub axes: Vec<Vec<f64>>,
    /// Each label's cell; empty if that is its index.
    pub cell_of: Vec<u32>,
    pub cells: usize,
}

impl Grid {
    /// Nothing unless the points are shared, distinct, and fill enough of their grid.
    pub fn of(points: Points) -> Option<Self> {
        if !points.is_shared() {
            return None;
        }
        let labels = points.count();
        let along = |dim: usize| (0..labels).map(move |label| points.coordinate(label, dim) + 0.0);
        // Axes and directions follow the labels, so that any nested loop over them needs no map.
        let mut dims = Vec::from_iter(0..points.dims);
        dims.sort_by_key(|&dim| along(dim).position(|x| x != points.coordinate(0, dim)));
        let (mut axes, mut cell_of, mut cells) = (Vec::new(), vec![0; labels], 1);
        for dim in dims.into_iter().rev() {
            let mut axis = Vec::from_iter(along(dim));
            axis.sort_unstable_by(f64::total_cmp);
            axis.dedup();
            cells *= axis.len();
            if cells > MAX_CELLS_PER_LABEL * labels {
                return None;
            }
            let falls = axis.last() == Some(&points.coordinate(0, dim));
            for (cell, x) in cell_of.iter_mut().zip(along(dim)) {
                let rank = axis.partition_point(|&other| other < x);
                let place = if falls { axis.len() - 1 - rank } else { rank };
                *cell = *cell * axis.len() as u32 + place as u32;
            }
            if falls {
                axis.reverse();
            }
            axes.push(axis);
        }
        let mut is_taken = vec![false; cells];
        if cell_of.iter().any(|&cell| std::mem::replace(&mut is_taken[cell as usize], true)) {
            return None;
        }
        if cell_of.iter().copied().eq(0..labels as u32) {
            cell_of.clear();
        }
        Some(Self { axes, cell_of, cells })
    }

    /// The distance between the cells of neighbours along an axis.
    pub fn stride(&self, axis: usize) -> usize {
        self.axes[axis + 1..].iter().map(Vec::len).product()
    }
}
