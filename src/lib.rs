#![doc = include_str!("crate.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
// What saving shares with loading is compiled whole, and the linker drops what is not used. A build
// with `save` still reports any code that nothing uses.
#![cfg_attr(not(saving), allow(dead_code, unused_imports))]

#[cfg(not(any(
    all(
        any(unix, windows),
        target_endian = "little",
        target_pointer_width = "64"
    ),
    all(target_family = "wasm", not(unix))
)))]
compile_error!("serde-hdf5 needs a 64-bit little-endian Unix or Windows, or WebAssembly");

#[cfg(feature = "cli")]
extern crate self as serde_hdf5;

mod archive;
mod array;
mod base;
#[cfg(saving)]
mod checkpoints;
#[cfg(all(feature = "cli", saving))]
pub mod cli;
mod column;
mod de;
mod file;
mod format;
mod front;
#[cfg(saving)]
mod h5;
mod interop;
mod journal;
#[cfg(saving)]
mod layout;
mod load_into;
mod node;
mod options;
mod parse;
#[cfg(saving)]
pub mod piecewise;
mod reflect;
#[cfg(feature = "remote")]
pub mod remote;
#[cfg(saving)]
mod repack;
mod seal;
mod ser;
pub mod table;
mod value;
pub mod with;

#[cfg(saving)]
pub use archive::recover;
pub use archive::{Archive, Entry, EntryKind, Outline, OwnedEntry, Storage, StoredArray, Tables};
#[cfg(not(target_family = "wasm"))]
pub use archive::{Mapped, MappedCopy};
pub use array::{Matrix, SparseVector, Tensor, TensorView};
pub use base::codec::Compression;
pub use base::element::{Element, ElementType};
pub use base::error::{Error, ErrorKind, Result};
pub use base::operation::ExternalFiles;
pub use base::region::Region;
#[cfg(saving)]
pub use checkpoints::{Better, Checkpoints};
pub use de::Deserializer;
pub use format::names::escape as escape_name;
pub use front::{from_file, from_reader, from_slice};
#[cfg(saving)]
pub use front::{from_group, to_file, to_group, to_vec, to_writer};
/// The bindings that [`to_group`] and [`from_group`] take their groups from.
#[cfg(saving)]
pub use hdf5;
#[cfg(feature = "dgl")]
pub use interop::dgl;
#[cfg(feature = "recordio")]
pub use interop::recordio;
#[cfg(feature = "safetensors")]
pub use interop::safetensors;
#[cfg(all(feature = "shogun", saving))]
pub use interop::shogun;
#[cfg(feature = "systemds")]
pub use interop::systemds;
pub use load_into::{LoadInto, LoadReport, load_into};
pub use options::{Layout, Options};
#[doc(hidden)]
pub use reflect::private as __private;
pub use reflect::{Parameter, Reflect, RegisteredType, Shared, registered_types};
#[cfg(feature = "remote")]
pub use remote::load::from_url;
#[cfg(all(feature = "remote", saving))]
pub use remote::save::to_url;
#[cfg(saving)]
pub use repack::repack;
pub use ser::Serializer;
/// See the trait [`Reflect`](trait@Reflect) for an example.
///
/// The type must implement `Serialize` and `Deserialize` too. Its parameters have the names that
/// serde saves, so `rename`, `rename_all`, `skip`, `flatten`, `transparent`, `with` and an enum's
/// tagging all count. A field's doc comment is its description.
///
/// # Errors
///
/// It does not compile on a union.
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
/// # Arguments
///
/// | On | Argument | Effect |
/// |---|---|---|
/// | the trait | `send`, `sync` | `Box<dyn Trait + Send>` and the like load, although the trait requires neither |
/// | an impl | `name = "..."` | the saved name, in place of the type's own |
/// | an impl | `alias = "..."` | another name that it loads from; there may be several |
/// | a generic impl | `instances(Dense<f32>, Dense<f64> = "name" \| "alias")` | the types to register |
///
/// A trait that lists `Send` and `Sync` as its own supertraits needs neither `send` nor `sync`.
///
/// # Errors
///
/// It does not compile on a trait with a lifetime or an associated type, or on a generic impl
/// without `instances`. An impl that lacks the attribute does not compile either.
///
/// A save or a load fails with [`ErrorKind::Registry`] on a type that is not registered, and on a
/// name that two types share. So does loading a type that is not `Send` or `Sync` into a box that is.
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
///
/// # Errors
///
/// It does not compile with two hints that contradict each other, or with a hint on a field that is
/// flattened or skipped. A version above 1 needs `from`. A newtype, a transparent type and an
/// untagged enum can have no version.
///
/// A load fails with [`ErrorKind::Version`] if the stored version is newer than the type's.
pub use serde_hdf5_derive::storage;
pub use value::{Embedded, SparseMatrix, Value, from_value, to_value};

/// What may cross threads. A change here would break users' programs, so the compiler checks it.
const _: () = {
    const fn is_send_and_sync<T: Send + Sync>() {}
    is_send_and_sync::<Archive>();
    #[cfg(saving)]
    is_send_and_sync::<Checkpoints>();
    is_send_and_sync::<Error>();
    is_send_and_sync::<Matrix<f32>>();
    is_send_and_sync::<Options>();
    is_send_and_sync::<Region>();
    is_send_and_sync::<Shared<Vec<f32>>>();
    is_send_and_sync::<SparseVector<f32>>();
    is_send_and_sync::<Storage>();
    is_send_and_sync::<StoredArray>();
    is_send_and_sync::<table::Table>();
    is_send_and_sync::<Tensor>();
    is_send_and_sync::<Value>();
};

/// The manual's snippets, compiled and run with the doctests.
#[cfg(all(doctest, feature = "full"))]
mod manual {
    #[doc = include_str!("../README.md")]
    mod readme {}

    macro_rules! pages {
        ($($page:ident),*) => {$(
            #[doc = include_str!(concat!("../docs/", stringify!($page), ".md"))]
            mod $page {}
        )*};
    }
    pages!(
        usage,
        safety,
        editing,
        training,
        reflection,
        archive,
        conventions,
        systemds,
        dgl,
        mxnet,
        shogun,
        safetensors,
        python,
        platforms
    );
    #[cfg(feature = "remote")]
    pages!(remote);
}
