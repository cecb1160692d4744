//! MAP inference with lower bounds for higher-order Markov random fields.
//!
//! A [`Model`] holds unary costs and terms. A term is a potential, which says what a clique costs,
//! and a [`Placement`], which says where the cliques are. Every call that can fail returns the one
//! [`Error`] type. A [`Solver`] adds callbacks and warm starts to [`Model::solve`].
//!
//! ```
//! use hypermrf::ndarray::Array3;
//! use hypermrf::{Model, Options, PiecewisePolynomial, Placement, Status};
//!
//! // A ramp with one outlier, and a prior that prefers planes.
//! let seen = |y, x| if (y, x) == (3, 3) { 0.0 } else { (y + x) as f32 };
//! let unary = Array3::from_shape_fn((8, 8, 16), |(y, x, label)| (seen(y, x) - label as f32).abs());
//! let mut model = Model::new(unary.view())?;
//! model.add(PiecewisePolynomial::new(1, 2.0, None), Placement::Lines(3))?;
//!
//! let solution = model.solve(&Options::default())?;
//! assert_eq!((solution.status, solution.labels[[3, 3]]), (Status::Optimal, 6));
//! # Ok::<(), hypermrf::Error>(())
//! ```

#![warn(missing_docs, clippy::missing_errors_doc)]

mod base;
mod constraints;
mod cut;
mod dual;
mod imaging;
mod inference;
mod io;
mod kernel;
mod model;
mod moves;
mod network;
mod presolve;
mod primal;
#[cfg(feature = "python")]
mod python;
mod slave;
mod solve;
pub mod vision;

pub use base::error::{Error, Result};
pub use base::report::{Entry, Report};
pub use imaging::pixels::Pixels;
pub use imaging::scores::Scores;
pub use imaging::smoothing::Smoothing;
pub use inference::{Accuracy, Marginals, Query, Samples, fit};
pub use io::{Format, read, read_as, write, write_marginals, write_result};
pub use model::Model;
pub use model::costs::Costs;
pub use model::nodes::Label;
pub use model::placement::Placement;
pub use model::potential::{
    AllDifferent, Cardinality, Distance, LabelCosts, Patterns, PiecewisePolynomial, PnPotts,
    Potential, Potts, RobustPnPotts, Seam, Table, TruncatedFilter, ValuePotts,
};
pub use model::unary::Float;
pub use ndarray;
pub use solve::{Callback, Decomposition, Method, Options, Progress, Solution, Solver, Status};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
