//! Where a term's cliques are: what users ask for, and its checks.

use ndarray::{ArrayD, ArrayView, Dimension};

use super::cliques::{Cliques, Listed, Window, in_bounding_box};
use super::costs::unravel;
use super::domain::{Domain, MAX_COUNT};
use super::nodes::Nodes;
use crate::base::arrays::{PIECE, copy_checked, narrow};
use crate::base::error::{Error, Result, ensure, refuse, tuple};
use crate::base::group::group_by;
use crate::base::memory::{check_fits, out_of_memory};
use crate::base::threads::map_pieces;

/// The most members that a window's cliques may have in all. One pass over more takes minutes.
const MAX_MEMBERSHIPS: f64 = (1u64 << 34) as f64;

/// Where a potential's cliques are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Placement {
    /// A box of this size at every position. Its members are in C order, and arrays per clique
    /// have the shape of the positions.
    Window(Vec<usize>),
    /// A line of this many nodes at every position, along every axis that is long enough.
    Lines(usize),
    /// Members at these offsets from each other, such as `[[0, 0], [1, -1]]` for a diagonal, at
    /// every position of their bounding box.
    Offsets(Vec<Vec<isize>>),
    /// Cliques listed by C-order node index, with the members on the last axis.
    Cliques(ArrayD<i64>),
    /// A clique for each region of a label image, by rising id. A negative id is in no region.
    Segments(ArrayD<i64>),
    /// A view of this many bytes, which there was no memory to copy. Adding the term reports it.
    #[doc(hidden)]
    Missing(f64),
}

impl Placement {
    /// [`Placement::Window`] from any list of sizes.
    pub fn window(sizes: impl Into<Vec<usize>>) -> Self {
        Self::Window(sizes.into())
    }

    /// [`Placement::Cliques`] from a view of integers.
    pub fn cliques<I: Copy + Into<i64>, D: Dimension>(members: ArrayView<I, D>) -> Self {
        Self::copied(members, Self::Cliques)
    }

    /// [`Placement::Segments`] from a view of integers.
    pub fn segments<I: Copy + Into<i64>, D: Dimension>(ids: ArrayView<I, D>) -> Self {
        Self::copied(ids, Self::Segments)
    }

    fn copied<I: Copy + Into<i64>, D: Dimension>(
        view: ArrayView<I, D>,
        place: fn(ArrayD<i64>) -> Self,
    ) -> Self {
        let bytes = 8.0 * view.len() as f64;
        check_fits("", bytes)
            .map_or(Self::Missing(bytes), |()| place(view.mapv(I::into).into_dyn()))
    }

    /// The argument that errors name.
    pub(super) fn argument(&self) -> &'static str {
        match self {
            Self::Window(_) | Self::Lines(_) => "window",
            Self::Offsets(_) => "offsets",
            Self::Cliques(_) | Self::Missing(_) => "cliques",
            Self::Segments(_) => "segments",
        }
    }

    /// The sets of cliques that this stands for: several for lines, else one.
    pub(super) fn resolve(&self, nodes: &Nodes) -> Result<Vec<Cliques>> {
        let Domain { shape, batch_axes, .. } = &*nodes.domain;
        // A stencil for one image is flat along the batch's axes.
        let padding = |axes: usize| if axes + batch_axes == shape.len() { *batch_axes } else { 0 };
        let sets = match self {
            Self::Window(sizes) => {
                vec![boxed(&[&vec![1; padding(sizes.len())], &sizes[..]].concat(), shape)?]
            }
            Self::Lines(length) => lines(*length, shape, *batch_axes)?,
            Self::Offsets(offsets) => {
                let pad =
                    |offset: &Vec<isize>| [&vec![0; padding(offset.len())], &offset[..]].concat();
                vec![stencil(&Vec::from_iter(offsets.iter().map(pad)), shape)?]
            }
            Self::Cliques(members) => vec![listed(members, nodes.domain.nodes())?],
            Self::Missing(bytes) => return Err(out_of_memory("the cliques", *bytes)),
            Self::Segments(ids) => vec![segments(ids, nodes)?],
        };
        ensure!(
            !sets.iter().any(|cliques| crosses_images(cliques, &nodes.domain)),
            self.argument(),
            "a clique joins different images of the batch {}; if those axes are a volume's, put \
             the labels on the first or the last axis",
            tuple(&shape[..*batch_axes])
        );
        Ok(sets)
    }

    /// Passes on `outcome`, unless the cliques look like an edge list with a row for each end, as
    /// PyTorch Geometric keeps them. Potts takes cliques of any size, so there it would be no error.
    pub(super) fn suspect_transposed<T>(&self, is_potts: bool, outcome: Result<T>) -> Result<T> {
        /// Two Potts cliques of up to this many nodes are taken as they are.
        const PLAUSIBLE: usize = 8;
        let Self::Cliques(members) = self else { return outcome };
        let &[2, edges @ (3..)] = members.shape() else { return outcome };
        let advice = format!("if this is an edge list of shape (2, {edges}), transpose it");
        match outcome {
            Err(Error::Invalid { argument, problem }) => refuse!(argument, "{problem}; {advice}"),
            Ok(_) if is_potts && edges > PLAUSIBLE => refuse!(
                "cliques",
                "{advice}; for two cliques of {edges} nodes, give them the shape (1, 2, {edges})"
            ),
            outcome => outcome,
        }
    }
}

fn crosses_images(cliques: &Cliques, domain: &Domain) -> bool {
    let batch = ..domain.batch_axes;
    match cliques {
        Cliques::Window(window) => window.grid[batch] != window.shape[batch],
        Cliques::Listed(_) if domain.batch_axes == 0 => false,
        Cliques::Listed(listed) => {
            let size = domain.nodes_per_image() as u32;
            let mut scopes = (0..cliques.count()).map(|clique| listed.members(clique));
            scopes.any(|members| members.iter().any(|node| node / size != members[0] / size))
        }
    }
}

/// Checks a stencil of `size` members, whose bounding box is `extent`.
fn check_stencil(name: &'static str, size: f64, extent: &[usize], shape: &[usize]) -> Result<()> {
    let (given, grid) = (|| tuple(extent), || tuple(shape));
    ensure!(
        extent.len() == shape.len(),
        name,
        "{} needs a size for each axis of the grid {}",
        given(),
        grid()
    );
    ensure!(!extent.contains(&0), name, "sizes must be at least 1, but got {}", given());
    let fits = extent.iter().zip(shape).all(|(extent, size)| extent <= size);
    ensure!(fits, name, "{} is larger than the grid {}, so it holds no clique", given(), grid());
    let positions = shape.iter().zip(extent).map(|(size, extent)| (size + 1 - extent) as f64);
    let memberships = size * positions.product::<f64>();
    if memberships > MAX_MEMBERSHIPS {
        return Err(Error::TooLarge {
            what: format!("the cliques of {name} {} on the grid {}", given(), grid()),
            bytes: 4.0 * memberships,
            reason: format!("which passes the limit of {MAX_MEMBERSHIPS} members in all"),
        });
    }
    check_fits(name, size * (48 + 8 * shape.len()) as f64)
}

fn boxed(sizes: &[usize], shape: &[usize]) -> Result<Cliques> {
    check_stencil("window", sizes.iter().map(|&size| size as f64).product(), sizes, shape)?;
    let members = (0..sizes.iter().product()).map(|member| unravel(member, sizes)).collect();
    Ok(Cliques::Window(Window::new(members, sizes, shape)))
}

fn lines(length: usize, shape: &[usize], batch_axes: usize) -> Result<Vec<Cliques>> {
    let along = |axis| -> Vec<usize> {
        (0..shape.len()).map(|a| if a == axis { length } else { 1 }).collect()
    };
    let axes: Vec<usize> =
        (batch_axes..shape.len()).filter(|&axis| shape[axis] >= length).collect();
    ensure!(
        !axes.is_empty(),
        "window",
        "{length} is longer than every axis of the grid {}",
        tuple(&shape[batch_axes..])
    );
    axes.into_iter().map(|axis| boxed(&along(axis), shape)).collect()
}

fn stencil(offsets: &[Vec<isize>], shape: &[usize]) -> Result<Cliques> {
    let complete = !offsets.is_empty() && offsets.iter().all(|offset| offset.len() == shape.len());
    ensure!(complete, "offsets", "expected one or more offsets of {} numbers each", shape.len());
    let mut sorted = offsets.to_vec();
    sorted.sort();
    if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
        refuse!("offsets", "{} is given twice", tuple(&pair[0]));
    }
    let (members, extent) = in_bounding_box(offsets, shape.len());
    check_stencil("offsets", members.len() as f64, &extent, shape)?;
    Ok(Cliques::Window(Window::new(members, &extent, shape)))
}

fn listed(given: &ArrayD<i64>, nodes: usize) -> Result<Cliques> {
    let (&size, grid) = given.shape().split_last().unwrap_or((&0, &[]));
    let shape = || tuple(given.shape());
    ensure!(size > 0, "cliques", "expected shape (cliques, members), but got {}", shape());
    ensure!(given.len() <= MAX_COUNT, "cliques", "more than {MAX_COUNT} members in all");
    check_fits("the cliques", 8.0 * given.len() as f64)?;
    let most = nodes as u32;
    let (members, wrong) = copy_checked("the cliques", given.view(), narrow, |node| node < most)?;
    if let Some(at) = wrong {
        let (clique, node) = (at / size, given[&*unravel(at, given.shape())]);
        refuse!("cliques", "clique {clique} holds node {node}, but there are {nodes} nodes");
    }
    let repeats = map_pieces(members.len() / size, PIECE.div_ceil(size), |mut cliques| {
        cliques.find_map(|clique| Some((clique, repeated(&members[clique * size..][..size])?)))
    });
    if let Some((clique, node)) = repeats.into_iter().flatten().next() {
        refuse!("cliques", "clique {clique} holds node {node} twice");
    }
    let starts = (0..members.len() / size + 1).map(|clique| (clique * size) as u32).collect();
    Ok(Cliques::Listed(Listed { grid: grid.to_vec(), size: Some(size), starts, members }))
}

/// A node that a clique holds twice.
#[inline(always)]
fn repeated(members: &[u32]) -> Option<u32> {
    if members.len() <= 16 {
        return (1..members.len())
            .find(|&at| members[..at].contains(&members[at]))
            .map(|at| members[at]);
    }
    let mut sorted = members.to_vec();
    sorted.sort_unstable();
    sorted.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

/// For each node, a number from 1 to the number of nodes that rises with its id, or 0 for no id.
fn region_keys(ids: &ArrayD<i64>) -> Result<Vec<u32>> {
    let (most, key) = (ids.len() as u32, |id: i64| narrow(id.max(-1).saturating_add(1)));
    if let (keys, None) = copy_checked("the segments", ids.view(), key, |key| key <= most)? {
        return Ok(keys);
    }
    let mut distinct: Vec<i64> = ids.iter().copied().filter(|&id| id >= 0).collect();
    distinct.dedup();
    distinct.sort_unstable();
    distinct.dedup();
    Ok(ids.iter().map(|&id| distinct.partition_point(|&other| other <= id) as u32).collect())
}

/// A masked node leaves its region; the rest of the region stays a clique. In a batch, the regions
/// of one image come before those of the next.
fn segments(ids: &ArrayD<i64>, nodes: &Nodes) -> Result<Cliques> {
    nodes.domain.check_shape("segments", ids.shape())?;
    check_fits("the segments", 24.0 * ids.len() as f64)?;
    let keys = region_keys(ids)?;
    let count = keys.iter().max().map_or(1, |&most| most as usize + 1);
    let (bounds, order) = group_by(keys.len(), count, |node| keys[node]);
    let regions = bounds[1..].windows(2).map(|ends| &order[ends[0] as usize..ends[1] as usize]);
    let size = nodes.domain.nodes_per_image() as u32;
    let in_images = regions.flat_map(|region| region.chunk_by(|a, b| a / size == b / size));
    let mut regions: Vec<&[u32]> = in_images.collect();
    regions.sort_by_key(|region| region[0] / size);
    let mut listed = Listed::with_room(vec![regions.len()], keys.len())?;
    for region in regions {
        listed.push(region.iter().copied().filter(|&node| !nodes.is_masked(node)));
    }
    Ok(Cliques::Listed(listed))
}
