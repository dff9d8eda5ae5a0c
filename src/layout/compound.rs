//! Flat records as one dataset of a compound type, which NumPy calls a structured array.

use super::encoding::{ColumnMember, GroupEncoding, MemberContent};
use super::place::{Marker, Place, Placed};
use super::scalars::TextStyle;
use super::style::Style;
use crate::base::element::ElementType;
use crate::base::error::Result;
use crate::base::memory;
use crate::column::{Annotation, View};
use crate::format::names::{self, Beside};
use crate::format::{Form, Nothing};
use crate::h5::{Data, LibraryType};

pub(super) struct Compound {
    version: Option<u32>,
    form: Form,
    data: Data<'static>,
}

/// The members of a compound, each with its name and its data for all rows.
type CompoundMembers<'a> = Vec<(String, Data<'a>)>;

impl Compound {
    /// It is `None` if a compound cannot hold the rows.
    pub(super) fn of(rows: View<'_>) -> Result<Option<Self>> {
        let (version, rows) = match rows.annotation() {
            Some(Annotation::Version(version)) => (Some(*version), rows.inner().narrow()),
            _ => (None, rows),
        };
        let Some(fields) = GroupEncoding::of_fields(rows) else {
            return Ok(None);
        };
        let form = match (fields.kind, version) {
            (None, _) => Form::Plain,
            (Some(_), None) => Form::Tuple,
            (Some(_), Some(_)) => return Ok(None),
        };

        let mut members = Vec::new();
        for field in fields.members {
            let Some(of_field) = members_for(field)? else {
                return Ok(None);
            };
            members.extend(of_field);
        }
        let data = pack(&members, rows.len())?;
        Ok(data.map(|data| Self {
            version,
            form,
            data,
        }))
    }

    pub(super) fn write(self, place: Place<'_>) -> Result<Placed> {
        let len = self.data.len();
        let write = |place: Place<'_>| {
            place.marked(Marker::Form(self.form), |place| {
                place.dataset(&[len], &self.data)
            })
        };
        place.marked(Marker::Rows(len), |place| match self.version {
            Some(version) => place.marked(Marker::Version(version), write),
            None => write(place),
        })
    }
}

/// The compound's member for a field, and those for its masks. It is `None` unless it is a scalar.
fn members_for(mut field: ColumnMember<'_>) -> Result<Option<CompoundMembers<'_>>> {
    field.text_style = TextStyle::Fixed;
    let encoding = field.encode(Style::Compact)?;
    let data = match encoding.content {
        MemberContent::Scalars { data, .. } => data,
        // No row shows the field's type, so any filler will do.
        MemberContent::Constant(Nothing::None) => {
            Data::numbers(ElementType::U8, vec![0; field.group_len()])?
        }
        _ => return Ok(None),
    };

    let name = names::escape(&field.name).into_owned();
    let mut members = vec![(name.clone(), data)];
    if let Some(has) = field.has {
        members.push((
            Beside::Has.of(&name),
            Data::numbers(ElementType::Bool, has)?,
        ));
    }
    if let Some(some) = encoding.some {
        members.push((
            Beside::Some.of(&name),
            Data::numbers(ElementType::Bool, some)?,
        ));
    }
    Ok(Some(members))
}

/// The data of a compound without padding. It is `None` if HDF5 cannot have such a type.
pub(super) fn pack(members: &[(String, Data<'_>)], rows: usize) -> Result<Option<Data<'static>>> {
    let types: Vec<_> = members
        .iter()
        .map(|(name, data)| (name.as_str(), data.datatype().clone()))
        .collect();
    if !LibraryType::can_pack(&types) {
        return Ok(None);
    }
    let row_bytes = types.iter().map(|(_, datatype)| datatype.size()).sum();
    let mut packed = memory::zeroed(rows * row_bytes)?;
    let mut offset = 0;
    for (_, data) in members {
        let Some(column) = data.fixed_bytes() else {
            return Ok(None);
        };
        let size = data.datatype().size();
        for (row, cell) in packed
            .chunks_exact_mut(row_bytes)
            .zip(column.chunks_exact(size))
        {
            row[offset..offset + size].copy_from_slice(cell);
        }
        offset += size;
    }
    Ok(Some(Data::new(LibraryType::packed(&types)?, packed)))
}
