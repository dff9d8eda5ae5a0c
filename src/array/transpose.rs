//! Moving between column-major and row-major order, a block at a time.

use std::ops::Range;

const BLOCK_BYTES: usize = 4 << 20;

/// Cuts a row-major matrix into consecutive blocks, as ranges of rows and of columns.
pub(crate) fn blocks(rows: usize, cols: usize, size: usize) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let room = BLOCK_BYTES / size;
    let (height, width) = ((room / cols.max(1)).max(1), room);
    let rows = if cols == 0 { 0 } else { rows };
    let cut = |len: usize, step: usize| (0..len).step_by(step).map(move |start| start..len.min(start + step));
    cut(rows, height).flat_map(move |rows| cut(cols, width).map(move |cols| (rows.clone(), cols)))
}

/// Sets `target[c * target_step + r]` to `source[r * source_step + c]`, in elements of `size` bytes.
pub(crate) fn transpose(
    source: &[u8],
    source_step: usize,
    target: &mut [u8],
    target_step: usize,
    [rows, cols]: [usize; 2],
    size: usize,
) {
    // Both sides of a tile are whole cache lines. Going through a buffer matters when the steps are
    // powers of two, which makes all lines of a tile compete for the same place in the cache.
    const TILE: usize = 32;
    fn tiled<const N: usize>(
        source: &[u8],
        source_step: usize,
        target: &mut [u8],
        target_step: usize,
        [rows, cols]: [usize; 2],
    ) {
        let (source, target) = (source.as_chunks::<N>().0, target.as_chunks_mut::<N>().0);
        let mut tile = [[[0; N]; TILE]; TILE];
        for top in (0..rows).step_by(TILE) {
            let height = TILE.min(rows - top);
            for left in (0..cols).step_by(TILE) {
                let width = TILE.min(cols - left);
                for (r, line) in tile[..height].iter_mut().enumerate() {
                    line[..width].copy_from_slice(&source[(top + r) * source_step + left..][..width]);
                }
                for c in 0..width {
                    let line = &mut target[(left + c) * target_step + top..][..height];
                    line.iter_mut().zip(&tile).for_each(|(element, row)| *element = row[c]);
                }
            }
        }
    }
    let tiled = match size {
        1 => tiled::<1>,
        2 => tiled::<2>,
        4 => tiled::<4>,
        8 => tiled::<8>,
        _ => tiled::<16>,
    };
    tiled(source, source_step, target, target_step, [rows, cols]);
}
