//! Times building, evaluating and solving through the crate, for `benches/suite.py`:
//!
//! `solve ARRAYS CALLS ITERATIONS THREADS METHOD DECOMPOSITION POTENTIAL:PLACEMENT...`
//!
//! `ARRAYS` holds the unary costs, mask, values and vectors, then each term's arguments, placement
//! and weights.
//! An array is its number of axes, its shape and its entries, all as little-endian `f64`; NaN stands
//! for none.
//! Prints the three mean times in seconds, the energy, the gap and the peak memory in MB.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use hypermrf::ndarray::ArrayD;
use hypermrf::{
    AllDifferent, Cardinality, Decomposition, Distance, Label, LabelCosts, Method, Model, Options,
    Patterns, PiecewisePolynomial, Placement, PnPotts, Potential, Potts, RobustPnPotts, Seam,
    Table, TruncatedFilter,
};

type Array = ArrayD<f64>;

fn arrays(bytes: &[u8]) -> impl Iterator<Item = Array> {
    let mut numbers = bytes.as_chunks().0.iter().map(|&number| f64::from_le_bytes(number));
    std::iter::from_fn(move || {
        let axes = numbers.next()? as usize;
        let shape: Vec<_> = numbers.by_ref().take(axes).map(|side| side as usize).collect();
        let entries = numbers.by_ref().take(shape.iter().product()).collect();
        Array::from_shape_vec(shape, entries).ok()
    })
}

fn given(array: Array) -> Option<Array> {
    (!array.sum().is_nan()).then_some(array)
}

fn potential(name: &str, mut next: impl FnMut() -> Array) -> Potential {
    let optional = |array: Array| given(array).map(|number| number.sum());
    match name {
        "Potts" => Potts::new(next()).into(),
        "Table" => Table::new(next()).into(),
        "Patterns" => Patterns::new(next().mapv(|l| l as Label).view(), next(), next()).into(),
        "PnPotts" => PnPotts::new(next(), next()).into(),
        "RobustPnPotts" => RobustPnPotts::new(next(), next(), next()).into(),
        "Cardinality" => Cardinality::new(next(), next().sum() as Label).into(),
        "PiecewisePolynomial" => {
            PiecewisePolynomial::new(next().sum() as usize, next(), optional(next())).into()
        }
        "TruncatedFilter" => {
            let filter = TruncatedFilter::new(next(), next()).scale(next());
            optional(next()).into_iter().fold(filter, TruncatedFilter::max_step).into()
        }
        "Distance" => Distance::new(next()).cap(next()).power(next().sum()).into(),
        "Seam" => Seam::new(next()).cap(next()).penalty(next()).into(),
        "LabelCosts" => LabelCosts::new(next()).into(),
        "AllDifferent" => AllDifferent::new(optional(next()).map(|free| free as Label)).into(),
        _ => panic!("unknown potential {name}"),
    }
}

fn placement(name: &str, array: &Array) -> Placement {
    match name {
        "window" if array.ndim() == 0 => Placement::Lines(array.sum() as usize),
        "window" => Placement::Window(array.iter().map(|&side| side as usize).collect()),
        "offsets" => Placement::Offsets(
            array.outer_iter().map(|row| row.iter().map(|&step| step as isize).collect()).collect(),
        ),
        "cliques" => Placement::Cliques(array.mapv(|node| node as i64)),
        "segments" => Placement::Segments(array.mapv(|id| id as i64)),
        _ => panic!("unknown placement {name}"),
    }
}

fn per_call<T>(calls: u32, work: impl Fn() -> hypermrf::Result<T>) -> hypermrf::Result<(f64, T)> {
    let start = Instant::now();
    for _ in 1..calls {
        black_box(work()?);
    }
    let last = work()?;
    Ok((start.elapsed().as_secs_f64() / f64::from(calls), last))
}

/// Linux only. `getrusage` would count the memory of the process that started this one.
fn peak_megabytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<f64>().ok()? * 1024e-6)
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [path, calls, iterations, threads, method, decomposition, names @ ..] = &arguments[..]
    else {
        eprintln!("Run this through `make bench ARGS=rust`.");
        return Ok(());
    };
    let options = Options {
        method: match method.as_str() {
            "subgradient" => Method::Subgradient,
            "min_marginals" => Method::MinMarginals,
            _ => Method::Auto,
        },
        decomposition: match decomposition.as_str() {
            "strips" => Decomposition::Strips,
            "cliques" => Decomposition::Cliques,
            _ => Decomposition::Auto,
        },
        max_iterations: Some(iterations.parse()?),
        threads: Some(threads.parse()?),
        ..Options::default()
    };

    let bytes = std::fs::read(path)?;
    let mut arrays = arrays(&bytes);
    let mut next = || arrays.next().expect("the file holds too few arrays");
    let unary = next().mapv(|cost| cost as f32);
    let mask = given(next()).map(|mask| mask.mapv(|kept| kept != 0.0));
    let (values, vectors) = (given(next()), given(next()).map(|each| each.mapv(|x| x as f32)));
    let mut terms = Vec::new();
    for name in names {
        let (what, place) = name.split_once(':').ok_or("expected POTENTIAL:PLACEMENT")?;
        terms.push((potential(what, &mut next), placement(place, &next()), given(next())));
    }

    let calls = calls.parse()?;
    let (building, model) = per_call(calls, || {
        let mut model = Model::new(unary.view())?;
        if let Some(mask) = &mask {
            model = model.with_mask(mask.view())?;
        }
        if let Some(values) = &values {
            model = model.with_values(values.view())?;
        }
        if let Some(vectors) = &vectors {
            model = model.with_vectors(vectors.view())?;
        }
        for (potential, placement, weights) in terms.iter().cloned() {
            match weights {
                Some(weights) => model.add_weighted(potential, placement, weights)?,
                None => model.add(potential, placement)?,
            };
        }
        Ok(model)
    })?;
    let (solving, solution) = per_call(calls, || model.solve(&options))?;
    let (evaluating, energy) = per_call(calls, || model.energy(solution.labels.view()))?;
    let (gap, peak) = (energy - solution.lower_bound, peak_megabytes().unwrap_or(f64::NAN));
    println!("{building} {evaluating} {solving} {energy} {gap} {peak}");
    Ok(())
}
