//! What a potential tells the engines about the form of its costs.

use super::{
    Cardinality, Patterns, PiecewisePolynomial, PnPotts, Potts, RobustPnPotts, Table,
    TruncatedFilter,
};

/// The form of a potential's costs, with their parameters. An engine matches the forms that it has
/// a kernel for, and treats the others as patterns with a default.
#[derive(Clone, Copy, Debug)]
pub enum Structure<'a> {
    /// A cost for each number of members that take one label.
    Count(&'a Cardinality),
    /// A truncated linear filter of the members' values.
    Filter(&'a TruncatedFilter),
    /// Listed labellings, and a default.
    Patterns(&'a Patterns),
    /// A cost for each label that all members may share, and a default.
    PnPotts(&'a PnPotts),
    /// A penalty unless the members' values lie on a polynomial.
    Polynomial(&'a PiecewisePolynomial),
    /// A penalty unless all members share a label.
    Potts(&'a Potts),
    /// A cost that rises with the members that lack the dominant label.
    RobustPnPotts(&'a RobustPnPotts),
    /// A cost for every labelling.
    Table(&'a Table),
}
