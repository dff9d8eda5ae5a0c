//! The values of the marker attributes.

use crate::base::error::Result;
use crate::parse::{Cells, Object};

/// An attribute that is one string, or `None` if it is missing or is anything else.
pub(crate) fn text_attribute(object: &Object, name: &str) -> Result<Option<String>> {
    if !object.has_attribute(name)? {
        return Ok(None);
    }
    let (extent, Cells::Text(strings, padding)) = object.read_attribute(name)? else {
        return Ok(None);
    };
    if extent.len() != 1 {
        return Ok(None);
    }
    let stored = strings.get(0);
    let text = padding.map_or(stored, |padding| padding.strip(stored));
    Ok(String::from_utf8(text.to_vec()).ok())
}

/// Defines an enum whose variants are stored as the given strings.
macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            pub(crate) fn named(name: &str) -> Option<Self> {
                match name { $($text => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

named_enum! {
    /// What a group is, when it is not a struct.
    GroupKind {
        /// Its members `0`, `1` and so on are the elements.
        Sequence = "sequence",
        /// It has the members `keys` and `values`.
        Map = "map",
        /// A `Some` around its member `value`.
        Some = "some",
        /// It stands for its member `value`.
        Value = "value",
        /// Its member `nodes` is a table of the values of a recursive type.
        Tree = "tree",
        /// A column of lists, with `offsets` and `items`.
        List = "list",
        /// A column of enums, with a tag and a member for each variant that has data.
        Enum = "enum",
        /// A column of values of several kinds, with a tag and a member for each kind.
        Mixed = "mixed",
    }
}

named_enum! {
    /// What an array or group was to serde, which matters when the loading type gives no hint.
    Form {
        /// Nested sequences. It is never stored, because it is what no marker means.
        Plain = "plain",
        Bytes = "bytes",
        /// UTF-8 that is stored as bytes.
        Text = "text",
        /// The path that a reference in another tool's file pointed to.
        Link = "link",
        /// A struct of a value and of attributes that HDF5 could not hold.
        Attributed = "attributed",
        /// Row numbers in the enclosing tree.
        Row = "row",
        /// References to shared values.
        Shared = "shared",
        /// A compound whose members are the elements of a tuple.
        Tuple = "tuple",
        /// This and the rest name the array type that saved the value.
        Matrix = "matrix",
        Tensor = "tensor",
        Ndarray = "ndarray",
        Faer = "faer",
        SmartcoreByRows = "smartcore-by-rows",
        SmartcoreByColumns = "smartcore-by-columns",
        SmartcoreOld = "smartcore-0.2",
        Burn = "burn",
        BurnBool = "burn-bool",
        Nalgebra = "nalgebra",
        NalgebraFixedColumns = "nalgebra-fixed-columns",
        NalgebraFixedRows = "nalgebra-fixed-rows",
        NalgebraFixed = "nalgebra-fixed",
        Sparse = "sparse",
        SprsVector = "sprs-vector",
        SprsMatrix = "sprs-matrix",
        NalgebraSparse = "nalgebra-sparse",
    }
}

impl Form {
    /// Whether a dense array of numbers can have it.
    pub(crate) fn is_of_arrays(self) -> bool {
        !matches!(
            self,
            Self::Bytes
                | Self::Text
                | Self::Link
                | Self::Attributed
                | Self::Row
                | Self::Shared
                | Self::Tuple
                | Self::Sparse
                | Self::SprsVector
                | Self::SprsMatrix
                | Self::NalgebraSparse
        )
    }
}

named_enum! {
    /// A value without data: a null dataspace whose type is an enum of this one name.
    Nothing {
        None = "none",
        Unit = "unit",
    }
}
