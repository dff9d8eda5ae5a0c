//! One row as the value that its file would hold, for code that need not know about columns.

use super::{Annotation, ColumnContent, DenseArray, NumberGrid, SparseLines, View};

pub(crate) enum Shown<'a> {
    None,
    Unit,
    /// A `Some` that must be stored. Any other is shown as its content.
    Some(View<'a>),
    /// A number, or numbers in nested sequences of one shape.
    Numbers(NumberGrid<'a>),
    /// A string, or the name of a unit variant.
    Text(&'a str),
    Array(&'a DenseArray),
    Sequence(Vec<View<'a>>),
    /// A variant with data is a struct of one field.
    Struct(Vec<(&'a str, View<'a>)>),
    SparseVector(SparseLines<'a>),
    Map(Vec<(View<'a>, View<'a>)>),
    Annotated(&'a Annotation, View<'a>),
    /// A value that has several holders, and its number among such values.
    Shared(usize, View<'a>),
}

impl<'a> View<'a> {
    /// What the view's only row is.
    pub(crate) fn show(self) -> Shown<'a> {
        let view = self.lone();
        if let Some(text) = view.label(0) {
            return Shown::Text(text);
        }
        if let Some(vector) = view.sparse_vectors() {
            return Shown::SparseVector(vector);
        }
        if let Some(grid) = view.number_grid() {
            return Shown::Numbers(grid);
        }
        if let Some((keys, values)) = view.entries() {
            return Shown::Map(keys.rows().zip(values.rows()).collect());
        }
        match view.content() {
            ColumnContent::Optional { .. } if view.inner().is_empty() => Shown::None,
            ColumnContent::Optional { .. } => Shown::Some(view.inner()),
            ColumnContent::List { .. } => Shown::Sequence(view.inner().rows().collect()),
            ColumnContent::Tuple(_) => Shown::Sequence(view.children()),
            ColumnContent::Record(record) => {
                let fields = view
                    .fields(record)
                    .map(|(field, value)| (&*field.name, value));
                Shown::Struct(fields.collect())
            }
            ColumnContent::Enum(_) => Shown::Struct(view.variant().into_iter().collect()),
            ColumnContent::Annotated { annotation, .. } => {
                Shown::Annotated(annotation, view.inner())
            }
            ColumnContent::Arrays(arrays) => Shown::Array(&arrays[view.start]),
            ColumnContent::Shared(numbers) => {
                let number = numbers[view.start];
                Shown::Shared(number, view.shared(number))
            }
            _ => Shown::Unit,
        }
    }
}
