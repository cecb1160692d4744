//! The crate's one error type.

/// Why a model could not be built, read, written or solved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument breaks a rule.
    #[error("{argument}: {problem}")]
    Invalid {
        /// The argument's name.
        argument: &'static str,
        /// What is wrong with it.
        problem: String,
    },
    /// The job needs more memory than there is, or passes a stated limit.
    #[error("{what} would take about {}, {reason}", human_size(*bytes))]
    TooLarge {
        /// What was to be built.
        what: String,
        /// Its estimated size.
        bytes: f64,
        /// The limit that it passes.
        reason: String,
    },
    /// A file breaks its format.
    #[error("{}, line {line}: {problem}", path.display())]
    Parse {
        /// The file.
        path: std::path::PathBuf,
        /// The line, counted from 1.
        line: usize,
        /// What is wrong there.
        problem: String,
    },
    /// The operating system refused a file.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Whether this is the error with which work gives up once its interrupt is due.
    pub(crate) fn is_interruption(&self) -> bool {
        matches!(self, Self::Io(error) if error.kind() == std::io::ErrorKind::Interrupted)
    }
}

/// The result of a call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] for `argument`.
macro_rules! refuse {
    ($argument:expr, $($problem:tt)+) => {
        return Err($crate::base::error::Error::Invalid {
            argument: $argument,
            problem: format!($($problem)+),
        })
    };
}
pub(crate) use refuse;

/// Returns [`Error::Invalid`] for `argument` unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $argument:expr, $($problem:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::base::error::refuse!($argument, $($problem)+);
        }
    };
}
pub(crate) use ensure;

/// A shape or an index as NumPy prints it.
pub(crate) fn tuple<T: ToString>(items: &[T]) -> String {
    let items: Vec<String> = items.iter().map(T::to_string).collect();
    let comma = if items.len() == 1 { "," } else { "" };
    format!("({}{comma})", items.join(", "))
}

fn human_size(bytes: f64) -> String {
    match bytes {
        ..1e9 => format!("{:.0} MB", bytes / 1e6),
        ..1e15 => format!("{:.1} GB", bytes / 1e9),
        _ => format!("{:.1e} GB", bytes / 1e9),
    }
}
