//! Many short lists in one allocation.

use std::ops::{Index, IndexMut, Range};

use crate::base::group::group_pairs;

#[derive(Clone, Debug)]
pub struct Lists<T> {
    starts: Vec<usize>,
    items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        // Enough for a tiny network, whose solve would otherwise be mostly reallocation.
        let mut starts = Vec::with_capacity(32);
        starts.push(0);
        Self { starts, items: Vec::with_capacity(64) }
    }
}

impl<T: Copy + Default> Lists<T> {
    /// Sorts `(list, item)` pairs into `count` lists, keeping their order within each.
    pub fn grouped(count: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let (starts, items) = group_pairs(count, pairs);
        Self { starts: starts.into_iter().map(|start| start as usize).collect(), items }
    }

    pub fn push(&mut self, list: &[T]) {
        self.push_iter(list.iter().copied());
    }
}

impl<T> Lists<T> {
    pub fn push_iter(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.starts.push(self.items.len());
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Where a list lies among the [`items`](Self::items).
    pub fn range(&self, list: usize) -> Range<usize> {
        self.starts[list]..self.starts[list + 1]
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }

    pub fn iter(&self) -> impl Iterator<Item = &[T]> + Clone {
        self.starts.windows(2).map(|ends| &self.items[ends[0]..ends[1]])
    }
}

impl<T> Index<usize> for Lists<T> {
    type Output = [T];

    fn index(&self, list: usize) -> &[T] {
        &self.items[self.range(list)]
    }
}

impl<T> IndexMut<usize> for Lists<T> {
    fn index_mut(&mut self, list: usize) -> &mut [T] {
        let range = self.range(list);
        &mut self.items[range]
    }
}
