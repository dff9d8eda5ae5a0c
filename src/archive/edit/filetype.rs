//! Keeping a file's `filetype` true when an edit adds what only a later format can hold.

use crate::archive::Archive;
use crate::base::error::Result;
use crate::format::names;
use crate::format::text_attribute;
use crate::format::version::FormatVersion;
use crate::h5::Editor;

impl Archive {
    /// Raises the version on each object that names one, from the root down to `path`.
    pub(super) fn raise_format_version(&self, path: &str, needed: FormatVersion) -> Result<()> {
        if needed == FormatVersion::V1 {
            return Ok(());
        }
        let mut object = Editor::open(self.editing()?.file()?, &self.root()?)?;
        raise(&object, names::FILETYPE, needed)?;
        for name in names::segments(path) {
            // A name is escaped in our own layout, and stored as it is in any other.
            let mut member = object.member(&names::escape_in_root(&name))?;
            if member.is_none() && names::is_valid_in_hdf5(&name) {
                member = object.member(&name)?;
            }
            let Some(member) = member else {
                break;
            };
            raise(&member, names::INNER_FILETYPE, needed)?;
            object = member;
        }
        Ok(())
    }
}

fn raise(object: &Editor, marker: &str, needed: FormatVersion) -> Result<()> {
    let filetype = text_attribute(&object.parsed()?, marker)?.unwrap_or_default();
    if FormatVersion::named(&filetype)?.is_some_and(|version| version < needed) {
        object.remove_attribute(marker)?;
        let builder = object.as_builder();
        builder.write_text_attribute(marker, needed.filetype())?;
    }
    Ok(())
}
