//! Large buffers: allocation that fails politely, on huge pages where the system has them.

use bytemuck::Pod;

use crate::error::{Result, error};

const HUGE_PAGE: usize = 2 << 20;

/// Zeroed memory that the kernel has not touched yet.
pub(crate) fn zeroed<T: Pod>(len: usize) -> Result<Vec<T>> {
    let mut buffer = bytemuck::try_zeroed_vec(len)
        .map_err(|()| error!(Limit, "no memory for {len} elements of {} bytes", size_of::<T>()))?;
    prefer_huge_pages(&mut buffer);
    Ok(buffer)
}

/// Makes room for `more` elements. Large buffers grow in few steps, which costs only address space.
#[cold]
pub(crate) fn grow<T: Copy>(buffer: &mut Vec<T>, more: usize) {
    let needed = buffer.len() + more;
    let bytes = needed * size_of::<T>();
    let mut larger = Vec::new();
    if !(HUGE_PAGE / 4..64 * HUGE_PAGE).contains(&bytes) || larger.try_reserve_exact(needed * 16).is_err() {
        return buffer.reserve(more);
    }
    prefer_huge_pages(&mut larger);
    larger.extend_from_slice(buffer);
    *buffer = larger;
}

/// Appends to a buffer that may become large.
#[inline(always)]
pub(crate) fn extend<T: Copy>(buffer: &mut Vec<T>, elements: &[T]) {
    if buffer.capacity() - buffer.len() < elements.len() {
        grow(buffer, elements.len());
    }
    buffer.extend_from_slice(elements);
}

/// Page faults, not the disk, are most of the cost of filling a fresh buffer from the page cache.
fn prefer_huge_pages<T>(buffer: &mut Vec<T>) {
    let (start, bytes) = (buffer.as_mut_ptr().cast::<u8>(), buffer.capacity() * size_of::<T>());
    let skip = start.align_offset(HUGE_PAGE);
    if bytes >= skip + HUGE_PAGE {
        // SAFETY: the range lies inside the allocation, and the advice changes no contents. If it
        // is refused, the memory is only slower.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::madvise(start.add(skip).cast(), (bytes - skip) / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE);
        }
    }
}
