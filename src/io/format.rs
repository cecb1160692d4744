//! The formats of model files, and how a file's name gives one.

use std::path::Path;
use std::str::FromStr;

use super::file::{self, suffixes};
use crate::base::error::{Error, Result, refuse};

/// For errors that say what can be read.
pub const READABLE: &str = "uai, LG, wcsp, cfn, wcnf, cnf and bif";

/// A format that models are read from. It parses from its suffix, such as `"LG"`, in either case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// `.uai`: tables whose product is maximised.
    Uai,
    /// `.LG`: UAI whose entries are natural logs.
    LogUai,
    /// `.wcsp`: listed tuples with integer costs.
    Wcsp,
    /// `.cfn`: toulbar2's relaxed JSON, with names and decimal costs.
    Cfn,
    /// `.wcnf`: weighted clauses, with or without a header.
    Wcnf,
    /// `.cnf`: DIMACS clauses, each of which costs 1 if it is false.
    Cnf,
    /// `.bif`: a Bayesian network with names.
    Bif,
}

impl Format {
    fn of_suffix(suffix: &str) -> Option<Self> {
        Some(match suffix {
            "uai" => Self::Uai,
            "lg" => Self::LogUai,
            "wcsp" => Self::Wcsp,
            "cfn" => Self::Cfn,
            "wcnf" => Self::Wcnf,
            "cnf" => Self::Cnf,
            "bif" => Self::Bif,
            _ => return None,
        })
    }

    /// The last suffix decides, except that logs are named `.LG.uai` as well as `.uai.LG`.
    pub(super) fn of_name(path: &Path) -> Option<Self> {
        let (suffixes, _) = suffixes(path);
        match suffixes.last().and_then(|suffix| Self::of_suffix(suffix)) {
            None | Some(Self::Uai) if suffixes.iter().any(|suffix| suffix == "lg") => {
                Some(Self::LogUai)
            }
            format => format,
        }
    }

    /// A file whose name gives no format is read as UAI, whose header shows if it is not. Nothing
    /// in the text tells UAI from its form with logs, so a stream that has no name is refused.
    pub(super) fn of_input(path: &Path) -> Result<Self> {
        match Self::of_name(path) {
            None if file::is_stream(path) => refuse!(
                "format",
                "{} has no name that gives its format; state it with --format or format=, as one \
                 of {READABLE}",
                file::shown_input(path).display()
            ),
            format => Ok(format.unwrap_or(Self::Uai)),
        }
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(suffix: &str) -> Result<Self> {
        let Some(format) = Self::of_suffix(&suffix.trim_start_matches('.').to_lowercase()) else {
            refuse!("format", "is {suffix:?}, but the formats that are read are {READABLE}");
        };
        Ok(format)
    }
}
