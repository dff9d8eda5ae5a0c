//! anndata's columns that are groups: nullable ones and categorical ones.
//!
//! Such a group is a sequence for a type that asks for one, and else the struct that it is. anndata's
//! sparse matrices are in `sparse`, since our own layout has them too.

use super::Attributes;
use crate::base::error::{Result, bail};
use crate::format::{Nothing, names};
use crate::node::graph::{Node, NodeRow, RecordNode};
use crate::node::sequence::SequenceView;

/// The column that a group stands for, as a lone sequence.
pub(in crate::node) fn column(group: &RecordNode) -> Result<Option<Node>> {
    let members = Attributes(&group.members);
    match members.text(names::ENCODING_TYPE)?.as_deref() {
        Some("nullable-integer" | "nullable-boolean" | "nullable-string-array") => {
            nullable(members).map(Some)
        }
        Some("categorical") => categorical(members).map(Some),
        _ => Ok(None),
    }
}

/// `mask` is true where a value is missing.
fn nullable(members: Attributes<'_>) -> Result<Node> {
    let values = items_of(members, "values")?;
    let mask = items_of(members, "mask")?;
    if values.len() != mask.len() {
        bail!(
            Malformed,
            "a nullable column has {} values, and its mask has {}",
            values.len(),
            mask.len()
        );
    }
    let len = values.len();
    let column = Node::indirect(move |row| {
        if mask.get(row).number::<bool>()? {
            return Ok(missing());
        }
        Ok(values.get(row).into_row())
    });
    Ok(column.into_sequence(len, None))
}

/// Each of `codes` is a position in `categories`, or −1 where a value is missing.
fn categorical(members: Attributes<'_>) -> Result<Node> {
    let codes = items_of(members, "codes")?;
    let categories = items_of(members, "categories")?;
    let len = codes.len();
    let column = Node::indirect(move |row| {
        let code = codes.get(row).number::<i64>()?;
        match usize::try_from(code) {
            Ok(position) if position < categories.len() => Ok(categories.get(position).into_row()),
            _ if code == -1 => Ok(missing()),
            _ => bail!(
                Malformed,
                "the code {code} stands for none of the {} categories",
                categories.len()
            ),
        }
    });
    Ok(column.into_sequence(len, None))
}

/// The items of a member, which are paid for here.
fn items_of(members: Attributes<'_>, name: &str) -> Result<SequenceView> {
    let Some(member) = members.find(name) else {
        bail!(Malformed, "anndata's column has no member `{name}`");
    };
    let open = || {
        let array = member.bare()?;
        // Only an array will do, since groups could stand for one another without end.
        let Some(items) = array.as_ref().stored_items()? else {
            return Err(array.mismatch("an array"));
        };
        array.as_ref().charge(items)?;
        Ok(items.to_owned())
    };
    open().map_err(|error| error.within(name))
}

fn missing() -> NodeRow {
    Node::nothing(Nothing::None).row(0)
}
