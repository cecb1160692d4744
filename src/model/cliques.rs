//! A term's cliques, as they are stored.

use std::ops::Range;

use super::domain::MAX_COUNT;
use crate::base::arrays::PIECE;
use crate::base::error::{Result, ensure};
use crate::base::memory::reserved;

/// The cliques of one term, numbered in C order over their grid.
#[derive(Clone, Debug)]
pub enum Cliques {
    Window(Window),
    Listed(Listed),
}

/// One stencil at every position. No scopes are stored.
#[derive(Clone, Debug)]
pub struct Window {
    /// The number of positions along each axis.
    pub grid: Vec<usize>,
    /// Each member's coordinates within the stencil's bounding box.
    pub members: Vec<Vec<usize>>,
    /// Each member's node index, less that of the box's corner.
    pub offsets: Vec<u32>,
    /// The shape of the nodes.
    pub shape: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Listed {
    pub grid: Vec<usize>,
    /// The size of every clique, if they agree.
    pub size: Option<usize>,
    pub starts: Vec<u32>,
    pub members: Vec<u32>,
}

/// The C-order index of some coordinates.
pub fn ravel(coordinates: &[usize], shape: &[usize]) -> usize {
    coordinates.iter().zip(shape).fold(0, |index, (coordinate, size)| index * size + coordinate)
}

/// The coordinates of some points within their bounding box, and its sizes.
pub(super) fn in_bounding_box(points: &[Vec<isize>], axes: usize) -> (Vec<Vec<usize>>, Vec<usize>) {
    let corner: Vec<isize> =
        (0..axes).filter_map(|axis| points.iter().map(|point| point[axis]).min()).collect();
    let inside =
        |point: &Vec<isize>| point.iter().zip(&corner).map(|(at, &low)| at.abs_diff(low)).collect();
    let members: Vec<Vec<usize>> = points.iter().map(inside).collect();
    let size = |axis: usize| members.iter().map(|member| member[axis].saturating_add(1)).max();
    let extent = (0..axes).filter_map(size).collect();
    (members, extent)
}

impl Window {
    pub(super) fn new(members: Vec<Vec<usize>>, extent: &[usize], shape: &[usize]) -> Self {
        let grid = shape.iter().zip(extent).map(|(size, extent)| size + 1 - extent).collect();
        let offsets = members.iter().map(|member| ravel(member, shape) as u32).collect();
        Self { grid, members, offsets, shape: shape.to_vec() }
    }

    /// The window whose members lie at these `steps` from any one point, if it fits in `shape`.
    pub fn of_steps(steps: &[Vec<isize>], shape: &[usize]) -> Option<Self> {
        let (members, extent) = in_bounding_box(steps, shape.len());
        let fits = extent.iter().zip(shape).all(|(extent, size)| extent <= size);
        fits.then(|| Self::new(members, &extent, shape))
    }

    /// The clique whose bounding box has its corner at `node`, if there is one.
    #[inline]
    pub fn at_corner(&self, node: u32) -> Option<usize> {
        let (mut rest, mut clique, mut stride) = (node, 0, 1);
        for (&positions, &size) in self.grid[1..].iter().zip(&self.shape[1..]).rev() {
            let at = (rest % size as u32) as usize;
            (at < positions).then_some(())?;
            (rest, clique, stride) = (rest / size as u32, clique + at * stride, stride * positions);
        }
        ((rest as usize) < self.grid[0]).then_some(clique + rest as usize * stride)
    }

    /// The node at the corner of a clique's bounding box.
    #[inline]
    pub fn corner(&self, clique: usize) -> u32 {
        let (mut rest, mut node, mut stride) = (clique as u32, 0, 1);
        for (&positions, &size) in self.grid[1..].iter().zip(&self.shape[1..]).rev() {
            node += rest % positions as u32 * stride;
            rest /= positions as u32;
            stride *= size as u32;
        }
        node + rest * stride
    }

    /// Cuts `cliques` into runs whose corners are consecutive nodes, each with its first corner.
    #[inline(always)]
    pub fn runs(&self, mut cliques: Range<usize>) -> impl Iterator<Item = (Range<usize>, u32)> {
        let row = self.grid[self.grid.len() - 1];
        std::iter::from_fn(move || {
            let start = cliques.next()?;
            cliques.start = cliques.end.min((start / row + 1) * row);
            Some((start..cliques.start, self.corner(start)))
        })
    }

    /// Calls `visit` with each clique that holds the node at `coordinates`.
    #[inline]
    pub fn around(&self, coordinates: &[usize], mut visit: impl FnMut(usize)) {
        /// With more members, trying each takes far longer than listing a box of positions.
        const FEW_MEMBERS: usize = 32;
        let extent =
            self.shape.iter().zip(&self.grid).map(|(size, positions)| size + 1 - positions);
        if self.members.len() > FEW_MEMBERS && self.members.len() == extent.product::<usize>() {
            return self.around_in_box(coordinates, 0, 0, &mut visit);
        }
        'members: for member in &self.members {
            let mut clique = 0;
            for ((at, inside), positions) in coordinates.iter().zip(member).zip(&self.grid) {
                let position = at.wrapping_sub(*inside);
                if position >= *positions {
                    continue 'members;
                }
                clique = clique * positions + position;
            }
            visit(clique);
        }
    }

    /// The same for a stencil that fills its box, given the `clique` along the axes before `axis`.
    fn around_in_box(
        &self,
        coordinates: &[usize],
        axis: usize,
        clique: usize,
        visit: &mut dyn FnMut(usize),
    ) {
        let Some(&at) = coordinates.get(axis) else { return visit(clique) };
        let positions = self.grid[axis];
        let first = (at + positions).saturating_sub(self.shape[axis]);
        for position in (first..positions.min(at + 1)).rev() {
            self.around_in_box(coordinates, axis + 1, clique * positions + position, visit);
        }
    }
}

impl Listed {
    /// An empty list, to be filled with a clique for each place of `grid`.
    pub fn with_room(grid: Vec<usize>, members: usize) -> Result<Self> {
        ensure!(members <= MAX_COUNT, "cliques", "more than {MAX_COUNT} members in all");
        let mut starts = reserved("the cliques", grid.iter().product::<usize>() + 1)?;
        starts.push(0);
        Ok(Self { grid, size: None, starts, members: reserved("the cliques", members)? })
    }

    pub fn push(&mut self, members: impl IntoIterator<Item = u32>) {
        let start = self.members.len();
        self.members.extend(members);
        let size = self.members.len() - start;
        let agrees = self.starts.len() == 1 || self.size == Some(size);
        self.size = (agrees && size > 0).then_some(size);
        self.starts.push(self.members.len() as u32);
    }

    #[inline(always)]
    pub fn members(&self, clique: usize) -> &[u32] {
        &self.members[self.starts[clique] as usize..self.starts[clique + 1] as usize]
    }
}

impl Cliques {
    pub fn grid(&self) -> &[usize] {
        match self {
            Self::Window(window) => &window.grid,
            Self::Listed(listed) => &listed.grid,
        }
    }

    pub fn count(&self) -> usize {
        self.grid().iter().product()
    }

    /// The size of every clique, if they agree.
    pub fn size(&self) -> Option<usize> {
        match self {
            Self::Window(window) => Some(window.offsets.len()),
            Self::Listed(listed) => listed.size,
        }
    }

    #[inline]
    pub fn size_of(&self, clique: usize) -> usize {
        match self {
            Self::Window(window) => window.offsets.len(),
            Self::Listed(listed) => listed.members(clique).len(),
        }
    }

    /// The size of the largest clique.
    pub fn largest(&self) -> usize {
        self.size()
            .or_else(|| (0..self.count()).map(|clique| self.size_of(clique)).max())
            .unwrap_or(0)
    }

    /// The sizes of all cliques, summed.
    pub fn memberships(&self) -> usize {
        match self {
            Self::Window(window) => self.count() * window.offsets.len(),
            Self::Listed(listed) => listed.members.len(),
        }
    }

    /// How many cliques make a parallel task.
    pub fn piece(&self) -> usize {
        let size = self.memberships() / self.count().max(1);
        (PIECE / 2).div_ceil(size.max(1))
    }

    /// A clique's nodes, which a window writes to `buffer`.
    #[inline]
    pub fn members<'a>(&'a self, clique: usize, buffer: &'a mut Vec<u32>) -> &'a [u32] {
        match self {
            Self::Window(window) => {
                let corner = window.corner(clique);
                buffer.clear();
                buffer.extend(window.offsets.iter().map(|offset| corner + offset));
                buffer
            }
            Self::Listed(listed) => listed.members(clique),
        }
    }

    /// Calls `visit` with the index and the nodes of each clique in `range`.
    #[inline]
    pub fn for_each(&self, range: Range<usize>, mut visit: impl FnMut(usize, &[u32])) {
        match self {
            Self::Listed(listed) => range.for_each(|clique| visit(clique, listed.members(clique))),
            Self::Window(window) => {
                let mut members = window.offsets.clone();
                for (run, corner) in window.runs(range) {
                    for (clique, corner) in run.zip(corner..) {
                        for (node, offset) in members.iter_mut().zip(&window.offsets) {
                            *node = corner + offset;
                        }
                        visit(clique, &members);
                    }
                }
            }
        }
    }

    /// The same for cliques of `SIZE` nodes.
    #[inline(always)]
    pub fn for_each_of_size<const SIZE: usize>(
        &self,
        range: Range<usize>,
        mut visit: impl FnMut(usize, [u32; SIZE]),
    ) {
        match self {
            Self::Listed(listed) => {
                let scopes = listed.members.as_chunks::<SIZE>().0;
                for clique in range {
                    visit(clique, scopes[clique]);
                }
            }
            Self::Window(window) => {
                let offsets = window.offsets.as_chunks::<SIZE>().0[0];
                for (run, corner) in window.runs(range) {
                    for (clique, corner) in run.zip(corner..) {
                        visit(clique, std::array::from_fn(|member| corner + offsets[member]));
                    }
                }
            }
        }
    }

    /// The same cliques without their masked members, which may leave some empty.
    pub(super) fn shrunk(&self, mask: &[bool]) -> Result<Self> {
        let mut listed = Listed::with_room(self.grid().to_vec(), self.memberships())?;
        self.for_each(0..self.count(), |_, members| {
            listed.push(members.iter().copied().filter(|&node| mask[node as usize]));
        });
        Ok(Self::Listed(listed))
    }

    /// Clears the `weights` of the cliques from `first` on that are empty or leave the mask.
    pub(super) fn apply_mask(&self, mask: &[bool], first: usize, weights: &mut [f64]) {
        let clear_unless = |weight: &mut f64, is_kept: bool| {
            *weight = f64::from_bits(weight.to_bits() & u64::from(is_kept).wrapping_neg());
        };
        match self {
            Self::Listed(listed) => {
                for (weight, clique) in weights.iter_mut().zip(first..) {
                    let members = listed.members(clique);
                    let is_inside = members.iter().all(|&node| mask[node as usize]);
                    clear_unless(weight, is_inside && !members.is_empty());
                }
            }
            Self::Window(window) => {
                for (run, corner) in window.runs(first..first + weights.len()) {
                    let weights = &mut weights[run.start - first..run.end - first];
                    for offset in &window.offsets {
                        let row = weights.iter_mut().zip(&mask[(corner + offset) as usize..]);
                        row.for_each(|(weight, &is_kept)| clear_unless(weight, is_kept));
                    }
                }
            }
        }
    }
}
