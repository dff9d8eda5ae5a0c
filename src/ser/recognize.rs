//! Recognising the struct of a matrix or a tensor, such as ndarray's `{ v, dim, data }`.
//!
//! A struct with a known name and length is a [`Candidate`]. Its fields are gathered in columns off to
//! the side. If they prove to be those of an array, they become one [`DenseArray`]. If not, the struct
//! was a look-alike, and is moved to its place as the ordinary struct that it is.
//!
//! The elements may be far too many to gather. So the candidate tells the [`Recognizer`] what it knows
//! of the array before it serializes that field, and the code that receives the elements asks there.
//! Some types give their shape only after their elements. Large elements are then skipped, and the
//! struct is serialized a second time.
//!
//! [`DenseArray`]: crate::column::DenseArray

use serde::Serialize;

use super::Serializer;
use super::arrays::{ElementOrder, NewArray};
use crate::array::crates::{BURN_BOOL, DENSE, DenseSignature, Role, burn_name, is_column_major};
use crate::base::element::{ElementType, count};
use crate::base::error::{Result, bail};
use crate::base::region::MAX_RANK;
use crate::column::{
    Annotation, ArrayType, ColumnContent, ColumnId, OpenRecord, ROOT, RowKind, Store, View,
};
use crate::format::Form;
use crate::format::arrangement::LARGE_ARRAY_BYTES;

/// What passes between a [`Candidate`] and the serde calls that bring its elements.
#[derive(Default)]
pub(super) struct Recognizer {
    /// The field with the elements, while it is being serialized.
    elements: Option<ElementsField>,
    /// A candidate that has skipped its elements, between its first visit and its second.
    unfinished: Option<Box<Candidate>>,
    /// We can serialize the root twice only if we called its `serialize`, and not the user.
    can_visit_root_twice: bool,
}

struct ElementsField {
    /// The column that the field is pushed to.
    column: ColumnId,
    /// The column that the whole array will end up in.
    array_slot: ColumnId,
    state: ElementsState,
}

enum ElementsState {
    /// The other fields have all come.
    HeaderKnown(Header),
    /// Some of the other fields come later.
    HeaderFollows,
    /// The elements were large, and have been left for the second visit.
    Skipped,
    /// The elements have become an array.
    Taken,
}

/// How elements reach the serializer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arrival {
    /// As a sequence of numbers of this type.
    Numbers(ElementType),
    /// As raw bytes, whose type another field gives.
    Bytes,
}

/// What to do with a slice of numbers or bytes.
pub(super) enum Verdict {
    /// It is no array's elements. Push it as what it is.
    Ordinary,
    /// Push nothing. It will come again.
    Skip,
    Array(NewArray),
}

impl Recognizer {
    pub(super) fn allow_second_visit_of_root(&mut self) {
        self.can_visit_root_twice = true;
    }

    #[inline]
    pub(super) fn wants_second_visit(&self) -> bool {
        self.unfinished.is_some()
    }

    pub(super) fn end_second_visit(&mut self) -> Result<()> {
        if self.unfinished.take().is_some() {
            bail!(Invalid, "an array serialized differently the second time");
        }
        Ok(())
    }

    /// Whether [`Recognizer::judge_slice`] could say anything but [`Verdict::Ordinary`].
    #[inline]
    pub(super) fn awaits_elements(&self) -> bool {
        self.elements.is_some()
    }

    /// Judges elements that have arrived in one piece for `column`.
    pub(super) fn judge_slice(
        &mut self,
        column: ColumnId,
        arrival: Arrival,
        bytes: &[u8],
    ) -> Verdict {
        let Some(field) = self.take_field(column) else {
            return Verdict::Ordinary;
        };
        match &field.state {
            ElementsState::HeaderFollows if bytes.len() >= LARGE_ARRAY_BYTES => {
                self.elements = Some(ElementsField {
                    state: ElementsState::Skipped,
                    ..field
                });
                Verdict::Skip
            }
            ElementsState::HeaderKnown(header) => match header.array_of(arrival, bytes) {
                Some(ty) => {
                    let array = NewArray {
                        ty,
                        slot: field.array_slot,
                        column,
                    };
                    self.note_taken(&array);
                    Verdict::Array(array)
                }
                None => Verdict::Ordinary,
            },
            _ => Verdict::Ordinary,
        }
    }

    /// The array that `len` numbers make, which have begun to arrive one by one for `column`.
    ///
    /// It is `None` if they cannot be written in the order that they come.
    pub(super) fn judge_stream(
        &mut self,
        column: ColumnId,
        element: ElementType,
        len: usize,
    ) -> Option<NewArray> {
        let Some(field) = self.take_field(column) else {
            return Some(NewArray::at(column, ArrayType::plain(element, [len])));
        };
        let ElementsState::HeaderKnown(header) = field.state else {
            return None;
        };
        let ty = header.array_of_size(
            Arrival::Numbers(element),
            len.saturating_mul(element.size()),
        )?;
        (!is_column_major(ty.form)).then_some(NewArray {
            ty,
            slot: field.array_slot,
            column,
        })
    }

    /// Tells the candidate that its elements have become `array`.
    pub(super) fn note_taken(&mut self, array: &NewArray) {
        self.elements = Some(ElementsField {
            column: array.column,
            array_slot: array.slot,
            state: ElementsState::Taken,
        });
    }

    fn take_field(&mut self, column: ColumnId) -> Option<ElementsField> {
        self.elements.take_if(|field| field.column == column)
    }
}

/// What the other fields of an array's struct say about its elements.
struct Header {
    form: Form,
    shape: Vec<usize>,
    /// The type of elements that arrive as bytes.
    element: Option<ElementType>,
}

impl Header {
    /// Reads the gathered fields. It is `None` unless they are all there and of the right types.
    fn read(shape: &DenseSignature, fields: &[View<'_>]) -> Option<Self> {
        let mut header = Self {
            form: shape.forms[0],
            shape: Vec::new(),
            element: None,
        };
        for (position, &(_, role)) in shape.fields.iter().enumerate() {
            if position != shape.elements_position() {
                header.read_field(shape, role, *fields.get(position)?)?;
            }
        }
        Some(header)
    }

    fn read_field(&mut self, shape: &DenseSignature, role: Role, field: View<'_>) -> Option<()> {
        match role {
            Role::Version if field.numbers()? == (ElementType::U8, &[1]) => {}
            Role::Version => return None,
            Role::Rows => self.shape.insert(0, field.size()?),
            Role::Cols => self.shape.push(field.size()?),
            Role::Shape => self.shape = read_shape(field)?,
            Role::ColumnMajor => {
                self.form = match field.numbers()? {
                    (ElementType::Bool, [0]) => shape.forms[1],
                    (ElementType::Bool, [1]) => shape.forms[0],
                    _ => return None,
                }
            }
            Role::TypeName => self.element = Some(ElementType::named(field.label(0)?)?),
            Role::BurnType => match field.variant() {
                Some((variant, data)) if (variant, data.label(0)?) == BURN_BOOL => {
                    self.form = Form::BurnBool;
                    self.element = Some(ElementType::Bool);
                }
                _ => {
                    let name = field.label(0)?;
                    self.element =
                        Some(*ElementType::ALL.iter().find(|&&ty| burn_name(ty) == name)?);
                }
            },
            Role::Elements | Role::Bytes => {}
        }
        Some(())
    }

    /// The type of the array, if these are valid elements for it.
    fn array_of(&self, arrival: Arrival, bytes: &[u8]) -> Option<ArrayType> {
        let ty = self.array_of_size(arrival, bytes.len())?;
        let has_invalid_bool =
            ty.element == ElementType::Bool && bytes.iter().any(|&byte| byte > 1);
        (!has_invalid_bool).then_some(ty)
    }

    /// The type of the array, if elements of so many bytes in all fill it.
    fn array_of_size(&self, arrival: Arrival, bytes: usize) -> Option<ArrayType> {
        let element = match (arrival, self.element) {
            (Arrival::Numbers(element), None) | (Arrival::Bytes, Some(element)) => element,
            _ => return None,
        };
        let expected_bytes = count(&self.shape)?.checked_mul(element.size())?;
        let fits = self.shape.len() <= MAX_RANK && bytes == expected_bytes;
        fits.then(|| ArrayType {
            form: self.form,
            element,
            shape: self.shape.clone(),
        })
    }
}

/// A shape is a tuple if its type fixes the rank, and else a sequence.
fn read_shape(field: View<'_>) -> Option<Vec<usize>> {
    if let ColumnContent::Tuple(_) = field.content() {
        return field.children().into_iter().map(View::size).collect();
    }
    let extents = field.items()?;
    if extents.is_empty() {
        Some(Vec::new())
    } else {
        extents.sizes()
    }
}

/// A struct that may be an array, while its fields arrive.
pub(super) struct Candidate {
    shape: &'static DenseSignature,
    /// The column that it will end up in.
    slot: ColumnId,
    /// Its fields, in columns that no other column refers to.
    record: OpenRecord,
    given_fields: usize,
    has_expected_fields: bool,
    recognition: Recognition,
    /// What the serializer had before it, so that dropping its columns can be undone cleanly.
    independent_columns_before: usize,
    weight_before: usize,
}

/// What has become of a candidate's elements.
#[derive(Clone, Copy, PartialEq)]
enum Recognition {
    /// They have not come yet, or were gathered like any other field.
    Gathering,
    /// They were skipped on this first visit, and belong in that column.
    Skipped(ColumnId),
    /// They are awaited on this second visit, on which the other fields are ignored.
    Awaited(ColumnId),
    /// This is the second visit, and the elements are gathered as they arrive.
    OnSecondVisit,
    /// They have become an array as they arrived.
    Taken { on_second_visit: bool },
}

impl Candidate {
    /// A derive gives constants for `name` and `len`, so for other structs this costs nothing.
    #[inline(always)]
    pub(super) fn open(
        serializer: &mut Serializer,
        name: &'static str,
        len: usize,
    ) -> Option<Box<Self>> {
        let shape = DENSE
            .iter()
            .find(|shape| shape.fields.len() == len && shape.name == name)?;
        Self::open_as(serializer, shape)
    }

    #[inline(never)]
    fn open_as(serializer: &mut Serializer, shape: &'static DenseSignature) -> Option<Box<Self>> {
        if let Some(unfinished) = serializer.recognizer.unfinished.take() {
            return Some(unfinished);
        }
        let slot = serializer.slot;
        let kind = RowKind::Record(shape.name);
        let columns = &mut serializer.store.columns;
        // After one look-alike, the others in its column are ordinary structs too.
        if columns.find_part(slot, kind).is_some() {
            return None;
        }
        let aside = columns.add(columns[slot].lineage.clone());
        let part = columns.add_row(aside, kind);
        Some(Box::new(Self {
            shape,
            slot,
            record: OpenRecord::new(columns, part),
            given_fields: 0,
            has_expected_fields: true,
            recognition: Recognition::Gathering,
            independent_columns_before: independent_columns(serializer),
            weight_before: serializer.store.weight,
        }))
    }

    pub(super) fn field<T: ?Sized + Serialize>(
        &mut self,
        serializer: &mut Serializer,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        let Some(column) = self.begin_field(serializer, name)? else {
            return Ok(());
        };
        serializer.put(column, value)?;
        self.end_field(&mut serializer.recognizer, column);
        Ok(())
    }

    /// Returns the column for a field, or `None` if the field is to be ignored.
    fn begin_field(
        &mut self,
        serializer: &mut Serializer,
        name: &'static str,
    ) -> Result<Option<ColumnId>> {
        let elements_position = self.shape.elements_position();
        let (elements_name, _) = self.shape.fields[elements_position];
        match self.recognition {
            Recognition::Awaited(column) if name == elements_name => {
                self.recognition = Recognition::OnSecondVisit;
                let state = self
                    .header(&serializer.store)
                    .map(ElementsState::HeaderKnown);
                self.announce(&mut serializer.recognizer, column, state);
                return Ok(Some(column));
            }
            Recognition::Awaited(_)
            | Recognition::OnSecondVisit
            | Recognition::Taken {
                on_second_visit: true,
            } => return Ok(None),
            _ => {}
        }

        let position = self.given_fields;
        self.given_fields += 1;
        let expected_name = self.shape.fields.get(position).map(|&(name, _)| name);
        self.has_expected_fields &= expected_name == Some(name);
        let can_visit_twice = self.slot != ROOT || serializer.recognizer.can_visit_root_twice;
        let state = if !self.has_expected_fields || position != elements_position {
            None
        } else if position + 1 == self.shape.fields.len() {
            self.header(&serializer.store)
                .map(ElementsState::HeaderKnown)
        } else {
            can_visit_twice.then_some(ElementsState::HeaderFollows)
        };
        let column = self.record.field(&mut serializer.store.columns, name)?;
        self.announce(&mut serializer.recognizer, column, state);
        Ok(Some(column))
    }

    fn announce(
        &self,
        recognizer: &mut Recognizer,
        column: ColumnId,
        state: Option<ElementsState>,
    ) {
        recognizer.elements = state.map(|state| ElementsField {
            column,
            array_slot: self.slot,
            state,
        });
    }

    fn end_field(&mut self, recognizer: &mut Recognizer, column: ColumnId) {
        match recognizer.take_field(column).map(|field| field.state) {
            Some(ElementsState::Skipped) => self.recognition = Recognition::Skipped(column),
            Some(ElementsState::Taken) => {
                self.recognition = Recognition::Taken {
                    on_second_visit: self.recognition == Recognition::OnSecondVisit,
                };
            }
            _ => {}
        }
    }

    fn fields<'a>(&self, store: &'a Store) -> Vec<View<'a>> {
        let fields = &store.columns.record(self.record.part).fields;
        fields
            .iter()
            .map(|field| store.view(field.column))
            .collect()
    }

    fn header(&self, store: &Store) -> Option<Header> {
        if !self.has_expected_fields {
            return None;
        }
        Header::read(self.shape, &self.fields(store))
    }

    pub(super) fn close(mut self: Box<Self>, serializer: &mut Serializer) -> Result<()> {
        if let Recognition::Skipped(column) | Recognition::Awaited(column) = self.recognition {
            self.recognition = Recognition::Awaited(column);
            serializer.recognizer.unfinished = Some(self);
            return Ok(());
        }

        // Pools and shared values that were added since it opened would be dropped with its columns.
        let can_be_dropped = independent_columns(serializer) == self.independent_columns_before;
        let is_complete = self.given_fields == self.shape.fields.len();
        let header = self
            .header(&serializer.store)
            .filter(|_| is_complete && can_be_dropped);
        let elements = self
            .fields(&serializer.store)
            .get(self.shape.elements_position())
            .map(|field| field.narrow());
        let aside = self.record.part;

        if let Recognition::Taken { .. } = self.recognition
            && let Some([array]) = elements.and_then(View::arrays)
        {
            if header.is_none() {
                bail!(
                    Invalid,
                    "the struct `{}` has other fields than it announced",
                    self.shape.name
                );
            }
            let array = array.clone();
            serializer.store.columns.drop_from(aside);
            serializer.store.columns.push_array(self.slot, array);
            return Ok(());
        }

        let Some((ty, bytes)) = header
            .zip(elements)
            .and_then(|(header, elements)| gathered_array(&header, elements))
        else {
            serializer.store.columns.move_row(aside, self.slot);
            return Ok(());
        };
        serializer.store.columns.drop_from(aside);
        serializer.store.weight = self.weight_before;
        let order = ElementOrder::of(ty.form);
        serializer.push_array(NewArray::at(self.slot, ty), order, &bytes)
    }
}

/// The number of columns that are reached otherwise than from the root.
fn independent_columns(serializer: &Serializer) -> usize {
    serializer.recursion.pool_count() + serializer.store.shared.len()
}

/// The array that gathered elements make, if they are numbers that fill the shape.
fn gathered_array(header: &Header, field: View<'_>) -> Option<(ArrayType, Vec<u8>)> {
    let is_bytes = field.annotation() == Some(&Annotation::Form(Form::Bytes));
    let items = if is_bytes {
        field.inner().items()?
    } else {
        field.items()?
    };
    let (element, bytes) = match items.content() {
        // An empty ndarray never shows its element type.
        ColumnContent::Empty => (ElementType::F64, &[][..]),
        _ => items.numbers()?,
    };
    let arrival = if is_bytes {
        Arrival::Bytes
    } else {
        Arrival::Numbers(element)
    };
    Some((header.array_of(arrival, bytes)?, bytes.to_vec()))
}
