//! The UAI competition's result file.

use std::io::Write;
use std::iter::once;
use std::path::Path;

use ndarray::{ArrayView, Dimension};

use crate::base::error::Result;
use crate::io::factors::print_line;
use crate::io::file;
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
