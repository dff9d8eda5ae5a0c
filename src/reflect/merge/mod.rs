//! Changing a value in place to what a file holds, as far as the two have the same parts.
//!
//! The value is walked twice, by the same code. The first walk goes through the file beside it. It
//! loads each part that is to be replaced, and changes nothing. The second walk moves those parts
//! in, and reads nothing. So an error leaves the value as it was, and the only extra memory is one
//! copy of what is loaded.
//!
//! | Module | Job |
//! |---|---|
//! | `part`, `members`, `keys`, `long_map`, `renames` | the file's side: its values, under the names that they are to have |
//! | `slot`, `staged` | one step of a walk, and what the first walk leaves for the second |
//! | `derived`, `containers`, `shared` | the way into a type that lets its parts be reached |
//! | `hand_written`, `rebuild`, `compare`, `discard` | any other type, which is serialized and then built anew |
//! | `path` | where a part is, for reports and errors |

mod compare;
mod containers;
mod derived;
mod discard;
mod hand_written;
mod keys;
mod long_map;
mod members;
mod part;
mod path;
mod rebuild;
mod renames;
mod shared;
mod slot;
mod staged;

pub use containers::Container;
pub use derived::{Field, Tagging};
pub use slot::{MergeParts, Slot, Verdict};

use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::part::Part;
use self::path::Path;
use self::shared::SharedChanges;
use self::staged::Staged;
use super::Reflect;
use crate::base::error::{Error, Result, error};
use crate::node::Cursor;
use crate::options::Options;

/// How a file is merged into a value.
#[derive(Clone, Debug, Default)]
pub(crate) struct MergeSettings {
    pub options: Options,
    /// Each is a path in the file, and the path in the value that it stands for.
    pub renames: Vec<(String, String)>,
    pub skips_wrong_shapes: bool,
}

/// Where a file and a value did not match. A path stands for all that is below it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadReport {
    /// The parts of the value that the file does not have, by their paths in the value.
    pub missing: Vec<String>,
    /// The parts of the file that the value has no place for, by their paths in the file.
    pub unused: Vec<String>,
    /// The arrays that have another shape in the file, by their paths in the value. See
    /// [`LoadInto::skip_wrong_shapes`](crate::LoadInto::skip_wrong_shapes).
    pub skipped: Vec<String>,
}

/// Merges the stored value at `root` into `value`.
pub(crate) fn merge<T>(root: Cursor, value: &mut T, settings: &MergeSettings) -> Result<LoadReport>
where
    T: Reflect + Serialize + DeserializeOwned + 'static,
{
    let (stored, displaced) = renames::apply(Part::root(root), &settings.renames)?;
    let mut read = || -> Result<(Merge, Staged)> {
        let mut merge = Merge::new(Rc::new(settings.clone()));
        let mut staged = Staged::default();
        Slot::reading(&mut merge, &mut staged, stored.clone())?.merge(value, T::merge_parts)?;
        Ok((merge, staged))
    };
    let (mut merge, mut staged) = read()?;
    if merge.shared.has_come_late {
        // By now the file's holders all know the value's own handles.
        drop((merge, staged));
        (merge, staged) = read()?;
    }

    let mut report = merge.report;
    report.unused.extend(displaced);
    merge.shared.strike_found_holders(&mut report.missing);
    if !merge.has_loaded && report.skipped.is_empty() && report != LoadReport::default() {
        return Err(nothing_matches(&report));
    }

    merge.shared.apply()?;
    Slot::writing(&mut staged).merge(value, T::merge_parts)?;
    Ok(report)
}

/// What the first walk has found so far.
struct Merge {
    settings: Rc<MergeSettings>,
    report: LoadReport,
    has_loaded: bool,
    shared: SharedChanges,
}

impl Merge {
    fn new(settings: Rc<MergeSettings>) -> Self {
        Self {
            settings,
            report: LoadReport::default(),
            has_loaded: false,
            shared: SharedChanges::default(),
        }
    }

    fn add_report(&mut self, report: LoadReport) {
        self.report.missing.extend(report.missing);
        self.report.unused.extend(report.unused);
        self.report.skipped.extend(report.skipped);
    }

    /// Notes an array of another shape, or fails if those are not to be skipped.
    fn skip(&mut self, shapes: &compare::Shapes, stored: &Part, path: &Path) -> Result<()> {
        if self.settings.skips_wrong_shapes {
            self.report.skipped.push(path.to_string());
            return Ok(());
        }
        let error = error!(
            Mismatch,
            "expected the shape {:?}, found {:?}; \
             `LoadInto::skip_wrong_shapes` keeps the value's own",
            shapes.own,
            shapes.stored
        );
        Err(stored.blame(error.with_remedy("LoadInto::skip_wrong_shapes")))
    }
}

fn nothing_matches(report: &LoadReport) -> Error {
    let error = error!(
        NotFound,
        "no part of the file matches a part of the value: the value wants {}, and the file has {}; \
         `LoadInto::rename` gives the file's paths other names",
        some_of(&report.missing),
        some_of(&report.unused)
    );
    error.with_remedy("LoadInto::rename")
}

fn some_of(paths: &[String]) -> String {
    const SHOWN: usize = 3;
    match paths.len() {
        0 => "nothing".to_owned(),
        1..=SHOWN => paths.join(", "),
        len => format!("{} and {} more", paths[..SHOWN].join(", "), len - SHOWN),
    }
}
