//! How a term's cliques are strung into chains.

use super::Site;
use crate::model::cliques::{Cliques, Window, ravel};
use crate::model::costs::unravel;

/// The route that a family's chains take through their cliques' members.
#[derive(Clone, Debug)]
pub struct Traversal {
    /// The index of the member at each position of a clique; empty if the chain may take a
    /// symmetric clique's members in any order.
    pub order: Vec<u32>,
    /// `None` if each clique is its own chain, or part of a path.
    pub strips: Option<Strips>,
    /// Whether listed pairs are strung together. A site's `clique` is then the pair that arrives
    /// there, and its `column` the one that leaves.
    pub has_paths: bool,
}

/// Strips of a window: a cross-section, called a column, that is repeated along a step.
#[derive(Clone, Debug)]
pub struct Strips {
    /// The number of columns in a clique.
    pub depth: usize,
    /// The offsets of the first column's nodes from the clique's corner.
    column: Vec<u32>,
    /// Which members of the window those are.
    members: Vec<u32>,
    step: Vec<isize>,
    /// The step, in node indices and in clique indices. They wrap if it is negative.
    node_step: u32,
    clique_step: u32,
}

impl Traversal {
    /// Strips that take a window's members in order of `axis`, then in C order.
    ///
    /// With the first axis, a strip's nodes rise in index, so that a sweep can follow it.
    pub fn strips(window: &Window, axis: usize) -> Option<Self> {
        let mut order: Vec<u32> = (0..window.members.len() as u32).collect();
        order.sort_by_key(|&i| (window.members[i as usize][axis], window.offsets[i as usize]));
        let member = |position: usize| &window.members[order[position] as usize];
        let step_at = |position: usize, width: usize| {
            let pairs = member(position + width).iter().zip(member(position));
            pairs.map(|(&to, &from)| to as isize - from as isize)
        };
        let size = order.len();
        let repeats = |&width: &usize| {
            size.is_multiple_of(width)
                && (1..size - width).all(|at| step_at(at, width).eq(step_at(0, width)))
        };
        let width = (1..=(size / 2).min(usize::from(u16::MAX) - 1)).find(repeats)?;
        let step: Vec<isize> = step_at(0, width).collect();
        let column = order[..width].iter().map(|&i| window.offsets[i as usize]).collect();
        let node_step = flatten(&step, &window.shape);
        let clique_step = flatten(&step, &window.grid);
        let members = order[..width].to_vec();
        Some(Self {
            order,
            has_paths: false,
            strips: Some(Strips {
                depth: size / width,
                column,
                members,
                step,
                node_step,
                clique_step,
            }),
        })
    }

    /// Whether the chain takes one node per column, as a single clique does.
    pub fn is_line(&self) -> bool {
        self.strips.as_ref().is_none_or(|strips| strips.column.len() == 1)
    }

    /// Seen as a strip: the nodes in a column and the columns in a clique. A single clique of
    /// `size` nodes is then one column.
    pub fn cross_section(&self, size: usize) -> (usize, usize) {
        self.strips.as_ref().map_or((size, 1), |strips| (strips.column.len(), strips.depth))
    }

    /// Where `site` is in its column, in the view of [`Self::cross_section`].
    #[inline(always)]
    pub fn phase(&self, site: &Site) -> Phase {
        match &self.strips {
            Some(strips) => Phase {
                row: site.row.into(),
                closes: usize::from(site.row) + 1 == strips.column.len(),
                clique: (site.column as usize + 1 >= strips.depth).then_some(site.clique as usize),
            },
            None => Phase {
                row: site.column as usize,
                closes: site.ends[0],
                clique: Some(site.clique as usize),
            },
        }
    }

    /// On a line, the clique of `size` nodes that ends at the next slot.
    #[inline(always)]
    pub fn next_clique(&self, site: &Site, size: u32) -> Option<usize> {
        if self.has_paths {
            return (!site.ends[0]).then_some(site.column as usize);
        }
        let step = self.strips.as_ref().map_or(0, |strips| strips.clique_step);
        (!site.ends[0] && site.column + 2 >= size)
            .then_some(site.clique.wrapping_add(step) as usize)
    }

    /// On a line, the node at the next slot or at the one before.
    #[inline(always)]
    pub fn neighbour(&self, cliques: &Cliques, site: &Site, next: bool) -> u32 {
        if let Some(strips) = &self.strips {
            return site.node.wrapping_add(if next {
                strips.node_step
            } else {
                strips.node_step.wrapping_neg()
            });
        }
        if let (true, Cliques::Listed(listed)) = (self.has_paths, cliques) {
            let pair = listed.members(if next { site.column } else { site.clique } as usize);
            return pair[0] ^ pair[1] ^ site.node;
        }
        let member =
            self.order[if next { site.column + 1 } else { site.column - 1 } as usize] as usize;
        match cliques {
            Cliques::Listed(listed) => listed.members(site.clique as usize)[member],
            Cliques::Window(window) => {
                site.node - window.offsets[self.order[site.column as usize] as usize]
                    + window.offsets[member]
            }
        }
    }

    /// On a line that is no path, the node two slots before.
    #[inline(always)]
    pub fn second_before(&self, cliques: &Cliques, site: &Site) -> u32 {
        let node = self.neighbour(cliques, site, false);
        self.neighbour(cliques, &Site { node, column: site.column - 1, ..*site }, false)
    }
}

#[derive(Clone, Copy)]
pub struct Phase {
    pub row: usize,
    /// Whether the site is the column's last.
    pub closes: bool,
    /// The clique that ends with the column.
    pub clique: Option<usize>,
}

impl Strips {
    /// Each strip's first clique and its number of cliques.
    pub fn all(&self, window: &Window) -> Vec<(u32, u32)> {
        let grid = &window.grid;
        let steps_inside = |at: &[usize], sign: isize| {
            let axes = at.iter().zip(grid).zip(&self.step).filter(|(_, step)| **step != 0);
            let room = |((&at, &size), &step): ((&usize, &usize), &isize)| {
                (if step * sign > 0 { size - 1 - at } else { at }) / step.unsigned_abs()
            };
            axes.map(room).min().unwrap_or(0)
        };
        // Strips start in the slab at the back of each axis that they move along.
        let mut strips = Vec::new();
        for (axis, &step) in self.step.iter().enumerate().filter(|(_, step)| **step != 0) {
            let mut slab = grid.clone();
            slab[axis] = step.unsigned_abs().min(grid[axis]);
            for index in 0..slab.iter().product() {
                let mut at = unravel(index, &slab);
                if step < 0 {
                    at[axis] = grid[axis] - 1 - at[axis];
                }
                debug_assert_eq!(steps_inside(&at, -1), 0);
                strips.push((ravel(&at, grid) as u32, steps_inside(&at, 1) as u32 + 1));
            }
        }
        strips.sort_unstable();
        strips.dedup();
        strips
    }

    /// The strip that has `count` cliques from `first`.
    pub fn strip(&self, window: &Window, (first, count): (u32, u32)) -> Strip<'_> {
        self.strip_from(window.corner(first as usize), first, count)
    }

    fn strip_from(&self, corner: u32, first: u32, count: u32) -> Strip<'_> {
        let lead = self.depth as u32 - 1;
        let clique = first.wrapping_sub(self.clique_step.wrapping_mul(lead));
        Strip { strips: self, corner, clique, columns: count + lead }
    }

    /// The strip that has the node `at` in `row` of a column, and the node's position in it.
    #[inline]
    pub fn through(&self, window: &Window, at: &[usize], row: usize) -> Option<(Strip<'_>, usize)> {
        // Think of a clique that starts with that column, and count the steps to the grid's ends.
        let (mut back, mut on, mut corner, mut clique) = (isize::MAX, isize::MAX, 0, 0);
        for (axis, inside) in window.members[self.members[row] as usize].iter().enumerate() {
            let (at, step) = (at[axis] as isize - *inside as isize, self.step[axis]);
            let gaps = [at, window.grid[axis] as isize - 1 - at];
            if step != 0 {
                back = back.min(gaps[usize::from(step < 0)].div_euclid(step.abs()));
                on = on.min(gaps[usize::from(step > 0)].div_euclid(step.abs()));
            } else if gaps[0] < 0 || gaps[1] < 0 {
                return None;
            }
            corner = corner * window.shape[axis] as isize + at;
            clique = clique * window.grid[axis] as isize + at;
        }
        if back < 0 || back + on < 0 || on + (self.depth as isize) <= 0 {
            return None;
        }
        let first =
            |here: isize, step: u32| (here as u32).wrapping_sub(step.wrapping_mul(back as u32));
        let (corner, clique) = (first(corner, self.node_step), first(clique, self.clique_step));
        let strip = self.strip_from(corner, clique, (back + on + 1) as u32);
        Some((strip, back as usize * self.width() + row))
    }

    pub fn width(&self) -> usize {
        self.column.len()
    }

    pub fn step(&self) -> &[isize] {
        &self.step
    }
}

/// One strip.
#[derive(Clone, Copy)]
pub struct Strip<'a> {
    strips: &'a Strips,
    /// The corner of its first clique, and the clique that would end in its first column.
    corner: u32,
    clique: u32,
    columns: u32,
}

impl Strip<'_> {
    #[inline(always)]
    pub fn site(self, position: usize) -> Site {
        let (strips, width) = (self.strips, self.strips.width());
        let (column, row) = ((position / width) as u32, position % width);
        let corner = self.corner.wrapping_add(strips.node_step.wrapping_mul(column));
        Site {
            node: corner.wrapping_add(strips.column[row]),
            clique: self.clique.wrapping_add(strips.clique_step.wrapping_mul(column)),
            column: column.min(strips.depth as u32),
            row: row as u16,
            ends: [column + 1 == self.columns && row + 1 == width, position == 0],
        }
    }

    /// The sites from position `start` on.
    #[inline(always)]
    pub fn sites(self, start: usize) -> impl Iterator<Item = Site> {
        (start..self.columns as usize * self.strips.width())
            .map(move |position| self.site(position))
    }
}

/// What a move adds to a C-order index in `shape`. It wraps if that is negative.
pub fn flatten(by: &[isize], shape: &[usize]) -> u32 {
    by.iter().zip(shape).fold(0, |index, (by, &size)| index * size as isize + by) as u32
}
