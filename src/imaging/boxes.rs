//! A box at every position of a grid.

use std::ops::Range;

use crate::model::costs::unravel;

/// Nodes and positions are both counted in C order. The box must fit the grid.
pub struct Boxes<'a> {
    grid: &'a [usize],
    extent: &'a [usize],
    /// The shape of the positions.
    pub positions: Vec<usize>,
}

impl<'a> Boxes<'a> {
    pub fn new(grid: &'a [usize], extent: &'a [usize]) -> Self {
        let positions = grid.iter().zip(extent).map(|(size, side)| size + 1 - side).collect();
        Self { grid, extent, positions }
    }

    /// How many nodes lie between a box's first corner and the node at `place` within it.
    pub fn offset(&self, place: &[usize]) -> usize {
        place.iter().zip(self.grid).fold(0, |node, (at, size)| node * size + at)
    }

    /// The offsets of all of a box's nodes.
    pub fn members(&self) -> Vec<usize> {
        let members = 0..self.extent.iter().product();
        members.map(|member| self.offset(&unravel(member, self.extent))).collect()
    }

    /// The number of positions along the last axis.
    pub fn width(&self) -> usize {
        self.positions[self.positions.len() - 1]
    }

    /// The first corners of one row of positions.
    pub fn row(&self, row: usize) -> Range<usize> {
        let start = self.offset(&unravel(row * self.width(), &self.positions));
        start..start + self.width()
    }

    pub fn rows(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.positions.iter().product::<usize>() / self.width()).map(|row| self.row(row))
    }
}
