//! The step for a column that is one dataset.

use super::{Addition, Generalization, Planner, Step, misfit, other_length};
use crate::base::element::{ElementType, convert_exactly};
use crate::base::error::{Result, error};
use crate::column::{ColumnContent, NumberGrid, View};
use crate::format::Form;
use crate::layout::append::blocks;
use crate::layout::append::resemblance::Kind;
use crate::layout::append::slot::Leeway;
use crate::parse::{Cells, Dataset, Type};

impl Planner<'_> {
    pub(super) fn step_for_dataset<'a>(
        &self,
        dataset: &Dataset,
        form: Form,
        rows: View<'a>,
    ) -> Result<Option<Step<'a>>> {
        let stored_form = self.stored.marks.form;
        let row_shape = &dataset.extent.shape[1..];
        if let Type::Compound(_) = dataset.datatype.ty() {
            return Ok(Some(Step::Generalize(Generalization::Columns)));
        }
        if stored_form == Form::Shared {
            let are_shared =
                matches!(rows.content(), ColumnContent::Shared(_)) && form == Form::Plain;
            return Ok(are_shared.then_some(Step::Add(Addition::References(rows))));
        }

        let form = rows.arrays().map_or(form, |arrays| arrays[0].ty.form);
        let is_same_form = form == stored_form;
        let grid = match rows.stack()? {
            Some(stack) => Some(stack),
            None => rows.number_grid(),
        };
        if let (Some(grid), Some(element)) = (grid, dataset.datatype.element())
            && grid.row_shape == row_shape
        {
            if !is_same_form && (stored_form == Form::Text || self.keeps_types) {
                return Ok(None);
            }
            return self.step_for_numbers(dataset, element, rows.len(), grid);
        }
        if !is_same_form {
            return Ok(None);
        }

        if let Some(arrays) = rows.arrays() {
            let element = dataset.datatype.element();
            let are_alike = arrays
                .iter()
                .all(|array| array.ty.form == form && Some(array.ty.element) == element);
            return Ok(are_alike.then_some(Step::Generalize(Generalization::ShapesAndData)));
        }
        let holds_text = matches!(
            dataset.datatype.ty(),
            Type::Text | Type::FixedText(_) | Type::Labels(..)
        );
        let (text_shape, text) = rows.grid();
        if holds_text && text_shape == row_shape && text.is_text() && !text.has_nul() {
            let is_foreign = matches!(self.slot.leeway, Leeway::Foreign);
            if is_foreign && *dataset.datatype.ty() != Type::Text {
                let refusal = error!(
                    Mismatch,
                    "only a dataset of variable-length strings takes more strings"
                );
                return Ok(Some(Step::Misfit(refusal)));
            }
            return Ok(Some(Step::Add(Addition::Text(rows.len(), text))));
        }
        Ok(match (row_shape.first(), rows.content()) {
            (Some(_), ColumnContent::List { .. }) if matches!(form, Form::Plain | Form::Bytes) => {
                Some(Step::Generalize(Generalization::Lists))
            }
            (Some(&len), ColumnContent::Tuple(items)) if len == items.len() => {
                Some(Step::Generalize(Generalization::Lists))
            }
            (Some(&len), ColumnContent::Tuple(items)) => Some(other_length(len, items.len())),
            (None, _) if holds_text && form == Form::Plain && self.may_be_variants(rows) => {
                Some(Step::Generalize(Generalization::Variants))
            }
            _ => None,
        })
    }

    /// Whether rows that follow strings make those the unit variants of an enum.
    fn may_be_variants(&self, rows: View<'_>) -> bool {
        let is_enum = matches!(rows.content(), ColumnContent::Enum(_));
        let is_mixed = matches!(rows.content(), ColumnContent::Mixed { .. });
        (is_enum || is_mixed || self.slot.leeway.allows_other_kinds())
            && rows.as_variants().is_some()
    }

    fn step_for_numbers<'a>(
        &self,
        dataset: &Dataset,
        element: ElementType,
        rows: usize,
        grid: NumberGrid<'a>,
    ) -> Result<Option<Step<'a>>> {
        let given = grid.element;
        if given == element || grid.bytes.is_empty() && self.stored.marks.form == Form::Plain {
            return Ok(Some(Step::Add(Addition::Numbers(
                rows,
                NumberGrid { element, ..grid },
            ))));
        }
        // Other tools keep flags as numbers.
        let is_foreign = matches!(self.slot.leeway, Leeway::Foreign);
        let (kind, stored_kind) = (Kind::of_element(given), Kind::of_element(element));
        if kind != stored_kind && !is_foreign {
            if self.stored.marks.form == Form::Tensor {
                return Ok(Some(Step::OwnPart));
            }
            return Ok(Some(misfit(stored_kind, kind)));
        }
        let may_change = self.slot.leeway.allows_other_shapes();
        let is_typed = may_change && !self.slot.style.widens();
        if self.keeps_types || is_typed && given.is_integer() != element.is_integer() {
            return Ok(Some(Step::OwnPart));
        }

        let inexact = match convert_exactly(given, &grid.bytes, element) {
            Ok(Some(bytes)) => {
                let bytes = bytes.into();
                return Ok(Some(Step::Add(Addition::Numbers(
                    rows,
                    NumberGrid {
                        element,
                        bytes,
                        ..grid
                    },
                ))));
            }
            Ok(None) => error!(
                Mismatch,
                "the earlier rows are {element}, in which these {given} would be rounded"
            ),
            Err(error) => error,
        };
        let are_json = [element, given]
            .iter()
            .all(|ty| ElementType::OF_JSON.contains(ty));
        Ok(Some(match self.stored.marks.form {
            // The type of its elements is part of a tensor's value, and not of its Rust type.
            Form::Tensor => Step::OwnPart,
            Form::Plain if are_json && is_typed => Step::OwnPart,
            Form::Plain if are_json && may_change && element.is_integer() => {
                match wider_type(dataset, &grid)? {
                    Some(wider) => Step::Generalize(Generalization::Widen(wider)),
                    None => Step::Misfit(inexact),
                }
            }
            _ => Step::Misfit(inexact),
        }))
    }
}

/// The type that holds both the stored numbers and the new ones exactly, if JSON's numbers have one.
fn wider_type(dataset: &Dataset, new: &NumberGrid<'_>) -> Result<Option<ElementType>> {
    let is_exact = |from, bytes: &[u8], to| matches!(convert_exactly(from, bytes, to), Ok(Some(_)));
    'types: for wider in ElementType::OF_JSON {
        if !is_exact(new.element, &new.bytes, wider) {
            continue;
        }
        for block in blocks::of_dataset(dataset, dataset.extent.shape[0]) {
            match blocks::cells(dataset, block)? {
                Cells::Numbers(ty, bytes) if is_exact(ty, &bytes, wider) => {}
                _ => continue 'types,
            }
        }
        return Ok(Some(wider));
    }
    Ok(None)
}
