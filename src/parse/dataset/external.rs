//! Reading a dataset whose bytes lie in plain files.

use std::path::PathBuf;

use super::Dataset;
use crate::base::bulk;
use crate::base::error::{ErrorKind, Result, bail, error};
use crate::base::region::Region;
use crate::base::source::{ClosedFile, Source};
use crate::parse::{Object, Segment};

const WHAT: &str = "external storage";

/// A [`Segment`] whose file has been found.
pub(super) struct OpenSegment {
    path: PathBuf,
    file: ClosedFile,
    offset: u64,
    len: u64,
}

impl OpenSegment {
    pub(super) fn all(dataset: &Object, segments: &[Segment]) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for segment in segments {
            dataset.budget().count_object()?;
            let Some(path) = dataset.locate(WHAT, &segment.file)? else {
                return Err(dataset.missing_file(WHAT, &segment.file));
            };
            let file = ClosedFile::new(&path)?;
            dataset.budget().admit_other_file(&path, file.size()?);
            all.push(Self {
                path,
                file,
                offset: segment.offset,
                len: segment.len,
            });
        }
        Ok(all)
    }
}

impl Dataset {
    /// A file that is too short is an error, where libhdf5 would give zeros.
    pub(super) fn read_external(
        &self,
        segments: &[OpenSegment],
        region: &Region,
        mut buffer: &mut [u8],
    ) -> Result<()> {
        let size = self.datatype.size();
        for run in region.runs(&self.extent.shape) {
            let (part, rest) = buffer.split_at_mut(run.len() * size);
            self.read_segments(
                segments,
                (run.start as u64).saturating_mul(size as u64),
                part,
            )?;
            buffer = rest;
        }
        Ok(())
    }

    /// Fills `buffer` from a position in all segments taken back to back.
    fn read_segments(
        &self,
        segments: &[OpenSegment],
        mut position: u64,
        mut buffer: &mut [u8],
    ) -> Result<()> {
        for segment in segments {
            if position >= segment.len {
                position -= segment.len;
                continue;
            }
            let len = (segment.len - position).min(buffer.len() as u64);
            let (part, rest) = buffer.split_at_mut(len as usize);
            let offset = segment.offset.saturating_add(position);
            if let Err(cause) = bulk::read(&segment.file, offset, part, &self.object.operation) {
                if cause.kind() == ErrorKind::Cancelled {
                    return Err(cause);
                }
                let path = segment.path.display();
                return Err(error!(External, "{WHAT} in `{path}`: {}", cause.message()));
            }
            if rest.is_empty() {
                return Ok(());
            }
            position = 0;
            buffer = rest;
        }
        bail!(Malformed, "the external storage is smaller than the array")
    }
}
