//! The files of Shogun's `CSerializableHdf5File`, releases 0.10.0 to 6.1.4.
//!
//! [`from_file`](crate::from_file) and [`Archive`](crate::Archive) read them, and [`to_file`]
//! writes them.

mod read;
#[cfg(saving)]
mod write;

pub(crate) use read::root;
#[cfg(saving)]
pub use write::{Era, to_file, to_file_with};

use crate::base::element::ElementType;

/// The root's `filetype` attribute.
pub(crate) const FILETYPE: &str = "_SHOGUN_SERIALIZABLE_HDF5_FILE_V_00_";

// The attributes that Shogun puts on its groups.
const IS_OBJECT: &str = "is_sgserializable";
const IS_NULL: &str = "is_null";
const IS_CONTAINER: &str = "is_container";
const IS_SPARSE: &str = "is_sparse";
const INSTANCE_NAME: &str = "instance_name";
const GENERIC_NAME: &str = "generic_name";
const CONTAINER_TYPE: &str = "container_type";
/// The number of a container's rows, and for a matrix that of its columns.
const LENGTHS: [&str; 2] = ["length_y", "length_x"];

/// A member that some releases put in every object for their bookkeeping. It is not a parameter.
const VERSION_PARAMETER: &str = "version_parameter";

// A sparse parameter is a table with these members, whose rows refer to lists of entries.
const VEC_INDEX: &str = "vec_index";
const FEATURES_PTR: &str = "features_ptr";
/// The members of an entry: its index and its value.
const ENTRY: [&str; 2] = ["feat_index", "entry"];

// The attributes of a `Value` for what only Shogun's layout cares about. With them, a value that
// was read from Shogun is written back as it was.
/// Whether a parameter is strings or sparse lists, as one of [`STRUCTURES`].
const STRUCTURE: &str = "structure";
/// Shogun's name for the type of their elements.
const PRIMITIVE: &str = "primitive";
/// Whether the parameter is a scalar (0), a vector (1) or a matrix (2) of them.
const RANK: &str = "rank";
const STRUCTURES: [&str; 2] = ["String", "Sparse"];
/// All attributes that a value from Shogun may carry.
#[cfg(saving)]
const OWN_ATTRIBUTES: [&str; 6] = [
    STRUCTURE,
    PRIMITIVE,
    RANK,
    CONTAINER_TYPE,
    VEC_INDEX,
    VERSION_PARAMETER,
];

/// The name of a cell in a vector or matrix of objects or sparse lists.
fn cell_name(position: &[usize]) -> String {
    match position {
        [] => "y0".to_owned(),
        [row, column] => format!("y{row}_x{column}"),
        [row, ..] => format!("y{row}"),
    }
}

/// The name of the group that holds a sparse parameter's lists.
fn lists_of(parameter: &str) -> String {
    format!("${parameter}")
}

/// Shogun's name for each element type that it has. Its `char` is stored as `int8`.
const PRIMITIVES: [(ElementType, &str); 12] = [
    (ElementType::Bool, "bool"),
    (ElementType::I8, "int8"),
    (ElementType::I16, "int16"),
    (ElementType::I32, "int32"),
    (ElementType::I64, "int64"),
    (ElementType::U8, "uint8"),
    (ElementType::U16, "uint16"),
    (ElementType::U32, "uint32"),
    (ElementType::U64, "uint64"),
    (ElementType::F32, "float32"),
    (ElementType::F64, "float64"),
    (ElementType::F80, "floatmax"),
];

fn primitive_name(ty: ElementType) -> Option<String> {
    let (_, name) = PRIMITIVES.iter().find(|(known, _)| *known == ty)?;
    Some((*name).to_owned())
}

fn primitive_named(name: &str) -> Option<ElementType> {
    let (ty, _) = PRIMITIVES.iter().find(|(_, known)| *known == name)?;
    Some(*ty)
}
