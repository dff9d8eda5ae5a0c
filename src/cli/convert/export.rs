//! From HDF5 to the other formats, refusing what their writers would pass over.

use std::io::BufWriter;
use std::path::Path;

use serde_hdf5::shogun::{self, Era};
use serde_hdf5::{
    Archive, Entry, EntryKind, ErrorKind, Value, dgl, recordio, safetensors, systemds, to_value,
};

use super::Conversion;
use super::file_format::FileFormat;
use crate::cli::failure::{Failure, Result, cause};
use crate::cli::json::{Inexact, JsonWriter};
use crate::cli::preview::last_segment;
use crate::cli::reading::BLOCK_LEN;
use crate::cli::scalar::is_long_double;

/// Shogun gives this attribute to every object, and it is no part of the value.
const SHOGUN_BOOKKEEPING: &str = "version_parameter";

impl Conversion<'_> {
    /// Writes the output from `hdf5`, which is the input or what the input has been converted to.
    pub(super) fn export(&self, hdf5: &Path) -> Result<()> {
        let archive = self.reading.open(hdf5)?;
        let path = self.arguments.path.as_deref().unwrap_or_default();
        self.bar.set_total(archive.entry(path)?.reserve_all()?);

        match self.to {
            FileFormat::Hdf5 => unreachable!("writing HDF5 is an import"),
            FileFormat::Safetensors => {
                let output = &self.arguments.output;
                safetensors::export_entry(&archive.entry(path)?, output, &self.reading)?;
                Ok(())
            }
            FileFormat::Json => self.export_json(&archive),
            FileFormat::Shogun => self.export_shogun(&self.root_without_metadata(&archive)?),
            FileFormat::Systemds => self.export_systemds(&self.root_without_metadata(&archive)?),
            FileFormat::Dgl => self.export_dgl(&self.root_without_metadata(&archive)?),
            FileFormat::Mxnet => self.export_mxnet(&self.root_without_metadata(&archive)?, hdf5),
        }
    }

    fn export_json(&self, archive: &Archive) -> Result<()> {
        let input = &self.arguments.input;
        let output = &self.arguments.output;
        let written = self.reading.replace_file(output, |file| {
            let mut json = JsonWriter::new(BufWriter::new(file), input, Inexact::Refuse);
            json.whole_file(archive)?;
            json.finish()
        });
        match written {
            Err(Failure::Output(cause)) => Err(Failure::in_file(output, cause)),
            result => result,
        }
    }

    fn export_shogun(&self, root: &Entry<'_>) -> Result<()> {
        let era = if self.arguments.old_shogun {
            Era::Old
        } else {
            Era::New
        };
        match shogun::to_file(&self.arguments.output, &root.get::<Value>()?, era) {
            // The path of what cannot be held is one in the input.
            Err(error) if error.kind() == ErrorKind::Unsupported => Err(Failure::at(
                &self.arguments.input,
                error.path(),
                cause(&error),
            )),
            written => Ok(written?),
        }
    }

    fn export_systemds(&self, root: &Entry<'_>) -> Result<()> {
        self.check_is_bare(root)?;
        let Some(matrix) = only_member(root)? else {
            return Err(self.cannot_hold("/", "anything but one matrix with a name"));
        };
        let path = matrix.path();
        let shape = matrix.shape().unwrap_or_default();
        let (&[rows, cols], Some(element_type)) = (&shape[..], matrix.element_type()) else {
            return Err(self.cannot_hold(path, "anything but a 2-D array of numbers"));
        };
        if is_long_double(element_type) {
            return Err(self.cannot_hold(path, "long doubles"));
        }
        self.check_is_bare(&matrix)?;

        let output = &self.arguments.output;
        let mut writer = systemds::Writer::create(output, matrix.name(), rows, cols)?;
        for block in matrix.blocks(BLOCK_LEN)? {
            match block?.into_vec::<f64>() {
                Ok(values) => writer.write(&values)?,
                Err(error) => return Err(Failure::at(&self.arguments.input, path, cause(&error))),
            }
        }
        Ok(writer.finish()?)
    }

    fn export_dgl(&self, root: &Entry<'_>) -> Result<()> {
        let output = &self.arguments.output;
        if !has_graphs(root) {
            let tensors = root.get()?;
            self.check_tensors_are_kept(root, &tensors)?;
            return Ok(dgl::write_tensors(output, &tensors)?);
        }

        let file: dgl::GraphFile = root.get()?;
        self.check_is_bare(root)?;
        for member in root.members()? {
            let member = member?;
            match member.name() {
                "graphs" => self.check_graphs_are_kept(&member, &file.graphs)?,
                "labels" => self.check_tensors_are_kept(&member, &file.labels)?,
                _ => return Err(self.cannot_hold(member.path(), "this member")),
            }
        }
        Ok(dgl::write(output, &file)?)
    }

    fn check_graphs_are_kept(&self, list: &Entry<'_>, graphs: &[dgl::HeteroGraph]) -> Result<()> {
        self.check_is_bare(list)?;
        for (entry, graph) in list.members()?.zip(graphs) {
            self.check_is_kept(&entry?, &to_value(graph)?)?;
        }
        Ok(())
    }

    fn check_tensors_are_kept(&self, group: &Entry<'_>, tensors: &dgl::Tensors) -> Result<()> {
        self.check_is_bare(group)?;
        for member in group.members()? {
            let member = member?;
            if !tensors.contains_key(member.name()) {
                return Err(self.cannot_hold(member.path(), "this member"));
            }
            self.check_is_bare(&member)?;
        }
        Ok(())
    }

    fn export_mxnet(&self, root: &Entry<'_>, hdf5: &Path) -> Result<()> {
        self.check_mxnet_holds(root)?;
        let index = self.arguments.index.as_deref();
        recordio::export(hdf5, &self.arguments.output, index, &self.reading)?;
        Ok(())
    }

    fn check_mxnet_holds(&self, root: &Entry<'_>) -> Result<()> {
        for member in root.members()? {
            let member = member?;
            self.check_is_bare(&member)?;
            if !matches!(member.name(), "recordio" | "records" | "keys") {
                return Err(self.cannot_hold(member.path(), "this member"));
            }
            if member.name() == "keys" && self.arguments.index.is_none() {
                let what = "keys without an index file; `--index` names one";
                return Err(self.cannot_hold(member.path(), what));
            }
        }

        // All rows of a table have the same fields, so the first stands for the others.
        let Some(first) = root.entry("records")?.members()?.next() else {
            return Ok(());
        };
        let first = first?;
        if let recordio::Content::Image = root.entry("recordio")?.get()? {
            let image: recordio::ImageRecord = first.get()?;
            return self.check_is_kept(&first, &to_value(&image)?);
        }
        let raw_record = Value::Struct([("payload".into(), Value::Unit)].into());
        self.check_is_kept(&first, &raw_record)
    }

    fn cannot_hold(&self, path: &str, what: &str) -> Failure {
        let cause = format!("{} cannot hold {what}", self.to.title());
        Failure::at(&self.arguments.input, path, cause)
    }

    /// The root of a file, for a format that has no place for safetensors' metadata.
    fn root_without_metadata<'a>(&self, archive: &'a Archive) -> Result<Entry<'a>> {
        let metadata = safetensors::metadata(archive)?.unwrap_or_default();
        if !metadata.is_empty() {
            return Err(self.cannot_hold("/", "the metadata of a safetensors file"));
        }
        Ok(archive.entry("")?)
    }

    /// Fails if a value has attributes, the name of a type or a version.
    fn check_is_bare(&self, entry: &Entry<'_>) -> Result<()> {
        for attribute in entry.attributes()? {
            if attribute.name() != SHOGUN_BOOKKEEPING {
                return Err(self.cannot_hold(attribute.path(), "this attribute"));
            }
        }
        if entry.type_name().is_some() || entry.version().is_some() {
            return Err(self.cannot_hold(entry.path(), "the name or version of a type"));
        }
        Ok(())
    }

    /// Fails if `entry` has anything that is missing from `kept`. serde ignores such a member.
    fn check_is_kept(&self, entry: &Entry<'_>, kept: &Value) -> Result<()> {
        self.check_is_bare(entry)?;
        let has_members = matches!(kept, Value::Struct(_) | Value::Sequence(_));
        if !has_members || entry.element_type().is_some() {
            return Ok(());
        }
        for member in entry.members()? {
            let member = member?;
            let Some(kept_member) = kept.get(last_segment(member.path())) else {
                return Err(self.cannot_hold(member.path(), "this member"));
            };
            self.check_is_kept(&member, kept_member)?;
        }
        Ok(())
    }
}

/// The member of a group that has exactly one.
fn only_member<'a>(group: &Entry<'a>) -> Result<Option<Entry<'a>>> {
    if group.kind() != EntryKind::Struct {
        return Ok(None);
    }
    let mut members = group.members()?;
    match members.next() {
        Some(member) if members.len() == 0 => Ok(Some(member?)),
        _ => Ok(None),
    }
}

/// Whether a file holds DGL graphs. Otherwise `graphs` is missing or is the name of a tensor.
fn has_graphs(root: &Entry<'_>) -> bool {
    let Ok(graphs) = root.entry("graphs") else {
        return false;
    };
    // An empty list of graphs is stored as an empty array.
    graphs.element_type().is_none() || graphs.shape() == Some(vec![0])
}
