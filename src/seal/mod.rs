//! The checksums by which a file notices its own damage.
//!
//! A seal is a trailer beyond the end that the HDF5 superblock declares, with a checksum for each
//! block of the data:
//!
//! ```text
//! | HDF5 data | zeros, as room to grow | table of checksums | footer |
//! ```
//!
//! libhdf5 cuts a file back to its declared end whenever it has had it open for writing. So an edit in
//! another tool takes the seal off, while damage leaves it in place and is caught.
//!
//! In a file that is being edited, the seal is a part of each generation that the
//! [journal](crate::journal) keeps. `docs/format.md` specifies the bytes.
//!
//! | Module | Job |
//! |---|---|
//! | `checksums` | the checksums of a file's blocks, and how they follow a change |
//! | `footer`, `table` | what is stored, and reading it as it is needed |
//! | `blocks` | comparing some blocks with their checksums |
//! | `open` | which seal a file has, and what the settings make of that |
//! | `reader` | a source whose every read is checked |
//! | `writer` | a store that keeps the checksums of what is written to it |
//! | `store` | that store or a plain one, as the settings say |
//! | `suspects` | where one changed byte would explain a broken seal |
//! | `old` | the seal that was one digest of the whole file |

#![forbid(unsafe_code)]

mod blocks;
mod checksums;
mod footer;
mod old;
mod open;
mod reader;
#[cfg(saving)]
mod store;
mod suspects;
mod table;
#[cfg(all(test, saving))]
mod tests;
#[cfg(saving)]
mod writer;

pub(crate) use checksums::Checksums;
pub(crate) use open::{Seal, checked_last_commit_of, with_checks};
#[cfg(saving)]
pub(crate) use store::DataStore;
pub(crate) use suspects::{Finding, examine};

use std::fmt::Display;

use crate::base::error::{Error, error};

fn broken(reason: impl Display) -> Error {
    let error = error!(
        Seal,
        "the seal is broken: {reason}; `Options::seal(false)` reads the file as it is"
    );
    error.with_remedy("Options::seal(false)")
}
