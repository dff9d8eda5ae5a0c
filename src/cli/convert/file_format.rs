//! The formats, and telling which of them a file has.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_hdf5::{Archive, Options};

use super::shard_index::is_shard_index;
use crate::cli::failure::{Failure, Result};

const DGL_GRAPHS_MAGIC: [u8; 8] = 0xDD2E_4FF0_46B4_A13F_u64.to_le_bytes();
const DGL_TENSORS_MAGIC: [u8; 8] = 0xDD5A_9FBE_3FA2_443F_u64.to_le_bytes();
const MXNET_MAGIC: [u8; 4] = 0xCED7_230A_u32.to_le_bytes();
const HDF5_MAGIC: &[u8] = b"\x89HDF\r\n\x1a\n";
/// How the root attribute `filetype` starts in Shogun's files.
const SHOGUN_FILETYPE: &str = "_SHOGUN_SERIALIZABLE_HDF5_FILE";
/// This many bytes are enough to tell the formats apart.
const START_LEN: u64 = 9;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum FileFormat {
    Hdf5,
    Safetensors,
    Json,
    Shogun,
    Systemds,
    Dgl,
    Mxnet,
}

impl FileFormat {
    /// Whether its files are HDF5 files.
    pub fn is_hdf5(self) -> bool {
        matches!(self, Self::Hdf5 | Self::Shogun | Self::Systemds)
    }

    /// Its name in a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Self::Hdf5 => "HDF5",
            Self::Safetensors => "safetensors",
            Self::Json => "JSON",
            Self::Shogun => "Shogun",
            Self::Systemds => "SystemDS",
            Self::Dgl => "DGL",
            Self::Mxnet => "MXNet",
        }
    }

    /// The format that a file's extension stands for.
    pub fn of_name(file: &Path) -> Option<Self> {
        if dialect_of(file).is_some() {
            return Some(Self::Hdf5);
        }
        match extension(file)?.as_str() {
            "h5" | "hdf5" | "hdf" | "hd5" | "he5" | "h5ad" | "h5mu" => Some(Self::Hdf5),
            "nxs" | "nx" | "nx5" | "nexus" => Some(Self::Hdf5),
            "safetensors" => Some(Self::Safetensors),
            "json" => Some(Self::Json),
            "bin" | "dgl" => Some(Self::Dgl),
            "rec" => Some(Self::Mxnet),
            _ => None,
        }
    }

    /// The format of a file that exists: by its content if that is clear, else by its extension.
    pub fn of_file(file: &Path, options: &Options) -> Result<Self> {
        // Only opening the file can tell, since a user block of any content may come first.
        if let Ok(archive) = options.clone().seal(false).open(file) {
            return Self::of_archive(&archive);
        }
        let start = read_start(file)?;
        if let Some(format) = Self::of_magic(&start) {
            return Ok(format);
        }
        if is_shard_index(file) {
            return Ok(Self::Safetensors);
        }
        if let Some(container) = pytorch_container(&start) {
            let cause = format!(
                "this is {container}, as PyTorch's `torch.save` writes, and cannot be converted; \
                 save the tensors with `safetensors.torch.save_file`, and convert that"
            );
            return Err(Failure::in_file(file, cause));
        }
        // Many programs name their files `.bin`, and those of DGL have been found by now.
        if let Some(format) = Self::of_name(file).filter(|&format| format != Self::Dgl) {
            return Ok(format);
        }
        if matches!(start.trim_ascii_start(), [b'{' | b'[', ..]) {
            return Ok(Self::Json);
        }
        let cause = "neither content nor extension shows its format; `--from` names it";
        Err(Failure::in_file(file, cause))
    }

    fn of_archive(archive: &Archive) -> Result<Self> {
        if let Some(root) = archive.entry("")?.raw()?
            && let Ok(attribute) = root.entry("filetype")
            && let Ok(filetype) = attribute.get::<String>()
            && filetype.starts_with(SHOGUN_FILETYPE)
        {
            return Ok(Self::Shogun);
        }
        Ok(Self::Hdf5)
    }

    fn of_magic(start: &[u8]) -> Option<Self> {
        if start.starts_with(HDF5_MAGIC) {
            Some(Self::Hdf5)
        } else if start.starts_with(&DGL_GRAPHS_MAGIC) || start.starts_with(&DGL_TENSORS_MAGIC) {
            Some(Self::Dgl)
        } else if start.starts_with(&MXNET_MAGIC) {
            Some(Self::Mxnet)
        } else if matches!(start, [_, _, _, _, 0, 0, 0, 0, b'{']) {
            // The length of a header, as a `u64`, is followed by that header in JSON.
            Some(Self::Safetensors)
        } else {
            None
        }
    }
}

/// The system that a file's extension belongs to, if it reads only HDF5 files of its own making.
pub fn dialect_of(file: &Path) -> Option<&'static str> {
    match extension(file)?.as_str() {
        "nc" | "nc4" | "netcdf" => Some("netCDF"),
        "mat" => Some("MATLAB"),
        "jld" | "jld2" => Some("JLD"),
        "nwb" => Some("NWB"),
        "loom" => Some("Loom"),
        "cool" | "mcool" => Some("Cooler"),
        "cxi" => Some("CXI"),
        "fast5" => Some("FAST5"),
        _ => None,
    }
}

fn pytorch_container(start: &[u8]) -> Option<&'static str> {
    match start {
        [b'P', b'K', 3, 4, ..] => Some("a ZIP archive"),
        // The second byte is the number of the protocol.
        [0x80, 2..=5, ..] => Some("a pickle"),
        _ => None,
    }
}

/// Whether a DGL file holds tensors by name, and not graphs.
pub fn is_dgl_tensors(file: &Path) -> Result<bool> {
    Ok(read_start(file)?.starts_with(&DGL_TENSORS_MAGIC))
}

fn extension(file: &Path) -> Option<String> {
    let extension = file.extension()?.to_str()?;
    Some(extension.to_ascii_lowercase())
}

fn read_start(file: &Path) -> Result<Vec<u8>> {
    let unreadable = |cause| Failure::in_file(file, cause);
    let mut start = Vec::new();
    let mut reader = File::open(file).map_err(unreadable)?.take(START_LEN);
    reader.read_to_end(&mut start).map_err(unreadable)?;
    Ok(start)
}
