//! What can go wrong.

use std::fmt::{self, Display};
use std::path::Path;

use serde_hdf5::ErrorKind;

/// The result of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call has failed. A collective call returns the same error on every rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub(crate) kind: ErrorKind,
    pub(crate) message: String,
    pub(crate) rank: Option<usize>,
}

impl Error {
    /// The sort of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The lowest rank on which a collective call has failed. It is `None` for any other call.
    pub fn rank(&self) -> Option<usize> {
        self.rank
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
            rank: None,
        }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn io(message: impl Display) -> Self {
        Self::new(ErrorKind::Io, message)
    }

    /// Puts the place where it happened in front of the message.
    pub(crate) fn at(self, place: impl Display) -> Self {
        Self::new(self.kind, format_args!("{place}: {}", self.message))
    }

    pub(crate) fn in_file(self, file: &Path) -> Self {
        self.at(printable(&file.to_string_lossy()))
    }
}

/// Text with its control characters escaped, since messages go to terminals.
pub(crate) fn printable(text: &str) -> String {
    let mut printable = String::new();
    for character in text.chars() {
        if character.is_control() {
            printable.extend(character.escape_default());
        } else {
            printable.push(character);
        }
    }
    printable
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rank {
            Some(rank) => write!(f, "rank {rank}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

impl From<serde_hdf5::Error> for Error {
    fn from(cause: serde_hdf5::Error) -> Self {
        Self::new(cause.kind(), cause)
    }
}

impl serde::ser::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(ErrorKind::Custom, printable(&message.to_string()))
    }
}
