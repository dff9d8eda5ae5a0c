#![doc = include_str!("../README.md")]

#[cfg(not(all(unix, target_endian = "little", target_pointer_width = "64")))]
compile_error!("serde-hdf5 needs a 64-bit little-endian Unix");

mod archive;
mod array;
mod cast;
mod de;
mod depth;
mod element;
mod error;
mod file;
mod format;
mod front;
mod h5;
mod interop;
mod node;
mod options;
mod reflect;
mod repack;
mod ser;
mod value;
pub mod with;

pub use archive::{Archive, Entry, EntryKind, Mapped, Storage};
pub use array::{Matrix, SparseVector, Tensor};
pub use de::Deserializer;
pub use element::{Element, ElementType};
pub use error::{Error, ErrorKind, Result};
pub use front::{from_file, from_group, from_slice, to_file, to_group, to_vec};
pub use h5::{Compression, ExternalFiles, Region};
/// The bindings that [`to_group`] and [`from_group`] take their groups from.
pub use hdf5;
#[cfg(feature = "dgl")]
pub use interop::dgl;
#[cfg(feature = "recordio")]
pub use interop::recordio;
#[cfg(feature = "safetensors")]
pub use interop::safetensors;
#[cfg(feature = "shogun")]
pub use interop::shogun;
#[cfg(feature = "systemds")]
pub use interop::systemds;
pub use options::{Layout, Options};
#[doc(hidden)]
pub use reflect::private as __private;
pub use reflect::{Parameter, Reflect, RegisteredType, Shared, registered_types};
pub use repack::repack;
pub use ser::Serializer;
pub use serde_hdf5_derive::Reflect;
/// ```
/// use serde::{Deserialize, Serialize};
///
/// #[serde_hdf5::object]
/// trait Kernel {
///     fn eval(&self, distance: f64) -> f64;
/// }
///
/// #[derive(Serialize, Deserialize)]
/// struct Gaussian { width: f64 }
///
/// #[serde_hdf5::object(alias = "Rbf")]
/// impl Kernel for Gaussian {
///     fn eval(&self, distance: f64) -> f64 { (-distance / self.width).exp() }
/// }
///
/// let kernel: Box<dyn Kernel> = Box::new(Gaussian { width: 2.0 });
/// let loaded: Box<dyn Kernel> = serde_hdf5::from_slice(&serde_hdf5::to_vec(&kernel)?)?;
/// assert_eq!(loaded.eval(1.0), kernel.eval(1.0));
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// An impl takes `name = "..."`, any number of `alias = "..."`, and, if it is generic,
/// `instances(Dense<f32>, Dense<f64> = "name" | "alias")`.
pub use serde_hdf5_derive::object;
/// It goes before the derives. A field takes `#[hdf5(...)]` with one of `attribute`, `dataset`,
/// `groups`, `columns`, `compound` and `packed` (see [`Layout`]), one of `gzip = N`, `zstd = N` and
/// `uncompressed`, and `chunk = [N, ...]`.
///
/// ```
/// use serde::{Deserialize, Serialize};
///
/// #[derive(Serialize, Deserialize)]
/// struct LayerV1 { weights: Vec<f32> }
///
/// #[serde_hdf5::storage(version = 2, from = LayerV1)]
/// #[derive(Serialize, Deserialize)]
/// struct Layer {
///     #[hdf5(gzip = 4)]
///     weights: Vec<f32>,
///     scale: f32,
/// }
///
/// impl From<LayerV1> for Layer {
///     fn from(old: LayerV1) -> Self { Self { weights: old.weights, scale: 1.0 } }
/// }
///
/// let old = serde_hdf5::to_vec(&LayerV1 { weights: vec![0.5] })?;
/// assert_eq!(serde_hdf5::from_slice::<Layer>(&old)?.scale, 1.0);
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
pub use serde_hdf5_derive::storage;
pub use value::{Value, from_value, to_value};

/// The manual's snippets, compiled and run with the doctests.
#[cfg(all(doctest, feature = "full"))]
mod manual {
    macro_rules! pages {
        ($($page:ident),*) => {$(
            #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
            mod $page {}
        )*};
    }
    pages!(usage, reflection, archive, systemds, dgl, mxnet);
}
