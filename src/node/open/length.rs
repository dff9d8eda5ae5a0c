//! How long a column is, as far as its own parts and its masks show that.

use super::forms;
use super::object::OpenObject;
use super::reserved::{is_flag_type, is_reserved, owner};
use crate::base::error::Result;
use crate::format::GroupKind;
use crate::format::names::{self, Beside};
use crate::parse::Object;

const MASK_ROLES: [Beside; 2] = [Beside::Some, Beside::Has];
/// How far down into groups of columns the search for a length goes.
const MAX_SEARCH_DEPTH: usize = 256;

/// The masks beside one member.
pub(super) struct Masks {
    pub names: Vec<String>,
    pub rows: usize,
}

impl Masks {
    /// The masks beside the member `stored`, if it has any that are well formed.
    pub(super) fn beside(group: &Object, stored: &str) -> Result<Option<Self>> {
        let mut masks = Self {
            names: Vec::new(),
            rows: 0,
        };
        for role in MASK_ROLES {
            let name = role.of(stored);
            if let Some(mask) = OpenObject::member_of(group, &name)?
                && let Some(dataset) = &mask.dataset
                && let [rows] = dataset.extent.shape[..]
                && dataset.datatype.element().is_some_and(is_flag_type)
            {
                masks.names.push(name);
                masks.rows = rows;
            }
        }
        Ok((!masks.names.is_empty()).then_some(masks))
    }
}

/// The stored name of the member that a link would be a mask of.
pub(super) fn mask_owner(link: &str) -> Option<&str> {
    if !is_reserved(link) {
        return None;
    }
    MASK_ROLES.into_iter().find_map(|role| owner(role, link))
}

impl OpenObject {
    /// The number of rows that the object has if it is a column.
    pub(super) fn count_rows(&self) -> Result<Option<usize>> {
        self.count_rows_at(0)
    }

    fn count_rows_at(&self, depth: usize) -> Result<Option<usize>> {
        if !self.is_group() || depth > MAX_SEARCH_DEPTH {
            return Ok(self.first_axis());
        }
        if self.any_form()?.is_some_and(forms::is_sparse) {
            return self.rows_between(names::INDPTR);
        }
        match self.any_kind()? {
            Some(GroupKind::List | GroupKind::Map) => self.rows_between(names::OFFSETS),
            Some(GroupKind::Enum | GroupKind::Mixed) => self.len_of(names::TAG),
            Some(GroupKind::Tree) => Ok(None),
            _ => self.count_rows_of_members(depth),
        }
    }

    fn count_rows_of_members(&self, depth: usize) -> Result<Option<usize>> {
        for link in self.links()? {
            if let Some(masks) = Masks::beside(&self.object, mask_owner(link).unwrap_or(link))? {
                return Ok(Some(masks.rows));
            }
            if names::unescape(link).is_some()
                && let Some(member) = Self::member_of(&self.object, link)?
                && let Some(rows) = member.count_rows_at(depth + 1)?
            {
                return Ok(Some(rows));
            }
        }
        Ok(None)
    }

    fn len_of(&self, dataset: &str) -> Result<Option<usize>> {
        let dataset = Self::member_of(&self.object, dataset)?;
        Ok(dataset.and_then(|dataset| dataset.first_axis()))
    }

    /// There is one offset more than there are rows.
    fn rows_between(&self, offsets: &str) -> Result<Option<usize>> {
        Ok(self.len_of(offsets)?.and_then(|len| len.checked_sub(1)))
    }
}
