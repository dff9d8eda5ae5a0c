//! The serde shapes of array types, ours and other crates'. The writer recognises them by these
//! tables, and the reader rebuilds them from the same.

use crate::base::element::ElementType;
use crate::format::Form;

/// What a field of a dense array's struct holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// The number 1, as a `u8`.
    Version,
    Shape,
    Rows,
    Cols,
    ColumnMajor,
    /// An [`ElementType`].
    TypeName,
    /// burn's `DType`.
    BurnType,
    Elements,
    Bytes,
}

/// The struct that a dense array type is to serde.
pub(crate) struct DenseSignature {
    pub name: &'static str,
    pub fields: &'static [(&'static str, Role)],
    /// The forms that it is saved as. An array that another type has saved loads as the first.
    pub forms: &'static [Form],
}

pub(crate) const DENSE: &[DenseSignature] = {
    use Role::*;
    &[
        DenseSignature {
            name: "Matrix",
            fields: &[("rows", Rows), ("cols", Cols), ("data", Elements)],
            forms: &[Form::Matrix],
        },
        DenseSignature {
            name: "Tensor",
            fields: &[("dtype", TypeName), ("shape", Shape), ("data", Bytes)],
            forms: &[Form::Tensor],
        },
        DenseSignature {
            name: "Array",
            fields: &[("v", Version), ("dim", Shape), ("data", Elements)],
            forms: &[Form::Ndarray],
        },
        DenseSignature {
            name: "Mat",
            fields: &[("nrows", Rows), ("ncols", Cols), ("data", Elements)],
            forms: &[Form::Faer],
        },
        DenseSignature {
            name: "DenseMatrix",
            fields: &[
                ("ncols", Cols),
                ("nrows", Rows),
                ("values", Elements),
                ("column_major", ColumnMajor),
            ],
            forms: &[Form::SmartcoreByColumns, Form::SmartcoreByRows],
        },
        DenseSignature {
            name: "DenseMatrix",
            fields: &[("nrows", Rows), ("ncols", Cols), ("values", Elements)],
            forms: &[Form::SmartcoreOld],
        },
        DenseSignature {
            name: "TensorData",
            fields: &[("bytes", Bytes), ("shape", Shape), ("dtype", BurnType)],
            forms: &[Form::Burn, Form::BurnBool],
        },
    ]
};

impl DenseSignature {
    /// The position of the field that holds the elements.
    pub(crate) fn elements_position(&self) -> usize {
        let holds_elements = |(_, role): &(_, Role)| matches!(role, Role::Elements | Role::Bytes);
        self.fields
            .iter()
            .position(holds_elements)
            .expect("every array has data")
    }
}

/// Whether the type lists its elements column after column.
pub(crate) fn is_column_major(form: Form) -> bool {
    matches!(form, Form::SmartcoreByColumns | Form::SmartcoreOld) || is_nalgebra(form)
}

pub(crate) fn is_nalgebra(form: Form) -> bool {
    matches!(
        form,
        Form::Nalgebra | Form::NalgebraFixedColumns | Form::NalgebraFixedRows | Form::NalgebraFixed
    )
}

/// The variant of burn's `DType` for an element type.
pub(crate) fn burn_name(ty: ElementType) -> String {
    if ty == ElementType::Bool {
        BURN_BOOL.0.into()
    } else {
        ty.name().to_uppercase()
    }
}

/// From burn 0.21, `Bool` holds how it is stored.
pub(crate) const BURN_BOOL: (&str, &str) = ("Bool", "Native");

/// The struct that a sparse vector type is to serde.
pub(crate) struct SparseShape {
    pub name: &'static str,
    /// Dimension, indices and values.
    pub fields: [&'static str; 3],
    pub form: Form,
}

pub(crate) const SPARSE: &[SparseShape] = &[
    SparseShape {
        name: "SparseVector",
        fields: ["dim", "indices", "values"],
        form: Form::Sparse,
    },
    SparseShape {
        name: "CsVecBase",
        fields: ["dim", "indices", "data"],
        form: Form::SprsVector,
    },
];

/// Whether a struct of this name may be a sparse vector or matrix.
#[inline(always)]
pub(crate) fn is_sparse_name(name: &str) -> bool {
    SPARSE.iter().any(|shape| shape.name == name)
        || COMPRESSED.iter().any(|shape| shape.name == name)
}

/// A CSR or CSC matrix.
pub(crate) struct CompressedShape {
    pub name: &'static str,
    /// Whether it is CSR. It is `None` if a first field, [`STORAGE`], says which.
    pub by_rows: Option<bool>,
    /// Rows, columns, offsets, indices and values.
    pub fields: [&'static str; 5],
    pub form: Form,
}

/// sprs's field, and its variants for CSC and CSR.
pub(crate) const STORAGE: (&str, [&str; 2]) = ("storage", ["CSC", "CSR"]);

pub(crate) const COMPRESSED: &[CompressedShape] = &[
    CompressedShape {
        name: "CsMatBase",
        by_rows: None,
        fields: ["nrows", "ncols", "indptr", "indices", "data"],
        form: Form::SprsMatrix,
    },
    CompressedShape {
        name: "CsrMatrixSerializationData",
        by_rows: Some(true),
        fields: ["nrows", "ncols", "row_offsets", "col_indices", "values"],
        form: Form::NalgebraSparse,
    },
    CompressedShape {
        name: "CscMatrixSerializationData",
        by_rows: Some(false),
        fields: ["nrows", "ncols", "col_offsets", "row_indices", "values"],
        form: Form::NalgebraSparse,
    },
];

impl CompressedShape {
    pub(crate) fn field_names(&self) -> impl Iterator<Item = &'static str> {
        let (storage_name, _) = STORAGE;
        let storage = match self.by_rows {
            Some(_) => None,
            None => Some(storage_name),
        };
        storage.into_iter().chain(self.fields)
    }
}

/// `half`'s types are newtypes of their bits, named as the element types are.
#[inline]
pub(crate) fn half(newtype: &str) -> Option<ElementType> {
    [ElementType::F16, ElementType::Bf16]
        .into_iter()
        .find(|ty| ty.name() == newtype)
}

/// Expands `$each!(T)` for the elements of the nalgebra matrices that need no annotation.
#[cfg(feature = "nalgebra")]
macro_rules! for_each_nalgebra_element {
    ($each:ident) => {
        $crate::base::element::for_each_element!($each: f32, f64, i32, i64, u8, usize);
        #[cfg(feature = "complex")]
        $crate::base::element::for_each_element!($each: num_complex::Complex32, num_complex::Complex64);
    };
}

#[cfg(feature = "nalgebra")]
pub(crate) use for_each_nalgebra_element;
