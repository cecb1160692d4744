//! The constants of refinement.
//!
//! They were found by coordinate descent on the three sets of `benches/refine.py`, and checked on
//! its variants. Most change the errors near boundaries by under half a point when they change by
//! a third; the margin and the near range matter most. Distances are in strides.

use super::evidence::Range;
use crate::imaging::resolution::level;

/// A setting for scores that err at single nodes, and one for scores that err in blobs.
#[derive(Clone, Copy)]
pub struct ByStride {
    pub fine: f32,
    pub coarse: f32,
}

impl ByStride {
    /// `coarseness` runs from 0 to 1.
    pub fn at(self, coarseness: f32) -> f32 {
        self.fine + coarseness * (self.coarse - self.fine)
    }
}

/// A setting for a scene of many labels, such as a street, and one for an object on a background.
#[derive(Clone, Copy)]
pub struct ByScene {
    pub busy: f32,
    pub plain: f32,
}

impl ByScene {
    /// `variety` is the effective number of labels.
    pub fn at(self, variety: f32) -> f32 {
        let busyness = level(variety, (VARIETY.plain, VARIETY.busy));
        self.plain + busyness * (self.busy - self.plain)
    }
}

/// The variety of street scenes, and of photographs of one object.
const VARIETY: ByScene = ByScene { busy: 3.5, plain: 2.0 };
/// From this stride on, in nodes, scores count as wholly coarse.
pub const COARSE_STRIDE: f32 = 5.0;
/// A network's confidence says little, so coarse scores are scaled to this median margin. Less
/// suits two labels, and more suits a network that is accurate within a cell.
pub const MARGIN: ByScene = ByScene { busy: 5.5, plain: 3.3 };
/// Fine scores keep their margin, unless it is less than this: smoothing would then erase all.
pub const LEAST_MARGIN: f32 = 1.2;

/// The scores are spread on a grid of this many nodes a stride.
pub const PRIOR_NODES: f32 = 3.0;
/// They are spread by a narrow bell and a faint, wide one. The first undoes the steps of a hard
/// mask, and erases thin things from 0.25 on. The second gives nearby labels a chance.
pub const NARROW: ByStride = ByStride { fine: 0.001, coarse: 0.13 };
pub const WIDE: f32 = 0.75;
pub const WIDE_HEIGHT: ByStride = ByStride { fine: 0.01, coarse: 0.02 };
/// A label with less than this share of a node's greatest weight is dropped, which saves most work.
pub const PRUNED: ByStride = ByStride { fine: 0.0, coarse: 0.005 };

/// Colours are learned on a grid of this many nodes a stride, in this many rounds.
pub const EXAMPLE_NODES: f32 = 5.0;
pub const ROUNDS: usize = 4;
/// The local likelihood of a colour, which places boundaries.
pub const NEAR: Range = Range { samples: 96, radius: 9.0, growth: 1.0, power: 1.56, fairness: 0.9 };
/// The vote of like pixels, which removes false regions.
pub const FAR: Range = Range { samples: 48, radius: 15.0, growth: 0.6, power: 0.42, fairness: 0.2 };
/// The share of the vote's power that is used. In a street it would erase the small regions.
pub const VOTE: ByScene = ByScene { busy: 0.0, plain: 1.0 };
/// What is added to a label's likeness and to its count, as shares of the sample.
pub const FLOORS: (f32, f32) = (0.002, 0.02);
/// The difference at which two colours are unlike, as a share of the usual one a stride apart.
pub const BANDWIDTH: ByScene = ByScene { busy: 0.28, plain: 0.36 };
/// Each colour is first averaged with its neighbours', which count half at this squared distance.
pub const NOISE: f32 = 16.0;
/// Whitening adds this share of the main axis's variance to the others', so as not to boost noise.
pub const LEAST_VARIANCE: f32 = 0.03;

/// The Potts term's strength for coarse scores is this times the root of the stride.
pub const STRENGTH: f32 = 4.0;
/// While colours are learned it is this share, since what it erases cannot come back.
pub const LEARNING_STRENGTH: f32 = 0.5;
/// The share of it that unlike neighbours pay. Where scores come from single noisy pixels, the
/// image's edges are mostly that same noise.
pub const ACROSS_EDGES: ByStride = ByStride { fine: 0.6, coarse: 0.05 };
pub const LEARNING_ACROSS_EDGES: f32 = 0.2;
/// Neighbours count as half alike at this times the square of their mean difference.
pub const HALF_ALIKE: f32 = 2.0;
/// Sweeps of belief propagation over all axes.
pub const SWEEPS: ByStride = ByStride { fine: 3.0, coarse: 2.0 };

/// `Model::weigh_by_colour` scales its costs to suit a Potts term of this strength.
pub const MODEL_STRENGTH: f32 = 3.0;
