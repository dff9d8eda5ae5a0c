//! Appending rows to columns that can grow.
//!
//! A later row may differ from all earlier ones, so only encodings that never need to change are
//! used: variable-length strings, offsets for every list in a record, a row for every scalar.

use super::columns::{named_parts, somes};
use super::leaves::Text;
use super::place::{nothing, text_attribute};
use crate::element::{Class, ElementType, convert};
use crate::error::{Error, Result, bail, error};
use crate::format::names::{self, Beside};
use crate::format::{Form, GroupKind, Nothing};
use crate::h5::{Cells, Data, Dataset, Kind as ObjectKind, Object, Storage};
use crate::options::{Hint, Options};
use crate::ser::View;
use crate::ser::arrays::storage;
use crate::ser::column::{Kind, Mark};
use crate::ser::regroup::Regrouped;

/// One append, with the steps that take it back if it fails.
pub(crate) struct Appending<'a> {
    options: &'a Options,
    hint: Hint,
    undo: Vec<Box<dyn FnOnce() -> Result<()>>>,
}

/// A member of a group, and the rows that it had before.
#[derive(Clone, Copy)]
struct Column<'a> {
    group: &'a Object,
    name: &'a str,
    rows: usize,
}

impl<'a> Appending<'a> {
    /// Appends the rows of `view` to the sequence at a member, and returns that member.
    pub(crate) fn run(view: View<'_>, group: &Object, name: &str, options: &'a Options) -> Result<Object> {
        let mut appending = Self { options, hint: Hint::default(), undo: Vec::new() };
        appending.top(view, group, name).inspect_err(|_| {
            // The first error is the one to report.
            appending.undo.into_iter().rev().for_each(|undo| drop(undo()));
        })
    }

    fn top(&mut self, view: View<'_>, group: &Object, name: &str) -> Result<Object> {
        let stored = group.follow_if_linked(name)?;
        let is_dataset = stored.as_ref().map(|object| object.kind() == ObjectKind::Dataset);
        let rows = match stored {
            Some(object) if object.kind() == ObjectKind::Dataset => {
                Dataset::new(object, None)?.extent.shape.first().copied().unwrap_or(0)
            }
            Some(object) => counter(&object, names::ROWS)?.ok_or_else(fixed_size)?,
            None => 0,
        };
        let (column, view) = (Column { group, name, rows }, view.narrow());
        if view.is_nullish() {
            bail!(Unsupported, "a bare option or unit cannot be appended; put it in a struct");
        }
        // Rows of one length start a stack of frames, unless they are empty or the earlier ones were ragged.
        match view.number_grid().filter(|grid| is_dataset.unwrap_or(!grid.0.contains(&0))) {
            Some((shape, ty, bytes)) => self.extend(column, view.len(), &shape, Data::numbers(ty, bytes)?, false)?,
            None => self.object(view, column)?,
        }
        let object = group.follow(name)?.ok_or_else(fixed_size)?;
        // The count comes last, and says what the markers beside it describe: each row.
        if object.kind() == ObjectKind::Group
            || object.has_attribute(names::ROWS)?
            || object.has_attribute(names::FORM)? && rows == 0
        {
            object.set_counter(names::ROWS, (rows + view.len()) as u64)?;
        }
        Ok(object)
    }

    /// A record's field or a list's items, with the masks beside them.
    fn member(&mut self, view: View<'_>, has: Option<&[u8]>, len: usize, column: Column<'_>) -> Result<()> {
        let (view, Column { group, name, rows }) = (view.narrow(), column);
        if let Kind::Marked(Mark::Hint(hint), _) = view.kind() {
            let outer = std::mem::replace(&mut self.hint, hint.inherited());
            self.member(view.children()[0], has, len, column)?;
            self.hint = outer;
            return Ok(());
        }
        let (stored, constant) = (group.has_link(name)?, group.has_attribute(name)?);
        let optional = somes(view, has);
        let (spread, content) = optional.as_ref().map_or((has, view), |(some, content)| (Some(some), *content));
        let is_unit = optional.is_none() && content.len() > 0 && matches!(content.kind(), Kind::Unit);
        if content.len() > 0 && content.is_nullish() && !is_unit {
            bail!(Unsupported, "nested options cannot be appended");
        }
        if (stored || constant)
            && content.len() > 0
            && is_unit != (constant && is_constant(group, name, Nothing::Unit)?)
        {
            bail!(Mismatch, "the earlier rows have another type here");
        }
        let all = vec![1; len];
        if has.is_some() || group.has_link(&Beside::Has.of(name))? || !stored && !constant && rows > 0 {
            self.mask(Beside::Has, has.unwrap_or(&all), stored || constant, column)?;
        }
        if is_unit || content.len() == 0 && !stored {
            if !constant {
                group.write_attribute(name, None, &nothing(if is_unit { Nothing::Unit } else { Nothing::None })?)?;
                self.on_undo(column, |group, name| group.remove_attribute(name))?;
            }
            return Ok(());
        }
        if optional.is_some() || constant && rows > 0 || group.has_link(&Beside::Some.of(name))? {
            self.mask(Beside::Some, spread.unwrap_or(&all), stored, column)?;
        }
        if constant {
            group.remove_attribute(name)?;
            self.on_undo(column, |group, name| group.write_attribute(name, None, &nothing(Nothing::None)?))?;
        }
        let masked = group.has_link(&Beside::Has.of(name))? || group.has_link(&Beside::Some.of(name))?;
        match content.scalars(spread, Text::Variable)?.filter(|_| content.len() > 0) {
            Some(data) => self.extend(column, len, &[], data, true),
            None if content.len() == 0 && self.pad(column, len)? => Ok(()),
            None if masked => bail!(
                Unsupported,
                "only numbers, strings and unit variants can be optional or skipped in appended records"
            ),
            None => self.object(content, column),
        }
    }

    fn mask(&mut self, beside: Beside, mask: &[u8], earlier: bool, column: Column<'_>) -> Result<()> {
        let name = beside.of(column.name);
        if column.group.has_link(&name)? {
            return self.extend(
                Column { name: &name, ..column },
                mask.len(),
                &[],
                Data::numbers(ElementType::Bool, mask)?,
                false,
            );
        }
        let whole = [&vec![earlier.into(); column.rows], mask].concat();
        self.extend(
            Column { name: &name, rows: 0, ..column },
            whole.len(),
            &[],
            Data::numbers(ElementType::Bool, &whole)?,
            false,
        )
    }

    fn object(&mut self, view: View<'_>, column: Column<'_>) -> Result<()> {
        let view = view.narrow();
        if let Some(data) = view.scalars(None, Text::Variable)? {
            return self.extend(column, view.len(), &[], data, false);
        }
        match view.kind() {
            Kind::Tuple(_) if view.number_grid().is_some() => {
                let (shape, ty, bytes) = view.number_grid().expect("just checked");
                self.extend(column, view.len(), &shape, Data::numbers(ty, bytes)?, false)
            }
            Kind::Arrays(arrays) => {
                let (arrays, first) = (&arrays[view.range()], &arrays[view.start]);
                if let Some(other) = arrays.iter().find(|array| (array.ty, &array.shape) != (first.ty, &first.shape)) {
                    return Err(Error::mismatch(
                        format_args!("{}{:?}", first.ty, first.shape),
                        format_args!("{}{:?}", other.ty, other.shape),
                    ));
                }
                let is_new = !column.group.has_link(column.name)?;
                let bytes = arrays.iter().map(|array| array.bytes()).collect::<Result<Vec<_>>>()?.concat();
                self.extend(column, view.len(), &first.shape, Data::numbers(first.ty, bytes)?, false)?;
                if is_new && first.form != Form::Plain {
                    text_attribute(&open(column)?, names::FORM, first.form.name())
                } else {
                    Ok(())
                }
            }
            Kind::Marked(mark @ (Mark::Version(_) | Mark::Form(Form::Bytes)), _) => {
                let (is_new, inner) = (!column.group.has_link(column.name)?, view.children()[0]);
                if let (Mark::Version(version), false) = (mark, is_new) {
                    let stored = counter(&open(column)?, names::VERSION)?.unwrap_or(1);
                    if stored != *version as usize {
                        bail!(Version, "the earlier rows have version {stored}, and the new ones version {version}");
                    }
                }
                self.object(inner, column)?;
                match mark {
                    Mark::Version(version) if is_new => open(column)?.set_counter(names::VERSION, (*version).into()),
                    Mark::Form(form) if is_new => text_attribute(&open(column)?, names::FORM, form.name()),
                    _ => Ok(()),
                }
            }
            Kind::List(offsets, _) => self.list(view, &offsets[view.start..=view.end], column),
            Kind::Tuple(_) | Kind::Record(_) if !view.is_recursive() => self.record(view, column),
            Kind::Map(..) => match Regrouped::records(view)? {
                Some(records) => self.object(records.view(), column),
                None => bail!(Unsupported, "only maps with a few text keys can be appended"),
            },
            _ => bail!(
                Unsupported,
                "enums with data, mixed values, trees, trait objects and shared values cannot be appended"
            ),
        }
    }

    fn record(&mut self, view: View<'_>, column: Column<'_>) -> Result<()> {
        let (kind, fields) = named_parts(view).expect("the caller has checked");
        let (group, len) = (self.group(kind, column)?, view.len());
        let earlier =
            [group.attributes()?, group.links()?].concat().into_iter().filter(|name| names::unescape(name).is_some());
        let absent: Vec<_> = earlier
            .filter(|name| fields.iter().all(|field| field.0 != *name))
            .map(|name| (name, view.none(), Some(vec![0; len])))
            .collect();
        for (name, values, has) in fields.into_iter().chain(absent) {
            self.member(values, has.as_deref(), len, Column { group: &group, name: &name, ..column })
                .map_err(|error| error.within(&name))?;
        }
        group.close()
    }

    fn list(&mut self, view: View<'_>, offsets: &[usize], column: Column<'_>) -> Result<()> {
        let group = self.group(Some(GroupKind::List), column)?;
        let before =
            match group.follow_if_linked(names::OFFSETS)?.map(|stored| Dataset::new(stored, None)).transpose()? {
                Some(stored) if stored.extent.shape == [column.rows + 1] => {
                    Some(size(stored.cells(column.rows..column.rows + 1)?)?)
                }
                Some(_) => bail!(Malformed, "the offsets do not match the {} earlier rows", column.rows),
                None => None,
            };
        let ends: Vec<_> = offsets[usize::from(before.is_some())..]
            .iter()
            .map(|offset| before.unwrap_or(0) + offset - offsets[0])
            .collect();
        let stored_offsets =
            Column { group: &group, name: names::OFFSETS, rows: before.map_or(0, |_| column.rows + 1) };
        self.extend(
            stored_offsets,
            ends.len(),
            &[],
            Data::numbers(ElementType::I64, bytemuck::cast_slice(&ends))?,
            false,
        )?;
        let items = view.children()[0];
        self.member(items, None, items.len(), Column { group: &group, name: names::ITEMS, rows: before.unwrap_or(0) })?;
        group.close()
    }

    fn group(&mut self, kind: Option<GroupKind>, column: Column<'_>) -> Result<Object> {
        if let Some(group) = column.group.follow_if_linked(column.name)? {
            let stored = group.has_attribute(names::KIND)?.then(|| group.read_attribute(names::KIND)).transpose()?;
            let same_kind = match (stored, kind) {
                (Some((extent, Cells::Text(stored, _))), Some(kind)) => {
                    extent.len() == 1 && stored.get(0) == kind.name().as_bytes()
                }
                (stored, kind) => stored.is_none() && kind.is_none(),
            };
            return if same_kind && group.kind() == ObjectKind::Group {
                Ok(group)
            } else {
                Err(error!(Mismatch, "the earlier rows have another type here"))
            };
        }
        let group = column.group.create_group(column.name)?;
        self.on_undo(column, |group, name| group.remove_link(name))?;
        kind.map(|kind| text_attribute(&group, names::KIND, kind.name())).transpose()?;
        Ok(group)
    }

    /// Adds `len` rows of this shape to a dataset. A new one starts with filler for the earlier rows.
    fn extend(
        &mut self,
        column: Column<'_>,
        len: usize,
        shape: &[usize],
        data: Data<'_>,
        optional: bool,
    ) -> Result<()> {
        if !column.group.has_link(column.name)? {
            let fill_with_nan = optional && data.datatype().element().is_some_and(|ty| ty.class() == Class::Float);
            let storage = Storage { extendable: true, fill_with_nan, ..storage(self.hint, self.options) };
            let dataset = column
                .group
                .create_dataset(Some(column.name), data.datatype(), &[&[0], shape].concat(), storage)?
                .finish()?;
            self.on_undo(column, |group, name| group.remove_link(name))?;
            Dataset::new(dataset, None)?.resize(column.rows)?;
        }
        let mut dataset =
            self.grow(column, len)?.ok_or_else(|| error!(Mismatch, "the earlier rows have another type here"))?;
        let stored = (dataset.datatype.clone(), dataset.extent.shape[1..].to_vec());
        let mismatch = || {
            Error::mismatch(
                format_args!("rows of {}{:?}", stored.0, stored.1),
                format_args!("{}{shape:?}", data.datatype()),
            )
        };
        let converted = match (data.datatype().element(), data.fixed_bytes(), stored.0.element()) {
            _ if stored.1 != shape => return Err(mismatch()),
            (Some(from), Some(bytes), Some(to)) if from != to => {
                let (mut converted, mut back) = (vec![0; bytes.len() / from.size() * to.size()], vec![0; bytes.len()]);
                convert(from, bytes, to, &mut converted)
                    .and_then(|()| convert(to, &converted, from, &mut back))
                    .map_err(|(_, error)| error)?;
                // Loading may round an f64; saving never does.
                Some(Data::numbers(to, converted)?).filter(|_| back == bytes).map(Some).ok_or_else(mismatch)?
            }
            (Some(_), _, Some(_)) => None,
            _ if stored.0.equals(data.datatype()) => None,
            _ => return Err(mismatch()),
        };
        dataset.resize(column.rows + len)?;
        dataset.write_rows(column.rows, converted.as_ref().unwrap_or(&data))?;
        dataset.object.close()
    }

    /// Adds `len` rows of filler; false if the member is not a dataset.
    fn pad(&mut self, column: Column<'_>, len: usize) -> Result<bool> {
        let Some(mut dataset) = self.grow(column, len)? else { return Ok(len == 0) };
        dataset.resize(column.rows + len)?;
        dataset.object.close().map(|()| true)
    }

    /// Opens a dataset that has the expected rows and room for more.
    fn grow(&mut self, column: Column<'_>, len: usize) -> Result<Option<Dataset>> {
        let object = open(column)?;
        if object.kind() != ObjectKind::Dataset {
            return Ok(None);
        }
        let dataset = Dataset::new(object, None)?;
        match (dataset.chunk().and(dataset.extent.max.first()), dataset.extent.shape.first()) {
            (Some(Some(max)), Some(rows)) if max == rows => return Err(fixed_size()),
            (Some(Some(max)), _) if column.rows + len > *max => {
                bail!(Range, "the dataset can grow to {max} rows, and would have {}", column.rows + len)
            }
            (Some(_), Some(&rows)) if rows != column.rows => {
                bail!(Malformed, "the column has {rows} rows in place of {}", column.rows)
            }
            (Some(_), _) => {}
            (None, _) => return Err(fixed_size()),
        }
        let rows = column.rows;
        self.on_undo(column, move |group, name| Dataset::new(open(Column { group, name, rows })?, None)?.resize(rows))?;
        Ok(Some(dataset))
    }

    fn on_undo(&mut self, column: Column<'_>, undo: impl FnOnce(&Object, &str) -> Result<()> + 'static) -> Result<()> {
        let (group, name) = (column.group.share()?, column.name.to_owned());
        self.undo.push(Box::new(move || undo(&group, &name)));
        Ok(())
    }
}

fn fixed_size() -> Error {
    error!(
        Unsupported,
        "the stored value has a fixed size; only one that `append` created, or a dataset with a larger maximum shape, can grow"
    )
}

fn open(column: Column<'_>) -> Result<Object> {
    column.group.follow(column.name)?.ok_or_else(|| error!(NotFound, "a soft link leads nowhere"))
}

fn is_constant(group: &Object, name: &str, value: Nothing) -> Result<bool> {
    Ok(
        matches!(group.read_attribute(name)?.1, Cells::Labels(_, _, labels) if labels.iter().any(|label| label.0 == value.name())),
    )
}

fn counter(object: &Object, name: &str) -> Result<Option<usize>> {
    object.has_attribute(name)?.then(|| size(object.read_attribute(name)?.1)).transpose()
}

fn size(cells: Cells) -> Result<usize> {
    let mut size = [0; 8];
    match cells {
        Cells::Numbers(ty, bytes) if bytes.len() == ty.size() => {
            convert(ty, &bytes, ElementType::I64, &mut size).map_err(|(_, error)| error)?
        }
        _ => bail!(Malformed, "a count is not one number"),
    }
    usize::try_from(i64::from_le_bytes(size)).map_err(|_| error!(Malformed, "a count is negative"))
}
