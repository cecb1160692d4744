//! What a potential tells the engines about the form of its costs.

use super::{
    AllDifferent, Cardinality, Distance, LabelCosts, Patterns, PiecewisePolynomial, PnPotts,
    Potential, Potts, RobustPnPotts, Seam, Table, TruncatedFilter, ValuePotts,
};

/// The form of a potential's costs, with their parameters. An engine matches the forms that it has
/// a kernel for, and treats the others as patterns with a default.
#[derive(Clone, Copy, Debug)]
pub enum Structure<'a> {
    /// No two members may share a label.
    AllDifferent(&'a AllDifferent),
    /// A cost for each number of members that take one label.
    Count(&'a Cardinality),
    /// A truncated distance between two members' vectors or values.
    Distance(&'a Distance),
    /// A truncated linear filter of the members' values.
    Filter(&'a TruncatedFilter),
    /// A cost for each label that any member takes.
    LabelCosts(&'a LabelCosts),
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
    /// How far apart two labels' vectors are, at both members.
    Seam(&'a Seam),
    /// A cost for every labelling.
    Table(&'a Table),
    /// A penalty unless all members' labels stand for the same value.
    ValuePotts(&'a ValuePotts),
}

impl Structure<'_> {
    /// The name under which users know the potential.
    pub fn name(self) -> &'static str {
        match self {
            Self::AllDifferent(_) => "AllDifferent",
            Self::Count(_) => "Cardinality",
            Self::Distance(_) => "Distance",
            Self::Filter(_) => "TruncatedFilter",
            Self::LabelCosts(_) => "LabelCosts",
            Self::Patterns(_) => "Patterns",
            Self::PnPotts(_) => "PnPotts",
            Self::Polynomial(_) => "PiecewisePolynomial",
            Self::Potts(_) | Self::ValuePotts(_) => "Potts",
            Self::RobustPnPotts(_) => "RobustPnPotts",
            Self::Seam(_) => "Seam",
            Self::Table(_) => "Table",
        }
    }

    /// A copy of the potential, which can be placed again.
    pub fn to_potential(self) -> Potential {
        match self {
            Self::AllDifferent(potential) => potential.clone().into(),
            Self::Count(potential) => potential.clone().into(),
            Self::Distance(potential) => potential.clone().into(),
            Self::Filter(potential) => potential.clone().into(),
            Self::LabelCosts(potential) => potential.clone().into(),
            Self::Patterns(potential) => potential.clone().into(),
            Self::PnPotts(potential) => potential.clone().into(),
            Self::Polynomial(potential) => potential.clone().into(),
            Self::Potts(potential) => potential.clone().into(),
            Self::RobustPnPotts(potential) => potential.clone().into(),
            Self::Seam(potential) => potential.clone().into(),
            Self::Table(potential) => potential.clone().into(),
            Self::ValuePotts(potential) => potential.clone().into(),
        }
    }
}
