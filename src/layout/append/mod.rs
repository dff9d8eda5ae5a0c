//! Adding rows to the columns of a stored sequence, and taking rows off them.
//!
//! An append walks the new rows and the stored columns side by side:
//!
//! - A column that is missing is created by [`columns`], as in a save.
//! - For one that exists, [`plan`] finds the [`Step`](plan::Step) that gets the rows into it. Usually
//!   they are just added, by [`extend`] and [`member`].
//! - If the column is too special for them, [`generalize`] first turns it into what a save of all the
//!   rows would have made. Arrays of one length become lists with offsets, for example.
//! - Where there is no such step, the column becomes the first part of a mixed one, and the rows start
//!   another part.
//!
//! Nothing is taken back here. After an error, the journal puts the whole file back as it was.

mod blocks;
mod contents;
mod dataset;
mod extend;
mod generalize;
mod member;
mod mixed;
mod plan;
mod resemblance;
mod slot;
mod sparse;
mod stored;
mod tags;
mod template;
mod truncate;

pub(crate) use contents::{Contents, count_numbered, is_sequence_of_groups, is_wrapper};
pub(crate) use slot::keep_position;

use self::slot::{Leeway, Slot};
use self::stored::{Stored, StoredObject};
use self::template::Template;
use super::early::dataset_options;
use super::place::{Job, Marker};
use super::style::Style;
use super::{EarlyArrays, Host, columns, lone};
use crate::base::error::{Error, Result, bail, error};
use crate::column::{ColumnContent, View};
use crate::format::survey::count_attribute;
use crate::format::{Form, names};
use crate::h5::{Data, Editor, GrowingDataset};
use crate::options::{Hint, Options};
use crate::parse::Object;

/// Removes a link from a group, and with it whatever nothing else needs.
type Unlink<'a> = &'a dyn Fn(&Editor, &str) -> Result<()>;

/// A member of a group that is a sequence in columns, or is to become one.
#[derive(Clone, Copy)]
pub(crate) struct Sequence<'a> {
    pub group: &'a Editor,
    /// Its name in HDF5.
    pub name: &'a str,
    /// Whether it is a field of one of our structs, whose order counts.
    pub is_field: bool,
    /// Whether the sequence itself is in our layout.
    pub host: Host,
    pub unlink: Unlink<'a>,
    pub options: &'a Options,
}

/// What all steps of one change to a sequence share.
struct ColumnEditor<'a> {
    job: Job<'a>,
    unlink: Unlink<'a>,
}

impl Sequence<'_> {
    /// Adds rows that fit the earlier ones. The sequence is created if it is missing.
    pub(crate) fn append(&self, rows: View<'_>) -> Result<()> {
        let leeway = if rows.store.has_tagged_enums() {
            Leeway::AnyKindInside
        } else {
            Leeway::SameKind
        };
        self.add(rows, Style::for_log_of(rows), leeway)
    }

    /// Adds rows that have been read from a file, and so need not fit. `example` is a row of the same
    /// sequence as its own type has given it.
    pub(crate) fn restore(&self, rows: View<'_>, example: Option<View<'_>>) -> Result<()> {
        let style = example.map_or(Style::Growable, Style::for_rows_like);
        self.add(rows, style, Leeway::AnyKind)
    }

    /// Creates the sequence in the place of an empty dataset.
    ///
    /// The rows must fit the type and the shape of that dataset, and the sequence gets its attributes.
    pub(crate) fn start_in_place_of(&self, empty: &Object, rows: View<'_>) -> Result<()> {
        let template = Template::of(empty)?;
        if let Some((datatype, row_shape)) = template.dataset_for(rows)? {
            let options = dataset_options(Hint::default(), self.options);
            let group = self.group.as_builder();
            GrowingDataset::create(group, self.name, &datatype, &row_shape, options)?.close()?;
        }
        self.add(rows, Style::for_log_of(rows), Leeway::SameShape)?;
        template.copy_attributes_to(self.object()?)
    }

    /// Cuts it back to so many rows. It must have as many, and must hold no tree.
    pub(crate) fn truncate(&self, rows: usize) -> Result<()> {
        self.edit(|editor| {
            let mut slot = self.slot(Leeway::SameShape, Style::Growable);
            let stored = self.open(&mut slot)?;
            editor.cut(stored, &slot, rows)?;
            self.set_len(rows)
        })
    }

    fn add(&self, rows: View<'_>, style: Style, leeway: Leeway) -> Result<()> {
        let file = self.group.as_builder().file();
        file.count_load_cost(rows.store.rows_cost());
        self.edit(|editor| {
            let mut slot = self.slot(leeway, style);
            if !slot.has_object()? {
                return editor.start(rows.narrow(), &slot);
            }
            let stored = self.open(&mut slot)?;
            // A null among records would move all their columns, and is far more likely a mistake.
            let is_unit = matches!(rows.content(), ColumnContent::Unit);
            if is_unit && stored.is_group_of(None) && !slot.leeway.allows_other_kinds() {
                return Err(Error::mismatch(
                    "a struct, as in the earlier rows",
                    "a unit",
                ));
            }
            editor.extend(rows, stored, &slot)?;
            self.set_len(slot.earlier.count()? + rows.len())
        })
    }

    fn edit(&self, edit: impl FnOnce(&ColumnEditor<'_>) -> Result<()>) -> Result<()> {
        let early = EarlyArrays::new(self.group.as_builder(), self.options)?;
        edit(&ColumnEditor {
            job: Job::new(self.options, &early, lone::write),
            unlink: self.unlink,
        })
    }

    fn object(&self) -> Result<Editor> {
        self.slot(Leeway::SameShape, Style::Growable).open()
    }

    fn slot(&self, leeway: Leeway, style: Style) -> Slot<'_> {
        Slot {
            is_field: self.is_field,
            ..Slot::new(self.group, self.name, leeway, style)
        }
    }

    /// Opens the sequence as a column, and tells its slot how long that is and how it may change.
    fn open(&self, slot: &mut Slot<'_>) -> Result<Stored> {
        let mut stored = Stored::open(slot.open()?)?;
        let object = stored.parsed()?;
        let marked_len = count_attribute(&object, names::ROWS)?;
        check_stands_alone(&object)?;

        let StoredObject::Dataset(dataset) = &stored.object else {
            slot.set_earlier(marked_len.ok_or_else(fixed_size)?);
            return Ok(stored);
        };
        slot.set_earlier(dataset.rows());
        let is_users = |name: &String| names::unescape(name).is_some();
        if object.attributes()?.iter().any(is_users) {
            slot.leeway = Leeway::SameShape;
        }
        // Without `$rows`, the form is that of the whole, such as a matrix whose rows are plain.
        if marked_len.is_none() && stored.marks.form != Form::Plain {
            if let Form::Bytes | Form::Text | Form::Link = stored.marks.form {
                bail!(Mismatch, "this is not a sequence, and has no rows");
            }
            stored.marks.form = Form::Plain;
            slot.leeway = Leeway::SameShape;
        }
        if self.host == Host::Foreign {
            slot.leeway = Leeway::Foreign;
        }
        Ok(stored)
    }

    /// A plain dataset shows its length by itself.
    fn set_len(&self, len: usize) -> Result<()> {
        let sequence = self.object()?;
        if sequence.is_group()? || sequence.has_attribute(names::ROWS)? {
            sequence.set_count_attribute(names::ROWS, len as u64)?;
        }
        sequence.close()
    }
}

impl ColumnEditor<'_> {
    /// Creates a whole sequence.
    fn start(&self, rows: View<'_>, slot: &Slot<'_>) -> Result<()> {
        if let Some(copy) = slot.style.simplify(rows)? {
            return self.start(copy.view().narrow(), slot);
        }
        let place = self.place(slot)?;
        match rows.number_grid() {
            // Lists of one length are taken for frames, so that a video is one dataset.
            Some(grid) if !grid.row_shape.contains(&0) => {
                let shape = [&[rows.len()], &grid.row_shape[..]].concat();
                place.dataset(&shape, &Data::numbers(grid.element, grid.bytes)?)?
            }
            _ if rows.is_text() && !rows.has_nul() => columns::write(rows, place)?,
            _ => place.marked(Marker::Rows(rows.len()), |place| {
                columns::write(rows, place)
            })?,
        };
        Ok(())
    }
}

/// Fails if the sequence is more than its rows, so that replacing its object would lose something.
pub(crate) fn check_stands_alone(sequence: &Object) -> Result<()> {
    // After `$rows`, the other two markers are about each row.
    let markers: &[&str] = if sequence.has_attribute(names::ROWS)? {
        &[names::SHARED]
    } else {
        &[names::SHARED, names::TYPE, names::VERSION]
    };
    for marker in markers {
        if sequence.has_attribute(marker)? {
            bail!(
                Unsupported,
                "the sequence has a `{marker}` marker, and can only be replaced as a whole"
            );
        }
    }
    Ok(())
}

fn fixed_size() -> Error {
    error!(
        Unsupported,
        "the stored value has a fixed size; only our own sequences, and datasets with a larger \
         maximum shape, can grow and shrink"
    )
}
