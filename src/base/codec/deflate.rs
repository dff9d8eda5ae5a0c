//! gzip's filter. libdeflate is much the quickest, but it is C, so wasm32 takes miniz_oxide.

#[cfg(not(target_family = "wasm"))]
pub(super) use with_libdeflate::{Deflater, Inflater};
#[cfg(target_family = "wasm")]
pub(super) use with_miniz::Inflater;

#[cfg(not(target_family = "wasm"))]
mod with_libdeflate {
    use libdeflater::{CompressionLvl, Compressor, Decompressor};

    pub(crate) struct Deflater(Compressor);

    impl Deflater {
        pub(crate) fn new(level: u32) -> Self {
            let level = CompressionLvl::new(level as i32);
            let level = level.expect("`Compression::filter` has checked the level");
            Self(Compressor::new(level))
        }

        pub(crate) fn deflate(&mut self, input: &[u8]) -> Vec<u8> {
            let mut packed = vec![0; self.0.zlib_compress_bound(input.len())];
            let len = self.0.zlib_compress(input, &mut packed);
            packed.truncate(len.expect("the buffer is as large as the bound"));
            packed
        }
    }

    #[derive(Default)]
    pub(crate) struct Inflater(Decompressor);

    impl Inflater {
        /// Returns the number of bytes written, unless the input is damaged or the output too short.
        pub(crate) fn inflate(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize> {
            self.0.zlib_decompress(input, output).ok()
        }
    }
}

#[cfg(target_family = "wasm")]
mod with_miniz {
    use miniz_oxide::inflate::decompress_slice_iter_to_slice;

    #[derive(Default)]
    pub(crate) struct Inflater;

    impl Inflater {
        /// Returns the number of bytes written, unless the input is damaged or the output too short.
        pub(crate) fn inflate(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize> {
            let has_zlib_header = true;
            let ignores_checksum = false;
            let pieces = std::iter::once(input);
            decompress_slice_iter_to_slice(output, pieces, has_zlib_header, ignores_checksum).ok()
        }
    }
}
