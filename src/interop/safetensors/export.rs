//! From HDF5 to safetensors.

use std::fmt::Display;
use std::iter::Peekable;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::TensorInfo;

use super::header::{METADATA_KEY, TensorHeader};
use super::{BLOCK_BYTES, dtype_of, element_size, metadata};
use crate::archive::{Entry, EntryKind};
use crate::base::element::{ElementType, count};
use crate::base::error::{Error, Result, error};
use crate::format::names;
use crate::interop::output::Output;
use crate::options::Options;
use crate::parse::Object;
use crate::value::Value;

/// Converts an HDF5 file of arrays and numbers to safetensors, which replaces any file at `to` only
/// once it is whole.
///
/// The names on the way to a nested array are joined by dots, as in `layers.0.weight`. A field that
/// is `None` is left out, which is how it loads as `None` again.
///
/// The options say how the HDF5 file is read, so `seal(true)` requires it to have a seal. Of them,
/// only `sync` applies to the new file, which is never compressed or sealed.
///
/// # Errors
///
/// [`Unsupported`](crate::ErrorKind::Unsupported) for whatever else the file holds, such as a
/// string, an attribute of a dataset, the name of a type, a map's entry that is `None`, or a key with
/// a dot in a nested map. [`Limit`](crate::ErrorKind::Limit) if
/// the tensors add up to more than [`Options::max_bytes`]. Both are found before anything is
/// written. Otherwise it fails as a load does, or with [`Io`](crate::ErrorKind::Io).
pub fn export(from: impl AsRef<Path>, to: impl AsRef<Path>, options: &Options) -> Result<()> {
    let archive = options.open(from)?;
    export_entry(&archive.entry("")?, to, options)
}

/// Does the same for one part of a file. The names of the tensors start below that part.
///
/// ```
/// use serde::Serialize;
/// use serde_hdf5::{Archive, Options, safetensors};
/// # let folder = tempfile::tempdir()?;
/// # let [path, weights] = ["run.h5", "weights.safetensors"].map(|name| folder.path().join(name));
///
/// #[derive(Serialize)]
/// struct Run { notes: String, layers: Vec<Vec<f32>> }
///
/// let run = Run { notes: "first try".into(), layers: vec![vec![0.5], vec![1.0, 2.0]] };
/// serde_hdf5::to_file(&path, &run)?;
///
/// let archive = Archive::open(&path)?;
/// safetensors::export_entry(&archive.entry("layers")?, &weights, &Options::new())?;
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// Only the root has metadata. Of the options, only `sync` counts.
///
/// # Errors
///
/// It fails as [`export`] does.
pub fn export_entry(entry: &Entry<'_>, to: impl AsRef<Path>, options: &Options) -> Result<()> {
    let to = to.as_ref();
    let archive = entry.archive();
    let mut inventory = Inventory::default();
    inventory
        .gather(entry, None)
        .map_err(|error| archive.locate(error))?;
    inventory.header.align();
    if entry.path() == "/" {
        inventory.header.metadata = metadata(archive)?;
    }

    // Reading reports the progress already.
    let writing = Options::new().sync(options.sync);
    write(entry, &inventory.header, to, &writing).map_err(|error| error.in_file(to))
}

/// The tensors that have been found in a file.
#[derive(Default)]
struct Inventory {
    header: TensorHeader,
}

impl Inventory {
    /// Adds the tensors at and below an entry, which has no name if it is the root.
    fn gather(&mut self, entry: &Entry<'_>, name: Option<&str>) -> Result<()> {
        if entry.type_name().is_some() || entry.version().is_some() {
            return Err(cannot_hold(entry, "the name or version of a type"));
        }
        let declared = declared_dtype(entry)?;
        match (entry.kind(), entry.element_type(), entry.shape()) {
            (EntryKind::Number | EntryKind::Array, Some(ty), Some(shape)) => {
                let dtype = choose_dtype(entry, ty, declared)?;
                self.add_tensor(entry, name, dtype, shape)
            }
            (EntryKind::Struct | EntryKind::Sequence | EntryKind::Map, ..) => {
                self.gather_members(entry, name)
            }
            (EntryKind::String, ..) => Err(cannot_hold(entry, "a string")),
            (kind, ..) => Err(cannot_hold(entry, format_args!("a value of kind {kind:?}"))),
        }
    }

    fn gather_members(&mut self, group: &Entry<'_>, name: Option<&str>) -> Result<()> {
        let members = group.members()?;
        let is_list = group.storage().is_some() || group.is_columns();
        if is_list && !is_list_of_arrays_or_layers(group)? {
            return Err(cannot_hold(group, "a table or a list of strings"));
        }
        reserve_rows(group)?;

        let tensors_before = self.header.tensors.len();
        let is_map = is_map(group);
        let is_struct = group.kind() == EntryKind::Struct && !is_map;
        for member in members {
            let member = member?;
            if member.kind() == EntryKind::None {
                if is_struct {
                    continue;
                }
                return Err(cannot_hold(&member, "`None` in a map or a sequence"));
            }
            if is_map && name.is_some() && member.name().contains(names::DOT) {
                let what = "a key with a dot in a nested map, which would come back cut there";
                return Err(cannot_hold(&member, what).noting("export that map by itself"));
            }
            check_key_is_a_name(&member)?;
            self.gather(&member, Some(&name_of(&member, name)))?;
        }
        if self.header.tensors.len() == tensors_before && name.is_some() {
            return Err(cannot_hold(group, "an empty group or sequence"));
        }
        Ok(())
    }

    fn add_tensor(
        &mut self,
        entry: &Entry<'_>,
        name: Option<&str>,
        dtype: Dtype,
        shape: Vec<usize>,
    ) -> Result<()> {
        let name = match name {
            None => return Err(cannot_hold(entry, "an array without a name")),
            Some(METADATA_KEY) => return Err(cannot_hold(entry, "a tensor of this name")),
            Some(name) => name,
        };
        if self.header.tensors.contains_key(name) {
            return Err(cannot_hold(
                entry,
                format_args!("a second tensor named `{name}`"),
            ));
        }

        let start = self.header.data_bytes();
        let bytes = count(&shape).and_then(|len| len.checked_mul(element_size(dtype)));
        let Some(end) = bytes.and_then(|bytes| start.checked_add(bytes)) else {
            return Err(cannot_hold(entry, "this much data"));
        };
        // Blocks are limited one by one, so a tiny file that declares a petabyte would fill the
        // disk.
        entry.reserve((end - start) as u64)?;

        let info = TensorInfo {
            dtype,
            shape,
            data_offsets: (start, end),
        };
        self.header.tensors.insert(name.to_owned(), info);
        Ok(())
    }
}

/// What a member is called in safetensors, given what its parent is called.
fn name_of(member: &Entry<'_>, parent: Option<&str>) -> String {
    match parent {
        Some(parent) => format!("{parent}{}{}", names::DOT, member.name()),
        None => member.name().to_owned(),
    }
}

fn write(root: &Entry<'_>, header: &TensorHeader, path: &Path, options: &Options) -> Result<()> {
    let json = header.to_bytes()?;
    let mut writer = DataWriter {
        output: Output::create(path, options)?,
        unwritten: header.tensors.iter().peekable(),
    };
    writer.output.write(&json)?;
    drop(json);

    // One walk is enough, unless the header is sorted by the size of elements. Each size then takes one.
    while writer.unwritten.len() > 0 {
        let unwritten_before = writer.unwritten.len();
        root.separately(|| writer.walk(root, None))?;
        if writer.unwritten.len() == unwritten_before {
            let error = error!(Io, "the file changed while it was read");
            return Err(root.archive().locate(error));
        }
    }
    writer.output.commit()
}

/// Writes the data of a header's tensors.
///
/// It opens each of them again, since an entry that was kept open would take kilobytes.
struct DataWriter<'a> {
    output: Output,
    unwritten: Peekable<indexmap::map::Iter<'a, String, TensorInfo>>,
}

impl DataWriter<'_> {
    /// Writes each tensor at and below an entry whose turn it is when the walk meets it.
    fn walk(&mut self, entry: &Entry<'_>, name: Option<&str>) -> Result<()> {
        let Some(ty) = entry.element_type() else {
            for member in entry.members()? {
                let member = member?;
                if member.kind() != EntryKind::None {
                    self.walk(&member, Some(&name_of(&member, name)))?;
                }
            }
            return Ok(());
        };
        let is_this = |(next, info): &(&String, &TensorInfo)| {
            name == Some(next) && entry.shape().as_ref() == Some(&info.shape)
        };
        if self.unwritten.next_if(is_this).is_some() {
            for block in entry.blocks(BLOCK_BYTES / ty.size())? {
                self.output.write(block?.as_bytes())?;
            }
        }
        Ok(())
    }
}

fn is_map(entry: &Entry<'_>) -> bool {
    let says_so = |group: &Object| group.has_comment(names::MAP_COMMENT);
    entry.kind() == EntryKind::Map || entry.object().is_some_and(says_so)
}

/// The rows of columns are no objects, so only the limit on bytes ends a walk over them.
fn reserve_rows(entry: &Entry<'_>) -> Result<()> {
    match (entry.kind(), entry.len()) {
        (EntryKind::Sequence, Some(rows)) if entry.is_columns() || entry.object_id().is_none() => {
            entry.reserve_part(&[rows])?;
        }
        _ => {}
    }
    Ok(())
}

/// Whether the rows of a list are arrays, or structs that hold some. Many small ones are stored as
/// columns.
fn is_list_of_arrays_or_layers(list: &Entry<'_>) -> Result<bool> {
    match list.members()?.next().transpose()? {
        Some(row) if row.kind() == EntryKind::Array => Ok(true),
        Some(row) if row.kind() == EntryKind::Struct && list.is_columns() => holds_array(&row),
        _ => Ok(false),
    }
}

fn check_key_is_a_name(member: &Entry<'_>) -> Result<()> {
    match member.key::<Value>()? {
        Some(key) if key.as_str().is_none() && member.key::<i128>().is_err() => Err(cannot_hold(
            member,
            "a key that is neither text nor an integer",
        )),
        _ => Ok(()),
    }
}

fn holds_array(entry: &Entry<'_>) -> Result<bool> {
    if !matches!(entry.kind(), EntryKind::Struct | EntryKind::Sequence) {
        return Ok(entry.kind() == EntryKind::Array);
    }
    reserve_rows(entry)?;
    for member in entry.members()? {
        if holds_array(&member?)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The type that an import has noted on a dataset of bytes. Any other attribute would be lost.
fn declared_dtype(entry: &Entry<'_>) -> Result<Option<Dtype>> {
    let mut declared = None;
    for attribute in entry.attributes()? {
        let name = attribute.name();
        if name != names::SAFETENSORS_DTYPE {
            return Err(cannot_hold(entry, format_args!("the attribute `{name}`")));
        }
        declared = Some(attribute.get()?);
    }
    Ok(declared)
}

fn choose_dtype(entry: &Entry<'_>, ty: ElementType, declared: Option<Dtype>) -> Result<Dtype> {
    let Some(dtype) = dtype_of(ty) else {
        return Err(cannot_hold(entry, format_args!("elements of type {ty}")));
    };
    match declared {
        Some(declared) if ty == ElementType::U8 && declared.bitsize() == 8 => Ok(declared),
        Some(declared) if declared != dtype => Err(cannot_hold(
            entry,
            format_args!("{ty} that is declared to be {declared}"),
        )),
        _ => Ok(dtype),
    }
}

fn cannot_hold(entry: &Entry<'_>, what: impl Display) -> Error {
    error!(Unsupported, "safetensors cannot hold {what}").within(entry.path())
}
