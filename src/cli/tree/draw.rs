//! An outline as lines of text.

use std::io::{Result, Write};
use std::path::Path;

use clap::builder::styling::Style;
use indicatif::{HumanBytes, HumanCount};
use unicode_width::UnicodeWidthStr;

use super::outline::{Outline, TreeReport};
use crate::cli::preview::shape_text;
use crate::cli::terminal::{GROUP, NOTE, REMOVED, TYPE, TerminalSafe, counted};

/// A name that is wider than this does not push its neighbours' types aside.
const MAX_NAME_WIDTH: usize = 60;
/// A signature that is wider than this does not push its neighbours' details aside.
const MAX_SIGNATURE_WIDTH: usize = 24;
/// The spaces between two cells of a line.
const GAP: usize = 2;
const PLAIN: Style = Style::new();

/// The widths to which the members of one parent are padded.
#[derive(Clone, Copy, Default)]
struct Alignment {
    name: usize,
    signature: usize,
}

/// A stretch of a line in one style.
struct StyledText {
    style: Style,
    text: String,
    min_width: usize,
}

/// A member or an attribute, with its name as it is shown.
struct TreeBranch<'a> {
    outline: &'a Outline,
    label: String,
}

pub fn report(out: &mut impl Write, file: &Path, report: &TreeReport) -> Result<()> {
    let mut title = file.display().to_string();
    if report.root.path != "/" {
        title = format!("{title}: {}", report.root.path);
    }
    let root = TreeBranch {
        outline: &report.root,
        label: TerminalSafe(&title).to_string(),
    };
    draw_line(out, &root, Alignment::default())?;
    draw_branches(out, &report.root, "")?;

    writeln!(out)?;
    for (key, value) in report.metadata.iter().flatten() {
        writeln!(
            out,
            "metadata: {} = {}",
            TerminalSafe(key),
            TerminalSafe(value)
        )?;
    }
    draw_totals(out, report)
}

fn draw_totals(out: &mut impl Write, report: &TreeReport) -> Result<()> {
    let totals = &report.totals;
    let parameters = counted(totals.parameters, "parameter");
    let bytes = HumanBytes(totals.bytes);
    let arrays = counted(totals.arrays, "array");
    write!(out, "{parameters}, {bytes} in {arrays}")?;
    if totals.sparse_vectors > 0 {
        let vectors = counted(totals.sparse_vectors, "sparse vector");
        write!(out, ", and {vectors}")?;
    }
    if totals.unread > 0 {
        let members = counted(totals.unread, "member");
        write!(out, "; {REMOVED}{members} not read{REMOVED:#}")?;
    }
    writeln!(out, "; the file takes {}", HumanBytes(report.file_bytes))
}

/// Draws everything below `parent`. Each line starts with `indent`.
fn draw_branches(out: &mut impl Write, parent: &Outline, indent: &str) -> Result<()> {
    let mut branches = Vec::new();
    for outline in &parent.attributes {
        let label = format!("@{}", TerminalSafe(&outline.name));
        branches.push(TreeBranch { outline, label });
    }
    for outline in &parent.members {
        let label = TerminalSafe(&outline.name).to_string();
        branches.push(TreeBranch { outline, label });
    }
    let alignment = Alignment::of(&branches);
    let has_fold_line = parent.folded > 0 && !parent.members.is_empty();

    for (position, branch) in branches.iter().enumerate() {
        let is_last = position + 1 == branches.len() && !has_fold_line;
        let fork = if is_last { "└─" } else { "├─" };
        let stem = if is_last { "  " } else { "│ " };
        write!(out, "{NOTE}{indent}{fork}{NOTE:#} ")?;
        draw_line(out, branch, alignment)?;
        draw_branches(out, branch.outline, &format!("{indent}{stem} "))?;
    }
    if has_fold_line {
        let folded = HumanCount(parent.folded as u64);
        writeln!(out, "{NOTE}{indent}└─ … {folded} more{NOTE:#}")?;
    }
    Ok(())
}

impl Alignment {
    fn of(branches: &[TreeBranch<'_>]) -> Self {
        let mut alignment = Self::default();
        for branch in branches {
            let name = branch.label.width();
            if name <= MAX_NAME_WIDTH {
                alignment.name = alignment.name.max(name);
            }
            // A container has no details after its signature, so it needs no room for them.
            let is_container = branch.outline.len.is_some();
            let signature = signature(branch.outline).width();
            if !is_container && signature <= MAX_SIGNATURE_WIDTH {
                alignment.signature = alignment.signature.max(signature);
            }
        }
        alignment
    }
}

fn draw_line(out: &mut impl Write, branch: &TreeBranch<'_>, alignment: Alignment) -> Result<()> {
    let mut padding = 0;
    for cell in cells(branch, alignment) {
        let StyledText { style, text, .. } = &cell;
        write!(out, "{:padding$}{style}{text}{style:#}", "")?;
        padding = cell.min_width.saturating_sub(text.width()) + GAP;
    }
    writeln!(out)
}

fn cells(branch: &TreeBranch<'_>, alignment: Alignment) -> Vec<StyledText> {
    let outline = branch.outline;
    let mut cells = Vec::new();
    let mut add = |style, text, min_width| {
        cells.push(StyledText {
            style,
            text,
            min_width,
        });
    };

    let is_container = outline.len.is_some() || outline.kind == "tree";
    let name_style = if is_container { GROUP } else { PLAIN };
    add(name_style, branch.label.clone(), alignment.name);
    let signature = signature(outline);
    if !signature.is_empty() {
        add(TYPE, signature, alignment.signature);
    }
    if let Some(preview) = &outline.preview {
        add(PLAIN, preview.clone(), 0);
    }
    if let Some(size) = size(outline) {
        add(NOTE, size, 0);
    }
    if let Some(path) = &outline.same_as {
        add(NOTE, format!("same as {}", TerminalSafe(path)), 0);
    }
    if let Some(stats) = &outline.stats {
        add(PLAIN, stats.to_string(), 0);
    }
    if let Some(error) = &outline.error {
        add(REMOVED, format!("not read: {}", TerminalSafe(error)), 0);
    }
    cells
}

/// The type's name, its version and how it is stored, such as `Dense v2 f32[3, 4]`.
fn signature(outline: &Outline) -> String {
    let mut words = Vec::new();
    words.extend(outline.type_name.clone());
    if let Some(version) = outline.version {
        words.push(format!("v{version}"));
    }
    words.push(stored_as(outline));
    words.retain(|word| !word.is_empty());
    TerminalSafe(&words.join(" ")).to_string()
}

/// The type and the shape, such as `f32[3, 4]` or `list of 12`.
fn stored_as(outline: &Outline) -> String {
    let kind = outline.kind;
    let shape = shape_text(outline.shape.as_deref());
    match (kind, outline.len) {
        ("table", Some(rows)) => format!("table of {}", counted(rows as u64, "row")),
        ("tree", _) => "tree, as a table".into(),
        ("list" | "map", Some(len)) => format!("{kind} of {}", HumanCount(len as u64)),
        ("group", Some(0)) => "{}".into(),
        ("bytes" | "sparse vector" | "sparse matrix", _) => format!("{kind}{shape}"),
        _ => match &outline.dtype {
            Some(dtype) => format!("{dtype}{shape}"),
            None if kind == "array" => format!("{kind}{shape}"),
            None => shape,
        },
    }
}

/// The bytes of an array, and what its filters make of them.
fn size(outline: &Outline) -> Option<String> {
    let bytes = HumanBytes(outline.bytes?);
    match outline.stored_bytes {
        Some(stored) if !outline.filters.is_empty() => {
            let filters = outline.filters.join("+");
            let stored = HumanBytes(stored);
            Some(format!("{bytes}, {} to {stored}", TerminalSafe(&filters)))
        }
        _ => Some(bytes.to_string()),
    }
}
