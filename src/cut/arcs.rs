//! Which nodes are joined: by arithmetic on a grid, or from lists.

use crate::base::memory::Buffer;

/// One direction of an edge.
#[derive(Clone, Copy)]
pub struct Link {
    /// The node that it leads to. On a grid, this may be no node at all.
    pub head: usize,
    /// The index of its arc, and of the opposite one.
    pub out: usize,
    pub back: usize,
}

/// Arcs, numbered node by node.
pub trait Arcs: Copy + Send + Sync {
    /// The index of a node's first arc.
    fn first(self, node: usize) -> usize;

    fn links(self, node: usize) -> impl Iterator<Item = Link>;

    /// The same links. Where they may be many, those from the arc `out` onwards come first.
    #[inline(always)]
    fn links_from(self, node: usize, _out: u32) -> impl Iterator<Item = Link> {
        self.links(node)
    }
}

/// The same arcs at every point of a grid. Those that wrap around its edge have no capacity.
///
/// A point has one node for each layer: first the model's, and then the flags of its windows.
pub struct Lattice {
    pub layers: Vec<Layer>,
    /// The number of arcs for each node, on average. Arcs are found from `node * pitch`.
    pub pitch: usize,
}

#[derive(Clone, Default)]
pub struct Layer {
    /// From `node * pitch` to the node's first arc.
    pub shift: isize,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy)]
pub struct Step {
    /// From the node to the head.
    pub head: isize,
    /// From `node * pitch` to the opposite arc.
    pub back: isize,
}

impl Lattice {
    #[inline(always)]
    pub fn layer(&self, node: usize) -> &Layer {
        &self.layers[(node as u32 % self.layers.len() as u32) as usize]
    }
}

impl Arcs for &Lattice {
    #[inline(always)]
    fn first(self, node: usize) -> usize {
        (node * self.pitch).wrapping_add_signed(self.layer(node).shift)
    }

    #[inline(always)]
    fn links(self, node: usize) -> impl Iterator<Item = Link> {
        let (layer, origin) = (self.layer(node), node * self.pitch);
        layer.steps.iter().enumerate().map(move |(slot, step)| Link {
            head: node.wrapping_add_signed(step.head),
            out: origin.wrapping_add_signed(layer.shift) + slot,
            back: origin.wrapping_add_signed(step.back),
        })
    }
}

/// A [`Lattice`] of one layer with `K` arcs at each node, for which the compiler unrolls loops.
#[derive(Clone, Copy)]
pub struct Unrolled<const K: usize>([isize; K]);

impl<const K: usize> Unrolled<K> {
    pub fn of(lattice: &Lattice) -> Option<Self> {
        let [layer] = &*lattice.layers else { return None };
        let steps: &[Step; K] = layer.steps.as_slice().try_into().ok()?;
        Some(Self(steps.map(|step| step.head)))
    }
}

impl<const K: usize> Arcs for Unrolled<K> {
    #[inline(always)]
    fn first(self, node: usize) -> usize {
        node.wrapping_mul(K)
    }

    #[inline(always)]
    fn links(self, node: usize) -> impl Iterator<Item = Link> {
        // Within one layer, opposite arcs are made one after the other.
        (0..K).map(move |slot| {
            let head = node.wrapping_add_signed(self.0[slot]);
            Link { head, out: self.first(node) + slot, back: self.first(head) + (slot ^ 1) }
        })
    }
}

pub struct Lists {
    /// Each node's first arc, and then the number of arcs.
    pub starts: Buffer<u32>,
    /// Each arc's head and opposite.
    pub ends: Buffer<[u32; 2]>,
    /// The number that the terms give each node here, and the other way round.
    pub order: Buffer<u32>,
    pub rank: Buffer<u32>,
}

#[inline(always)]
fn between(ends: &[[u32; 2]], from: usize, to: usize) -> impl Iterator<Item = Link> {
    let link = |(&[head, back], out): (&[u32; 2], _)| Link {
        head: head as usize,
        out,
        back: back as usize,
    };
    ends[from..to].iter().zip(from..to).map(link)
}

impl Arcs for &Lists {
    #[inline(always)]
    fn first(self, node: usize) -> usize {
        self.starts[node] as usize
    }

    #[inline(always)]
    fn links(self, node: usize) -> impl Iterator<Item = Link> {
        between(&self.ends, self.first(node), self.first(node + 1))
    }

    #[inline(always)]
    fn links_from(self, node: usize, out: u32) -> impl Iterator<Item = Link> {
        let onwards = between(&self.ends, out as usize, self.first(node + 1));
        onwards.chain(between(&self.ends, self.first(node), out as usize))
    }
}

/// Listed arcs, of which each node may use only the first few that it has room for.
#[derive(Clone, Copy)]
pub struct Spans<'a> {
    /// Each node's first arc, and the one after its last.
    pub spans: &'a [[u32; 2]],
    /// Each arc's head and opposite.
    pub ends: &'a [[u32; 2]],
}

impl Arcs for Spans<'_> {
    #[inline(always)]
    fn first(self, node: usize) -> usize {
        self.spans[node][0] as usize
    }

    #[inline(always)]
    fn links(self, node: usize) -> impl Iterator<Item = Link> {
        let [first, end] = self.spans[node];
        between(self.ends, first as usize, end as usize)
    }

    #[inline(always)]
    fn links_from(self, node: usize, out: u32) -> impl Iterator<Item = Link> {
        let [first, end] = self.spans[node].map(|arc| arc as usize);
        between(self.ends, out as usize, end).chain(between(self.ends, first, out as usize))
    }
}
