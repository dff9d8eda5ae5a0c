//! A target as a sequence: starting it, adding rows to it and taking them off.

use std::ops::Range;

use serde::Serialize;

use super::{MemberRole, Target, count_elements};
use crate::base::error::{Result, bail};
use crate::column::View;
use crate::format::names;
use crate::format::version::FormatVersion;
use crate::h5::Editor;
use crate::layout::{self, Host};
use crate::options::Options;
use crate::parse::{Object, ObjectKind, Placement};

/// How a member that is to be a sequence is stored.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::archive) enum SequenceForm {
    Missing,
    /// It has no rows, and no room for any.
    Empty,
    /// We have saved it whole, so it must be written again to change its length.
    Fixed,
    /// A group that has a member for each element.
    Groups,
    /// Anything else. If it cannot grow after all, the attempt says why.
    Growable,
}

impl Target {
    pub(in crate::archive) fn sequence_form(&self) -> Result<SequenceForm> {
        let Some(object) = self.object()? else {
            return self.form_without_object();
        };
        if object.has_attribute(names::SAFETENSORS_DTYPE)? {
            bail!(
                Unsupported,
                "8-bit floats that were imported from safetensors can only be replaced as a whole"
            );
        }
        let is_ours = self.is_ours() || object.has_attribute(names::INNER_FILETYPE)?;
        if is_ours && layout::is_sequence_of_groups(&object)? {
            return Ok(SequenceForm::Groups);
        }
        let is_dataset = object.kind() == ObjectKind::Dataset;
        if !is_dataset && !object.has_attribute(names::ROWS)? {
            return Ok(SequenceForm::Growable);
        }
        let Some(dataset) = layout::first_dataset(&object)? else {
            return Ok(SequenceForm::Growable);
        };

        let Some(&rows) = dataset.extent.shape.first() else {
            return Ok(SequenceForm::Growable);
        };
        let is_in_one_piece = matches!(
            dataset.placement(),
            Placement::Compact(_) | Placement::Contiguous(_)
        );
        let is_full = dataset.chunk().is_some() && dataset.extent.max[0] == Some(rows);
        Ok(if is_dataset && is_in_one_piece && rows == 0 {
            SequenceForm::Empty
        } else if is_ours && (is_in_one_piece || is_full) {
            SequenceForm::Fixed
        } else {
            SequenceForm::Growable
        })
    }

    fn form_without_object(&self) -> Result<SequenceForm> {
        if !self.exists()? {
            return Ok(SequenceForm::Missing);
        }
        if !self.group.has_attribute(&self.name)? {
            return Ok(SequenceForm::Growable);
        }
        let group = self.group.parsed()?;
        Ok(match group.attribute(&self.name)?.extent.shape.first() {
            Some(0) => SequenceForm::Empty,
            Some(_) if self.is_ours() => SequenceForm::Fixed,
            _ => SequenceForm::Growable,
        })
    }

    /// Adds rows to the sequence that is here.
    pub(in crate::archive) fn append(&self, rows: View<'_>, options: &Options) -> Result<()> {
        self.check_is_no_attribute()?;
        layout::append(rows, &self.group, &self.name, options)
    }

    /// Cuts the sequence that is here back to so many rows.
    pub(in crate::archive) fn truncate(&self, rows: usize) -> Result<()> {
        layout::truncate(self.open()?, rows)
    }

    fn open(&self) -> Result<Editor> {
        self.check_is_no_attribute()?;
        match self.group.member(&self.name)? {
            Some(sequence) => Ok(sequence),
            None => bail!(NotFound, "a soft link leads nowhere"),
        }
    }

    fn check_is_no_attribute(&self) -> Result<()> {
        if !self.group.has_link(&self.name)? {
            bail!(Unsupported, "an attribute cannot grow or shrink");
        }
        Ok(())
    }

    /// Starts a sequence that can grow, where there is nothing or an empty sequence that cannot.
    pub(in crate::archive) fn start_sequence(
        &self,
        rows: View<'_>,
        options: &Options,
    ) -> Result<()> {
        self.check_is_not_a_second_variant()?;
        self.replace_sequence(|group, name| match self.object()? {
            Some(empty) => layout::append_in_place_of(&empty, rows, group, name, options),
            None => layout::append(rows, group, name, options),
        })
    }

    /// Has `write` make a sequence in the given group and under the given name, and moves it here.
    pub(in crate::archive) fn replace_sequence(
        &self,
        write: impl FnOnce(&Editor, &str) -> Result<()>,
    ) -> Result<()> {
        self.with_stage(|spare| {
            write(&self.group, spare)?;
            let Some(sequence) = self.group.member(spare)? else {
                bail!(Unsupported, "the sequence has no rows that show their type");
            };
            if self.name == Editor::ITSELF {
                self.clear_root(Some(spare))?;
                return self.move_into_root(&sequence, spare);
            }
            // A plain dataset needs no markers, and so need not say whose it is.
            if self.host == Host::Foreign
                && sequence.has_attribute(names::ROWS)?
                && !sequence.has_attribute(names::INNER_FILETYPE)?
            {
                sequence
                    .as_builder()
                    .write_text_attribute(names::INNER_FILETYPE, FormatVersion::V1.filetype())?;
            }
            self.keep_position()?;
            self.remove_value()?;
            self.group.move_link(spare, &self.group, &self.name)
        })
    }

    /// Makes the root, which has been cleared, the sequence that is its member `spare`.
    fn move_into_root(&self, sequence: &Editor, spare: &str) -> Result<()> {
        let parsed: Object = sequence.parsed()?;
        let has_reserved_name = sequence.has_member(names::FILETYPE)?;
        if parsed.kind() != ObjectKind::Group || has_reserved_name {
            bail!(
                Unsupported,
                "these rows cannot grow as the whole file; save them as a field of a struct"
            );
        }
        let links = parsed.link_names()?;
        for attribute in parsed.attributes()? {
            self.group.replace_attribute(&attribute, &parsed)?;
        }
        for link in links {
            sequence.move_link(&link, &self.group, &link)?;
        }
        self.group.remove_spare_link(spare)
    }

    /// Adds elements to a sequence that has a member for each. `path` is that of the sequence.
    ///
    /// `check` gets the position of each once it has been added. It returns the version of the format
    /// that they need.
    pub(in crate::archive) fn push_elements<T: Serialize>(
        &self,
        elements: impl Iterator<Item = T>,
        path: &str,
        options: &Options,
        check: impl Fn(usize) -> Result<()>,
    ) -> Result<FormatVersion> {
        let sequence = self.open()?;
        let options = options.below(1)?;
        let mut version = FormatVersion::V1;
        for (index, element) in (count_elements(&sequence)?..).zip(elements) {
            let path = format!("{}/{index}", path.trim_end_matches('/'));
            let needed = self
                .element(&sequence, index)?
                .put(&element, &path, &options)?;
            check(index)?;
            version = version.max(needed);
        }
        Ok(version)
    }

    /// Removes the last elements of such a sequence.
    pub(in crate::archive) fn pop_elements(&self, indices: Range<usize>) -> Result<()> {
        let sequence = self.open()?;
        for index in indices.rev() {
            self.element(&sequence, index)?.remove()?;
        }
        Ok(())
    }

    fn element(&self, sequence: &Editor, index: usize) -> Result<Self> {
        Ok(Self {
            group: sequence.share()?,
            name: index.to_string(),
            host: Host::Ours,
            role: MemberRole::Other,
            references: self.references.clone(),
        })
    }
}
