//! The filters that we apply to chunks ourselves, so that they run on all cores and within bounds.

use libdeflater::{CompressionLvl, Compressor, Decompressor};

use crate::error::{Result, bail, error};

/// How arrays are compressed. The bytes of each element are shuffled first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// Not at all, which is fastest and lets arrays be memory-mapped.
    #[default]
    None,
    /// Deflate at a level from 0 to 9. Every HDF5 reader has it.
    Gzip(u8),
    /// Zstandard at a level from 1 to 22. It needs the feature `zstd`, and h5py needs `hdf5plugin`.
    Zstd(u8),
}

pub(super) const DEFLATE: i32 = 1;
pub(super) const SHUFFLE: i32 = 2;
const FLETCHER32: i32 = 3;
pub(super) const SZIP: i32 = 4;
pub(super) const ZSTD: i32 = 32015;

/// One stage of a dataset's pipeline.
#[derive(Clone)]
pub(super) struct Filter {
    pub id: i32,
    pub name: String,
}

impl Filter {
    pub(super) fn new(id: i32, stored_name: &str) -> Self {
        let name = match id {
            DEFLATE => "gzip",
            SHUFFLE => "shuffle",
            FLETCHER32 => "fletcher32",
            SZIP => "szip",
            32000 => "lzf",
            32001 => "blosc",
            ZSTD => "zstd",
            _ => stored_name,
        };
        Self { id, name: if name.is_empty() { format!("filter {id}") } else { name.into() } }
    }

    pub(super) fn is_ours(&self) -> bool {
        matches!(self.id, DEFLATE | SHUFFLE | FLETCHER32) || self.id == ZSTD && cfg!(feature = "zstd")
    }
}

impl Compression {
    /// The filter and its level.
    pub(super) fn filter(self) -> Result<Option<(i32, u32)>> {
        match self {
            Self::None => Ok(None),
            Self::Gzip(level @ 0..=9) => Ok(Some((DEFLATE, level.into()))),
            Self::Zstd(_) if !cfg!(feature = "zstd") => bail!(Unsupported, "zstd compression needs the feature `zstd`"),
            Self::Zstd(level @ 1..=22) => Ok(Some((ZSTD, level.into()))),
            _ => bail!(Invalid, "{self:?} is not a level: gzip takes 0 to 9, and zstd 1 to 22"),
        }
    }

    pub(crate) fn check(self) -> Result<()> {
        self.filter().map(drop)
    }
}

/// One thread's buffers and compressor state.
#[derive(Default)]
pub(super) struct Codec {
    /// The chunk, before and after [`Codec::decode`].
    pub chunk: Vec<u8>,
    spare: Vec<u8>,
    deflater: Option<Compressor>,
    inflater: Option<Decompressor>,
}

impl Codec {
    /// Shuffles and compresses a chunk of elements of `size` bytes.
    pub(super) fn encode(&mut self, chunk: &[u8], size: usize, (filter, level): (i32, u32)) -> Result<Vec<u8>> {
        self.spare.resize(chunk.len(), 0);
        shuffle::<true>(chunk, &mut self.spare, size);
        #[cfg(feature = "zstd")]
        if filter == ZSTD {
            return Ok(zstd::bulk::compress(&self.spare, level as i32)?);
        }
        debug_assert_eq!(filter, DEFLATE);
        let deflater = self
            .deflater
            .get_or_insert_with(|| Compressor::new(CompressionLvl::new(level as i32).expect("checked by `filter`")));
        let mut packed = vec![0; deflater.zlib_compress_bound(chunk.len())];
        let len = deflater.zlib_compress(&self.spare, &mut packed).expect("the bound is enough");
        packed.truncate(len);
        Ok(packed)
    }

    /// Undoes the filters that `skipped` does not mask. No stage may give more than `limit` bytes.
    pub(super) fn decode(&mut self, filters: &[Filter], skipped: u32, size: usize, limit: usize) -> Result<()> {
        let damaged = |name: &str| error!(Malformed, "a {name} chunk is damaged, or expands past its {limit} bytes");
        for (_, filter) in filters.iter().enumerate().rev().filter(|(stage, _)| skipped >> stage & 1 == 0) {
            if filter.id == FLETCHER32 {
                let len = self.chunk.len().checked_sub(4).ok_or_else(|| damaged(&filter.name))?;
                if !fletcher32_matches(&self.chunk[..len], bytemuck::pod_read_unaligned(&self.chunk[len..])) {
                    bail!(Malformed, "a chunk fails its Fletcher-32 checksum");
                }
                self.chunk.truncate(len);
                continue;
            }
            // A checksum may have been added before compression.
            self.spare.resize(if filter.id == SHUFFLE { self.chunk.len() } else { limit + 4 }, 0);
            let len = match filter.id {
                SHUFFLE => {
                    shuffle::<false>(&self.chunk, &mut self.spare, size);
                    Some(self.chunk.len())
                }
                #[cfg(feature = "zstd")]
                ZSTD => zstd::bulk::decompress_to_buffer(&self.chunk, &mut self.spare[..]).ok(),
                _ => self.inflater.get_or_insert_default().zlib_decompress(&self.chunk, &mut self.spare).ok(),
            };
            self.spare.truncate(len.ok_or_else(|| damaged(&filter.name))?);
            std::mem::swap(&mut self.chunk, &mut self.spare);
        }
        Ok(())
    }
}

/// Gathers the first bytes of all elements, then the second, and so on; or the reverse.
fn shuffle<const FORWARD: bool>(source: &[u8], target: &mut [u8], size: usize) {
    // With the size a constant, the compiler vectorises these loops.
    fn sized<const FORWARD: bool, const SIZE: usize>(source: &[u8], target: &mut [u8], len: usize) {
        if FORWARD {
            for (byte, plane) in target.chunks_exact_mut(len).take(SIZE).enumerate() {
                let shifted = |element: &[u8; SIZE]| {
                    let mut word = [0; 8];
                    word[..SIZE].copy_from_slice(element);
                    (u64::from_le_bytes(word) >> (8 * byte)) as u8
                };
                plane
                    .iter_mut()
                    .zip(source.as_chunks::<SIZE>().0)
                    .for_each(|(target, element)| *target = shifted(element));
            }
        } else {
            let planes: [&[u8]; SIZE] = std::array::from_fn(|byte| &source[byte * len..][..len]);
            for (index, element) in target.as_chunks_mut::<SIZE>().0[..len].iter_mut().enumerate() {
                *element = std::array::from_fn(|byte| planes[byte][index]);
            }
        }
    }
    let len = source.len() / size;
    target[len * size..].copy_from_slice(&source[len * size..]);
    match size {
        _ if len == 0 => {}
        1 => target.copy_from_slice(source),
        2 => sized::<FORWARD, 2>(source, target, len),
        4 => sized::<FORWARD, 4>(source, target, len),
        8 => sized::<FORWARD, 8>(source, target, len),
        _ => (0..len * size).for_each(|plain| {
            let shuffled = plain % size * len + plain / size;
            if FORWARD { target[shuffled] = source[plain] } else { target[plain] = source[shuffled] }
        }),
    }
}

/// HDF5's Fletcher-32, over big-endian 16-bit words.
fn fletcher32_matches(bytes: &[u8], stored: u32) -> bool {
    let (mut low, mut high) = (0u64, 0u64);
    for block in bytes.chunks(1 << 16) {
        for word in block.chunks(2) {
            low += u64::from(word[0]) << 8 | u64::from(word.get(1).copied().unwrap_or(0));
            high += low;
        }
        (low, high) = (low % 0xffff, high % 0xffff);
    }
    let matches = |sum: u32| u64::from(sum & 0xffff) % 0xffff == low && u64::from(sum >> 16) % 0xffff == high;
    // Before 1.6.3, libhdf5 swapped the bytes of each half.
    matches(stored) || matches(stored.swap_bytes().rotate_left(16))
}
