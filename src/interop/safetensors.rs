//! Converting [safetensors](https://github.com/huggingface/safetensors) files to HDF5 and back, a few
//! megabytes at a time.
//!
//! Each tensor is a dataset of the root group, in the order of the data, so that the HDF5 file loads
//! as a map of [`Tensor`](crate::Tensor)s. The metadata is the root's attribute `$metadata`: rows of
//! key and value, which a load passes over and h5py reads as `dict(f.attrs["$metadata"])`. A tensor of
//! 8-bit floats is a dataset of `u8` whose attribute `safetensors_dtype` names its type.
//!
//! ```
//! use std::collections::BTreeMap;
//! use serde_hdf5::{Options, Tensor, safetensors};
//! # let folder = tempfile::tempdir()?;
//! # let [first, packed, second] = ["a.h5", "b.safetensors", "c.h5"].map(|name| folder.path().join(name));
//!
//! let weights = BTreeMap::from([("bias".to_owned(), Tensor::from(vec![0.5f32, 1.5]))]);
//! serde_hdf5::to_file(&first, &weights)?;
//! safetensors::export(&first, &packed, &Options::new())?;
//! safetensors::import(&packed, &second, &Options::new())?;
//! assert_eq!(serde_hdf5::from_file::<BTreeMap<String, Tensor>>(&second)?, weights);
//! # Ok::<(), serde_hdf5::Error>(())
//! ```

use std::collections::HashSet;
use std::fs::File;
use std::marker::PhantomData;
use std::path::Path;

use indexmap::IndexMap;
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;
use serde::de::{self, Deserialize, MapAccess};
use serde::ser::SerializeMap;

use super::output::Output;
use crate::archive::{Archive, Entry, EntryKind};
use crate::element::{ElementType, check_in_place, count};
use crate::error::{Result, bail, error};
use crate::format::{Form, names, version};
use crate::h5::{Data, Datatype, Object, Storage, raw};
use crate::options::Options;

const METADATA_KEY: &str = "__metadata__";
const METADATA_ATTRIBUTE: &str = "$metadata";
const DTYPE_ATTRIBUTE: &str = "safetensors_dtype";
/// The longest header that safetensors' own reader accepts.
const MAX_HEADER: u64 = 100_000_000;
/// The header follows its length, and is padded to a multiple of this.
const WORD: usize = size_of::<u64>();
const BLOCK: usize = 8 << 20;

const TYPES: [(Dtype, ElementType); 14] = [
    (Dtype::BOOL, ElementType::Bool),
    (Dtype::I8, ElementType::I8),
    (Dtype::I16, ElementType::I16),
    (Dtype::I32, ElementType::I32),
    (Dtype::I64, ElementType::I64),
    (Dtype::U8, ElementType::U8),
    (Dtype::U16, ElementType::U16),
    (Dtype::U32, ElementType::U32),
    (Dtype::U64, ElementType::U64),
    (Dtype::F16, ElementType::F16),
    (Dtype::BF16, ElementType::Bf16),
    (Dtype::F32, ElementType::F32),
    (Dtype::F64, ElementType::F64),
    (Dtype::C64, ElementType::Complex64),
];

/// Converts a safetensors file to HDF5, atomically, with the compression and seal of `options`.
///
/// Tensors of 4-bit and 6-bit floats are an error.
pub fn import(from: impl AsRef<Path>, to: impl AsRef<Path>, options: &Options) -> Result<()> {
    let from = from.as_ref();
    let input = Input::open(from).map_err(|error| error.in_file(from))?;
    options.replace(to.as_ref(), &|root| {
        root.write_attribute(names::FILETYPE, Some(&[]), &Data::text([version::CURRENT])?)?;
        if let Some(metadata) = &input.metadata {
            let rows = Data::text(metadata.iter().flat_map(|(key, value)| [key, value]))
                .map_err(|error| error.within(METADATA_KEY).in_file(from))?;
            root.write_attribute(METADATA_ATTRIBUTE, Some(&[metadata.len(), 2]), &rows)?;
        }
        for (name, info) in &input.tensors {
            let stored = names::escape_in_root(name);
            input.copy(info, &root, &stored, options).map_err(|error| error.within(&stored))?;
        }
        root.close()
    })
}

/// Converts an HDF5 file of arrays and numbers to safetensors, atomically.
///
/// The names on the way to a nested array are joined by dots, as in `layers.0.weight`. Whatever else
/// the file holds, such as a string, an attribute of a dataset or the name of a type, is an error.
pub fn export(from: impl AsRef<Path>, to: impl AsRef<Path>, options: &Options) -> Result<()> {
    let (from, to) = (from.as_ref(), to.as_ref());
    let (archive, mut tensors) = (options.open(from)?, IndexMap::new());
    gather(&archive.entry("")?, None, &mut tensors).map_err(|error| error.in_file(from))?;
    let header = header(metadata(&archive)?, &tensors).map_err(std::io::Error::from)?;
    let write = || {
        if header.len() as u64 > MAX_HEADER {
            bail!(Unsupported, "the header would take {} bytes, and safetensors allows {MAX_HEADER}", header.len());
        }
        let mut output = Output::create(to)?;
        output.write(&(header.len() as u64).to_le_bytes())?;
        output.write(&header)?;
        for (entry, info) in tensors.values() {
            for block in entry.blocks(BLOCK * 8 / info.dtype.bitsize())? {
                output.write(block?.as_bytes())?;
            }
        }
        output.commit(options.sync)
    };
    write().map_err(|error| error.in_file(to))
}

/// The keys and values of the metadata that [`import`] kept in a file, if there was any.
pub fn metadata(archive: &Archive) -> Result<Option<Vec<(String, String)>>> {
    let root = archive.entry("")?;
    match root.raw()?.map(|raw| raw.entry(METADATA_ATTRIBUTE)) {
        Some(Err(error)) if error.kind() == crate::ErrorKind::NotFound => Ok(None),
        // In another tool's file the name is not reserved, and stands for an ordinary member.
        Some(found) if root.entry(METADATA_ATTRIBUTE).is_err() => found?.get().map(Some),
        _ => Ok(None),
    }
}

/// A JSON object in its written order, with no key twice.
struct Members<T>(Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Members<T> {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = Members<T>;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Members<T>, A::Error> {
                let members: Vec<(String, T)> =
                    std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>()?;
                let mut seen = HashSet::new();
                match members.iter().find(|member| !seen.insert(&member.0)) {
                    Some((key, _)) => Err(de::Error::custom(format_args!("the key `{key}` is there twice"))),
                    None => Ok(Members(members)),
                }
            }
        }
        deserializer.deserialize_map(Visitor(PhantomData))
    }
}

/// A safetensors file whose header has been checked. The crate's reader needs the whole file in
/// memory, and forgets the order of the metadata.
struct Input<'a> {
    path: &'a Path,
    file: File,
    data_start: u64,
    metadata: Option<Vec<(String, String)>>,
    tensors: Vec<(String, TensorInfo)>,
}

impl<'a> Input<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        let (file, mut word) = (File::open(path)?, [0; WORD]);
        let Some(rest) = file.metadata()?.len().checked_sub(WORD as u64) else {
            bail!(Malformed, "not a safetensors file: it is too short for a header");
        };
        raw::read_at(&file, 0, &mut word)?;
        let len = u64::from_le_bytes(word);
        if len > rest.min(MAX_HEADER) {
            bail!(Malformed, "not a safetensors file, or cut short: it declares a header of {len} bytes");
        }
        let mut header = vec![0; len as usize];
        raw::read_at(&file, WORD as u64, &mut header)?;
        let invalid = |cause| error!(Malformed, "the header is not valid: {cause}");
        let (mut metadata, mut tensors) = (None, Vec::new());
        for (name, member) in serde_json::from_slice::<Members<serde_json::Value>>(&header).map_err(invalid)?.0 {
            let invalid = |cause| invalid(cause).within(names::escape(&name));
            if name == METADATA_KEY {
                metadata = Option::<Members<String>>::deserialize(member).map_err(invalid)?.map(|members| members.0);
            } else {
                let info = TensorInfo::deserialize(member).map_err(invalid)?;
                tensors.push((name, info));
            }
        }
        tensors.sort_by_key(|(_, info)| info.data_offsets);
        let mut end = 0;
        for (name, info) in &tensors {
            check(name, info, end, rest - len).map_err(|error| error.within(names::escape(name)))?;
            end = info.data_offsets.1;
        }
        if end as u64 != rest - len {
            bail!(Malformed, "{} bytes follow the last tensor", rest - len - end as u64);
        }
        Ok(Self { path, file, data_start: WORD as u64 + len, metadata, tensors })
    }

    fn copy(&self, info: &TensorInfo, root: &Object, name: &str, options: &Options) -> Result<()> {
        let (native, (start, end)) = (element_type(info.dtype), info.data_offsets);
        let (ty, storage) = (
            native.unwrap_or(ElementType::U8),
            Storage { compression: options.compression.unwrap_or_default(), ..Storage::default() },
        );
        let mut writer = root.create_dataset(Some(name), &Datatype::number(ty)?, &info.shape, storage)?;
        let mut buffer = vec![0; BLOCK.min(end - start)];
        for offset in (start..end).step_by(BLOCK) {
            let block = &mut buffer[..BLOCK.min(end - offset)];
            raw::read_at(&self.file, self.data_start + offset as u64, block)
                .and_then(|()| check_in_place(ty, ty, block).map_err(|(_, error)| error))
                .map_err(|error| error.in_file(self.path))?;
            writer.write(block)?;
        }
        let dataset = writer.finish()?;
        dataset.write_attribute(names::FORM, Some(&[]), &Data::text([Form::Tensor.name()])?)?;
        if native.is_none() {
            dataset.write_attribute(DTYPE_ATTRIBUTE, Some(&[]), &Data::text([info.dtype.to_string()])?)?;
        }
        dataset.close()
    }
}

fn element_type(dtype: Dtype) -> Option<ElementType> {
    TYPES.iter().find(|pair| pair.0 == dtype).map(|pair| pair.1)
}

/// Checks a tensor that should start at `expected`, in `available` bytes of data.
fn check(name: &str, info: &TensorInfo, expected: usize, available: u64) -> Result<()> {
    let TensorInfo { dtype, shape, data_offsets: (start, end) } = info;
    if element_type(*dtype).is_none() && dtype.bitsize() != 8 {
        bail!(Unsupported, "HDF5 has no type for {dtype}, whose elements are smaller than a byte");
    }
    if !names::fits(name) {
        bail!(Unsupported, "a name of {} bytes is too long for HDF5", name.len());
    }
    let bytes = count(shape).and_then(|len| len.checked_mul(dtype.bitsize() / 8));
    if bytes.is_none() || bytes != end.checked_sub(*start) {
        bail!(Malformed, "the offsets {start} and {end} do not fit a tensor of {dtype} and shape {shape:?}");
    }
    if *start != expected {
        bail!(Malformed, "the data starts at offset {start}, and the data before it ends at {expected}");
    }
    if *end as u64 > available {
        bail!(Malformed, "the file is cut short: the tensor ends at offset {end}, and the data at {available}");
    }
    Ok(())
}

type Tensors<'a> = IndexMap<String, (Entry<'a>, TensorInfo)>;

/// Lists the tensors at and below an entry, which has no name if it is the root.
fn gather<'a>(entry: &Entry<'a>, name: Option<&str>, tensors: &mut Tensors<'a>) -> Result<()> {
    let refuse = |what: &str| Err(error!(Unsupported, "safetensors cannot hold {what}").within(entry.path()));
    if entry.type_name().is_some() || entry.version().is_some() {
        return refuse("the name or version of a type");
    }
    let (mut attributes, kind) = (entry.attributes()?, entry.kind());
    let is_dtype = |attribute: &mut Entry<'_>| attribute.name() == DTYPE_ATTRIBUTE;
    let declared = attributes.pop_if(is_dtype).map(|attribute| attribute.get::<Dtype>()).transpose()?;
    if let Some(attribute) = attributes.first() {
        return refuse(&format!("the attribute `{}`", attribute.name()));
    }
    let (ty, shape) = match (kind, entry.element_type().zip(entry.shape())) {
        (EntryKind::Number | EntryKind::Array, Some(array)) => array,
        (EntryKind::Struct | EntryKind::Sequence, _) => {
            let mut members = entry.members()?;
            if members.len() == 0 && name.is_some() {
                return refuse("an empty group or sequence");
            }
            if entry.is_columns() || entry.storage().is_some() {
                return refuse("a list of records, strings or ragged rows");
            }
            return members.try_for_each(|member| {
                let member = member?;
                let name = name.map_or_else(|| member.name().into(), |name| format!("{name}.{}", member.name()));
                gather(&member, Some(&name), tensors)
            });
        }
        (EntryKind::String, _) => return refuse("a string"),
        _ => return refuse(&format!("a value of kind {kind:?}")),
    };
    let dtype = match (declared, TYPES.iter().find(|pair| pair.1 == ty)) {
        (Some(dtype), _) if ty == ElementType::U8 && dtype.bitsize() == 8 => dtype,
        (Some(dtype), _) => return refuse(&format!("{ty} that is declared to be {dtype}")),
        (None, Some(pair)) => pair.0,
        (None, None) => return refuse(&format!("elements of type {ty}")),
    };
    let start = tensors.last().map_or(0, |(_, (_, info))| info.data_offsets.1);
    let Some(end) = count(&shape).and_then(|len| len.checked_mul(ty.size())?.checked_add(start)) else {
        return refuse("this much data");
    };
    match name {
        None => refuse("an array without a name"),
        Some(METADATA_KEY) => refuse("a tensor of this name"),
        Some(name) if tensors.contains_key(name) => refuse(&format!("a second tensor named `{name}`")),
        Some(name) => {
            tensors.insert(name.into(), (entry.clone(), TensorInfo { dtype, shape, data_offsets: (start, end) }));
            Ok(())
        }
    }
}

fn header(metadata: Option<Vec<(String, String)>>, tensors: &Tensors<'_>) -> serde_json::Result<Vec<u8>> {
    let mut json = serde_json::Serializer::new(Vec::new());
    let mut map = serde::Serializer::serialize_map(&mut json, None)?;
    if let Some(metadata) = metadata {
        map.serialize_entry(METADATA_KEY, &metadata.into_iter().collect::<serde_json::Value>())?;
    }
    tensors.iter().try_for_each(|(name, (_, info))| map.serialize_entry(name, info))?;
    map.end()?;
    let mut header = json.into_inner();
    header.resize(header.len().next_multiple_of(WORD), b' ');
    Ok(header)
}
