//! From safetensors to HDF5.

use std::path::Path;

use safetensors::tensor::TensorInfo;

use super::header::METADATA_KEY;
use super::shards::{self, Shard};
use super::{BLOCK_BYTES, METADATA_ATTRIBUTE, element_type_of};
use crate::base::element::{ByteFloat, ElementType, check_in_place};
use crate::base::error::Result;
use crate::base::source::Source;
use crate::format::version::FormatVersion;
use crate::format::{Form, names};
use crate::h5::{Builder, Data, DatasetOptions, LibraryType};
use crate::options::Options;

/// Converts a safetensors file to HDF5, which replaces any file at `to` only once it is whole.
///
/// `from` may also be the index of a sharded model, such as `model.safetensors.index.json`. All the
/// shards that it lists then go into the one file. Metadata on which they differ is kept for each, as
/// `SHARD/KEY`.
///
/// The new file has the compression and the seal of the options.
///
/// # Errors
///
/// [`Malformed`](crate::ErrorKind::Malformed) if the header is not valid or does not describe
/// exactly the data that follows it, which is checked before anything is written.
/// [`Unsupported`](crate::ErrorKind::Unsupported) for a tensor of 4-bit or 6-bit floats. Otherwise
/// it fails as [`to_file`](crate::to_file) does.
pub fn import(from: impl AsRef<Path>, to: impl AsRef<Path>, options: &Options) -> Result<()> {
    let from = from.as_ref();
    let shards = shards::open(from)?;
    options.replace(to.as_ref(), |root| {
        let sizes = shards.iter().map(|shard| shard.header.data_bytes() as u64);
        root.operation().progress.expect(|| Ok(sizes.sum()))?;
        root.write_text_attribute(names::FILETYPE, FormatVersion::V1.filetype())?;
        copy_metadata(from, &shards, root)?;
        for shard in &shards {
            for (name, info) in &shard.header.tensors {
                let name = names::escape_in_root(name);
                shard
                    .copy_tensor(info, root, &name, options)
                    .map_err(|error| error.within(&name))?;
            }
        }
        Ok(())
    })
}

fn copy_metadata(from: &Path, shards: &[Shard], root: &Builder) -> Result<()> {
    let Some(metadata) = shards::metadata(shards) else {
        return Ok(());
    };
    let cells = metadata.iter().flat_map(|(key, value)| [key, *value]);
    let rows = Data::text(cells).map_err(|error| error.within(METADATA_KEY).in_file(from))?;
    root.write_attribute(METADATA_ATTRIBUTE, Some(&[metadata.len(), 2]), &rows)
}

impl Shard {
    fn copy_tensor(
        &self,
        info: &TensorInfo,
        root: &Builder,
        name: &str,
        options: &Options,
    ) -> Result<()> {
        let mut ty = element_type_of(info.dtype).expect("the header has been checked");
        // As bytes with an attribute, 8-bit floats fit the first version of the format.
        let byte_float = ByteFloat::of(ty);
        if byte_float.is_some() {
            ty = ElementType::U8;
        }
        let storage = DatasetOptions {
            compression: options.compression.unwrap_or_default(),
            ..DatasetOptions::default()
        };
        let mut writer =
            root.create_dataset(Some(name), &LibraryType::number(ty)?, &info.shape, storage)?;

        let (start, end) = info.data_offsets;
        let mut buffer = vec![0; BLOCK_BYTES.min(end - start)];
        for offset in (start..end).step_by(BLOCK_BYTES) {
            let block = &mut buffer[..BLOCK_BYTES.min(end - offset)];
            self.read_block(offset, ty, block)
                .map_err(|error| error.in_file(&self.path))?;
            writer.write(block)?;
        }

        let dataset = writer.finish();
        dataset.write_text_attribute(names::FORM, Form::Tensor.name())?;
        if let Some(float) = byte_float {
            dataset.write_text_attribute(names::SAFETENSORS_DTYPE, float.safetensors_name)?;
        }
        dataset.close()
    }

    /// Reads elements at an offset of the data, and checks that each bool among them is 0 or 1.
    fn read_block(&self, offset: usize, ty: ElementType, block: &mut [u8]) -> Result<()> {
        let data_start = self.input.len - self.header.data_bytes() as u64;
        self.input.file.read_at(data_start + offset as u64, block)?;
        check_in_place(ty, ty, block).map_err(|(_, error)| error)
    }
}
