//! The files of Shogun's `CSerializableHdf5File`, releases 0.10.0 to 6.1.4.
//!
//! [`from_file`](crate::from_file) reads them; [`to_file`] writes them.

mod read;
mod write;

pub(crate) use read::root;
pub use write::{Era, to_file};

use crate::element::ElementType;

pub(crate) const FILETYPE: &str = "_SHOGUN_SERIALIZABLE_HDF5_FILE_V_00_";

const IS_OBJECT: &str = "is_sgserializable";
const IS_NULL: &str = "is_null";
const IS_CONTAINER: &str = "is_container";
const IS_SPARSE: &str = "is_sparse";
const INSTANCE_NAME: &str = "instance_name";
const GENERIC_NAME: &str = "generic_name";
const CONTAINER_TYPE: &str = "container_type";
const LENGTHS: [&str; 2] = ["length_y", "length_x"];
/// Bookkeeping in every object of some releases, and not a parameter.
const VERSION_PARAMETER: &str = "version_parameter";
const VEC_INDEX: &str = "vec_index";
const FEATURES_PTR: &str = "features_ptr";
/// The members of a sparse entry.
const ENTRY: [&str; 2] = ["feat_index", "entry"];

/// Attributes of a [`Value`](crate::Value) for what only Shogun's layout cares about: that a
/// parameter is strings or sparse lists, of which primitive, and as a scalar, vector or matrix.
const STRUCTURE: &str = "structure";
const PRIMITIVE: &str = "primitive";
const RANK: &str = "rank";
const STRUCTURES: [&str; 2] = ["String", "Sparse"];

/// The name of a cell in a vector or matrix of objects or sparse lists.
fn cell_name(position: &[usize]) -> String {
    match position {
        [row, column] => format!("y{row}_x{column}"),
        _ => format!("y{}", position.first().unwrap_or(&0)),
    }
}

/// The group that holds a sparse parameter's lists.
fn lists_of(parameter: &str) -> String {
    format!("${parameter}")
}

/// Shogun's name for an element type. Its `bool` and `char` are stored as `uint8` and `int8`.
fn primitive_name(ty: ElementType) -> Option<String> {
    let (name, bits) = (ty.name(), 8 * ty.size());
    match ty {
        ElementType::Bool => Some(name.into()),
        ElementType::F80 => Some("floatmax".into()),
        ElementType::F32 | ElementType::F64 => Some(format!("float{bits}")),
        _ => (ty.is_integer() && bits <= 64)
            .then(|| format!("{}int{bits}", if name.starts_with('u') { "u" } else { "" })),
    }
}

fn primitive_named(name: &str) -> Option<ElementType> {
    ElementType::ALL.iter().copied().find(|&ty| primitive_name(ty).as_deref() == Some(name))
}
