//! Why a command could not do its job.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::Path;

use crate::terminal::{Escaped, REMOVED};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// The library's advice, and the same for this program.
const REMEDIES: [(&str, &str); 8] = [
    ("`Options::max_bytes`", "`--max-bytes`"),
    ("`Options::max_objects`", "`--max-objects`"),
    ("`Options::max_depth`", "`--max-depth`"),
    ("`Options::external_files`", "`--external-files`"),
    ("`ExternalFiles::Anywhere`", "`--external-files anywhere`"),
    ("`Options::filter_plugins`", "`--filter-plugins`"),
    ("`Options::seal(false)`", "`--ignore-seal`"),
    ("`Options::unwritten_as_zeros`", "`--unwritten-as-zeros`"),
];

pub enum Failure {
    Library(serde_hdf5::Error),
    /// The output could not be written.
    Output(io::Error),
    Other(String),
}

impl Failure {
    pub fn in_file(file: &Path, cause: impl Display) -> Self {
        Self::Other(format!("{}: {cause}", file.display()))
    }

    pub fn at(file: &Path, path: &str, cause: impl Display) -> Self {
        Self::in_file(file, format_args!("{path}: {cause}"))
    }

    pub fn report(&self) {
        // There is nowhere to say that this failed.
        let _ = writeln!(anstream::stderr(), "{REMOVED}serde-hdf5:{REMOVED:#} {self}");
    }
}

/// What an error says after its file and its path.
pub fn cause(error: &serde_hdf5::Error) -> String {
    let (text, file) = (error.to_string(), error.file().unwrap_or(Path::new("")).to_string_lossy());
    let after = |text: &str, part: &str| text.strip_prefix(&format!("{}: ", Escaped(part))).unwrap_or(text).to_owned();
    with_flags(after(&after(&text, &file), error.path()))
}

fn with_flags(text: String) -> String {
    REMEDIES.iter().fold(text, |text, (option, flag)| text.replace(option, flag))
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Library(error) => Escaped(&with_flags(error.to_string())).fmt(f),
            Self::Output(cause) => write!(f, "the output cannot be written: {cause}"),
            Self::Other(text) => Escaped(text).fmt(f),
        }
    }
}

impl From<serde_hdf5::Error> for Failure {
    fn from(error: serde_hdf5::Error) -> Self {
        Self::Library(error)
    }
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self::Output(cause)
    }
}
