//! Large buffers: allocation that fails with an error, on huge pages where the system has them.

use bytemuck::Pod;

use super::error::{Result, error};

const SMALL_BYTES: usize = 1 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// A buffer whose size is in this range grows by [`GROWTH`] at once.
const FAST_GROWING: std::ops::Range<usize> = HUGE_PAGE / 4..64 * HUGE_PAGE;
const GROWTH: usize = 16;

/// Allocates zeroed memory. If it is large, the kernel has not touched it yet.
#[inline]
pub(crate) fn zeroed<T: Pod>(len: usize) -> Result<Vec<T>> {
    static ZEROS: [u128; SMALL_BYTES / 16] = [0; SMALL_BYTES / 16];
    // Asking for zeroed memory bypasses glibc's quick lists of small blocks, so these are copied.
    // The compiler would turn the copy into such a request if it saw the zeros.
    let zeros = std::hint::black_box(&ZEROS);
    if let Ok(zeros) = bytemuck::try_cast_slice::<u128, T>(zeros)
        && let Some(zeros) = zeros.get(..len)
    {
        return Ok(zeros.to_vec());
    }
    zeroed_lazily(len)
}

fn zeroed_lazily<T: Pod>(len: usize) -> Result<Vec<T>> {
    let Ok(mut buffer) = bytemuck::try_zeroed_vec(len) else {
        let size = size_of::<T>();
        return Err(error!(
            Limit,
            "no memory for {len} elements of {size} bytes"
        ));
    };
    prefer_huge_pages(&mut buffer);
    Ok(buffer)
}

/// Gives a buffer that is used again and again a new length. What it then holds is unspecified.
pub(crate) fn resize(buffer: &mut Vec<u8>, len: usize) -> Result<()> {
    if len > buffer.capacity() {
        // The old buffer is freed first, so that both are never in memory together.
        *buffer = Vec::new();
        *buffer = zeroed(len)?;
    }
    buffer.resize(len, 0);
    Ok(())
}

/// Makes room for `more` elements.
///
/// A large buffer grows in few, long steps. That saves copying, and costs only address space.
#[cold]
pub(crate) fn grow<T: Copy>(buffer: &mut Vec<T>, more: usize) {
    let needed = buffer.len() + more;
    let grows_fast = FAST_GROWING.contains(&(needed * size_of::<T>()));
    let mut larger = Vec::new();
    if grows_fast && larger.try_reserve_exact(needed * GROWTH).is_ok() {
        prefer_huge_pages(&mut larger);
        larger.extend_from_slice(buffer);
        *buffer = larger;
    } else {
        buffer.reserve(more);
    }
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
#[cfg(target_os = "linux")]
fn prefer_huge_pages<T>(buffer: &mut Vec<T>) {
    use rustix::mm::{Advice, madvise};

    let start = buffer.as_mut_ptr().cast::<u8>();
    let to_first_page = start.align_offset(HUGE_PAGE);
    let capacity = buffer.capacity() * size_of::<T>();
    let pages = capacity.saturating_sub(to_first_page) / HUGE_PAGE;
    if pages == 0 {
        return;
    }
    // SAFETY: the range lies inside the allocation, and the advice changes no contents.
    let advised = unsafe {
        let first_page = start.add(to_first_page);
        madvise(first_page.cast(), pages * HUGE_PAGE, Advice::LinuxHugepage)
    };
    // If the advice is refused, the memory is only slower.
    let _ = advised;
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &mut Vec<T>) {}
