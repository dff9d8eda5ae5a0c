//! From a node to serde.

mod access;
mod any;
mod deserialize;
mod identity;
mod key;

use crate::depth::Depth;
use crate::element::ElementType;
use crate::error::Result;
use crate::node::At;
use crate::options::Options;

/// The serde back end. [`from_group`](crate::from_group) makes one and uses it for you.
///
/// ```
/// use serde::Deserialize;
/// use serde_hdf5::{Deserializer, hdf5};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("runs.h5");
///
/// let file = hdf5::File::create(path)?;
/// file.new_dataset_builder().with_data(&[1u8, 2]).create("steps")?;
/// let steps = Vec::<u64>::deserialize(Deserializer::new(&file, "steps")?)?;
/// assert_eq!(steps, [1, 2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Deserializer {
    pub(crate) at: At,
    pub(crate) depth: Depth,
    mode: Mode,
}

#[derive(Clone, Copy)]
enum Mode {
    Plain,
    /// Inside one of `half`'s newtypes, where a `u16` is the bits of this type.
    Half(ElementType),
    /// A map's key, which may be asked for as text whatever it is.
    Key,
}

impl Deserializer {
    pub(crate) fn start(at: At, options: &Options) -> Self {
        Self::at(at, options.depth())
    }

    #[inline(always)]
    pub(crate) fn at(at: At, depth: Depth) -> Self {
        Self { at, depth, mode: Mode::Plain }
    }
}

/// Runs `ours` if `deserializer` is this crate's, and gives it back if it is another.
#[inline]
pub(crate) fn if_ours<'de, D: serde::Deserializer<'de>, T>(
    deserializer: D,
    ours: impl FnOnce(Deserializer) -> Result<T>,
) -> Result<Result<T, D::Error>, D> {
    crate::cast::owned(deserializer).map(|native| {
        ours(native).map_err(|error| crate::cast::returned(error).expect("our deserializer returns our error"))
    })
}

/// The newtype that asks for a trait object as a map of one entry, when our type is hidden.
pub(crate) const OBJECT: &str = "$serde_hdf5::Object";
