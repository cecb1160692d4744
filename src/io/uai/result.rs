//! The UAI competition's result files.

use std::f64::consts::LN_10;
use std::io::Write;
use std::iter::once;
use std::path::Path;

use ndarray::{ArrayView, Dimension};

use crate::base::error::{Result, ensure};
use crate::inference::Marginals;
use crate::io::factors::print_line;
use crate::io::file;
use crate::model::Model;
use crate::model::nodes::Label;

/// Writes a UAI result file: a line with `MPE`, then the number of labels and each in C order.
///
/// The path `-` is standard output.
///
/// # Errors
/// [`Error::Io`](crate::Error::Io) if the file cannot be written. An old one is then left as it was.
pub fn write_result<D: Dimension>(
    labels: ArrayView<Label, D>,
    path: impl AsRef<Path>,
) -> Result<()> {
    file::replace(path.as_ref(), |output| {
        writeln!(output, "MPE")?;
        print_line(output, once(labels.len()).chain(labels.iter().map(|&label| label as usize)))
    })
}

/// Writes a model's marginals as the competition's results.
///
/// `MAR` is followed by the number of nodes, and for each its label count and probabilities. `PR`
/// is followed by the logarithm of `Z` in base 10. A name that ends in `.MAR` or `.PR` gets that
/// result alone, and any other gets both. The path `-` is standard output.
///
/// # Errors
/// - [`Error::Invalid`](crate::Error::Invalid) if the probabilities do not have the model's shape.
/// - [`Error::Io`](crate::Error::Io) as for [`write_result`].
pub fn write_marginals(model: &Model, marginals: &Marginals, path: impl AsRef<Path>) -> Result<()> {
    let (path, probabilities) = (path.as_ref(), &marginals.probabilities);
    let is_own = probabilities.shape() == model.unary_shape();
    ensure!(is_own, "marginals", "their shape is not that of this model's unary costs");
    let suffix = file::suffixes(path).0.pop();
    file::replace(path, |output| {
        if suffix.as_deref() != Some("pr") {
            write!(output, "MAR\n{}", model.node_count())?;
            for (row, node) in probabilities.rows().into_iter().zip(0..) {
                let count = model.nodes.domain.count(node);
                write!(output, " {count}")?;
                row.iter().take(count).try_for_each(|share| write!(output, " {share:?}"))?;
            }
            writeln!(output)?;
        }
        if suffix.as_deref() != Some("mar") {
            writeln!(output, "PR\n{:?}", marginals.log_z / LN_10)?;
        }
        Ok(())
    })
}
