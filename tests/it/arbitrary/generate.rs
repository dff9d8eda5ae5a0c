//! Drawing arbitrary values.
//!
//! Columns arise only where the elements of a sequence have one type. So a value is drawn from two
//! sources: a seed that stands for its type, which its siblings share, and a stream for the rest.

use fastrand::Rng;

use super::leaf::{LEAF_TYPES, Leaf, text};
use super::{Any, Fields, Length, NAMES, Payload, TupleType};

/// `Array` is also the name of ndarray's struct.
const STRUCT_NAMES: [&str; 3] = ["A", "B", "Array"];
const ENUM_NAMES: [&str; 2] = ["E", "F"];
/// Once a value has this many parts, its further sequences and maps are empty.
const MAX_PARTS: usize = 1500;
/// A long sequence needs this many parts to be left.
const ROOM_FOR_LONG_SEQUENCE: usize = 400;

/// The choices that a type's seed stands for.
#[derive(Clone, Copy)]
struct Type {
    /// It decides the details of this type, and is the seed of the types inside it.
    seed: u64,
    /// It decides how the values of this type stray from it.
    quirks: u64,
    /// How many more levels may follow.
    depth: u8,
}

impl Type {
    /// Whether the values inside do not keep to one type, as in JSON.
    fn is_mixed(self) -> bool {
        self.quirks.is_multiple_of(7)
    }

    /// Whether fields may be missing, as with `skip_serializing_if`.
    fn skips_fields(self) -> bool {
        self.quirks.is_multiple_of(4)
    }
}

struct Generator {
    rng: Rng,
    parts_left: usize,
    types: Types,
}

/// Whether the values at one place may differ in type.
#[derive(Clone, Copy, PartialEq)]
pub enum Types {
    Fixed,
    Mixed,
}

/// The value that a seed stands for.
pub fn generate(seed: u64) -> Any {
    let mut generator = Generator {
        rng: Rng::with_seed(!seed),
        parts_left: MAX_PARTS,
        types: Types::Mixed,
    };
    let depth = 2 + (seed % 4) as u8;
    generator.value(seed, depth)
}

/// So many values of the type that a seed stands for.
pub fn generate_rows(seed: u64, len: usize, types: Types) -> Vec<Any> {
    let mut generator = Generator {
        rng: Rng::with_seed(!seed),
        parts_left: 0,
        types,
    };
    let depth = 1 + (seed % 4) as u8;
    let row = |_| {
        generator.parts_left = MAX_PARTS / len;
        generator.value(seed, depth)
    };
    (0..len).map(row).collect()
}

impl Generator {
    fn value(&mut self, type_seed: u64, depth: u8) -> Any {
        self.parts_left = self.parts_left.saturating_sub(1);
        let mut choices = Rng::with_seed(type_seed);
        let kind = if depth == 0 { 0 } else { choices.u8(..12) };
        let ty = Type {
            seed: choices.u64(..),
            quirks: choices.u64(..),
            depth,
        };
        match kind {
            0..=2 => {
                let draw = LEAF_TYPES[ty.seed as usize % LEAF_TYPES.len()];
                Any::Leaf(draw(&mut self.rng))
            }
            3 => self.option(ty),
            4 => Any::Newtype(Box::new(self.inner(ty, ty.seed))),
            5 | 6 => self.sequence(ty),
            7 => self.tuple(ty),
            8 => self.map(ty),
            9 | 10 => {
                let name = STRUCT_NAMES[ty.seed as usize % STRUCT_NAMES.len()];
                // Few seeds make it likely that a struct meets its own type again further down.
                let seed = ty.seed % 3 + 3 * (ty.seed % 64);
                Any::Struct(name, self.fields(ty, seed))
            }
            _ => self.variant(ty),
        }
    }

    /// A value one level inside a value of the type `outer`.
    fn inner(&mut self, outer: Type, mut seed: u64) -> Any {
        if outer.is_mixed() && self.types == Types::Mixed {
            seed ^= self.rng.u64(..3);
        }
        self.value(seed, outer.depth - 1)
    }

    /// Sequences of more than 64 elements are the ones that become columns by default.
    fn collection_len(&mut self) -> usize {
        let wants_long = self.rng.u8(..8) < 2;
        if self.parts_left == 0 {
            0
        } else if wants_long && self.parts_left > ROOM_FOR_LONG_SEQUENCE {
            self.rng.usize(65..80)
        } else {
            self.rng.usize(..5)
        }
    }

    fn option(&mut self, ty: Type) -> Any {
        match self.rng.u8(..3) {
            0 => Any::Option(None),
            _ => Any::Option(Some(Box::new(self.inner(ty, ty.seed)))),
        }
    }

    fn sequence(&mut self, ty: Type) -> Any {
        let len = self.collection_len();
        let items = (0..len).map(|_| self.inner(ty, ty.seed)).collect();
        match ty.seed % 2 {
            0 => Any::Seq(items, Length::Announced),
            _ => Any::Seq(items, Length::Unknown),
        }
    }

    fn tuple(&mut self, ty: Type) -> Any {
        let members = self.tuple_members(ty, ty.seed, ty.seed % 4);
        match ty.seed % 3 {
            0 => Any::Tuple(members, TupleType::Struct),
            _ => Any::Tuple(members, TupleType::Plain),
        }
    }

    /// In a third of all tuples, the members have one type, as those of an array do.
    fn tuple_members(&mut self, ty: Type, seed: u64, len: u64) -> Vec<Any> {
        let variety = ty.quirks % 3;
        let seeds = (0..len).map(|position| seed ^ (position * variety));
        seeds.map(|seed| self.inner(ty, seed)).collect()
    }

    fn map(&mut self, ty: Type) -> Any {
        let mut entries = Vec::new();
        for position in 0..self.collection_len() {
            let key = match ty.seed % 3 {
                0 => self.inner(ty, ty.quirks),
                1 => Any::Leaf(Leaf::Text(text(&mut self.rng))),
                _ => Any::Leaf(Leaf::Text(format!("key {position}"))),
            };
            entries.push((key, self.inner(ty, ty.seed)));
        }
        Any::Map(entries)
    }

    fn fields(&mut self, ty: Type, seed: u64) -> Fields {
        let mut names = NAMES.to_vec();
        Rng::with_seed(seed % 3).shuffle(&mut names);
        let mut fields = Fields::new();
        for (name, position) in names.into_iter().zip(0..seed % 5) {
            let is_skipped = ty.skips_fields() && self.rng.u8(..4) == 0;
            if !is_skipped {
                fields.push((name, self.inner(ty, seed ^ position)));
            }
        }
        fields
    }

    /// Each enum has three variants, whose names follow one another in [`NAMES`].
    fn variant(&mut self, ty: Type) -> Any {
        let first_name = ty.seed as usize % (NAMES.len() - 2);
        let index = first_name + self.rng.usize(..3);
        let seed = ty.seed ^ index as u64;
        let payload = match ((seed >> 8) ^ seed) % 4 {
            0 => Payload::Unit,
            1 => Payload::Newtype(Box::new(self.inner(ty, seed))),
            2 => Payload::Tuple(self.tuple_members(ty, seed, seed % 3)),
            _ => Payload::Struct(self.fields(ty, seed)),
        };
        let name = ENUM_NAMES[ty.quirks as usize % ENUM_NAMES.len()];
        Any::Variant(name, index, payload)
    }
}
