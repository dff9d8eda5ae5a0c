//! Turning rows of numbers, strings and unit variants into the data of one dataset.

use std::borrow::Cow;

use crate::element::{Class, ElementType};
use crate::error::Result;
use crate::format::Form;
use crate::h5::{Data, Datatype, MAX_RANK, memory};
use crate::ser::View;
use crate::ser::column::{Kind, Mark};

/// Up to this many strings are variable-length, which h5py users expect and which costs 32 bytes each.
const FEW_STRINGS: usize = 1024;

/// Which kinds of HDF5 string will do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Text {
    /// The smallest that is one dataset.
    OneDataset,
    /// None, if bytes with offsets are much smaller.
    IfCompact,
    Fixed,
    Variable,
}

impl<'a> View<'a> {
    /// Peels off lists that all have one length: their shape, and the items inside.
    pub(super) fn grid(self) -> (Vec<usize>, Self) {
        let (mut shape, mut view) = (Vec::new(), self.narrow());
        while let Kind::List(offsets, _) = view.kind()
            && let offsets @ [first, second, ..] = &offsets[view.start..=view.end]
            && offsets.windows(2).all(|row| row[1] - row[0] == second - first)
            && shape.len() + 1 < MAX_RANK
        {
            shape.push(second - first);
            view = view.children()[0].narrow();
        }
        (shape, view)
    }

    /// The shape of each row and all their elements, if the rows are equal arrays of numbers.
    pub(in crate::ser) fn number_grid(self) -> Option<(Vec<usize>, ElementType, Cow<'a, [u8]>)> {
        let (mut shape, mut items) = self.grid();
        if items.len() == 0 {
            // No row shows how long the inner lists are, but the column may know its element type.
            while let Kind::List(..) = items.kind() {
                shape.push(0);
                items = items.children()[0];
            }
            let known = items.numbers().map(|numbers| numbers.0);
            return (shape.len() < MAX_RANK && !matches!(items.kind(), Kind::Text(_)))
                .then(|| (shape, known.unwrap_or(ElementType::F64), Cow::default()));
        }
        let (inner, ty, bytes) = items.tuple_grid()?;
        shape.extend(inner);
        (shape.len() < MAX_RANK).then_some((shape, ty, bytes))
    }

    /// The same for numbers, and for tuples of them such as `[[f32; 3]; 3]`.
    fn tuple_grid(self) -> Option<(Vec<usize>, ElementType, Cow<'a, [u8]>)> {
        let Kind::Tuple(_) = self.kind() else {
            return self.numbers().map(|(ty, bytes)| (Vec::new(), ty, bytes.into()));
        };
        let parts: Vec<_> =
            self.children().into_iter().map(|item| item.narrow().tuple_grid()).collect::<Option<_>>()?;
        let (inner, ty, first) = &parts[0];
        if parts.iter().any(|part| (&part.0, &part.1) != (inner, ty)) {
            return None;
        }
        let (size, mut bytes) = (first.len() / self.len(), Vec::with_capacity(first.len() * parts.len()));
        (0..self.len())
            .for_each(|row| parts.iter().for_each(|part| bytes.extend_from_slice(&part.2[row * size..][..size])));
        Some(([&[parts.len()], &inner[..]].concat(), *ty, bytes.into()))
    }

    /// For a narrowed view: whether each row is a number, a string or a unit variant.
    pub(super) fn is_scalar(self) -> bool {
        match self.kind() {
            Kind::Enum(_) => self.children().iter().all(|data| data.len() == 0),
            kind => matches!(kind, Kind::Numbers(..) | Kind::Text(_)),
        }
    }

    /// Whether each row is a scalar, an optional one, nothing, or a record of those.
    pub(super) fn is_flat(self) -> bool {
        fn is_cell(view: View<'_>) -> bool {
            let view = view.unhinted();
            match view.kind() {
                Kind::Optional(..) => view.children().iter().all(|some| some.len() == 0 || some.narrow().is_scalar()),
                kind => matches!(kind, Kind::Unit) || view.is_scalar(),
            }
        }
        let view = self.narrow();
        match view.kind() {
            Kind::Marked(Mark::Version(_), _) => view.children()[0].is_flat(),
            Kind::Record(_) | Kind::Tuple(_) => view.children().into_iter().all(is_cell),
            _ => is_cell(view),
        }
    }

    /// For a narrowed view of scalars: one element for each row, or for each entry of `spread`,
    /// with a filler where that is 0.
    pub(super) fn scalars(self, spread: Option<&[u8]>, text: Text) -> Result<Option<Data<'a>>> {
        match self.kind() {
            Kind::Numbers(ty, _) => {
                let nan = Some(f64::NAN.to_le_bytes()).filter(|_| ty.class() == Class::Float);
                let mut filler = [0; 16];
                // A long double has no NaN here, and gets zeros.
                let _ = nan.map(|nan| crate::element::convert(ElementType::F64, &nan, *ty, &mut filler[..ty.size()]));
                Data::numbers(
                    *ty,
                    spread_out(self.numbers().expect("they are numbers").1.into(), &filler[..ty.size()], spread)?,
                )
                .map(Some)
            }
            Kind::Marked(Mark::Form(Form::Row), _) => {
                let (ty, rows) = self.children()[0].numbers().expect("row numbers");
                Data::numbers(ty, spread_out(rows.into(), &(-1i64).to_le_bytes(), spread)?).map(Some)
            }
            _ if !self.is_scalar() => Ok(None),
            Kind::Enum(_) if text != Text::Variable => self.variant_tags(spread).map(Some),
            _ => strings((0..self.len()).map(|row| self.label_bytes(row).expect("they are text")), spread, text),
        }
    }

    /// Each row's variant: an HDF5 enum with serde's numbers where that can be, else its name.
    pub(super) fn variant_tags(self, spread: Option<&[u8]>) -> Result<Data<'a>> {
        let Kind::Enum(column) = self.kind() else { unreachable!("only enums have variants") };
        let names: Vec<_> = column.variants.iter().map(|variant| variant.name).collect();
        if !Datatype::can_label(&names) {
            let rows = self.range().map(|row| column.variant(row).name.as_bytes());
            return strings(rows, spread, Text::OneDataset)?
                .ok_or_else(|| crate::error::error!(Unsupported, "the name of a variant holds NUL"));
        }
        let mut numbers: Vec<_> = column.variants.iter().map(|variant| variant.index).collect();
        if numbers.iter().collect::<std::collections::HashSet<_>>().len() < numbers.len() {
            numbers = (0..names.len() as u32).collect();
        }
        let (base, bytes) = small_numbers(
            column.tags.codes[self.range()].iter().map(|&code| numbers[code as usize]),
            numbers.iter().copied().max(),
        );
        let mut members: Vec<_> = names.into_iter().zip(numbers).collect();
        members.sort_by_key(|member| member.1);
        Ok(Data::new(
            Datatype::labels(base, &members)?,
            spread_out(bytes.into(), &members[0].1.to_le_bytes()[..base.size()], spread)?,
        ))
    }
}

/// Numbers up to `largest`, in one byte each if they fit.
pub(super) fn small_numbers(numbers: impl Iterator<Item = u32>, largest: Option<u32>) -> (ElementType, Vec<u8>) {
    if largest <= Some(255) {
        (ElementType::U8, numbers.map(|n| n as u8).collect())
    } else {
        (ElementType::U32, numbers.flat_map(u32::to_le_bytes).collect())
    }
}

fn spread_out<'a>(packed: Cow<'a, [u8]>, filler: &[u8], spread: Option<&[u8]>) -> Result<Cow<'a, [u8]>> {
    // With the size a constant and no branch on the mask, this runs at the speed of memory.
    fn sized<const N: usize>(packed: &[u8], filler: &[u8], spread: &[u8], target: &mut [u8]) {
        let (packed, filler, mut next) = (packed.as_chunks::<N>().0, &filler.as_chunks::<N>().0[0], 0);
        for (element, &present) in target.as_chunks_mut::<N>().0.iter_mut().zip(spread) {
            *element = *[filler, packed.get(next).unwrap_or(filler)][usize::from(present & 1)];
            next += usize::from(present);
        }
    }
    let Some(spread) = spread else { return Ok(packed) };
    let mut target = memory::zeroed(spread.len() * filler.len())?;
    let sized = match filler.len() {
        1 => sized::<1>,
        2 => sized::<2>,
        4 => sized::<4>,
        8 => sized::<8>,
        _ => sized::<16>,
    };
    sized(&packed, filler, spread, &mut target);
    Ok(target.into())
}

/// `None` if the strings hold NUL, or are better stored as bytes and offsets.
fn strings<'s>(
    mut strings: impl ExactSizeIterator<Item = &'s [u8]> + Clone,
    spread: Option<&[u8]>,
    text: Text,
) -> Result<Option<Data<'static>>> {
    if strings.clone().any(|string| string.contains(&0)) {
        return Ok(None);
    }
    let len = spread.map_or(strings.len(), <[u8]>::len);
    let (width, total) =
        strings.clone().fold((1, 0), |(width, total), string| (string.len().max(width), total + string.len()));
    let padding_is_small = len * width <= (total + 8 * len) * 5 / 4;
    let rows = (0..len)
        .map(|row| if spread.is_none_or(|spread| spread[row] == 1) { strings.next().unwrap_or_default() } else { &[] });
    match text {
        Text::Variable => Data::text(rows).map(Some),
        Text::OneDataset | Text::IfCompact if len <= FEW_STRINGS => Data::text(rows).map(Some),
        Text::OneDataset if !padding_is_small => Data::text(rows).map(Some),
        Text::IfCompact if !padding_is_small => Ok(None),
        _ => {
            let mut bytes = memory::zeroed(len * width)?;
            bytes
                .chunks_exact_mut(width)
                .zip(rows)
                .for_each(|(cell, string)| cell[..string.len()].copy_from_slice(string));
            Ok(Some(Data::new(Datatype::fixed_text(width)?, bytes)))
        }
    }
}
