//! Model files and result files, plain or compressed.
//!
//! Each format's reader takes words from [`tokens`] and hands factors to the [`builder`]. Those with
//! integer or decimal costs finish through [`exact`]. The writers list a model's [`factors`].

mod bif;
mod builder;
mod cfn;
mod dimacs;
mod exact;
mod factors;
mod file;
mod format;
mod globals;
mod named;
mod numbers;
mod sparse;
mod syntax;
mod tokens;
mod uai;
mod wcsp;

use std::path::Path;

pub use self::format::Format;
use self::numbers::Entries;
use self::tokens::Tokens;
pub use self::uai::result::{write_marginals, write_result};
#[cfg(feature = "python")]
pub use self::{file::check_writable, format::READABLE};
use crate::base::error::{Result, refuse};
use crate::base::threads::Interrupt;
use crate::model::Model;

/// Reads a model, and fixes the variables that a UAI evidence file observes.
///
/// The name's suffix gives the [`Format`], and a file with any other is read as UAI. A further
/// `.gz`, `.xz` or `.bz2` means that it is compressed. Nodes are in the order of its variables.
///
/// # Errors
/// - [`Error::Parse`](crate::Error::Parse) if a file is malformed, uses a function that has no
///   potential here, or has integer or decimal costs whose sums cannot be exact.
/// - [`Error::Invalid`](crate::Error::Invalid) for a pipe, which needs [`read_as`].
/// - [`Error::TooLarge`](crate::Error::TooLarge) if memory is short.
/// - [`Error::Io`](crate::Error::Io) if a file cannot be read.
pub fn read(path: impl AsRef<Path>, evidence: Option<&Path>) -> Result<Model> {
    read_until(path.as_ref(), None, evidence, &Interrupt::default())
}

/// [`read`] in a stated format, whatever the name. The path `-` is standard input.
///
/// # Errors
/// As for [`read`].
pub fn read_as(path: impl AsRef<Path>, format: Format, evidence: Option<&Path>) -> Result<Model> {
    read_until(path.as_ref(), Some(format), evidence, &Interrupt::default())
}

pub(crate) fn read_until(
    path: &Path,
    format: Option<Format>,
    evidence: Option<&Path>,
    interrupt: &Interrupt,
) -> Result<Model> {
    let open = |syntax| Tokens::open(path, syntax, interrupt);
    let mut model = match format.map_or_else(|| Format::of_input(path), Ok)? {
        Format::Uai => uai::read(&mut open(&syntax::UAI)?, Entries::Factors),
        Format::LogUai => uai::read(&mut open(&syntax::UAI)?, Entries::Logs),
        Format::Wcsp => wcsp::read(&mut open(&syntax::WCSP)?),
        Format::Cfn => cfn::read(&mut open(&syntax::CFN)?),
        format @ (Format::Wcnf | Format::Cnf) => dimacs::read(&mut open(&syntax::DIMACS)?, format),
        Format::Bif => bif::read(&mut open(&syntax::BIF)?),
    }?;
    if let Some(path) = evidence {
        uai::evidence::apply(&mut Tokens::open(path, &syntax::UAI, interrupt)?, &mut model)?;
    }
    Ok(model)
}

/// Writes a model as `.LG` or `.wcsp`, with a further `.gz`, `.xz` or `.bz2` to compress it.
///
/// Reading the file gives every labelling, flattened in C order, the same energy.
///
/// # Errors
/// On any of these, a file already at `path` is left as it was.
/// - [`Error::Invalid`](crate::Error::Invalid) for another suffix, or if the format cannot hold the
///   model's costs.
/// - [`Error::TooLarge`](crate::Error::TooLarge) if the file would have more than 2^27 numbers.
/// - [`Error::Io`](crate::Error::Io) if it cannot be written.
pub fn write(model: &Model, path: impl AsRef<Path>) -> Result<()> {
    write_until(model, path.as_ref(), &Interrupt::default())
}

pub(crate) fn write_until(model: &Model, path: &Path, interrupt: &Interrupt) -> Result<()> {
    match Format::of_name(path) {
        Some(Format::LogUai) => uai::write(model, path, interrupt),
        Some(Format::Wcsp) => wcsp::write(model, path, interrupt),
        Some(Format::Uai) => refuse!(
            "path",
            "{} must end in .LG or .wcsp; plain UAI holds exp(-cost), which loses large costs",
            path.display()
        ),
        _ => refuse!("path", "{} must end in .LG or .wcsp", path.display()),
    }
}
