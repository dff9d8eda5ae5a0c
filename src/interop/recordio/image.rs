//! The image record: labels and ids in front of a payload.

use serde::{Deserialize, Serialize};

use crate::error::{Result, bail};

const HEADER_BYTES: usize = 24;

/// What MXNet's `recordio.pack` puts in a record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ImageRecord {
    /// The one label, if `labels` is empty. Otherwise MXNet ignores it, and it is normally 0.
    pub label: f32,
    /// An array of labels. MXNet tells an array of one from a lone `label`.
    pub labels: Vec<f32>,
    /// The image's id, which need not be its key in the index.
    pub id: u64,
    /// A second id, normally 0.
    pub id2: u64,
    /// Any bytes; normally a whole JPEG or PNG file.
    #[serde(with = "bytes")]
    pub payload: Vec<u8>,
}

impl ImageRecord {
    /// The header's `flag`: the length of `labels`.
    pub fn flag(&self) -> usize {
        self.labels.len()
    }

    /// The labels that count: `labels`, or else `label` alone.
    pub fn all_labels(&self) -> &[f32] {
        if self.labels.is_empty() { std::slice::from_ref(&self.label) } else { &self.labels }
    }

    pub(super) fn unpack(mut record: Vec<u8>) -> Result<Self> {
        let Some((header, rest)) = record.split_first_chunk::<HEADER_BYTES>() else {
            bail!(Malformed, "a record of {} bytes is too short for an image header; it may be raw", record.len());
        };
        let [head, id, id2]: [u64; 3] = bytemuck::pod_read_unaligned(header);
        let (flag, label) = (head as u32 as usize, f32::from_bits((head >> 32) as u32));
        let Some(labels) = rest.get(..4 * flag) else {
            bail!(Malformed, "a record of {} bytes is too short for {flag} labels; it may be raw", record.len());
        };
        let labels = labels.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        record.drain(..HEADER_BYTES + 4 * flag);
        Ok(Self { label, labels, id, id2, payload: record })
    }

    /// A flag beyond 32 bits is cut short here, and makes a record that is too long to be written.
    pub(super) fn pack(&self) -> Vec<u8> {
        let header = [u64::from(self.flag() as u32) | u64::from(self.label.to_bits()) << 32, self.id, self.id2];
        [bytemuck::cast_slice(&header), bytemuck::cast_slice(&self.labels), &self.payload[..]].concat()
    }
}

/// A `Vec<u8>` as serde's bytes, which are copied whole and not one by one.
pub(super) mod bytes {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::array::words::Words;

    pub(crate) fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytes)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        Words::deserialize(deserializer).map(Words::into_vec)
    }
}
