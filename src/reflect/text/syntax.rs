//! Cutting text at its brackets, commas, colons and quotes.

use std::str::Chars;

use crate::base::error::{Error, Result, bail, error};

/// The text inside `[...]` or `(...)`, if one such pair encloses all of it.
pub(super) fn list_content(text: &str) -> Option<&str> {
    enclosed(text, '[', ']').or_else(|| enclosed(text, '(', ')'))
}

/// The text inside `{...}`, if one such pair encloses all of it.
pub(super) fn map_content(text: &str) -> Option<&str> {
    enclosed(text, '{', '}')
}

fn enclosed(text: &str, open: char, close: char) -> Option<&str> {
    let content = text.trim().strip_prefix(open)?.strip_suffix(close)?;
    // In `[1], [2]` the first and the last bracket are not a pair.
    top_level_positions(content, &[]).ok()?;
    Some(content)
}

/// The trimmed items between commas. A comma may follow the last one.
pub(super) fn split_items(text: &str) -> Result<Vec<&str>> {
    let mut items = Vec::new();
    let mut start = 0;
    for comma in top_level_positions(text, &[','])? {
        let item = text[start..comma].trim();
        if item.is_empty() {
            bail!(Mismatch, "expected a value before each comma in `{text}`");
        }
        items.push(item);
        start = comma + 1;
    }
    let last = text[start..].trim();
    if !last.is_empty() {
        items.push(last);
    }
    Ok(items)
}

/// One `key: value` of a map or a struct.
#[derive(Clone, Copy)]
pub(super) struct TextEntry<'a> {
    pub key: &'a str,
    pub value: &'a str,
}

/// The entries between commas, each with `:` or `=` after its key.
pub(super) fn split_entries(text: &str) -> Result<Vec<TextEntry<'_>>> {
    let mut entries = Vec::new();
    for item in split_items(text)? {
        let Some(&separator) = top_level_positions(item, &[':', '='])?.first() else {
            bail!(Mismatch, "expected `name: value`, found `{item}`");
        };
        entries.push(TextEntry {
            key: item[..separator].trim(),
            value: item[separator + 1..].trim(),
        });
    }
    Ok(entries)
}

/// Where any of the `wanted` characters is outside all brackets and quotes.
fn top_level_positions(text: &str, wanted: &[char]) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    let mut awaited_brackets = Vec::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => {
                read_quoted(&mut characters)?;
            }
            '[' => awaited_brackets.push(']'),
            '(' => awaited_brackets.push(')'),
            '{' => awaited_brackets.push('}'),
            ']' | ')' | '}' => {
                let awaited = awaited_brackets.pop();
                if awaited != Some(character) {
                    return Err(unpaired_brackets(text));
                }
            }
            _ if awaited_brackets.is_empty() && wanted.contains(&character) => {
                let end = text.len() - characters.as_str().len();
                positions.push(end - character.len_utf8());
            }
            _ => {}
        }
    }
    if !awaited_brackets.is_empty() {
        return Err(unpaired_brackets(text));
    }
    Ok(positions)
}

fn unpaired_brackets(text: &str) -> Error {
    error!(Mismatch, "the brackets in `{text}` do not pair up")
}

/// The string that an item stands for, which is the item itself unless it is in double quotes.
pub(super) fn unquote(item: &str) -> Result<String> {
    let Some(quoted) = item.strip_prefix('"') else {
        return Ok(item.to_owned());
    };
    let mut characters = quoted.chars();
    let string = read_quoted(&mut characters)?;
    if !characters.as_str().is_empty() {
        bail!(
            Mismatch,
            "expected nothing after the closing quote in `{item}`"
        );
    }
    Ok(string)
}

/// Reads a string from just after its opening quote, up to and including its closing quote.
fn read_quoted(characters: &mut Chars<'_>) -> Result<String> {
    let mut string = String::new();
    while let Some(character) = characters.next() {
        match character {
            '"' => return Ok(string),
            '\\' => string.push(escaped_character(characters.next())?),
            _ => string.push(character),
        }
    }
    bail!(Mismatch, "a string has no closing quote")
}

fn escaped_character(after_backslash: Option<char>) -> Result<char> {
    match after_backslash {
        Some(itself @ ('"' | '\\')) => Ok(itself),
        Some('n') => Ok('\n'),
        Some('r') => Ok('\r'),
        Some('t') => Ok('\t'),
        _ => bail!(
            Mismatch,
            r#"expected `"`, `\`, `n`, `r` or `t` after a backslash in quotes"#
        ),
    }
}
