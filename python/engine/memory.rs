//! The memory of loaded arrays, which Python takes over without a copy.

use std::ffi::c_int;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use memmap2::{MmapMut, MmapRaw};
use pyo3::buffer::PyBuffer;
use pyo3::ffi;
use pyo3::prelude::*;
use serde_hdf5::{MappedCopy, Tensor};

use crate::call::detached;
use crate::parts::element_named;

/// A smaller array comes from the allocator, since it could give no page of a slab back.
const MIN_SLAB_BYTES: usize = 16 << 10;
/// What vector instructions want, and what JAX needs to use memory as it is.
const ALIGNMENT: usize = 64;
const HUGE_PAGE_BYTES: usize = 2 << 20;

/// The elements of one array, as a buffer that NumPy can take.
#[pyclass(frozen, weakref, module = "serde_hdf5._engine")]
pub struct Memory {
    address: usize,
    len: usize,
    #[pyo3(get)]
    is_mapped: bool,
    _owner: Box<dyn Send + Sync>,
}

impl Memory {
    fn new(start: *mut u8, len: usize, owner: impl Send + Sync + 'static) -> Self {
        Self {
            address: start.expose_provenance(),
            len,
            is_mapped: false,
            _owner: Box::new(owner),
        }
    }

    /// Zeroed memory for arrays of these sizes.
    ///
    /// Page faults are most of the cost of a load. Few arrays are large enough for huge pages by
    /// themselves, so they share one slab.
    pub fn for_arrays(sizes: &[usize]) -> io::Result<Vec<Self>> {
        let room_in_slab = |len: usize| match len {
            MIN_SLAB_BYTES.. => len.next_multiple_of(ALIGNMENT),
            _ => 0,
        };
        let slab = Arc::new(new_slab(sizes.iter().map(|&len| room_in_slab(len)).sum())?);

        let mut memories = Vec::with_capacity(sizes.len());
        let mut start = 0;
        for &len in sizes {
            if room_in_slab(len) == 0 {
                let mut words = vec![0u128; len.div_ceil(size_of::<u128>())];
                memories.push(Self::new(words.as_mut_ptr().cast(), len, words));
                continue;
            }
            let piece = Piece {
                slab: slab.clone(),
                range: start..start + len,
            };
            memories.push(Self::new(slab.as_mut_ptr().wrapping_add(start), len, piece));
            start += room_in_slab(len);
        }
        Ok(memories)
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the owner keeps these bytes, and nothing else has them before Python gets `self`.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.len) }
    }
}

impl From<Tensor> for Memory {
    fn from(mut tensor: Tensor) -> Self {
        let len = tensor.as_bytes().len();
        Self::new(tensor.as_mut_ptr(), len, tensor)
    }
}

impl From<MappedCopy> for Memory {
    fn from(mut map: MappedCopy) -> Self {
        let len = map.len();
        Self {
            is_mapped: true,
            ..Self::new(map.as_mut_ptr(), len, map)
        }
    }
}

#[pymethods]
impl Memory {
    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let memory = this.get();
        let (start, len) = (memory.address as *mut _, memory.len as ffi::Py_ssize_t);
        let is_read_only = 0;
        // SAFETY: Python has passed `view`, which then holds the object that keeps the bytes.
        match unsafe {
            ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, len, is_read_only, flags)
        } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

fn new_slab(len: usize) -> io::Result<MmapRaw> {
    if len < HUGE_PAGE_BYTES {
        return Ok(MmapMut::map_anon(len)?.into());
    }
    // Linux aligns a map of whole huge pages.
    let slab = MmapMut::map_anon(len.next_multiple_of(HUGE_PAGE_BYTES))?;
    // If the advice is refused, the memory is only slower.
    #[cfg(target_os = "linux")]
    let _ = slab.advise(memmap2::Advice::HugePage);
    Ok(slab.into())
}

/// One array's part of a slab.
struct Piece {
    slab: Arc<MmapRaw>,
    range: Range<usize>,
}

/// Keeping one array of a load must not keep the memory of all the others.
impl Drop for Piece {
    fn drop(&mut self) {
        let page_bytes = page_size::get();
        let start = self.range.start.next_multiple_of(page_bytes);
        let end = self.range.end / page_bytes * page_bytes;
        if start < end {
            give_back(&self.slab, start..end);
        }
    }
}

#[cfg(unix)]
fn give_back(slab: &MmapRaw, pages: Range<usize>) {
    let advice = memmap2::UncheckedAdvice::DontNeed;
    // SAFETY: no other array has a byte in these pages, and this one is gone.
    let _ = unsafe { slab.unchecked_advise_range(advice, pages.start, pages.len()) };
}

/// The pages stay until the whole slab goes, and the system can swap them out.
#[cfg(not(unix))]
fn give_back(_: &MmapRaw, _: Range<usize>) {}

/// Converts little-endian numbers as a load does.
#[pyfunction]
pub fn convert(py: Python<'_>, bytes: PyBuffer<u8>, from: &str, to: &str) -> PyResult<Memory> {
    let (from, to) = (element_named(py, from)?, element_named(py, to)?);
    let bytes = bytes.to_vec(py)?;
    let converted = || Tensor::from_bytes(from, [bytes.len() / from.size()], &bytes)?.into_type(to);
    detached(py, converted).map(Memory::from)
}
