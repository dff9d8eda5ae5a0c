//! What the marker `$form` makes of a column.

use crate::base::element::count;
use crate::base::error::{Result, bail};
use crate::base::region::MAX_RANK;
use crate::format::{Form, names};
use crate::node::array::NumberArray;
use crate::node::cursor::{Bare, Cursor};
use crate::node::graph::{Body, Mark, Node};
use crate::node::record::required_member;

/// An array that is stored as a shape and flat data may have more axes than HDF5 allows.
const MAX_FLAT_RANK: usize = 8 * MAX_RANK;

/// Whether a group of this form is in anndata's layout.
pub(super) fn is_sparse(form: Form) -> bool {
    matches!(
        form,
        Form::Sparse | Form::SprsVector | Form::SprsMatrix | Form::NalgebraSparse
    )
}

/// Applies one of the forms that are defined on values, however those are stored.
pub(super) fn apply(form: Form, column: Node) -> Result<Node> {
    Ok(match form {
        Form::Plain => column,
        Form::Bytes => Body::Bytes(column).into(),
        Form::Text => Body::Utf8(column).into(),
        Form::Attributed => attributed(&column)?,
        Form::Link => links(column),
        _ => column.formed(form, |records| arrays(form, records)),
    })
}

fn attributed(column: &Node) -> Result<Node> {
    let Some(Body::Record(record)) = column.as_body() else {
        bail!(
            Malformed,
            "the form `{}` needs a group",
            Form::Attributed.name()
        );
    };
    let attributes = required_member(&record.members, names::ATTRIBUTES)?;
    let value = required_member(&record.members, names::VALUE)?;
    Ok(value.marked(Mark::Attributes(attributes)))
}

/// Strings as the paths that another tool's references pointed to.
fn links(paths: Node) -> Node {
    Node::generated(move |row| {
        let value = Cursor::new(paths.clone(), row).bare()?;
        match value.text()? {
            Some(path) => Ok(Node::dangling_link(path.into_owned())),
            None => Err(value.mismatch("a path")),
        }
    })
}

/// Compounds as the tuples of their members.
pub(super) fn tuples(compounds: Node) -> Node {
    Node::indirect(move |row| {
        let compound = Cursor::new(compounds.clone(), row).bare()?;
        let Some(record) = compound.record() else {
            return Err(compound.mismatch("a compound"));
        };
        let members = record.members.iter().map(|member| member.node.clone());
        Ok(Node::tuple(members).row(compound.row()))
    })
}

/// Arrays of differing shapes, from records of a shape and flat data.
fn arrays(form: Form, records: Node) -> Node {
    Node::generated(move |row| {
        let record = Cursor::new(records.clone(), row).bare()?;
        let shape = flat_numbers(&record, names::SHAPE)?;
        let shape: Vec<usize> = shape.numbers().vec(shape.range())?;
        let data = flat_numbers(&record, names::DATA)?.into_range();
        if count(&shape) != Some(data.range.len()) {
            bail!(
                Malformed,
                "an array of shape {shape:?} has {} elements",
                data.range.len()
            );
        }
        if shape.len() > MAX_FLAT_RANK {
            bail!(
                Unsupported,
                "an array has {} axes, and at most {MAX_FLAT_RANK} can be read",
                shape.len()
            );
        }
        let elements = data.column.into_node();
        Ok(Node::array(form, &shape, elements, data.range.start, None))
    })
}

fn flat_numbers(record: &Bare, name: &str) -> Result<NumberArray> {
    let Some(member) = record.part(name)? else {
        bail!(Malformed, "the member `{name}` is missing");
    };
    let member = member.bare()?;
    match member.number_array()? {
        Some(numbers) if numbers.shape.len() == 1 => Ok(numbers),
        _ => Err(member.mismatch("a sequence of numbers")),
    }
}
