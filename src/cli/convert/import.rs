//! From any format to HDF5.

use std::path::Path;

use serde_hdf5::{Options, Value, dgl, recordio, safetensors};

use super::file_format::{FileFormat, is_dgl_tensors};
use super::json_value::JsonValue;
use super::{Conversion, RecordsFlag, json_input};
use crate::cli::failure::Result;

impl Conversion<'_> {
    /// Writes the input as the HDF5 file `output`.
    pub(super) fn import(&self, output: &Path, writing: &Options) -> Result<()> {
        let input = &self.arguments.input;
        match self.from {
            FileFormat::Hdf5 | FileFormat::Systemds => writing.repack(input, output)?,
            FileFormat::Safetensors => safetensors::import(input, output, writing)?,
            FileFormat::Json => {
                let text = json_input::read(input)?;
                writing.to_file(output, &JsonValue::new(&text))?;
            }
            FileFormat::Shogun => {
                let value: Value = self.reading.from_file(input)?;
                writing.to_file(output, &value)?;
            }
            FileFormat::Dgl if is_dgl_tensors(input)? => {
                writing.to_file(output, &dgl::read_tensors(input)?)?;
            }
            FileFormat::Dgl => writing.to_file(output, &dgl::read(input)?)?,
            FileFormat::Mxnet => {
                let content = match self.arguments.records {
                    Some(RecordsFlag::Image) => recordio::Content::Image,
                    Some(RecordsFlag::Raw) | None => recordio::Content::Raw,
                };
                let index = self.arguments.index.as_deref();
                recordio::import(input, index, output, content, writing)?;
            }
        }
        Ok(())
    }
}
