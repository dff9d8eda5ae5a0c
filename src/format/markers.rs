//! The values of the marker attributes.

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
        Sequence = "sequence",
        Map = "map",
        Some = "some",
        /// Stands for its member `value`.
        Value = "value",
        Tree = "tree",
        List = "list",
        Enum = "enum",
        Mixed = "mixed",
    }
}

named_enum! {
    /// What an array or group was to serde, which matters when the loading type gives no hint.
    Form {
        Plain = "plain",
        Bytes = "bytes",
        /// UTF-8 that is stored as bytes.
        Text = "text",
        Link = "link",
        Attributed = "attributed",
        /// Row numbers in the enclosing tree.
        Row = "row",
        Shared = "shared",
        /// A compound whose members are the elements of a tuple.
        Tuple = "tuple",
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

named_enum! {
    /// A value without data: a null dataspace whose type is an enum of this one name.
    Nothing {
        None = "none",
        Unit = "unit",
    }
}
