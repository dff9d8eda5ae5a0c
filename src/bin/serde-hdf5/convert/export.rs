//! From HDF5 to the other formats, refusing what their writers would pass over.

use std::io::BufWriter;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::Serialize;
use serde_hdf5::shogun::{self, Era};
use serde_hdf5::{Archive, Entry, EntryKind, Options, Value, dgl, recordio, safetensors, systemds, to_value};

use super::{Arguments, Format};
use crate::failure::{Failure, Result, cause};
use crate::json::Json;
use crate::reading::BLOCK;

/// Shogun gives it to every object, and it is no part of the value.
const SHOGUN_BOOKKEEPING: &str = "version_parameter";
/// What a value from Shogun carries so that it can go back.
const SHOGUN_ATTRIBUTES: [&str; 6] =
    ["structure", "primitive", "rank", "container_type", "vec_index", SHOGUN_BOOKKEEPING];

struct Export<'a> {
    arguments: &'a Arguments,
    target: &'static str,
}

/// `hdf5` is the input, or what it has been converted to.
pub fn run(arguments: &Arguments, hdf5: &Path, to: Format, options: &Options) -> Result<()> {
    let output = &arguments.output;
    let target = match to {
        Format::Hdf5 => unreachable!("that is an import"),
        Format::Safetensors => return Ok(safetensors::export(hdf5, output, options)?),
        Format::Json => return json(&options.open(hdf5)?, arguments),
        Format::Shogun => "Shogun",
        Format::Systemds => "SystemDS",
        Format::Dgl => "DGL",
        Format::Mxnet => "MXNet",
    };
    let (export, archive) = (Export { arguments, target }, options.open(hdf5)?);
    if safetensors::metadata(&archive)?.is_some_and(|metadata| !metadata.is_empty()) {
        return Err(export.refuse("/", "the metadata of a safetensors file"));
    }
    let root = archive.entry("")?;
    match to {
        Format::Shogun => {
            export.shogun_holds(&root)?;
            let era = if arguments.old_shogun { Era::Old } else { Era::New };
            Ok(shogun::to_file(output, &root.get::<Value>()?, era)?)
        }
        Format::Systemds => export.systemds(&root),
        Format::Dgl if root.entry("graphs").is_ok_and(|graphs| !is_array(&graphs)) => {
            Ok(dgl::write(output, &export.whole(&root)?)?)
        }
        Format::Dgl => Ok(dgl::write_tensors(output, &export.whole(&root)?)?),
        _ => {
            export.mxnet_holds(&root)?;
            Ok(recordio::export(hdf5, output, arguments.index.as_deref(), options).map(drop)?)
        }
    }
}

/// An empty list is stored as an empty array, and is not meant as one.
fn is_array(entry: &Entry<'_>) -> bool {
    entry.element_type().is_some() && entry.shape() != Some(vec![0])
}

fn json(archive: &Archive, Arguments { input, output, .. }: &Arguments) -> Result<()> {
    let write = || {
        // As a save does: through a symbolic link, and with the permissions of the old file.
        let (target, old) = (output.canonicalize().or_else(|_| std::path::absolute(output))?, output.metadata().ok());
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(Failure::in_file(output, "this is not a regular file, and is not replaced"));
        }
        let staged = tempfile::Builder::new()
            .prefix(".serde-hdf5-")
            .suffix(".tmp")
            .permissions(old.map_or_else(|| PermissionsExt::from_mode(0o666), |old| old.permissions()))
            .tempfile_in(target.parent().unwrap_or(&target))?;
        let mut json = Json::new(BufWriter::new(staged.as_file()), input, true);
        json.root(&archive.entry("")?, safetensors::metadata(archive)?).and_then(|()| json.finish())?;
        staged.as_file().sync_all()?;
        Ok(staged.persist(target).map(drop).map_err(|failure| failure.error)?)
    };
    write()
        .map_err(|failure| if let Failure::Output(cause) = failure { Failure::in_file(output, cause) } else { failure })
}

impl Export<'_> {
    fn refuse(&self, path: &str, what: &str) -> Failure {
        Failure::at(&self.arguments.input, path, format_args!("{} cannot hold {what}", self.target))
    }

    fn bare(&self, entry: &Entry<'_>) -> Result<()> {
        match entry.attributes()?.iter().find(|attribute| attribute.name() != SHOGUN_BOOKKEEPING) {
            Some(attribute) => Err(self.refuse(attribute.path(), "this attribute")),
            None if entry.type_name().is_some() || entry.version().is_some() => {
                Err(self.refuse(entry.path(), "the name or version of a type"))
            }
            None => Ok(()),
        }
    }

    /// Loads a type, and fails if it has no place for something, which serde would ignore.
    fn whole<T: Serialize + serde::de::DeserializeOwned>(&self, entry: &Entry<'_>) -> Result<T> {
        let loaded = entry.get()?;
        self.is_kept(entry, &to_value(&loaded)?).map(|()| loaded)
    }

    fn is_kept(&self, entry: &Entry<'_>, kept: &Value) -> Result<()> {
        self.bare(entry)?;
        if !matches!(kept, Value::Struct(_) | Value::Sequence(_)) || entry.element_type().is_some() {
            return Ok(());
        }
        entry.members()?.try_for_each(|member| {
            let member = member?;
            let kept = kept.get(member.path().rsplit('/').next().unwrap_or_default());
            self.is_kept(&member, kept.ok_or_else(|| self.refuse(member.path(), "this member"))?)
        })
    }

    fn shogun_holds(&self, entry: &Entry<'_>) -> Result<()> {
        if let Some(other) = entry.attributes()?.iter().find(|found| !SHOGUN_ATTRIBUTES.contains(&found.name())) {
            return Err(self.refuse(other.path(), "this attribute"));
        } else if entry.version().is_some() {
            return Err(self.refuse(entry.path(), "the version of a type"));
        } else if !matches!(entry.kind(), EntryKind::Struct | EntryKind::Sequence) {
            return Ok(());
        }
        entry.members()?.try_for_each(|member| self.shogun_holds(&member?))
    }

    fn systemds(&self, root: &Entry<'_>) -> Result<()> {
        self.bare(root)?;
        let members = if root.kind() == EntryKind::Struct { root.members()?.take(2).collect() } else { Ok(Vec::new()) };
        let [matrix] = &members?[..] else { return Err(self.refuse("/", "anything but one matrix with a name")) };
        let (Some(&[rows, cols]), Some(_)) = (matrix.shape().as_deref(), matrix.element_type()) else {
            return Err(self.refuse(matrix.path(), "anything but a 2-D array of numbers"));
        };
        if matrix.element_type() == Some(serde_hdf5::ElementType::F80) {
            return Err(self.refuse(matrix.path(), "long doubles"));
        }
        self.bare(matrix)?;
        let mut writer = systemds::Writer::create(&self.arguments.output, matrix.name(), rows, cols)?;
        for block in matrix.blocks(BLOCK)? {
            let values = block?.into_vec::<f64>();
            writer.write(&values.map_err(|error| Failure::at(&self.arguments.input, matrix.path(), cause(&error)))?)?;
        }
        Ok(writer.finish()?)
    }

    fn mxnet_holds(&self, root: &Entry<'_>) -> Result<()> {
        for member in root.members()? {
            let member = member?;
            self.bare(&member)?;
            match member.name() {
                "keys" if self.arguments.index.is_none() => {
                    return Err(self.refuse(member.path(), "keys without an index file; `--index` names one"));
                }
                "recordio" | "records" | "keys" => {}
                _ => return Err(self.refuse(member.path(), "this member")),
            }
        }
        // The rows of a table have the same fields.
        let Some(first) = root.entry("records")?.members()?.next().transpose()? else { return Ok(()) };
        match root.entry("recordio")?.get()? {
            recordio::Content::Image => self.whole::<recordio::ImageRecord>(&first).map(drop),
            _ => self.is_kept(&first, &Value::Struct([("payload".into(), Value::Unit)].into())),
        }
    }
}
