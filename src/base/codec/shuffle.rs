//! HDF5's shuffle filter. It stores the first bytes of all elements, then all second bytes, and so
//! on. Each such run is called a plane here, and compresses better than the elements do.

/// Sorts the bytes of `elements` into planes. Bytes after the last whole element stay in place.
pub(super) fn apply(elements: &[u8], planes: &mut [u8], element_size: usize) {
    let count = elements.len() / element_size;
    let whole = count * element_size;
    planes[whole..].copy_from_slice(&elements[whole..]);
    match element_size {
        _ if count == 0 => {}
        1 => planes.copy_from_slice(elements),
        2 => apply_sized::<2>(elements, planes, count),
        4 => apply_sized::<4>(elements, planes, count),
        8 => apply_sized::<8>(elements, planes, count),
        _ => {
            for position in 0..whole {
                planes[position_in_planes(position, element_size, count)] = elements[position];
            }
        }
    }
}

/// The inverse of [`apply`].
pub(super) fn undo(planes: &[u8], elements: &mut [u8], element_size: usize) {
    let count = planes.len() / element_size;
    let whole = count * element_size;
    elements[whole..].copy_from_slice(&planes[whole..]);
    match element_size {
        _ if count == 0 => {}
        1 => elements.copy_from_slice(planes),
        2 => undo_sized::<2>(planes, elements, count),
        4 => undo_sized::<4>(planes, elements, count),
        8 => undo_sized::<8>(planes, elements, count),
        _ => {
            for position in 0..whole {
                elements[position] = planes[position_in_planes(position, element_size, count)];
            }
        }
    }
}

fn position_in_planes(position: usize, element_size: usize, count: usize) -> usize {
    let plane = position % element_size;
    plane * count + position / element_size
}

/// With the size a constant, and a shift in place of an index, the compiler vectorises the loop.
fn apply_sized<const SIZE: usize>(elements: &[u8], planes: &mut [u8], count: usize) {
    let (elements, _) = elements.as_chunks::<SIZE>();
    for (byte, plane) in planes.chunks_exact_mut(count).take(SIZE).enumerate() {
        for (target, element) in plane.iter_mut().zip(elements) {
            let mut word = [0; 8];
            word[..SIZE].copy_from_slice(element);
            *target = (u64::from_le_bytes(word) >> (8 * byte)) as u8;
        }
    }
}

fn undo_sized<const SIZE: usize>(planes: &[u8], elements: &mut [u8], count: usize) {
    let planes: [&[u8]; SIZE] = std::array::from_fn(|byte| &planes[byte * count..][..count]);
    let (elements, _) = elements.as_chunks_mut::<SIZE>();
    for (index, element) in elements[..count].iter_mut().enumerate() {
        *element = std::array::from_fn(|byte| planes[byte][index]);
    }
}
