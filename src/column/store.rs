//! Everything that the serializer has gathered of one value.

use std::any::Any;
use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use super::{
    ArraySink, ArrayType, Column, ColumnContent, ColumnId, Columns, DenseArray, Elements, ROOT,
    View,
};
use crate::base::error::Result;
use crate::base::limits;
use crate::format::Form;
use crate::format::arrangement::weight_of_array;
use crate::format::version::FormatVersion;

pub(crate) struct Store {
    pub columns: Columns,
    /// The values behind `Shared` handles, each once, in the order that they were met.
    pub shared: Vec<SharedValue>,
    /// The position of each in `shared`, by the address of its allocation.
    pub shared_numbers: HashMap<usize, usize>,
    /// The weight of all arrays so far, as [`weight_of_array`] counts it.
    pub weight: usize,
    /// Whether a field or an entry has had a bare `str`, which only the tag of an enum is.
    pub has_text_tags: bool,
    /// Without a sink, all arrays stay in memory.
    pub sink: Option<Rc<dyn ArraySink>>,
}

pub(crate) struct SharedValue {
    /// A column of one row.
    pub column: ColumnId,
    /// With only one, the value is stored as if it were not shared.
    pub holders: usize,
    /// The weight of the arrays in it. It is `None` while the value is being serialized.
    pub weight: Option<usize>,
    /// A handle that keeps the value's address from being used for another during the save.
    pub _handle: Box<dyn Any>,
}

impl Store {
    pub(crate) fn new(sink: Option<Rc<dyn ArraySink>>) -> Self {
        Self {
            columns: Columns::new(),
            shared: Vec::new(),
            shared_numbers: HashMap::new(),
            weight: 0,
            has_text_tags: false,
            sink,
        }
    }

    /// All rows of a column.
    pub(crate) fn view(&self, id: ColumnId) -> View<'_> {
        View::whole(self, &self.columns, id)
    }

    /// The values that were serialized.
    pub(crate) fn root(&self) -> View<'_> {
        self.view(ROOT)
    }

    /// Counts an array of so many bytes toward the weight.
    #[inline]
    pub(crate) fn weigh(&mut self, bytes: usize) {
        self.weight += weight_of_array(bytes);
    }

    pub(crate) fn push_array(&mut self, slot: ColumnId, ty: ArrayType, elements: Elements) {
        let array = DenseArray { ty, elements };
        self.weight += array.weight();
        self.columns.push_array(slot, Rc::new(array));
    }

    /// The sink, for an array that is known to be in it.
    pub(crate) fn sink(&self) -> &dyn ArraySink {
        self.sink
            .as_deref()
            .expect("an early array has gone to a sink")
    }

    /// The same, for use while the columns change.
    pub(crate) fn shared_sink(&self) -> Rc<dyn ArraySink> {
        self.sink
            .clone()
            .expect("an early array has gone to a sink")
    }

    /// An array's elements. If they went to the file, they are read back, which works only once.
    pub(crate) fn bytes_of<'a>(&self, array: &'a DenseArray) -> Result<Cow<'a, [u8]>> {
        match &array.elements {
            Elements::InMemory(bytes) => Ok(bytes.into()),
            Elements::Early(id) | Elements::Reserved(id) => Ok(self.sink().take_back(*id)?.into()),
        }
    }

    /// Whether the value holds an enum with a tag, whose variants can give one field several types.
    pub(crate) fn has_tagged_enums(&self) -> bool {
        // A tag beside the content is a unit variant, of an enum that has the struct's own name.
        let has_adjacent_tag = |column: &Column| {
            let ColumnContent::Record(record) = &column.content else {
                return false;
            };
            let first = record
                .fields
                .first()
                .map(|field| &self.columns[field.column].content);
            matches!(first, Some(ColumnContent::Enum(tags)) if tags.name == record.name && !tags.name.is_empty())
        };
        self.has_text_tags || self.columns.0.iter().any(has_adjacent_tag)
    }

    /// The lowest version of the format that can hold the value.
    pub(crate) fn format_version(&self) -> FormatVersion {
        let versions = self.columns.0.iter().map(Column::format_version);
        versions.max().unwrap_or_default()
    }

    /// Roughly the memory that the columns take, if all arrays of a column have one size.
    pub(crate) fn memory_bytes(&self) -> usize {
        self.columns.0.iter().map(Column::memory_bytes).sum()
    }

    /// The most that a load is charged for the value's rows, besides the data of its datasets.
    pub(crate) fn rows_cost(&self) -> u64 {
        self.columns
            .0
            .iter()
            .map(Column::rows_cost)
            .fold(0, u64::saturating_add)
    }
}

impl Column {
    fn format_version(&self) -> FormatVersion {
        match &self.content {
            ColumnContent::Numbers { ty, .. } => FormatVersion::introducing(*ty),
            ColumnContent::Early(column) => FormatVersion::introducing(column.element),
            ColumnContent::Arrays(arrays) => {
                let types = arrays.iter().map(|array| array.ty.element);
                let versions = types.map(FormatVersion::introducing);
                versions.max().unwrap_or_default()
            }
            _ => FormatVersion::V1,
        }
    }

    fn memory_bytes(&self) -> usize {
        let content = match &self.content {
            ColumnContent::Numbers { bytes, .. } => bytes.len(),
            ColumnContent::Text(strings) => strings.joined(0..self.len).len(),
            ColumnContent::Arrays(arrays) => match arrays.first() {
                Some(first) => (first.ty.bytes() + size_of::<DenseArray>()) * arrays.len(),
                None => 0,
            },
            _ => 0,
        };
        content + self.len * size_of::<usize>()
    }

    fn rows_cost(&self) -> u64 {
        match &self.content {
            ColumnContent::Numbers { .. } => 0,
            ColumnContent::Early(column) if !column.is_optional => 0,
            ColumnContent::Arrays(arrays) => {
                // An array without elements came from a `Value`, and loads back into one whole.
                let nested = arrays
                    .iter()
                    .filter(|array| array.ty.form == Form::Plain && array.ty.len() > 0);
                let nesting: u64 = nested
                    .map(|array| limits::nesting_cost(&array.ty.shape))
                    .sum();
                limits::rows_cost(self.len) + nesting
            }
            _ => limits::rows_cost(self.len),
        }
    }
}
