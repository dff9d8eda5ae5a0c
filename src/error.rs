//! The one error type: which file, where in it, and why.

use std::fmt::{self, Display, Write};
use std::path::{Path, PathBuf};

/// The result of saving or loading.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a save or a load failed.
///
/// It prints as `file: /path/inside: cause`, with control characters escaped.
///
/// ```
/// # use std::collections::BTreeMap;
/// let bytes = serde_hdf5::to_vec(&BTreeMap::from([("epochs", 300)]))?;
/// let error = serde_hdf5::from_slice::<BTreeMap<String, u8>>(&bytes).unwrap_err();
/// assert_eq!(error.path(), "/epochs");
/// assert_eq!(error.kind(), serde_hdf5::ErrorKind::Range);
/// assert_eq!(error.to_string(), "/epochs: expected u8, found the i32 300, which it cannot hold");
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
#[derive(thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

/// The sort of failure that an [`Error`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused, as on a missing file or a full disk.
    Io,
    /// libhdf5 refused, as on a file that is not HDF5.
    Hdf5,
    /// A field, path or parameter does not exist.
    NotFound,
    /// The stored value is of another type or shape than the one asked for.
    Mismatch,
    /// A number does not fit its type, or an index its array.
    Range,
    /// The file contradicts itself.
    Malformed,
    /// The file or a type in it is newer than this program.
    Version,
    /// The value or file is valid, but this format or build cannot handle it.
    Unsupported,
    /// A limit of [`Options`](crate::Options) was reached.
    Limit,
    /// The file points into another file, which is not allowed or not there.
    External,
    /// The seal is broken, or is required and missing.
    Seal,
    /// The progress callback asked to stop.
    Cancelled,
    /// A trait object's type is not registered, or two types share a name.
    Registry,
    /// A value contains itself.
    Cycle,
    /// An argument is not valid.
    Invalid,
    /// A `Serialize` or `Deserialize` impl reported an error of its own.
    Custom,
}

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    file: Option<PathBuf>,
    path: String,
    cause: String,
    source: Option<std::io::Error>,
}

impl Error {
    /// The sort of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Where in the value it happened, such as `/layers/2/weights`. The root is `/`.
    pub fn path(&self) -> &str {
        if self.0.path.is_empty() { "/" } else { &self.0.path }
    }

    /// The file that was being read or written, if there was one.
    pub fn file(&self) -> Option<&Path> {
        self.0.file.as_deref()
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, cause: impl Display) -> Self {
        let cause = cause.to_string();
        Self(Box::new(Details { kind, file: None, path: String::new(), cause, source: None }))
    }

    #[cold]
    pub(crate) fn mismatch(wanted: impl Display, found: impl Display) -> Self {
        Self::new(ErrorKind::Mismatch, format_args!("expected {wanted}, found {found}"))
    }

    /// Puts one or more path segments in front, as the error travels up.
    #[cold]
    pub(crate) fn within(mut self, segments: impl Display) -> Self {
        let segments = segments.to_string();
        let segments = segments.trim_matches('/');
        if !segments.is_empty() {
            self.0.path = format!("/{segments}{}", self.0.path);
        }
        self
    }

    /// Names the file, unless a more specific one is named already.
    #[cold]
    pub(crate) fn in_file(mut self, file: &Path) -> Self {
        self.0.file.get_or_insert_with(|| file.to_owned());
        self
    }

    /// Says what was being done, in front of the cause.
    #[cold]
    pub(crate) fn during(mut self, action: impl Display) -> Self {
        self.0.cause = format!("{action}: {}", self.0.cause);
        self
    }

    /// A value of the wrong type or range is damage, if it is part of the layout and not the user's.
    #[cold]
    pub(crate) fn malformed(self, what: impl Display) -> Self {
        match self.kind() {
            ErrorKind::Mismatch | ErrorKind::Range | ErrorKind::Invalid => {
                Self::new(ErrorKind::Malformed, format_args!("{what} is not valid: {}", self.0.cause))
            }
            _ => self,
        }
    }

    pub(crate) fn cause(&self) -> &str {
        &self.0.cause
    }
}

/// An [`Error`] of the named kind with a formatted cause.
macro_rules! error {
    ($kind:ident, $($cause:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($cause)+))
    };
}

/// Returns an [`error!`].
macro_rules! bail {
    ($($error:tt)+) => { return Err($crate::error::error!($($error)+)) };
}

pub(crate) use {bail, error};

impl Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file.as_ref().map(|file| file.to_string_lossy());
        let parts = [file.as_deref().unwrap_or(""), &self.path, &self.cause];
        let text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
        // Names and strings come from files, and messages go to terminals.
        text.chars()
            .try_for_each(|c| if c.is_control() { write!(f, "{}", c.escape_default()) } else { f.write_char(c) })
    }
}

impl std::error::Error for Details {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_ref().map(|source| source as _)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({})", self.0.kind, self.0)
    }
}

impl From<std::io::Error> for Error {
    fn from(source: std::io::Error) -> Self {
        let mut error = Self::new(ErrorKind::Io, &source);
        error.0.source = Some(source);
        error
    }
}

impl serde::ser::Error for Error {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(ErrorKind::Custom, cause)
    }
}

impl serde::de::Error for Error {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(ErrorKind::Custom, cause)
    }

    fn invalid_type(found: serde::de::Unexpected<'_>, wanted: &dyn serde::de::Expected) -> Self {
        Self::mismatch(wanted, found)
    }

    fn invalid_value(found: serde::de::Unexpected<'_>, wanted: &dyn serde::de::Expected) -> Self {
        Self::mismatch(wanted, found)
    }

    fn invalid_length(found: usize, wanted: &dyn serde::de::Expected) -> Self {
        Self::mismatch(wanted, format_args!("{found} elements"))
    }

    fn missing_field(field: &'static str) -> Self {
        error!(NotFound, "missing field `{field}`")
    }
}
