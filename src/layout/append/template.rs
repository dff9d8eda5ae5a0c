//! An empty dataset of a fixed size, as the pattern for the sequence that takes its place.

use super::check_stands_alone;
use crate::base::element::ElementType;
use crate::base::error::{Error, Result, bail};
use crate::column::View;
use crate::format::names;
use crate::h5::{Editor, LibraryType};
use crate::parse::{Dataset, Object, ObjectKind, Type};

pub(super) struct Template {
    dataset: Dataset,
}

impl Template {
    pub(super) fn of(empty: &Object) -> Result<Self> {
        check_stands_alone(empty)?;
        Ok(Self {
            dataset: Dataset::new(empty.clone(), None)?,
        })
    }

    /// The type and the row shape of the dataset that must hold `rows`, if the template demands one.
    pub(super) fn dataset_for(&self, rows: View<'_>) -> Result<Option<(LibraryType, Vec<usize>)>> {
        let datatype = &self.dataset.datatype;
        let row_shape = self.dataset.extent.shape.get(1..).unwrap_or_default();
        // An empty `Vec` shows neither its element type nor its inner lengths. It is saved as `f64`,
        // with a length of zero for each axis.
        let has_unknown_shape = row_shape.contains(&0);
        let may_be_untyped = datatype.element() == Some(ElementType::F64);
        if may_be_untyped && row_shape.iter().all(|&len| len == 0) {
            return Ok(None);
        }

        let new_row_shape = row_shape_of_numbers(rows);
        match (datatype.element(), datatype.ty(), new_row_shape) {
            (Some(element), _, Some(new_row_shape)) if has_unknown_shape => {
                Ok(Some((LibraryType::number(element)?, new_row_shape)))
            }
            (Some(_), _, None) if has_unknown_shape => Ok(None),
            (Some(element), _, _) => Ok(Some((LibraryType::number(element)?, row_shape.to_vec()))),
            (None, Type::Text | Type::FixedText(_), _) if row_shape.is_empty() => {
                Ok(Some((LibraryType::text()?, Vec::new())))
            }
            (None, _, Some(_)) => Err(Error::mismatch(
                format_args!("rows of {datatype}"),
                "numbers",
            )),
            (None, _, None) => Ok(None),
        }
    }

    /// Gives the new sequence the attributes that the user has put on the template.
    pub(super) fn copy_attributes_to(&self, sequence: Editor) -> Result<()> {
        let template = &self.dataset.object;
        for name in template.attributes()? {
            if names::unescape(&name).is_none() {
                continue;
            }
            if sequence.parsed()?.kind() != ObjectKind::Dataset {
                bail!(
                    Unsupported,
                    "the empty dataset has the attribute `{name}`, which records in its place cannot keep"
                );
            }
            sequence.replace_attribute(&name, template)?;
        }
        sequence.close()
    }
}

/// The shape of each row, if the rows are numbers or arrays of them with at least one element.
fn row_shape_of_numbers(rows: View<'_>) -> Option<Vec<usize>> {
    let row_shape = match rows.narrow().arrays() {
        Some(arrays) => arrays[0].ty.shape.clone(),
        None => rows.number_grid()?.row_shape,
    };
    if row_shape.contains(&0) {
        None
    } else {
        Some(row_shape)
    }
}
