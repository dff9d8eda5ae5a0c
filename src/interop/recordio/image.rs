//! The image record: labels and ids in front of a payload.

use std::slice;

use serde::{Deserialize, Serialize};

use crate::base::error::{Result, bail};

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
    #[serde(with = "as_bytes")]
    pub payload: Vec<u8>,
}

impl ImageRecord {
    /// The header is `flag` and `label` in 4 bytes each, then `id` and `id2` in 8 bytes each.
    pub(super) const HEADER_BYTES: usize = 24;

    /// The header's `flag`, which is the length of `labels`.
    pub fn flag(&self) -> usize {
        self.labels.len()
    }

    /// The labels that count: `labels`, or else `label` alone.
    pub fn all_labels(&self) -> &[f32] {
        if self.labels.is_empty() {
            slice::from_ref(&self.label)
        } else {
            &self.labels
        }
    }

    /// Takes a record apart. What is left of its allocation becomes the payload.
    pub(super) fn unpack(mut record: Vec<u8>) -> Result<Self> {
        let len = record.len();
        if len < Self::HEADER_BYTES {
            bail!(
                Malformed,
                "a record of {len} bytes is too short for an image header; it may be raw"
            );
        }
        let flag: u32 = bytemuck::pod_read_unaligned(&record[0..4]);
        let label = bytemuck::pod_read_unaligned(&record[4..8]);
        let id = bytemuck::pod_read_unaligned(&record[8..16]);
        let id2 = bytemuck::pod_read_unaligned(&record[16..24]);

        let payload_start = Self::HEADER_BYTES + flag as usize * size_of::<f32>();
        if len < payload_start {
            bail!(
                Malformed,
                "a record of {len} bytes is too short for {flag} labels; it may be raw"
            );
        }
        let labels = bytemuck::pod_collect_to_vec(&record[Self::HEADER_BYTES..payload_start]);
        record.drain(..payload_start);
        Ok(Self {
            label,
            labels,
            id,
            id2,
            payload: record,
        })
    }

    pub(super) fn pack(&self) -> Vec<u8> {
        // A flag that this cuts short belongs to a record that is too long to be written anyway.
        let flag = self.flag() as u32;
        let parts: [&[u8]; 6] = [
            &flag.to_le_bytes(),
            &self.label.to_le_bytes(),
            &self.id.to_le_bytes(),
            &self.id2.to_le_bytes(),
            bytemuck::cast_slice(&self.labels),
            &self.payload,
        ];
        parts.concat()
    }
}

/// A `Vec<u8>` as serde's bytes, which are copied whole and not one by one.
pub(super) mod as_bytes {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::array::words::Words;

    pub(crate) fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytes)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<u8>, D::Error> {
        Words::deserialize(deserializer).map(Words::into_vec)
    }
}
