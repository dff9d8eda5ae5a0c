//! Other files: which may be opened, and datasets whose raw bytes lie in them.

use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use hdf5_sys::h5p::{H5Pget_external, H5Pget_external_count};

use super::handle::{Id, h5, utf8_name};
use super::{Dataset, ExternalFiles, File, Mode, Object, Region, raw};
use crate::error::{Result, bail, error};

impl Object {
    /// The file that a stored name means, if the options allow opening it.
    fn locate(&self, what: &str, name: &str) -> Result<PathBuf> {
        let anywhere = match self.access.external {
            ExternalFiles::Refuse => {
                bail!(External, "{what} leads to the file `{name}`; `Options::external_files` allows opening it")
            }
            allowed => allowed == ExternalFiles::Anywhere,
        };
        let folder = self.file.path.as_deref().and_then(Path::parent);
        let beside = folder.zip(Path::new(name).file_name()).map(|(folder, name)| folder.join(name));
        let stored = anywhere.then(|| folder.unwrap_or(Path::new("")).join(name));
        let Some(path) = stored.into_iter().chain(beside).find(|path| path.is_file()) else {
            bail!(
                External,
                "{what} leads to the file `{name}`, which is {}",
                if anywhere { "missing" } else { "not in the same folder" }
            );
        };
        let path = path.canonicalize()?;
        if !anywhere && path.parent() != folder.map(Path::canonicalize).transpose()?.as_deref() {
            bail!(
                External,
                "{what} leads to `{name}`, a symbolic link out of the folder; `ExternalFiles::Anywhere` allows it"
            );
        }
        Ok(path)
    }

    /// The root of another HDF5 file, which stays open as long as this one.
    pub(super) fn other_file(&self, what: &str, name: &str) -> Result<Self> {
        let path = self.locate(what, name)?;
        let mut others = self.file.others.lock().unwrap_or_else(PoisonError::into_inner);
        if !others.contains_key(&path) {
            self.access
                .check_other
                .map_or(Ok(()), |check| check(&path, &self.access).map_err(|error| error.in_file(&path)))?;
            others.insert(
                path.clone(),
                File::open(&path, Mode::Read)
                    .map_err(|error| error.during(format_args!("{what} leads to `{name}`")))?,
            );
        }
        self.access.admit_other(&path, others[&path].size()?);
        others[&path].open_root(&self.access)
    }
}

/// A stretch of a plain file that holds part of a dataset.
pub(super) struct Segment {
    path: PathBuf,
    offset: u64,
    len: u64,
}

impl Segment {
    pub(super) fn all(dataset: &Object, dcpl: &Id) -> Result<Vec<Self>> {
        let segment = |index| {
            let (mut name, mut offset, mut len) = ([0u8; 4096], 0, 0);
            // SAFETY: the buffer comes with its length.
            unsafe {
                h5!(H5Pget_external(dcpl.0, index, name.len() - 1, name.as_mut_ptr().cast(), &mut offset, &mut len))?
            };
            let path = dataset
                .locate("external storage", &utf8_name(name.split(|&byte| byte == 0).next().unwrap_or_default())?)?;
            dataset.access.admit_other(&path, path.metadata()?.len());
            Ok(Self { path, offset: offset as u64, len })
        };
        // SAFETY: the call takes no pointers.
        (0..unsafe { h5!(H5Pget_external_count(dcpl.0))? } as u32).map(segment).collect()
    }
}

impl Dataset {
    /// libhdf5 would give zeros for whatever a short file lacks.
    pub(super) fn read_external(&self, segments: &[Segment], region: &Region, mut buffer: &mut [u8]) -> Result<()> {
        if self.datatype.is_variable() {
            bail!(Unsupported, "variable-length data in external storage cannot be read");
        }
        let size = self.datatype.size();
        let files = segments.iter().map(|segment| std::fs::File::open(&segment.path)).collect::<Result<Vec<_>, _>>()?;
        for run in region.runs(&self.extent.shape) {
            let (mut skip, mut left) = ((run.start as u64).saturating_mul(size as u64), run.len() * size);
            for (segment, file) in segments.iter().zip(&files) {
                let len = segment.len.saturating_sub(skip).min(left as u64) as usize;
                let part = buffer.split_off_mut(..len).expect("the runs cover the box");
                raw::read(file, segment.offset.saturating_add(skip), part, &self.object.access).map_err(|cause| {
                    error!(External, "external storage in `{}`: {}", segment.path.display(), cause.cause())
                })?;
                (skip, left) = (skip.saturating_sub(segment.len), left - len);
            }
            if left > 0 {
                bail!(Malformed, "the external storage is smaller than the array");
            }
        }
        Ok(())
    }
}
