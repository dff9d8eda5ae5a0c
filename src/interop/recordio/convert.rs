//! Records to HDF5 columns and back, in constant memory.

use std::fs::File;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::image::bytes;
use super::{ImageRecord, IndexReader, IndexWriter, Reader, Writer};
use crate::error::{Error, Result, bail, error};
use crate::file::Staged;
use crate::{Archive, Options};

const CONTENT: &str = "recordio";
const RECORDS: &str = "records";
const KEYS: &str = "keys";

/// What the records of a file hold. The file itself does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Content {
    /// Each is an [`ImageRecord`].
    Image,
    /// Each is bytes with no header. Any file can be taken as this.
    Raw,
}

#[derive(Serialize, Deserialize)]
struct RawRecord {
    #[serde(with = "bytes")]
    payload: Vec<u8>,
}

/// Converts a `.rec` file, and its index if one is named, and returns the number of records.
///
/// The HDF5 file has the attribute `recordio` (the [`Content`]), the columns `records` and, with an
/// index, the array `keys`. It replaces any file at `hdf5` only once it is whole.
///
/// It fails on anything that [`export`] would not give back byte for byte, such as an index that
/// does not list every record in order.
pub fn import(
    rec: impl AsRef<Path>,
    index: Option<&Path>,
    hdf5: impl AsRef<Path>,
    content: Content,
    options: &Options,
) -> Result<u64> {
    let (rec, hdf5) = (rec.as_ref(), hdf5.as_ref());
    check_distinct(rec, index, hdf5)?;
    // The index is read several times, which a pipe does not allow.
    if let Some(index) = index.filter(|index| index.exists() && !index.is_file()) {
        return Err(error!(Io, "this is not a regular file").in_file(index));
    }
    let mut source = Source { records: Reader::open(rec)?, index: index.map(IndexReader::open).transpose()?, len: 0 };
    let staged = Staged::beside(hdf5).map_err(|error| error.in_file(hdf5))?;
    let mut fill = || {
        // The file that takes its place keeps its permissions, which are those of the old one.
        staged.create()?;
        let mut archive = options.clone().sync(false).create(staged.path())?;
        archive.put(CONTENT, &content)?;
        match content {
            Content::Image => store(&mut archive, RECORDS, || source.next(Reader::read_image))?,
            Content::Raw => store(&mut archive, RECORDS, || {
                Ok(source.next(Reader::read_raw)?.map(|payload| RawRecord { payload }))
            })?,
        }
        if let Some(index) = index {
            let stored = store_keys::<i64>(&mut archive, index)? || store_keys::<u64>(&mut archive, index)?;
            if !stored {
                store_keys::<String>(&mut archive, index)?;
            }
        }
        archive.close()?;
        Ok(File::open(staged.path())?)
    };
    let file = fill().map_err(|error: Error| {
        // The temporary name means nothing to the caller.
        let is_staged = error.file() == Some(staged.path());
        if is_staged { Error::new(error.kind(), error.cause()).within(error.path()) } else { error }
    });
    file.and_then(|file| staged.commit(&file, options.sync)).map_err(|error| error.in_file(hdf5))?;
    Ok(source.len)
}

/// Converts a file of [`import`] back, with an index if one is named, and returns the number of records.
///
/// If the file has no `keys`, the index numbers the records from 0. Neither old file is replaced
/// before both new ones are whole.
pub fn export(hdf5: impl AsRef<Path>, rec: impl AsRef<Path>, index: Option<&Path>, options: &Options) -> Result<u64> {
    let (hdf5, rec) = (hdf5.as_ref(), rec.as_ref());
    check_distinct(rec, index, hdf5)?;
    let archive = options.open(hdf5)?;
    let (content, records) = (archive.get(CONTENT)?, archive.entry(RECORDS)?);
    let len = records.iter::<ImageRecord>()?.len();
    let mut writer = Writer::create(rec)?;
    let mut index = match index {
        Some(path) => Some((IndexWriter::create(path)?, keys(&archive, len).map_err(|error| error.in_file(hdf5))?)),
        None => None,
    };
    let mut list = |offset| match &mut index {
        Some((index, keys)) => keys.next().map_or(Ok(()), |key| index.write(key?, offset)),
        None => Ok(()),
    };
    match content {
        Content::Image => records.iter()?.try_for_each(|record| list(writer.write_image(&record?)?))?,
        Content::Raw => {
            records.iter::<RawRecord>()?.try_for_each(|record| list(writer.write_raw(&record?.payload)?))?
        }
    }
    let mut outputs: Vec<_> = [writer.0].into_iter().chain(index.map(|(index, _)| index.0)).collect();
    outputs.iter_mut().try_for_each(|output| output.flush(options.sync))?;
    outputs.into_iter().try_for_each(|output| output.commit(options.sync))?;
    Ok(len as u64)
}

/// Refuses to put one of the files of a conversion in the place of another.
fn check_distinct(rec: &Path, index: Option<&Path>, hdf5: &Path) -> Result<()> {
    let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into());
    let paths: Vec<_> = [rec, hdf5].into_iter().chain(index).map(real).collect();
    match paths.iter().enumerate().find(|(position, path)| paths[..*position].contains(path)) {
        Some((_, path)) => {
            Err(error!(Invalid, "the records, the index and the HDF5 file need a path each").in_file(path))
        }
        None => Ok(()),
    }
}

/// The records of a file, each checked against its line of the index.
struct Source {
    records: Reader,
    index: Option<IndexReader>,
    len: u64,
}

impl Source {
    fn next<T>(&mut self, read: impl FnOnce(&mut Reader) -> Result<Option<T>>) -> Result<Option<T>> {
        let (number, offset, record) = (self.len, self.records.offset(), read(&mut self.records)?);
        if let Some(index) = &mut self.index {
            let check = match (index.next().transpose()?, &record) {
                (None, None) => Ok(()),
                (None, Some(_)) => Err(error!(Malformed, "the index ends before record {number}")),
                (Some(_), None) => Err(error!(Malformed, "the index goes on after the last of {number} records")),
                (Some(entry), _) if entry.offset != offset => {
                    Err(error!(Malformed, "expected {offset}, the offset of record {number}, found {}", entry.offset))
                }
                (Some(entry), _) if !index.is_exactly(&entry) => {
                    Err(error!(Unsupported, "a carriage return, or a sign or zero before the offset, would be lost"))
                }
                _ => Ok(()),
            };
            check.map_err(|error| index.here(error))?;
        }
        self.len += u64::from(record.is_some());
        Ok(record)
    }
}

/// Stores all that `next` gives as one sequence.
fn store<T: Serialize>(archive: &mut Archive, path: &str, mut next: impl FnMut() -> Result<Option<T>>) -> Result<()> {
    let Some(first) = next()? else { return archive.put(path, &Vec::<T>::new()) };
    let mut failure = None;
    let rest = std::iter::from_fn(|| next().map_err(|error| failure = Some(error)).ok().flatten()).fuse();
    let stored = archive.extend(path, std::iter::once(first).chain(rest));
    failure.map_or(stored, Err)
}

/// Stores the keys as `T`, if each prints as it was written.
fn store_keys<T: FromStr + ToString + Serialize>(archive: &mut Archive, index: &Path) -> Result<bool> {
    let parse = |key: String| key.parse::<T>().ok().filter(|parsed| parsed.to_string() == key);
    for entry in IndexReader::open(index)? {
        if parse(entry?.key).is_none() {
            return Ok(false);
        }
    }
    let mut entries = IndexReader::open(index)?;
    let changed = || error!(Io, "the file changed while it was read").in_file(index);
    store(archive, KEYS, || entries.next().map(|entry| parse(entry?.key).ok_or_else(changed)).transpose())?;
    Ok(true)
}

/// Exactly `len` keys.
fn keys(archive: &Archive, len: usize) -> Result<Box<dyn Iterator<Item = Result<String>> + '_>> {
    let Some(stored) = archive.members("")?.into_iter().find(|member| member.name() == KEYS) else {
        return Ok(Box::new((0..len).map(|number| Ok(number.to_string()))));
    };
    let text = stored.iter::<String>()?;
    if text.len() != len {
        bail!(Malformed, "there are {} keys for {len} records", text.len());
    }
    Ok(match stored.element_type() {
        Some(_) => Box::new(stored.iter::<i128>()?.map(|key| key.map(|key| key.to_string()))),
        None => Box::new(text),
    })
}
