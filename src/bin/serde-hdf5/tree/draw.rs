//! An outline as lines of text.

use std::io::{Result, Write};
use std::path::Path;

use clap::builder::styling::Style;
use indicatif::{HumanBytes, HumanCount};

use super::Report;
use super::outline::Node;
use crate::terminal::{Escaped, GROUP, NOTE, REMOVED, TYPE, counted};

/// A longer name or type does not push its neighbours aside.
const WIDEST: [usize; 2] = [60, 24];

pub fn report(out: &mut impl Write, file: &Path, report: &Report) -> Result<()> {
    let Report { root, totals, .. } = report;
    let title =
        if root.path == "/" { file.display().to_string() } else { format!("{}: {}", file.display(), root.path) };
    node(out, root, &Escaped(&title).to_string(), [0, 0], "")?;
    writeln!(out)?;
    for (key, value) in report.metadata.iter().flatten() {
        writeln!(out, "metadata: {} = {}", Escaped(key), Escaped(value))?;
    }
    let (parameters, arrays) = (counted(totals.parameters, "parameter"), counted(totals.arrays, "array"));
    write!(out, "{parameters}, {} in {arrays}", HumanBytes(totals.bytes))?;
    if totals.sparse_vectors > 0 {
        write!(out, ", and {}", counted(totals.sparse_vectors, "sparse vector"))?;
    }
    if totals.unread > 0 {
        write!(out, "; {REMOVED}{} not read{REMOVED:#}", counted(totals.unread, "member"))?;
    }
    writeln!(out, "; the file takes {}", HumanBytes(report.file_bytes))
}

/// The type and the shape, such as `f32[3, 4]` or `list of 12`.
fn signature(node: &Node) -> String {
    let shape = node.shape.as_ref().map(|shape| format!("{shape:?}")).unwrap_or_default();
    let stored = match (node.kind, &node.dtype, node.len) {
        ("table", _, Some(rows)) => format!("table of {}", counted(rows as u64, "row")),
        ("tree", ..) => "tree, as a table".into(),
        ("list" | "map", _, Some(len)) => format!("{} of {}", node.kind, HumanCount(len as u64)),
        ("bytes" | "sparse vector" | "sparse matrix", ..) | ("array", None, _) => format!("{}{shape}", node.kind),
        ("group", _, Some(0)) => "{}".into(),
        (_, dtype, _) => format!("{}{shape}", dtype.as_deref().unwrap_or_default()),
    };
    let parts = [node.type_name.clone(), node.version.map(|version| format!("v{version}")), Some(stored)];
    Escaped(&parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")).to_string()
}

fn size(node: &Node) -> Option<String> {
    let bytes = HumanBytes(node.bytes?);
    let filters = Escaped(&node.filters.join("+")).to_string();
    Some(match node.stored_bytes {
        Some(stored) if !filters.is_empty() => format!("{bytes}, {filters} to {}", HumanBytes(stored)),
        _ => bytes.to_string(),
    })
}

fn node(out: &mut impl Write, this: &Node, name: &str, widths: [usize; 2], indent: &str) -> Result<()> {
    let (plain, signature) = (Style::new(), signature(this));
    let mut cells =
        vec![(if this.len.is_some() || this.kind == "tree" { GROUP } else { plain }, name.to_owned(), widths[0])];
    cells.extend((!signature.is_empty()).then_some((TYPE, signature, widths[1])));
    let details = [
        (plain, this.preview.clone()),
        (NOTE, size(this)),
        (NOTE, this.same_as.as_ref().map(|path| format!("same as {}", Escaped(path)))),
        (plain, this.stats.as_ref().map(ToString::to_string)),
        (REMOVED, this.error.as_ref().map(|error| format!("not read: {}", Escaped(error)))),
    ];
    cells.extend(details.into_iter().filter_map(|(style, text)| Some((style, text?, 0))));
    for (position, (style, text, width)) in cells.iter().enumerate() {
        let gap = if position + 1 == cells.len() { 0 } else { width.saturating_sub(text.chars().count()) + 2 };
        write!(out, "{style}{text}{style:#}{:gap$}", "")?;
    }
    writeln!(out)?;

    let attributes = this.attributes.iter().map(|attribute| (attribute, format!("@{}", Escaped(&attribute.name))));
    let children: Vec<_> =
        attributes.chain(this.members.iter().map(|member| (member, Escaped(&member.name).to_string()))).collect();
    let widest = |texts: Vec<String>, limit| {
        texts.iter().map(|text| text.chars().count()).filter(|&width| width <= limit).max().unwrap_or(0)
    };
    let leaves = children.iter().filter(|(child, _)| child.len.is_none());
    let widths = [
        widest(children.iter().map(|(_, name)| name.clone()).collect(), WIDEST[0]),
        widest(leaves.map(|(child, _)| self::signature(child)).collect(), WIDEST[1]),
    ];
    let folded = if this.members.is_empty() { 0 } else { this.folded };
    for (position, (child, name)) in children.iter().enumerate() {
        let (branch, stem) =
            if position + 1 == children.len() && folded == 0 { ("└─", "  ") } else { ("├─", "│ ") };
        write!(out, "{NOTE}{indent}{branch}{NOTE:#} ")?;
        node(out, child, name, widths, &format!("{indent}{stem} "))?;
    }
    if folded > 0 {
        writeln!(out, "{NOTE}{indent}└─ … {} more{NOTE:#}", HumanCount(folded as u64))?;
    }
    Ok(())
}
