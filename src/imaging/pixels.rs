//! Borrowed arrays of any layout, in the number types that images and networks use.

use std::ops::Range;

use ndarray::{ArrayView, ArrayViewD, Axis, Dimension, Ix2, s};

use crate::base::arrays::PIECE;
use crate::base::number::{least, least_of};
use crate::base::threads::map_pieces;

/// An image or an array of scores, read in place.
///
/// Made with `into()` from an ndarray view of `u8`, `u16`, `f32` or `f64`.
#[derive(Clone, Debug)]
pub struct Pixels<'a>(Typed<'a>);

#[derive(Clone, Debug)]
enum Typed<'a> {
    U8(ArrayViewD<'a, u8>),
    U16(ArrayViewD<'a, u16>),
    F32(ArrayViewD<'a, f32>),
    F64(ArrayViewD<'a, f64>),
}

macro_rules! from_views {
    ($($variant:ident $number:ty),+) => {$(
        impl<'a, D: Dimension> From<ArrayView<'a, $number, D>> for Pixels<'a> {
            fn from(view: ArrayView<'a, $number, D>) -> Self {
                Self(Typed::$variant(view.into_dyn()))
            }
        }
    )+};
}
from_views!(U8 u8, U16 u16, F32 f32, F64 f64);

/// Compiles an expression once for each number type.
macro_rules! with_view {
    ($typed:expr, |$view:ident| $body:expr) => {
        match $typed {
            Typed::U8($view) => $body,
            Typed::U16($view) => $body,
            Typed::F32($view) => $body,
            Typed::F64($view) => $body,
        }
    };
}

impl Pixels<'_> {
    pub(crate) fn shape(&self) -> &[usize] {
        with_view!(&self.0, |view| view.shape())
    }

    /// Whether `f32` would lose some of the numbers.
    pub(crate) fn is_double(&self) -> bool {
        matches!(self.0, Typed::F64(_))
    }

    /// With the channels on the last axis. `None` adds an axis for one channel.
    pub(crate) fn channels_last(self, axis: Option<usize>) -> Self {
        let axes = self.shape().len();
        match axis {
            None => with_view!(self.0, |view| view.insert_axis(Axis(axes)).into()),
            Some(axis) => {
                let order: Vec<usize> = (0..axes).filter(|&a| a != axis).chain([axis]).collect();
                with_view!(self.0, |view| view.permuted_axes(order).into())
            }
        }
    }

    /// The length of the last axis.
    pub(crate) fn channels(&self) -> usize {
        self.shape()[self.shape().len() - 1]
    }

    /// The other axes.
    pub(crate) fn grid(&self) -> &[usize] {
        &self.shape()[..self.shape().len() - 1]
    }

    /// One image of the batch that the first `axes` axes make, counted in C order.
    pub(crate) fn item(&self, axes: usize, index: usize) -> Self {
        with_view!(&self.0, |view| item(view.clone(), axes, index).into())
    }

    /// Converts a range of nodes, counted in C order, to `to[channel * nodes.len() + node]`.
    ///
    /// The channels must be last.
    pub(crate) fn read<T>(&self, nodes: Range<usize>, to: &mut [T], convert: impl Fn(f64) -> T) {
        with_view!(&self.0, |view| read(view, nodes, to, convert))
    }

    /// How many nodes to [`read`](Self::read) at once, so that the copy stays in the cache.
    pub(crate) fn piece(&self) -> usize {
        (PIECE / 4).div_ceil(self.channels())
    }

    /// The least and the greatest number at the nodes that `mask` keeps; NaN if one is NaN.
    pub(crate) fn range(&self, mask: &[bool]) -> (f64, f64) {
        let nothing = (f64::INFINITY, f64::NEG_INFINITY);
        let ranges = map_pieces(self.grid().iter().product(), self.piece(), |nodes| {
            let mut numbers = vec![0.0; nodes.len() * self.channels()];
            self.read(nodes.clone(), &mut numbers, |number| number);
            if let Some(mask) = mask.get(nodes) {
                let mut kept = mask.iter().cycle();
                numbers.retain(|_| kept.next() == Some(&true));
            }
            let has_nan = numbers.iter().fold(false, |any, number| any | number.is_nan());
            (!has_nan).then(|| (least(&numbers), -least_of(&numbers, f64::INFINITY, |x| -x)))
        });
        let merge = |a: (f64, f64), b: Option<(f64, f64)>| b.map(|b| (a.0.min(b.0), a.1.max(b.1)));
        ranges.into_iter().try_fold(nothing, merge).unwrap_or((f64::NAN, f64::NAN))
    }
}

/// An empty mask keeps every node.
#[inline(always)]
pub fn is_kept(mask: &[bool], node: usize) -> bool {
    mask.get(node) != Some(&false)
}

fn item<T>(mut view: ArrayViewD<T>, axes: usize, mut index: usize) -> ArrayViewD<T> {
    for axis in (0..axes).rev().map(Axis) {
        let size = view.len_of(axis);
        view = view.index_axis_move(axis, index % size);
        index /= size;
    }
    view
}

fn read<N: Copy + Into<f64>, T>(
    view: &ArrayViewD<N>,
    nodes: Range<usize>,
    to: &mut [T],
    convert: impl Fn(f64) -> T,
) {
    let outer = view.ndim() - 2;
    let (width, mut node) = (view.shape()[outer], nodes.start);
    while node < nodes.end {
        let (x, len) = (node % width, (width - node % width).min(nodes.end - node));
        let row = item(view.view(), outer, node / width).into_dimensionality::<Ix2>();
        let row = row.expect("two axes are left").slice_move(s![x..x + len, ..]);
        for (from, plane) in row.columns().into_iter().zip(to.chunks_mut(nodes.len())) {
            let to = ndarray::aview_mut1(&mut plane[node - nodes.start..][..len]);
            ndarray::Zip::from(to).and(from).for_each(|to, &from| *to = convert(from.into()));
        }
        node += len;
    }
}
