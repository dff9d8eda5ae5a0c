//! Why a command could not do its job.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::Path;

use serde_hdf5::Error;

use crate::cli::terminal::{REMOVED, TerminalSafe};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub enum Failure {
    Library(Error),
    /// The output could not be written.
    Output(io::Error),
    Other(String),
}

impl Failure {
    /// A failure that concerns a whole file.
    pub fn in_file(file: &Path, cause: impl Display) -> Self {
        Self::Other(format!("{}: {cause}", file.display()))
    }

    /// A failure that concerns the value at `path` in a file.
    pub fn at(file: &Path, path: &str, cause: impl Display) -> Self {
        Self::in_file(file, format_args!("{path}: {cause}"))
    }

    /// Prints it to standard error.
    pub fn report(&self) {
        // If even this fails, there is nowhere left to say so.
        let _ = writeln!(anstream::stderr(), "{REMOVED}serde-hdf5:{REMOVED:#} {self}");
    }
}

/// The flag of this program that stands for a setting of the library.
fn flag_for(setting: &str) -> Option<&'static str> {
    let flag = match setting {
        "Options::max_bytes" => "--max-bytes",
        "Options::max_objects" => "--max-objects",
        "Options::max_depth" => "--max-depth",
        "Options::external_files" => "--external-files",
        "ExternalFiles::Anywhere" => "--external-files anywhere",
        "Options::filter_plugins" => "--filter-plugins",
        "Options::library_filters" => "--no-library-filters",
        "Options::seal(false)" => "--ignore-seal",
        "Options::unwritten_as_zeros" => "--unwritten-as-zeros",
        _ => return None,
    };
    Some(flag)
}

/// An error's message for a terminal. Where it recommends a setting, it names our flag instead.
pub fn cause(error: &Error) -> String {
    let mut message = TerminalSafe(error.message()).to_string();
    // The advice comes last. An earlier match could be a name from the file.
    if let Some(setting) = error.remedy()
        && let Some(flag) = flag_for(setting)
        && let Some(start) = message.rfind(setting)
    {
        message.replace_range(start..start + setting.len(), flag);
    }
    message
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Library(error) => {
                if let Some(file) = error.file() {
                    write!(f, "{}: ", TerminalSafe(&file.to_string_lossy()))?;
                }
                if error.path() != "/" {
                    write!(f, "{}: ", TerminalSafe(error.path()))?;
                }
                f.write_str(&cause(error))
            }
            Self::Output(cause) => write!(f, "the output cannot be written: {cause}"),
            Self::Other(text) => TerminalSafe(text).fmt(f),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Library(error)
    }
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self::Output(cause)
    }
}
