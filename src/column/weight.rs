//! Measuring rows for the rule that chooses between groups and columns.

use std::rc::Rc;

use super::{ColumnContent, View};
use crate::format::arrangement::weight_of_array;

impl View<'_> {
    /// The bytes of the large arrays inside. Those of a shared value are split among its holders.
    pub(crate) fn weight(self) -> usize {
        if self.store.weight == 0 || self.is_empty() {
            return 0;
        }
        match self.content() {
            ColumnContent::Arrays(arrays) => {
                let arrays = arrays[self.range()].iter();
                arrays.map(|array| array.weight()).sum()
            }
            ColumnContent::Shared(numbers) => {
                let values = numbers[self.range()]
                    .iter()
                    .map(|&number| &self.store.shared[number]);
                values
                    .map(|value| value.weight.unwrap_or(0) / value.holders.max(1))
                    .sum()
            }
            ColumnContent::List { offsets, .. } => {
                let Some((ty, _)) = self.inner().numbers() else {
                    return self.inner().weight();
                };
                let bounds = offsets[self.start..=self.end].windows(2);
                bounds
                    .map(|bounds| weight_of_array((bounds[1] - bounds[0]) * ty.size()))
                    .sum()
            }
            _ => self.children().into_iter().map(Self::weight).sum(),
        }
    }

    /// Whether its rows are of a type that occurs inside itself.
    pub(crate) fn is_recursive(self) -> bool {
        let own_lineage = match self.content() {
            ColumnContent::Nested(_) => return true,
            ColumnContent::Record(record) => record.own_lineage.as_ref(),
            ColumnContent::Enum(column) => column.own_lineage.as_ref(),
            ColumnContent::Tuple(items) => {
                // The items of a tuple struct have its lineage. Those of a plain tuple have the same
                // lineage as the tuple itself, which belongs to some enclosing type.
                let enclosing = self.columns[self.id].lineage.as_ref();
                let of_items = self.columns[items.start].lineage.as_ref();
                of_items.filter(|of_items| {
                    enclosing.is_none_or(|enclosing| !Rc::ptr_eq(enclosing, of_items))
                })
            }
            _ => None,
        };
        own_lineage.is_some_and(|lineage| lineage.is_recursive.get())
    }

    /// How many values inside are nested in their own type. Counting stops once it passes `enough`.
    pub(crate) fn count_descendants(self, enough: usize) -> usize {
        let mut count = 0;
        let mut unvisited = vec![self];
        while count <= enough
            && let Some(view) = unvisited.pop()
        {
            if let ColumnContent::Nested(_) = view.content() {
                count += view.len();
            }
            unvisited.extend(
                view.children()
                    .into_iter()
                    .filter(|child| !child.is_empty()),
            );
        }
        count
    }
}
