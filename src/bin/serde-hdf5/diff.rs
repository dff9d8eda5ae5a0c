//! The command `diff`.

use std::io::Write;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Serialize;
use serde_hdf5::{Entry, EntryKind, Error, ErrorKind, Result, Tensor, Value, safetensors};

use crate::failure::{self, Failure};
use crate::reading::{BLOCK, Reading};
use crate::scalar::{Scalar, preview, scalars};
use crate::terminal::{self, ADDED, CHANGED, Escaped, REMOVED, counted, rounded};
use crate::{Status, json, tree};

const HELP: &str = "\
Values are compared, not how they are stored: layout, compression and the order of members make no
difference, and NaN equals NaN. Two numbers agree if |a - b| <= atol + rtol * |b|. The rows of a
table are summed up under a path with `*`.

Exit status: 0 if the files agree, 1 if they differ, 2 if something could not be read.

Examples:
  serde-hdf5 diff before.h5 after.h5
  serde-hdf5 diff cpu.h5 gpu.h5 --atol 1e-6 --rtol 1e-4";

/// Show what was added, removed or changed between two files
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Arguments {
    /// The old file
    a: PathBuf,
    /// The new file
    b: PathBuf,
    /// The absolute difference to accept
    #[arg(long, default_value_t = 0.0, value_parser = tolerance)]
    atol: f64,
    /// The difference to accept, relative to the number in B
    #[arg(long, default_value_t = 0.0, value_parser = tolerance)]
    rtol: f64,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0).ok_or("expected a number from 0 up")
}

#[derive(Serialize)]
#[serde(tag = "change", rename_all = "lowercase")]
enum Change {
    Added { new: String },
    Removed { old: String },
    Changed { old: String, new: String },
    Numbers(Gap),
}

/// How far apart the numbers are that do not agree.
#[derive(Default, Serialize)]
struct Gap {
    differing: u64,
    /// Those of them where one side is NaN or infinite. The maxima leave them out.
    not_finite: u64,
    max_absolute: f64,
    /// Infinite, and so `null` in JSON, where the new number is 0.
    max_relative: f64,
}

#[derive(Serialize)]
struct Finding {
    path: String,
    /// The first of them, if several rows of a table have changed alike.
    #[serde(flatten)]
    change: Change,
    times: u64,
}

/// Where the comparison is. Inside a table, `*` stands for the row.
#[derive(Clone, Default)]
struct Place {
    path: String,
    in_table: bool,
}

impl Place {
    fn below(&self, name: &str) -> Self {
        Self { path: format!("{}/{name}", self.path), ..*self }
    }

    fn of(&self, member: &Entry<'_>, prefix: &str, is_row: bool) -> Self {
        let name = if is_row && self.in_table { "*" } else { member.path().rsplit('/').next().unwrap_or_default() };
        self.below(&format!("{prefix}{name}"))
    }
}

struct Comparison<'a> {
    arguments: &'a Arguments,
    findings: IndexMap<(String, std::mem::Discriminant<Change>), Finding>,
    is_incomplete: bool,
}

pub fn run(arguments: &Arguments) -> failure::Result<Status> {
    let options = arguments.reading.options();
    let (a, b) = (options.open(&arguments.a)?, options.open(&arguments.b)?);
    let mut comparison = Comparison { arguments, findings: IndexMap::new(), is_incomplete: false };
    comparison.metadata(safetensors::metadata(&a)?, safetensors::metadata(&b)?);
    comparison.values(&a.entry("")?, &b.entry("")?, &Place::default());
    let findings: Vec<_> = comparison.findings.into_values().collect();
    if arguments.json {
        json::print(&findings)?;
    } else {
        let mut out = terminal::styled();
        findings.iter().try_for_each(|finding| print(&mut out, finding)).and_then(|()| out.flush())?;
    }
    Ok(match findings.len() {
        _ if comparison.is_incomplete => Status::Trouble,
        0 => Status::Good,
        _ => Status::Bad,
    })
}

fn print(out: &mut impl Write, Finding { path, change, times }: &Finding) -> std::io::Result<()> {
    let (style, sign, text) = match change {
        Change::Added { new } => (ADDED, '+', new.clone()),
        Change::Removed { old } => (REMOVED, '-', old.clone()),
        Change::Changed { old, new } => (CHANGED, '~', format!("{old} → {new}")),
        Change::Numbers(gap) => {
            let mut text = format!("{} changed", counted(gap.differing, "number"));
            if gap.differing > gap.not_finite {
                text += &format!(", by up to {} (relative {})", rounded(gap.max_absolute), rounded(gap.max_relative));
            }
            if gap.not_finite > 0 {
                text += &format!(", {} to or from NaN or infinity", gap.not_finite);
            }
            (CHANGED, '~', text)
        }
    };
    let is_repeated = *times > 1 && !matches!(change, Change::Numbers(_));
    let more = if is_repeated { format!(", and {}", counted(times - 1, "more row")) } else { String::new() };
    writeln!(out, "{style}{sign} {}{style:#}  {}{more}", Escaped(path), Escaped(&text))
}

/// An entry in a few words.
fn summary(entry: &Entry<'_>) -> Result<String> {
    let shape = entry.shape().map(|shape| format!("{shape:?}")).unwrap_or_default();
    Ok(match (entry.kind(), entry.element_type()) {
        (EntryKind::Number, Some(ty)) => format!("{ty} {}", preview(entry)?),
        (EntryKind::Array, Some(ty)) => format!("{ty}{shape}"),
        (kind @ (EntryKind::Sequence | EntryKind::Struct | EntryKind::Map), _) => {
            format!("{} of {}", tree::kind_name(kind), entry.members()?.len())
        }
        (kind @ (EntryKind::Bytes | EntryKind::SparseVector | EntryKind::SparseMatrix), _) => {
            format!("{}{shape}", tree::kind_name(kind))
        }
        _ => preview(entry)?,
    })
}

/// What pairs a member with its counterpart: its name, unless it has a key that is no string.
fn identity(member: &Entry<'_>) -> Result<(bool, String)> {
    Ok(match member.key::<Value>()? {
        None | Some(Value::String(_)) => (false, member.name().into()),
        Some(key) => (true, serde_json::to_string(&key).unwrap_or_else(|_| format!("{key:?}"))),
    })
}

impl Comparison<'_> {
    fn note(&mut self, place: &Place, change: Change) {
        let path = if place.path.is_empty() { "/".into() } else { place.path.clone() };
        let key = (path.clone(), std::mem::discriminant(&change));
        let Some(first) = self.findings.get_mut(&key) else {
            self.findings.insert(key, Finding { path, change, times: 1 });
            return;
        };
        first.times += 1;
        if let (Change::Numbers(sum), Change::Numbers(gap)) = (&mut first.change, change) {
            (sum.differing, sum.not_finite) = (sum.differing + gap.differing, sum.not_finite + gap.not_finite);
            sum.max_absolute = sum.max_absolute.max(gap.max_absolute);
            sum.max_relative = sum.max_relative.max(gap.max_relative);
        }
    }

    /// Says that something cannot be read, so that the rest can still be compared.
    fn attempt<T>(&mut self, result: Result<T>) -> Option<T> {
        self.is_incomplete |= result.is_err();
        result.map_err(|error| Failure::from(error).report()).ok()
    }

    fn metadata(&mut self, a: Option<Vec<(String, String)>>, b: Option<Vec<(String, String)>>) {
        let [a, mut b] = [a, b].map(|pairs| pairs.into_iter().flatten().collect::<IndexMap<_, _>>());
        let (place, quoted) = (Place::default().below("$metadata"), |text: String| format!("{text:?}"));
        for (key, old) in a {
            match b.shift_remove(&key) {
                Some(new) if new == old => {}
                Some(new) => self.note(&place.below(&key), Change::Changed { old: quoted(old), new: quoted(new) }),
                None => self.note(&place.below(&key), Change::Removed { old: quoted(old) }),
            }
        }
        b.into_iter().for_each(|(key, new)| self.note(&place.below(&key), Change::Added { new: quoted(new) }));
    }

    fn values(&mut self, a: &Entry<'_>, b: &Entry<'_>, place: &Place) {
        let result = self.contents(a, b, place).and_then(|()| {
            let (old, new) = (a.attributes()?.into_iter().map(Ok), b.attributes()?.into_iter().map(Ok));
            self.members(old, new, place, "@", false)
        });
        self.attempt(result);
    }

    fn contents(&mut self, a: &Entry<'_>, b: &Entry<'_>, place: &Place) -> Result<()> {
        use EntryKind::{Map, Sequence, SparseMatrix, SparseVector, Struct};
        if (a.type_name(), a.version().unwrap_or(1)) != (b.type_name(), b.version().unwrap_or(1)) {
            let [old, new] =
                [a, b].map(|side| format!("{} v{}", side.type_name().unwrap_or("type"), side.version().unwrap_or(1)));
            self.note(&place.below("$type"), Change::Changed { old, new });
        }
        let changed = || Ok::<_, Error>(Change::Changed { old: summary(a)?, new: summary(b)? });
        let is_table = [a, b].iter().any(|side| side.is_columns() || side.storage().is_some());
        let rows = Place { in_table: place.in_table || is_table, ..place.clone() };
        match (a.kind(), b.kind()) {
            _ if a.element_type().is_some() && b.element_type().is_some() => {
                let (is_alike, mut gap) = (a.element_type() == b.element_type(), Gap::default());
                if a.shape() == b.shape() {
                    for (old, new) in a.blocks(BLOCK)?.zip(b.blocks(BLOCK)?) {
                        self.numbers(old?, new?, &mut gap)?;
                    }
                }
                let is_lone = a.kind() == EntryKind::Number && !place.in_table;
                if !is_alike || a.shape() != b.shape() || is_lone && gap.differing > 0 {
                    self.note(place, changed()?);
                }
                if !is_lone && gap.differing > 0 {
                    self.note(place, Change::Numbers(gap));
                }
            }
            (Struct, Struct) | (SparseMatrix, SparseMatrix) => {
                self.members(a.members()?, b.members()?, &rows, "", false)?
            }
            (Struct | Map, Struct | Map) => self.members(a.members()?, b.members()?, place, "", true)?,
            // Rows of one length are an array in one layout, and a list in another.
            (Sequence, Sequence | EntryKind::Array) | (EntryKind::Array, Sequence) if a.shape() != Some(Vec::new()) => {
                let (old, new) = (a.members()?, b.members()?);
                if old.len() != new.len() && rows.in_table {
                    self.note(place, changed()?);
                    let len = old.len().min(new.len());
                    return self.members(old.take(len), new.take(len), &rows, "", true);
                }
                self.members(old, new, &rows, "", true)?;
            }
            (old, new) if old != new => self.note(place, changed()?),
            (kind, _) => match (a.get::<Value>()?.content(), b.get::<Value>()?.content()) {
                (old, new) if old == new => {}
                (
                    Value::Sparse { dim, indices, values },
                    Value::Sparse { dim: new_dim, indices: same, values: new },
                ) if (dim, indices, values.element_type()) == (new_dim, same, new.element_type()) => {
                    let mut gap = Gap::default();
                    self.numbers(values.clone(), new.clone(), &mut gap)?;
                    if gap.differing > 0 {
                        self.note(place, Change::Numbers(gap));
                    }
                }
                _ if kind == SparseVector => {
                    let (old, new) = (summary(a)?, format!("{} with other entries", summary(b)?));
                    self.note(place, Change::Changed { old, new });
                }
                _ => self.note(place, changed()?),
            },
        }
        Ok(())
    }

    /// Pairs members up. Only those that are out of step are held until their counterparts come.
    fn members<'a, 'b>(
        &mut self,
        mut a: impl Iterator<Item = Result<Entry<'a>>>,
        mut b: impl Iterator<Item = Result<Entry<'b>>>,
        place: &Place,
        prefix: &str,
        are_rows: bool,
    ) -> Result<()> {
        let (mut removed, mut added, mut unread) = (IndexMap::new(), IndexMap::new(), Vec::new());
        // Both sides may link back to an enclosing group, which is being compared already.
        let mut cycles = [Vec::new(), Vec::new()];
        loop {
            let (old, new) = (a.next(), b.next());
            if old.is_none() && new.is_none() {
                break;
            }
            let mut failed = |side: usize, error: Error| match error.kind() {
                ErrorKind::Cycle => cycles[side].push(error),
                _ => unread.push(error),
            };
            if let Some(old) = old.and_then(|old| old.map_err(|error| failed(0, error)).ok()) {
                let key = identity(&old)?;
                match added.swap_remove(&key) {
                    Some(new) => self.values(&old, &new, &place.of(&old, prefix, are_rows)),
                    None => drop(removed.insert(key, old)),
                }
            }
            if let Some(new) = new.and_then(|new| new.map_err(|error| failed(1, error)).ok()) {
                let key = identity(&new)?;
                match removed.swap_remove(&key) {
                    Some(old) => self.values(&old, &new, &place.of(&old, prefix, are_rows)),
                    None => drop(added.insert(key, new)),
                }
            }
        }
        if !cycles[0].iter().map(Error::path).eq(cycles[1].iter().map(Error::path)) {
            unread.extend(cycles.into_iter().flatten());
        }
        let is_missing = |member: &&Entry<'_>| unread.iter().all(|error| error.path() != member.path());
        for old in removed.values().filter(is_missing) {
            self.note(&place.of(old, prefix, are_rows), Change::Removed { old: summary(old)? });
        }
        for new in added.values().filter(is_missing) {
            self.note(&place.of(new, prefix, are_rows), Change::Added { new: summary(new)? });
        }
        for error in unread {
            self.attempt::<()>(Err(error));
        }
        Ok(())
    }

    fn numbers(&self, a: Tensor, b: Tensor, gap: &mut Gap) -> Result<()> {
        if a == b {
            return Ok(());
        }
        let magnitude = |real: f64, imaginary: f64| if imaginary == 0.0 { real.abs() } else { real.hypot(imaginary) };
        let same = |a: f64, b: f64| a == b || a.is_nan() && b.is_nan();
        for (a, b) in scalars(a)?.zip(scalars(b)?) {
            let (old, new) = (a.parts(), b.parts());
            let absolute = match (a, b) {
                // Doubles cannot tell large integers apart.
                (Scalar::Integer(a_sign, a), Scalar::Integer(b_sign, b)) if a_sign == b_sign => a.abs_diff(b) as f64,
                _ if same(old.0, new.0) && same(old.1, new.1) => continue,
                _ => magnitude(old.0 - new.0, old.1 - new.1),
            };
            let size = magnitude(new.0, new.1);
            if ![old.0, old.1, new.0, new.1].iter().all(|part| part.is_finite()) {
                (gap.differing, gap.not_finite) = (gap.differing + 1, gap.not_finite + 1);
            } else if absolute > self.arguments.atol + self.arguments.rtol * size {
                gap.differing += 1;
                gap.max_absolute = gap.max_absolute.max(absolute);
                gap.max_relative = gap.max_relative.max(absolute / size);
            }
        }
        Ok(())
    }
}
