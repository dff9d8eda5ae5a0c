//! The header of a safetensors file: its length, and then a JSON object that describes each tensor.
//!
//! The safetensors crate has a reader, but that needs the whole file in memory and forgets the
//! order of the metadata.

use std::cmp::Reverse;
use std::{fmt, io};

use indexmap::IndexMap;
use safetensors::tensor::TensorInfo;
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde::ser::{Serialize, SerializeMap};

use super::{element_size, element_type_of};
use crate::base::element::count;
use crate::base::error::{Result, bail, error};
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
        let mut parser = HeaderParser::default();
        let mut deserializer = serde_json::Deserializer::from_slice(json);
        let parsed = deserializer.deserialize_map(&mut parser);
        if let Err(cause) = parsed.and_then(|()| deserializer.end()) {
            let member = parser.invalid_member.unwrap_or_default();
            let error = error!(Malformed, "the header is not valid: {cause}");
            return Err(error.within(member));
        }
        let mut header = parser.header;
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

/// Fills a header member by member, since all of them as JSON values would take a kilobyte each.
#[derive(Default)]
struct HeaderParser {
    header: TensorHeader,
    has_seen_metadata: bool,
    /// The name of the member that has ended the parse, as it stands in a path.
    invalid_member: Option<String>,
}

impl HeaderParser {
    fn has_seen(&self, name: &str) -> bool {
        match name {
            METADATA_KEY => self.has_seen_metadata,
            _ => self.header.tensors.contains_key(name),
        }
    }

    fn add(&mut self, name: &str, member: serde_json::Value) -> serde_json::Result<()> {
        if name != METADATA_KEY {
            let info = TensorInfo::deserialize(member)?;
            self.header.tensors.insert(name.to_owned(), info);
            return Ok(());
        }
        self.has_seen_metadata = true;
        if let Some(members) = Option::<serde_json::Map<_, _>>::deserialize(member)? {
            let metadata = self.header.metadata.insert(Vec::new());
            for (key, value) in members {
                metadata.push((key, String::deserialize(value)?));
            }
        }
        Ok(())
    }
}

impl<'de> Visitor<'de> for &mut HeaderParser {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((name, member)) = map.next_entry::<String, _>()? {
            if self.has_seen(&name) {
                return Err(de::Error::custom(format_args!(
                    "the key `{name}` is there twice"
                )));
            }
            if let Err(cause) = self.add(&name, member) {
                self.invalid_member = Some(names::escape(&name).into());
                return Err(de::Error::custom(cause));
            }
        }
        Ok(())
    }
}
