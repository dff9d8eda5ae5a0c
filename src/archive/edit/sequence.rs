//! A target as a sequence: starting it, adding rows to it and taking them off.

use std::ops::Range;

use super::target::{MemberRole, Target};
use super::unlink::unlink;
use crate::base::error::{Result, bail};
use crate::column::View;
use crate::format::GroupKind;
use crate::format::names::{self, Beside};
use crate::format::version::FormatVersion;
use crate::h5::Editor;
use crate::layout::{self, Host, Sequence};
use crate::options::Options;
use crate::parse::{Dataset, Object, ObjectKind, Placement};

/// How a member that is to be a sequence is stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SequenceForm {
    Missing,
    /// It has no rows, and no room for any.
    Empty,
    /// It is an attribute, or sparse vectors by reference. Those are written again as columns.
    Fixed,
    /// A group that has a member for each element.
    Groups,
    /// Anything else, and whose layout it has. If it cannot change after all, the attempt says why.
    Columns(Host),
}

impl Target {
    pub(super) fn sequence_form(&self) -> Result<SequenceForm> {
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
        let columns = SequenceForm::Columns(if is_ours { Host::Ours } else { Host::Foreign });
        if object.kind() != ObjectKind::Dataset {
            return Ok(columns);
        }
        let has_dims = object.has_attribute(names::DIM)?;
        let dataset = Dataset::without_sources(object, None)?;
        let is_in_one_piece = matches!(
            dataset.placement(),
            Placement::Compact(_) | Placement::Contiguous(_)
        );
        Ok(match dataset.extent.shape.first() {
            Some(0) if is_in_one_piece => SequenceForm::Empty,
            Some(_) if is_ours && has_dims => SequenceForm::Fixed,
            _ => columns,
        })
    }

    fn form_without_object(&self) -> Result<SequenceForm> {
        if !self.exists()? {
            return Ok(SequenceForm::Missing);
        }
        if !self.group.has_attribute(&self.name)? {
            return Ok(SequenceForm::Columns(self.host));
        }
        let group = self.group.parsed()?;
        Ok(match group.attribute(&self.name)?.extent.shape.first() {
            Some(0) => SequenceForm::Empty,
            Some(_) if self.is_ours() => SequenceForm::Fixed,
            _ => SequenceForm::Columns(self.host),
        })
    }

    /// Runs a change on the columns that are here. `host` says whose layout they have.
    pub(super) fn change_columns(
        &self,
        host: Host,
        options: &Options,
        change: impl FnOnce(Sequence<'_>) -> Result<()>,
    ) -> Result<()> {
        self.check_is_no_attribute()?;
        change(Sequence {
            group: &self.group,
            name: &self.name,
            is_field: matches!(self.role, MemberRole::Field),
            host,
            unlink: &|group, name| unlink(group, name, self.host, &self.references),
            options,
        })
    }

    pub(super) fn open(&self) -> Result<Editor> {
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
    pub(super) fn start_sequence(&self, rows: View<'_>, options: &Options) -> Result<()> {
        self.check_is_not_a_second_variant()?;
        self.replace_sequence(options, |sequence| match self.object()? {
            Some(empty) => sequence.start_in_place_of(&empty, rows),
            None => sequence.append(rows),
        })
    }

    /// Has `write` create a sequence under a spare name, and moves that here.
    pub(super) fn replace_sequence(
        &self,
        options: &Options,
        write: impl FnOnce(Sequence<'_>) -> Result<()>,
    ) -> Result<()> {
        self.with_stage(|spare| {
            write(Sequence {
                group: &self.group,
                name: spare,
                is_field: false,
                host: Host::Ours,
                unlink: &Editor::remove_link,
                options,
            })?;
            let Some(sequence) = self.group.member(spare)? else {
                bail!(Unsupported, "the sequence has no rows that show their type");
            };
            if self.name == Editor::ITSELF {
                self.clear_root(Some(spare))?;
                return self.move_into_root(&sequence, spare);
            }
            // A plain dataset in the place of another tool's is still that tool's.
            if self.host == Host::Foreign
                && (sequence.has_attribute(names::ROWS)? || !self.exists()?)
                && !sequence.has_attribute(names::INNER_FILETYPE)?
            {
                sequence
                    .as_builder()
                    .write_text_attribute(names::INNER_FILETYPE, FormatVersion::V1.filetype())?;
            }
            self.keep_position()?;
            self.remove_value()?;
            self.move_from(spare, &self.name)
        })
    }

    /// Renames a member of the group, along with the targets of its references.
    fn move_from(&self, spare: &str, name: &str) -> Result<()> {
        let targets = Beside::Referenced.of(spare);
        if self.group.has_link(&targets)? {
            self.group
                .move_link(&targets, &self.group, &Beside::Referenced.of(name))?;
        }
        self.group.move_link(spare, &self.group, name)
    }

    /// Makes the root, which has been cleared, the sequence that is its member `spare`.
    fn move_into_root(&self, sequence: &Editor, spare: &str) -> Result<()> {
        let parsed: Object = sequence.parsed()?;
        let has_reserved_name = sequence.has_member(names::FILETYPE)?;
        if parsed.kind() != ObjectKind::Group || has_reserved_name {
            let root = self.group.as_builder();
            root.write_text_attribute(names::KIND, GroupKind::Value.name())?;
            return self.move_from(spare, names::VALUE);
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

    /// Removes the last elements of a sequence that has a member for each.
    pub(super) fn pop_elements(&self, indices: Range<usize>) -> Result<()> {
        let sequence = self.open()?;
        for index in indices.rev() {
            self.element(&sequence, index)?.remove()?;
        }
        Ok(())
    }

    /// An element of such a sequence, which has been opened.
    pub(super) fn element(&self, sequence: &Editor, index: usize) -> Result<Self> {
        Ok(Self {
            group: sequence.share()?,
            name: index.to_string(),
            host: Host::Ours,
            role: MemberRole::Other,
            references: self.references.clone(),
        })
    }
}
