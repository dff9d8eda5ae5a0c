//! Whether columns are encoded for a save or for a log, and what a log makes of the types of numbers.

use crate::base::depth::with_stack;
use crate::base::error::Result;
use crate::column::{ColumnContent, Regrouped, View};

/// Up to this many levels, a type inside itself gets columns like any other type in a log. Each level
/// can multiply their number.
const MAX_UNROLLED_LEVELS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// All rows are known, so the encoding is the smallest that holds them.
    Compact,
    /// More rows will come, so the encoding is one that seldom needs to change. Strings are of variable
    /// length, and lists have offsets even if their lengths agree.
    Growable,
    /// The same where JSON can stand, whose numbers have whichever type their values ask for.
    Widening,
    /// The same at all levels, for JSON that has been read back as structs.
    RestoredJson,
}

impl Style {
    /// The style for new rows of a log.
    pub(super) fn for_log_of(rows: View<'_>) -> Self {
        if rows.store.has_tagged_enums() {
            Self::Growable
        } else {
            Self::Widening
        }
    }

    /// The style for rows from a file, of which `example` is one as its own type has given it.
    pub(super) fn for_rows_like(example: View<'_>) -> Self {
        let shows_its_kind = !example.narrow().is_null();
        if shows_its_kind && may_be_json(example) && !example.store.has_tagged_enums() {
            Self::RestoredJson
        } else {
            Self::Growable
        }
    }

    /// The style for the members of these rows.
    ///
    /// Inside a type of the user's, an integer must stay one. serde may hold it in a buffer, which
    /// gives no float to an integer field, and an untagged enum would get another variant.
    pub(super) fn inside(self, rows: View<'_>) -> Self {
        if let Self::Compact | Self::RestoredJson = self {
            return self;
        }
        match rows.content() {
            ColumnContent::List { .. }
            | ColumnContent::Optional { .. }
            | ColumnContent::Mixed { .. } => self,
            _ if rows.are_plain_maps() => Self::for_log_of(rows),
            _ => Self::Growable,
        }
    }

    pub(super) fn widens(self) -> bool {
        matches!(self, Self::Widening | Self::RestoredJson)
    }

    /// A copy of the rows that has fewer kinds of column, if this style wants one.
    pub(super) fn simplify(self, rows: View<'_>) -> Result<Option<Regrouped<'_>>> {
        if self == Self::Compact || rows.is_empty() {
            return Ok(None);
        }
        if let Some(copy) = Regrouped::nulls_as_none(rows)? {
            return Ok(Some(copy));
        }
        if self.widens()
            && let Some(copy) = Regrouped::widened(rows)?
        {
            return Ok(Some(copy));
        }
        let content = rows.unannotated();
        if Regrouped::would_simplify(content) {
            return Regrouped::plain(rows).map(Some);
        }
        if content.is_recursive() && !content.is_deeper_than(MAX_UNROLLED_LEVELS) {
            return Regrouped::unrolled(rows).map(Some);
        }
        Ok(None)
    }
}

/// Whether the rows hold nothing that JSON lacks.
fn may_be_json(rows: View<'_>) -> bool {
    match rows.content() {
        ColumnContent::Empty
        | ColumnContent::Unit
        | ColumnContent::Numbers { .. }
        | ColumnContent::Text(_) => true,
        ColumnContent::Map {
            has_fields: false, ..
        }
        | ColumnContent::List { .. }
        | ColumnContent::Optional { .. }
        | ColumnContent::Mixed { .. } => {
            with_stack(|| rows.children().into_iter().all(may_be_json))
        }
        _ => false,
    }
}
