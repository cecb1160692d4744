//! A shape prior from the fragments of example labellings.

use std::collections::HashMap;

use ndarray::{ArrayD, ArrayView, Dimension};

use crate::base::error::{Result, ensure, tuple};
use crate::base::memory::check_fits;
use crate::model::nodes::Label;
use crate::model::potential::Patterns;

impl Patterns {
    /// Learns an exemplar prior from labellings, such as clean masks, of any sizes. Add it with
    /// the same `window`.
    ///
    /// Each of the `max_patterns` commonest fragments costs minus the log of its frequency,
    /// divided by its number of nodes, since as many windows hold each node. Any other fragment
    /// costs as if it were half as common as the rarest of those.
    ///
    /// ```
    /// use hypermrf::{Model, Options, Patterns, Placement, ndarray::array};
    ///
    /// let prior = Patterns::from_examples(&[array![0, 1, 0, 1, 0, 1].view()], &[2], 10)?;
    /// let mut model = Model::new(array![[0.0, 9.0], [0.0, 0.1], [0.0, 9.0]].view())?;
    /// model.add(prior, Placement::window([2]))?;
    /// assert_eq!(model.solve(&Options::default())?.labels, array![0, 1, 0].into_dyn());
    /// # Ok::<(), hypermrf::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no example, one is smaller than the window, or a size is 0.
    pub fn from_examples<D: Dimension>(
        examples: &[ArrayView<Label, D>],
        window: &[usize],
        max_patterns: usize,
    ) -> Result<Self> {
        let (patterns, costs, default) = learn(examples, window, max_patterns)?;
        Ok(Self::new(patterns.view(), costs, default))
    }
}

/// The patterns, their costs and the default cost of [`Patterns::from_examples`].
pub(crate) fn learn<D: Dimension>(
    examples: &[ArrayView<Label, D>],
    window: &[usize],
    max_patterns: usize,
) -> Result<(ArrayD<Label>, Vec<f64>, f64)> {
    ensure!(!examples.is_empty(), "examples", "at least one labelling is needed");
    ensure!(max_patterns > 0, "max_patterns", "must be at least 1");
    let has_sizes = !window.is_empty() && !window.contains(&0);
    ensure!(has_sizes, "window", "needs sizes of at least 1, but got {}", tuple(window));
    let mut counts = HashMap::new();
    for example in examples {
        let shape = example.shape();
        ensure!(
            shape.len() == window.len() && shape.iter().zip(window).all(|(a, b)| a >= b),
            "examples",
            "expected a list of labellings that each hold the window {}, but one has shape {}",
            tuple(window),
            tuple(shape)
        );
        count_fragments(example, window, &mut counts)?;
    }
    let total: usize = counts.values().sum();
    let mut ranked: Vec<_> = counts.into_iter().collect();
    ranked.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    ranked.truncate(max_patterns);

    let cost = |count: f64| (total as f64 / count).ln() / ranked[0].0.len() as f64;
    let costs = ranked.iter().map(|&(_, count)| cost(count as f64)).collect();
    let default = cost(ranked[ranked.len() - 1].1 as f64 / 2.0);
    let shape = [&[ranked.len()], window].concat();
    let labels = ranked.into_iter().flat_map(|(fragment, _)| fragment).collect();
    Ok((ArrayD::from_shape_vec(shape, labels).expect("a window each"), costs, default))
}

fn count_fragments<D: Dimension>(
    example: &ArrayView<Label, D>,
    window: &[usize],
    counts: &mut HashMap<Vec<Label>, usize>,
) -> Result<()> {
    let labels = crate::base::arrays::copy("an example", example.view().into_dyn())?;
    let boxes = super::boxes::Boxes::new(example.shape(), window);
    let members = boxes.members();
    let mut fragment = vec![0; members.len()];
    for corner in boxes.rows().flatten() {
        fragment.iter_mut().zip(&members).for_each(|(to, member)| *to = labels[corner + member]);
        if let Some(count) = counts.get_mut(&fragment) {
            *count += 1;
            continue;
        }
        if counts.len().is_power_of_two() {
            check_fits("the fragments", counts.len() as f64 * (4 * members.len() + 128) as f64)?;
        }
        counts.insert(fragment.clone(), 1);
    }
    Ok(())
}
