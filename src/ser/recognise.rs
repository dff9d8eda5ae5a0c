//! Recognising the struct of a dense array. It is gathered aside, and becomes an array if it proves
//! to be one; a look-alike is kept as the ordinary struct that it is.

use serde::Serialize;

use super::arrays::{Header, Plan};
use super::column::{Id, Key, Kind, Store};
use super::structs::RecordRow;
use super::{Mark, Serializer, View};
use crate::array::crates::{BURN_BOOL, DENSE, Dense, Role, burn_name};
use crate::element::ElementType;
use crate::error::{Result, bail};
use crate::format::Form;

pub(super) struct Candidate {
    dense: &'static Dense,
    /// Where it will end up.
    slot: Id,
    row: RecordRow,
    /// Whether the fields so far are the expected ones.
    expected: bool,
    /// The column of elements that were skipped on the first visit.
    skipped: Option<Id>,
    second_visit: bool,
    /// Whether the elements became an array as they arrived.
    planned: bool,
    /// The number of pools and shared values before it. With more, its columns cannot be dropped.
    others: usize,
    large_before: usize,
}

impl Candidate {
    #[inline]
    pub(super) fn open(serializer: &mut Serializer, name: &'static str, len: usize) -> Option<Box<Self>> {
        let dense = DENSE.iter().find(|dense| dense.fields.len() == len && dense.name == name)?;
        Self::start(serializer, dense)
    }

    #[inline(never)]
    fn start(serializer: &mut Serializer, dense: &'static Dense) -> Option<Box<Self>> {
        if let Some(again) = serializer.again.take() {
            return Some(again);
        }
        let (columns, slot, key) = (&mut serializer.store.columns, serializer.slot, Key::Record(dense.name));
        // After one look-alike, the others in its column are ordinary structs too.
        if columns.find(slot, key).is_some() {
            return None;
        }
        let aside = columns.add(columns[slot].lineage.clone());
        let (row, others) =
            (RecordRow::new(columns.row(aside, key)), serializer.pools.len() + serializer.store.shared.len());
        Some(Box::new(Self {
            dense,
            slot,
            row,
            expected: true,
            skipped: None,
            second_visit: false,
            planned: false,
            others,
            large_before: serializer.store.large,
        }))
    }

    pub(super) fn field<T: ?Sized + Serialize>(
        &mut self,
        serializer: &mut Serializer,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        let Some((column, plan)) = self.column_for(serializer, name)? else { return Ok(()) };
        (serializer.plan, serializer.plan_slot) = (plan.map(|plan| (column, plan)), self.slot);
        serializer.put(column, value)?;
        match serializer.plan.take_if(|(planned, _)| *planned == column) {
            Some((_, Plan::Skipped)) => self.skipped = Some(column),
            Some((_, Plan::Done)) => self.planned = true,
            _ => {}
        }
        Ok(())
    }

    fn column_for(&mut self, serializer: &mut Serializer, name: &'static str) -> Result<Option<(Id, Option<Plan>)>> {
        let (fields, data) = (self.dense.fields, self.dense.data());
        if self.second_visit {
            let column = self.skipped.take_if(|_| name == fields[data].0);
            return Ok(column.map(|column| (column, self.header(serializer).map(Plan::Known))));
        }
        let position = self.row.given();
        self.expected &= fields.get(position).is_some_and(|field| field.0 == name);
        let plan = match position {
            _ if !self.expected || position != data => None,
            last if last + 1 == fields.len() => self.header(serializer).map(Plan::Known),
            _ => (serializer.top_can_revisit || self.slot != Store::ROOT).then_some(Plan::Later),
        };
        Ok(Some((self.row.field(&mut serializer.store.columns, name, || name.into())?, plan)))
    }

    fn columns<'a>(&self, serializer: &'a Serializer) -> Vec<View<'a>> {
        let Kind::Record(record) = &serializer.store.columns[self.row.part].kind else { return Vec::new() };
        record.fields.iter().map(|field| serializer.store.view(field.column)).collect()
    }

    /// What the fields beside the elements say, if they are all there and of the right types.
    fn header(&self, serializer: &Serializer) -> Option<Header> {
        let views = self.columns(serializer);
        let mut header = Header { form: self.dense.forms[0], shape: Vec::new(), ty: None };
        let size = |view: View<'_>| view.sizes().map(|sizes| sizes[0]);
        for (position, (_, role)) in
            self.dense.fields.iter().enumerate().filter(|(position, _)| *position != self.dense.data())
        {
            let view = *views.get(position).filter(|_| self.expected)?;
            match role {
                Role::Version => (view.numbers()? == (ElementType::U8, &[1][..])).then_some(())?,
                Role::Rows => header.shape.insert(0, size(view)?),
                Role::Cols => header.shape.push(size(view)?),
                Role::Shape => {
                    header.shape = match view.kind() {
                        Kind::Tuple(_) => view.children().into_iter().map(size).collect::<Option<_>>()?,
                        _ => view
                            .items()
                            .and_then(|items| if items.len() == 0 { Some(Vec::new()) } else { items.sizes() })?,
                    }
                }
                Role::ColumnMajor => match view.numbers()? {
                    (ElementType::Bool, [flag]) => header.form = self.dense.forms[usize::from(*flag == 0)],
                    _ => return None,
                },
                Role::TypeName => header.ty = Some(ElementType::named(view.label(0)?)?),
                Role::BurnType => match view.variant() {
                    Some((name, store)) if (name, store.label(0)?) == BURN_BOOL => {
                        (header.ty, header.form) = (Some(ElementType::Bool), Form::BurnBool)
                    }
                    _ => header.ty = Some(*ElementType::ALL.iter().find(|&&ty| view.label(0) == Some(&burn_name(ty)))?),
                },
                Role::Elements | Role::Bytes => {}
            }
        }
        Some(header)
    }

    pub(super) fn close(mut self: Box<Self>, serializer: &mut Serializer) -> Result<()> {
        if self.skipped.is_some() {
            self.second_visit = true;
            serializer.again = Some(self);
            return Ok(());
        }
        let (aside, complete) = (self.row.part, self.row.given() == self.dense.fields.len());
        let header = self
            .header(serializer)
            .filter(|_| complete && self.others == serializer.pools.len() + serializer.store.shared.len());
        let data = self.columns(serializer).get(self.dense.data()).map(|data| data.narrow());
        if let Some(Kind::Arrays(arrays)) = data.map(View::kind)
            && self.planned
        {
            if header.is_none() {
                bail!(Invalid, "the struct `{}` has other fields than it announced", self.dense.name);
            }
            let array = arrays[0].clone();
            serializer.store.columns.drop_from(aside);
            serializer.store.columns.push_array(self.slot, array);
        } else if let Some((header, (ty, bytes))) =
            header.and_then(|header| Some((header.clone(), elements(data?, &header)?)))
        {
            serializer.store.columns.drop_from(aside);
            serializer.store.large = self.large_before;
            serializer.array(self.slot, header.form, ty, &header.shape, &bytes)?;
        } else {
            let columns = &mut serializer.store.columns;
            let record = std::mem::replace(&mut columns[aside].kind, Kind::Empty);
            let part = columns.adopt(self.slot, record);
            columns.commit(self.slot, part);
        }
        Ok(())
    }
}

/// The elements that were gathered in memory, if they are numbers that fill the shape.
fn elements(data: View<'_>, header: &Header) -> Option<(ElementType, Vec<u8>)> {
    let items = match (data.kind(), header.ty) {
        (Kind::Marked(Mark::Form(Form::Bytes), _), Some(_)) => data.children()[0].items()?,
        (_, None) => data.items()?,
        _ => return None,
    };
    // An empty ndarray never shows its element type.
    let (ty, bytes) = if let Kind::Empty = items.kind() { (ElementType::F64, &[][..]) } else { items.numbers()? };
    let ty = header.fits(ty, bytes.len())?;
    (ty != ElementType::Bool || bytes.iter().all(|&byte| byte <= 1)).then(|| (ty, bytes.to_vec()))
}
