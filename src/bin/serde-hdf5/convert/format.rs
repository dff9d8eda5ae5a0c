//! The formats, and telling which a file has.

use std::io::Read;
use std::path::Path;

use serde_hdf5::Options;

use crate::failure::{Failure, Result};

const DGL_GRAPHS: [u8; 8] = 0xDD2E_4FF0_46B4_A13F_u64.to_le_bytes();
const DGL_TENSORS: [u8; 8] = 0xDD5A_9FBE_3FA2_443F_u64.to_le_bytes();
const MXNET: [u8; 4] = 0xCED7_230A_u32.to_le_bytes();
const HDF5: &[u8] = b"\x89HDF\r\n\x1a\n";
const SHOGUN: &str = "_SHOGUN_SERIALIZABLE_HDF5_FILE";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "h5")]
    Hdf5,
    Safetensors,
    Json,
    Shogun,
    Systemds,
    Dgl,
    #[value(alias = "rec", alias = "recordio")]
    Mxnet,
}

pub fn size(path: &Path) -> Result<u64> {
    let metadata = path.metadata().map_err(|cause| Failure::in_file(path, cause))?;
    if metadata.is_file() { Ok(metadata.len()) } else { Err(Failure::in_file(path, "this is not a regular file")) }
}

fn start(path: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(9).read_to_end(&mut start));
    read.map(|_| start).map_err(|cause| Failure::in_file(path, cause))
}

pub fn is_dgl_tensors(path: &Path) -> Result<bool> {
    start(path).map(|start| start.starts_with(&DGL_TENSORS))
}

impl Format {
    pub fn is_hdf5(self) -> bool {
        matches!(self, Self::Hdf5 | Self::Shogun | Self::Systemds)
    }

    pub fn of_name(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_ascii_lowercase().to_str()? {
            "h5" | "hdf5" | "hdf" | "h5ad" | "nxs" => Self::Hdf5,
            "safetensors" => Self::Safetensors,
            "json" => Self::Json,
            "bin" | "dgl" => Self::Dgl,
            "rec" => Self::Mxnet,
            _ => return None,
        })
    }

    pub fn of_file(path: &Path, options: &Options) -> Result<Self> {
        // Only libhdf5 can tell, since a user block of any content may come first.
        if let Ok(archive) = options.clone().seal(false).open(path) {
            let filetype = archive.entry("")?.raw()?.and_then(|root| root.entry("filetype").ok()?.get::<String>().ok());
            return Ok(if filetype.is_some_and(|name| name.starts_with(SHOGUN)) { Self::Shogun } else { Self::Hdf5 });
        }
        let start = start(path)?;
        let by_content = match start[..] {
            _ if start.starts_with(HDF5) => Some(Self::Hdf5),
            _ if start.starts_with(&DGL_GRAPHS) || start.starts_with(&DGL_TENSORS) => Some(Self::Dgl),
            _ if start.starts_with(&MXNET) => Some(Self::Mxnet),
            [_, _, _, _, 0, 0, 0, 0, b'{'] => Some(Self::Safetensors),
            _ => None,
        };
        let is_json = matches!(start.trim_ascii_start(), [b'{' | b'[', ..]);
        let format = by_content.or_else(|| Self::of_name(path)).or(is_json.then_some(Self::Json));
        format
            .ok_or_else(|| Failure::in_file(path, "neither content nor extension shows its format; `--from` names it"))
    }
}
