//! From a node to the cliques that hold it.

use std::sync::Arc;

use super::cliques::Cliques;
use super::term::Term;
use crate::base::error::Result;
use crate::base::memory::zeroed;
use crate::base::threads::Interrupt;

/// Being in a larger clique together does not make two nodes neighbours.
const SMALL_CLIQUE: usize = 32;
/// Scattered writes between looks at the interrupt: a few milliseconds.
const LOOK_EVERY: usize = 1 << 17;

/// The term and the number of each listed clique, by node.
#[derive(Debug, Default)]
pub struct ListedIndex {
    starts: Vec<usize>,
    cliques: Vec<[u32; 2]>,
}

impl ListedIndex {
    /// It fails once `interrupt` is due.
    pub fn new(terms: &[Arc<Term>], nodes: usize, interrupt: &Interrupt) -> Result<Self> {
        let lists = terms.iter().zip(0..).filter_map(|(term, index)| match &term.cliques {
            Cliques::Listed(listed) => Some((index, listed)),
            Cliques::Window(_) => None,
        });
        if lists.clone().next().is_none() {
            return Ok(Self::default());
        }
        // A counting sort that writes the entries directly, which `group_by` would do in a further
        // pass over a copy of all terms' members.
        let mut starts: Vec<usize> = zeroed("the cliques of each node", nodes + 2)?;
        for members in lists.clone().flat_map(|(_, listed)| listed.members.chunks(LOOK_EVERY)) {
            if members.len() == LOOK_EVERY {
                interrupt.check()?;
            }
            members.iter().for_each(|&node| starts[node as usize + 2] += 1);
        }
        (1..starts.len()).for_each(|i| starts[i] += starts[i - 1]);
        let mut cliques = zeroed("the cliques of each node", starts[nodes + 1])?;
        for (term, listed) in lists {
            for clique in 0..listed.starts.len() - 1 {
                if (clique + 1) % LOOK_EVERY == 0 {
                    interrupt.check()?;
                }
                for &node in listed.members(clique) {
                    let next = &mut starts[node as usize + 1];
                    cliques[*next] = [term, clique as u32];
                    *next += 1;
                }
            }
        }
        Ok(Self { starts, cliques })
    }
}

/// Finds the cliques around a node: by arithmetic for windows, from one index for the rest.
#[derive(Debug)]
pub struct Incidence<'a> {
    terms: &'a [Arc<Term>],
    shape: &'a [usize],
    windows: Vec<usize>,
    listed: Arc<ListedIndex>,
}

impl<'a> Incidence<'a> {
    pub fn new(terms: &'a [Arc<Term>], shape: &'a [usize], listed: Arc<ListedIndex>) -> Self {
        let is_window = |&term: &usize| matches!(terms[term].cliques, Cliques::Window(_));
        Self { terms, shape, windows: (0..terms.len()).filter(is_window).collect(), listed }
    }

    /// Calls `visit` with the members of each small clique that holds `node`, itself included.
    #[inline]
    pub fn neighbours(&self, node: u32, buffer: &mut Vec<u32>, mut visit: impl FnMut(u32)) {
        self.around(node, |term, clique| {
            let members = self.terms[term].cliques.members(clique, buffer);
            if members.len() <= SMALL_CLIQUE {
                members.iter().copied().for_each(&mut visit);
            }
        });
    }

    /// Calls `visit(term, clique)` for each clique that holds `node` and has a weight.
    #[inline]
    pub fn around(&self, node: u32, mut visit: impl FnMut(usize, usize)) {
        let mut visit = |term: usize, clique| {
            if self.terms[term].weights.at(clique) != 0.0 {
                visit(term, clique);
            }
        };
        if !self.windows.is_empty() {
            let mut coordinates = ndarray::IxDyn::zeros(self.shape.len());
            let (coordinates, mut rest) = (ndarray::Dimension::slice_mut(&mut coordinates), node);
            for (coordinate, &size) in coordinates.iter_mut().zip(self.shape).rev() {
                (*coordinate, rest) = ((rest % size as u32) as usize, rest / size as u32);
            }
            for &term in &self.windows {
                if let Cliques::Window(window) = &self.terms[term].cliques {
                    window.around(coordinates, |clique| visit(term, clique));
                }
            }
        }
        let ListedIndex { starts, cliques } = &*self.listed;
        if !cliques.is_empty() {
            let entries = &cliques[starts[node as usize]..starts[node as usize + 1]];
            entries.iter().for_each(|&[term, clique]| visit(term as usize, clique as usize));
        }
    }
}
