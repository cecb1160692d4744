//! Taking a potential apart into its arrays, and building one like it from others.

use std::borrow::Cow;

use crate::base::error::Result;
use crate::model::cliques::Cliques;
use crate::model::costs::Costs;
use crate::model::nodes::Nodes;
use crate::model::potential::*;
use crate::model::term::Term;

/// The arrays that have a row for each clique.
pub fn arrays<'a>(structure: Structure<'a>) -> Result<Vec<Cow<'a, Costs>>> {
    let arrays = match structure {
        Structure::AllDifferent(_) => vec![],
        Structure::Count(it) => vec![&it.costs],
        Structure::Distance(it) => vec![&it.scale, &it.cap],
        Structure::Filter(it) => vec![&it.scale, &it.cap],
        Structure::LabelCosts(it) => vec![&it.costs],
        Structure::Patterns(it) => vec![&it.costs, &it.default],
        Structure::PnPotts(it) => vec![&it.costs, &it.default],
        Structure::Polynomial(it) => vec![&it.penalty],
        Structure::Potts(it) => vec![&it.penalty],
        Structure::RobustPnPotts(it) => vec![&it.costs, &it.default, &it.truncation],
        Structure::Seam(it) => vec![&it.scale, &it.cap, &it.penalty],
        Structure::Table(it) => return Ok(vec![it.costs()?]),
        Structure::ValuePotts(it) => vec![&it.penalty],
    };
    Ok(arrays.into_iter().map(Cow::Borrowed).collect())
}

/// The same potential with other [`arrays`].
pub fn rebuilt(structure: Structure, arrays: Vec<Costs>) -> Potential {
    let mut arrays = arrays.into_iter();
    let mut next = || arrays.next().expect("as many as the potential has");
    match structure {
        Structure::AllDifferent(it) => it.clone().into(),
        Structure::Count(it) => Cardinality::new(next(), it.label).into(),
        Structure::Distance(it) => Distance::new(next()).cap(next()).power(it.power).into(),
        Structure::Filter(it) => {
            let filter = (next(), TruncatedFilter::new(it.filter.clone(), next()));
            let filter = filter.1.scale(filter.0);
            it.max_step.into_iter().fold(filter, TruncatedFilter::max_step).into()
        }
        Structure::LabelCosts(_) => LabelCosts::new(next()).into(),
        Structure::Patterns(it) => Patterns::new(it.patterns.view(), next(), next()).into(),
        Structure::PnPotts(_) => PnPotts::new(next(), next()).into(),
        Structure::Polynomial(it) => {
            PiecewisePolynomial::new(it.degree, next(), it.max_step).into()
        }
        Structure::Potts(_) => Potts::new(next()).into(),
        Structure::RobustPnPotts(_) => RobustPnPotts::new(next(), next(), next()).into(),
        Structure::Seam(_) => Seam::new(next()).cap(next()).penalty(next()).into(),
        Structure::Table(_) => Table::new(next()).into(),
        Structure::ValuePotts(_) => Potts::new(next()).by_value().into(),
    }
}

/// Whether two potentials differ in nothing but the numbers in their [`arrays`].
pub fn are_alike(one: Structure, other: Structure) -> bool {
    use Structure::*;
    match (one, other) {
        (AllDifferent(a), AllDifferent(b)) => a.free == b.free,
        (Count(a), Count(b)) => a.label == b.label && a.costs.row_shape() == b.costs.row_shape(),
        (Distance(a), Distance(b)) => a.power == b.power,
        (Filter(a), Filter(b)) => a.filter.all() == b.filter.all() && a.max_step == b.max_step,
        (Patterns(a), Patterns(b)) => a.patterns == b.patterns,
        (Polynomial(a), Polynomial(b)) => a.degree == b.degree && a.max_step == b.max_step,
        (Table(a), Table(b)) => a.axes == b.axes,
        _ => std::mem::discriminant(&one) == std::mem::discriminant(&other),
    }
}

/// A term on `cliques`, each with the costs and the weight of its pick: one of `terms`, which are
/// alike, and a clique of that. A clique with no pick has no weight.
pub fn gathered(
    terms: &[&Term],
    picks: &[Option<(u32, u32)>],
    cliques: Cliques,
    nodes: &Nodes,
) -> Result<Term> {
    let rows = terms.iter().map(|term| arrays(term.structure())).collect::<Result<Vec<_>>>()?;
    let column = |index: usize| Vec::from_iter(rows.iter().map(|arrays| &*arrays[index]));
    let columns = Vec::from_iter((0..rows[0].len()).map(column));
    let some = picks.iter().flatten().next().copied().unwrap_or_default();
    let gather =
        |column: &Vec<&Costs>| Costs::gather(column, picks.iter().map(|pick| pick.unwrap_or(some)));
    let potential =
        rebuilt(terms[0].structure(), columns.iter().map(gather).collect::<Result<_>>()?);
    let weight = |pick: &Option<(u32, u32)>| {
        pick.map_or(0.0, |(term, clique)| terms[term as usize].weights.at(clique as usize))
    };
    Term::placed(potential, cliques, Costs::of_cliques(picks.iter().map(weight))?, nodes)
}
