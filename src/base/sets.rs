//! Disjoint sets.

use super::error::Result;
use super::memory;

/// Disjoint sets, each named by its least member.
pub struct Sets(Vec<u32>);

impl Sets {
    pub fn new(len: usize) -> Result<Self> {
        let mut parents = memory::reserved("the regions", len)?;
        parents.extend(0..len as u32);
        Ok(Self(parents))
    }

    /// For a caller that has checked its memory.
    pub fn unchecked(len: usize) -> Self {
        Self((0..len as u32).collect())
    }

    #[inline(always)]
    pub fn find(&mut self, member: usize) -> usize {
        let mut at = member;
        while self.0[at] as usize != at {
            self.0[at] = self.0[self.0[at] as usize];
            at = self.0[at] as usize;
        }
        at
    }

    /// For each member, itself if it names its set, and else an earlier member of that.
    pub fn into_parents(self) -> Vec<u32> {
        self.0
    }

    /// Joins two sets by their names, and returns the name that stays.
    #[inline(always)]
    pub fn join(&mut self, a: usize, b: usize) -> usize {
        self.0[a.max(b)] = a.min(b) as u32;
        a.min(b)
    }
}
