//! Foreseeing whether an array will be a dataset of its own.
//!
//! Such an array need not be copied into the columns: it can go to the file as it arrives. That is
//! so if every sequence and map around it will become a group, but those have not ended yet. So the
//! layout's own rule is applied to what is known of them so far.
//!
//! A wrong forecast costs only time or memory. The layout reads an early array back if it turns out
//! to belong in a column, and writes one from memory that was held back needlessly.

use crate::column::{ArrayType, ColumnContent, ColumnId, Store, View};
use crate::format::arrangement::{
    Arrangement, HEAVY_ELEMENT_BYTES, LARGE_ARRAY_BYTES, MAX_GROUP_LEN, is_tensor,
};
use crate::format::{Form, names};
use crate::options::{Hint, Layout, Options};

/// The most bytes of large arrays that wait in memory to see whether their collection is heavy.
const MAX_WAITING_BYTES: usize = 16 << 20;
/// A tensor in a map is a dataset whatever its size, so it goes early from this smaller size on.
const MIN_EARLY_TENSOR_BYTES: usize = 4 << 10;

#[derive(Default)]
pub(super) struct Forecast {
    /// The sequences and maps around the current value, outermost first.
    open: Vec<OpenCollection>,
    /// What the fields around the current value say about its storage.
    pub hint: Hint,
    /// How many sparse arrays are around the current value. Their parts are laid out together, and
    /// so must stay in memory.
    open_sparse_arrays: usize,
}

/// What the elements of a collection are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CollectionKind {
    /// Items that may turn out to be the rows of one array.
    Sequence,
    /// Lists of numbers that are known to differ in length.
    RaggedRows,
    /// The values of a map, whose keys are in this column.
    Map(ColumnId),
}

/// A sequence or a map that has not ended yet.
pub(super) struct OpenCollection {
    kind: CollectionKind,
    /// The column of its items or values.
    elements: ColumnId,
    announced_len: Option<usize>,
    /// The length of that column, and the store's weight, when the collection opened.
    len_before: usize,
    weight_before: usize,
    /// What a field's hint or a rule of the options asks for.
    forced: Option<Arrangement>,
    has_looked_up_rules: bool,
}

impl Forecast {
    #[inline]
    pub(super) fn open_collection(
        &mut self,
        store: &Store,
        kind: CollectionKind,
        elements: ColumnId,
        announced_len: Option<usize>,
    ) {
        // A layout hint is about the field's outermost collection only.
        let forced = self.hint.layout.take().and_then(Layout::arrangement);
        self.open.push(OpenCollection {
            kind,
            elements,
            announced_len,
            len_before: store.columns[elements].len,
            weight_before: store.weight,
            forced,
            has_looked_up_rules: false,
        });
    }

    #[inline]
    pub(super) fn close_collection(&mut self) -> Option<OpenCollection> {
        self.open.pop()
    }

    /// Undoes [`Forecast::close_collection`].
    pub(super) fn reopen_collection(&mut self, collection: OpenCollection) {
        self.open.push(collection);
    }

    /// How many sequences and maps are around the current value.
    pub(super) fn collection_depth(&self) -> usize {
        self.open.len()
    }

    #[inline]
    pub(super) fn open_sparse_array(&mut self) {
        self.open_sparse_arrays += 1;
    }

    #[inline]
    pub(super) fn close_sparse_array(&mut self) {
        self.open_sparse_arrays -= 1;
    }

    /// Whether an array that is about to be pushed to `slot` is worth sending to the file at once.
    pub(super) fn expects_own_dataset(
        &mut self,
        store: &Store,
        options: &Options,
        slot: ColumnId,
        array: &ArrayType,
    ) -> bool {
        if self.open_sparse_arrays > 0 || self.hint.layout == Some(Layout::Attribute) {
            return false;
        }
        if array.bytes() >= LARGE_ARRAY_BYTES && options.has_layout_rules() {
            self.look_up_rules(store, options);
        }

        let mut deciding = &self.open[..];
        let mut min_bytes = LARGE_ARRAY_BYTES;
        if let [outer @ .., innermost] = deciding
            && innermost.is_map_of_tensors(store, slot, array)
        {
            deciding = outer;
            min_bytes = MIN_EARLY_TENSOR_BYTES;
        }
        let is_forced =
            |collection: &OpenCollection| collection.forced == Some(Arrangement::Groups);
        if is_tensor(array.form) && !deciding.is_empty() && deciding.iter().all(is_forced) {
            min_bytes = MIN_EARLY_TENSOR_BYTES;
        }
        array.bytes() >= min_bytes
            && deciding
                .iter()
                .all(|collection| collection.will_be_groups(store, slot, array))
    }

    /// Finding a collection's path is slow, so it is done only once, and only for a large array.
    fn look_up_rules(&mut self, store: &Store, options: &Options) {
        for collection in &mut self.open {
            if collection.has_looked_up_rules {
                continue;
            }
            collection.has_looked_up_rules = true;
            if let Some(path) = path_to(store.root(), collection.elements)
                && let Some(layout) = options.layout_at(&path, &[Layout::Groups, Layout::Columns])
            {
                collection.forced = layout.arrangement();
            }
        }
    }
}

impl OpenCollection {
    pub(super) fn announced_len(&self) -> Option<usize> {
        self.announced_len
    }

    /// Whether it is a map that `array` makes a group, by being one of its values.
    fn is_map_of_tensors(&self, store: &Store, slot: ColumnId, array: &ArrayType) -> bool {
        let CollectionKind::Map(keys) = self.kind else {
            return false;
        };
        let has_text_keys = matches!(store.columns[keys].content, ColumnContent::Text(_));
        has_text_keys
            && self.elements == slot
            && self.forced != Some(Arrangement::Columns)
            && is_tensor(array.form)
    }

    fn will_be_groups(&self, store: &Store, slot: ColumnId, array: &ArrayType) -> bool {
        // Plain rows of equal length are merged into one dataset, and then none has its own.
        let may_be_one_array = self.kind == CollectionKind::Sequence
            && self.elements == slot
            && array.form == Form::Plain;
        if may_be_one_array {
            return false;
        }
        let weight = store.weight.saturating_add(array.bytes()) - self.weight_before;
        let arrangement = self
            .forced
            .unwrap_or_else(|| Arrangement::of(self.assumed_len(store), weight));
        arrangement == Arrangement::Groups
    }

    /// The length to judge it by, while the weight of its remaining elements is unknown.
    fn assumed_len(&self, store: &Store) -> usize {
        let len_so_far = store.columns[self.elements].len + 1 - self.len_before;
        match self.announced_len {
            None => len_so_far,
            Some(len) if len <= MAX_GROUP_LEN => len,
            // To be sure of a very long collection, too many arrays would have to wait in memory.
            Some(len) => len
                .min(MAX_WAITING_BYTES / HEAVY_ELEMENT_BYTES)
                .max(len_so_far),
        }
    }
}

/// The path from a column down to the open collection whose items or values are in `target`.
fn path_to(view: View<'_>, target: ColumnId) -> Option<String> {
    let store = view.store;
    let below = |name: &str, child: ColumnId| {
        let rest = path_to(store.view(child), target)?;
        Some(format!("/{}{rest}", names::escape(name)))
    };
    match view.content() {
        ColumnContent::List {
            items: elements, ..
        }
        | ColumnContent::Map {
            values: elements, ..
        } if *elements == target => Some(String::new()),
        ColumnContent::List { offsets, items } => {
            let items_so_far = store.columns[*items].len - offsets[offsets.len() - 1];
            // A list or a map is counted as a row when it ends, and anything else when it starts.
            let index = match store.columns[*items].content {
                ColumnContent::List { .. } | ColumnContent::Map { .. } => items_so_far,
                _ => items_so_far.saturating_sub(1),
            };
            below(&index.to_string(), *items)
        }
        ColumnContent::Map { keys, values, .. } => below(&store.view(*keys).last_key()?, *values),
        ColumnContent::Tuple(items) => items
            .clone()
            .enumerate()
            .find_map(|(index, item)| below(&index.to_string(), item)),
        ColumnContent::Record(record) => record
            .fields
            .iter()
            .find_map(|field| below(&field.name, field.column)),
        ColumnContent::Enum(column) => column
            .variants
            .iter()
            .find_map(|variant| below(&variant.name, variant.data?)),
        ColumnContent::Optional { some: inner, .. } | ColumnContent::Annotated { inner, .. } => {
            path_to(store.view(*inner), target)
        }
        ColumnContent::Mixed { parts, .. } => parts
            .iter()
            .find_map(|&part| path_to(store.view(part), target)),
        _ => None,
    }
}
