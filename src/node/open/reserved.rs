//! Telling the parts of our layout by their names and types.

use crate::base::element::ElementType;
use crate::format::names::{self, Beside};

/// Whether a stored name is a marker's or an escaped one, if it stands in our layout.
pub(super) fn is_reserved(stored: &str) -> bool {
    names::unescape(stored).as_deref() != Some(stored)
}

/// The name of the member that `stored` would sit beside in this role.
pub(super) fn owner(role: Beside, stored: &str) -> Option<&str> {
    stored.strip_prefix(&role.of(""))
}

/// Whether a type can be a mask's. One that is written by hand may well be of integers.
pub(super) fn is_flag_type(ty: ElementType) -> bool {
    ty == ElementType::Bool || ty.is_integer()
}
