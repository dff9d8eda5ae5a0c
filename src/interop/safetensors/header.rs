//! The header of a safetensors file: its length, and then a JSON object that describes each tensor.
//!
//! The safetensors crate has a reader, but that needs the whole file in memory and forgets the
//! order of the metadata.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::marker::PhantomData;
use std::{fmt, io};

use indexmap::IndexMap;
use safetensors::tensor::TensorInfo;
use serde::de::{self, Deserialize, MapAccess, Visitor};
use serde::ser::{Serialize, SerializeMap};

use super::{element_size, element_type_of};
use crate::base::element::count;
use crate::base::error::{Error, Result, bail, error};
use crate::base::source::Source;
use crate::format::names;
use crate::interop::input::InputFile;

/// The member of the JSON object that is not a tensor.
pub(super) const METADATA_KEY: &str = "__metadata__";
/// The longest JSON that safetensors' own reader accepts.
const MAX_JSON_BYTES: u64 = 100_000_000;
/// The length of the JSON comes first, as a `u64`. The JSON is padded to a multiple of this too.
const PREFIX_BYTES: usize = size_of::<u64>();

#[derive(Default)]
pub(super) struct TensorHeader {
    pub metadata: Option<Vec<(String, String)>>,
    /// In the order of their data.
    pub tensors: IndexMap<String, TensorInfo>,
}

impl TensorHeader {
    /// Reads a header, and checks that its tensors exactly fill the rest of the file.
    pub(super) fn read(input: &InputFile) -> Result<Self> {
        let Some(after_prefix) = input.len.checked_sub(PREFIX_BYTES as u64) else {
            bail!(
                Malformed,
                "not a safetensors file: it is too short for a header"
            );
        };
        let mut prefix = [0; PREFIX_BYTES];
        input.file.read_at(0, &mut prefix)?;
        let json_len = u64::from_le_bytes(prefix);
        if json_len > after_prefix.min(MAX_JSON_BYTES) {
            bail!(
                Malformed,
                "not a safetensors file, or cut short: it declares a header of {json_len} bytes"
            );
        }

        let mut json = vec![0; json_len as usize];
        input.file.read_at(PREFIX_BYTES as u64, &mut json)?;
        let header = Self::parse(&json)?;
        header.check_fills(after_prefix - json_len)?;
        Ok(header)
    }

    /// The size of all the tensors' data.
    pub(super) fn data_bytes(&self) -> usize {
        let Some((_, last)) = self.tensors.last() else {
            return 0;
        };
        let (_, end) = last.data_offsets;
        end
    }

    /// Orders the tensors so that each starts at a multiple of its element's size, unless they do
    /// already. Readers that map the file rely on that.
    pub(super) fn align(&mut self) {
        let is_aligned = |info: &TensorInfo| {
            let (start, end) = info.data_offsets;
            start == end || start.is_multiple_of(element_size(info.dtype))
        };
        if self.tensors.values().all(is_aligned) {
            return;
        }
        self.tensors
            .sort_by_cached_key(|_, info| Reverse(element_size(info.dtype)));
        let mut next = 0;
        for info in self.tensors.values_mut() {
            let (start, end) = info.data_offsets;
            info.data_offsets = (next, next + (end - start));
            next += end - start;
        }
    }

    /// The bytes that come before the data.
    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut json = serde_json::to_vec(self).map_err(io::Error::from)?;
        let len = json.len().next_multiple_of(PREFIX_BYTES);
        if len as u64 > MAX_JSON_BYTES {
            bail!(
                Unsupported,
                "the header would take {len} bytes, and safetensors allows {MAX_JSON_BYTES}"
            );
        }
        json.resize(len, b' ');
        Ok([&(len as u64).to_le_bytes()[..], &json].concat())
    }

    fn parse(json: &[u8]) -> Result<Self> {
        let JsonMembers::<serde_json::Value>(members) =
            serde_json::from_slice(json).map_err(invalid)?;
        let mut header = Self::default();
        for (name, member) in members {
            let invalid_member = |cause| invalid(cause).within(names::escape(&name));
            if name == METADATA_KEY {
                let metadata = Option::deserialize(member).map_err(invalid_member)?;
                header.metadata = metadata.map(|JsonMembers(members)| members);
            } else {
                let info = TensorInfo::deserialize(member).map_err(invalid_member)?;
                header.tensors.insert(name, info);
            }
        }
        header
            .tensors
            .sort_by(|_, one, _, other| one.data_offsets.cmp(&other.data_offsets));
        Ok(header)
    }

    /// Checks that the tensors follow each other with no gap, and end where the data does.
    fn check_fills(&self, available: u64) -> Result<()> {
        let mut previous_end = 0;
        for (name, info) in &self.tensors {
            previous_end = check_tensor(name, info, previous_end, available)
                .map_err(|error| error.within(names::escape(name)))?;
        }
        let unused = available - previous_end as u64;
        if unused > 0 {
            bail!(Malformed, "{unused} bytes follow the last tensor");
        }
        Ok(())
    }
}

impl Serialize for TensorHeader {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        if let Some(metadata) = &self.metadata {
            let object: serde_json::Value = metadata.iter().cloned().collect();
            map.serialize_entry(METADATA_KEY, &object)?;
        }
        for (name, info) in &self.tensors {
            map.serialize_entry(name, info)?;
        }
        map.end()
    }
}

fn invalid(cause: serde_json::Error) -> Error {
    error!(Malformed, "the header is not valid: {cause}")
}

/// Checks a tensor that should start where the previous one ends, and returns its own end.
fn check_tensor(
    name: &str,
    info: &TensorInfo,
    previous_end: usize,
    available: u64,
) -> Result<usize> {
    let dtype = info.dtype;
    let shape = &info.shape;
    let (start, end) = info.data_offsets;
    if element_type_of(dtype).is_none() {
        bail!(
            Unsupported,
            "HDF5 has no type for {dtype}, whose elements are smaller than a byte"
        );
    }
    if !names::fits(name) {
        bail!(
            Unsupported,
            "a name of {} bytes is too long for HDF5",
            name.len()
        );
    }
    let bytes = count(shape).and_then(|len| len.checked_mul(element_size(dtype)));
    if bytes.is_none() || bytes != end.checked_sub(start) {
        bail!(
            Malformed,
            "the offsets {start} and {end} do not fit a tensor of {dtype} and shape {shape:?}"
        );
    }
    if start != previous_end {
        bail!(
            Malformed,
            "the data starts at offset {start}, and the data before it ends at {previous_end}"
        );
    }
    if end as u64 > available {
        bail!(
            Malformed,
            "the file is cut short: the tensor ends at offset {end}, and the data at {available}"
        );
    }
    Ok(end)
}

/// The members of a JSON object in their written order, with no key twice.
struct JsonMembers<T>(Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for JsonMembers<T> {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(JsonMembersVisitor(PhantomData))
    }
}

struct JsonMembersVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for JsonMembersVisitor<T> {
    type Value = JsonMembers<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        let mut seen = HashSet::new();
        while let Some((key, value)) = map.next_entry::<String, T>()? {
            if !seen.insert(key.clone()) {
                return Err(de::Error::custom(format_args!(
                    "the key `{key}` is there twice"
                )));
            }
            members.push((key, value));
        }
        Ok(JsonMembers(members))
    }
}
