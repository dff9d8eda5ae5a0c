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
    let mut previous = None;
    while let Some(character) = characters.next() {
        let starts_item = previous.is_none_or(|previous| "[({,:=".contains(previous));
        if !character.is_whitespace() {
            previous = Some(character);
        }
        match character {
            // Inside a word, a single quote is an apostrophe.
            '\'' if !starts_item => {}
            '"' | '\'' => {
                read_quoted(&mut characters, character)?;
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

/// The string that an item stands for, which is the item itself unless it is in quotes.
pub(super) fn unquote(item: &str) -> Result<String> {
    let mut characters = item.chars();
    let Some(quote @ ('"' | '\'')) = characters.next() else {
        return Ok(item.to_owned());
    };
    let string = read_quoted(&mut characters, quote)?;
    if !characters.as_str().is_empty() {
        bail!(
            Mismatch,
            "expected nothing after the closing quote in `{item}`"
        );
    }
    Ok(string)
}

/// Reads a string from just after its opening quote, up to and including its closing quote.
fn read_quoted(characters: &mut Chars<'_>, quote: char) -> Result<String> {
    let mut string = String::new();
    while let Some(character) = characters.next() {
        match character {
            _ if character == quote => return Ok(string),
            '\\' => string.push(escaped_character(characters.next())?),
            _ => string.push(character),
        }
    }
    bail!(Mismatch, "a string has no closing quote")
}

fn escaped_character(after_backslash: Option<char>) -> Result<char> {
    match after_backslash {
        Some(itself @ ('"' | '\'' | '\\')) => Ok(itself),
        Some('n') => Ok('\n'),
        Some('r') => Ok('\r'),
        Some('t') => Ok('\t'),
        _ => bail!(
            Mismatch,
            r#"expected a quote, `\`, `n`, `r` or `t` after a backslash in quotes"#
        ),
    }
}

/// A word without the underscores that stand between its digits, as in `1_000`.
pub(super) fn without_digit_separators(word: &str) -> String {
    let is_digit = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_digit);
    let is_separator = |position: usize| {
        let (before, after) = word.as_bytes().split_at(position);
        is_digit(before.last()) && is_digit(after.get(1))
    };
    let kept = word
        .char_indices()
        .filter(|&(position, character)| character != '_' || !is_separator(position));
    kept.map(|(_, character)| character).collect()
}

/// Whether `item`, a part of `text`, looks like the end of a number that has commas between its
/// thousands. `128,256` does not, since that is how lists are written. Nobody pads an element with zeros.
pub(super) fn continues_number(text: &str, item: &str) -> bool {
    let start = item.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    let before = text.get(..start).unwrap_or_default();
    let whole_part = item.split('.').next().unwrap_or_default();
    matches!(before.as_bytes(), [.., b'0'..=b'9', b','])
        && matches!(whole_part.as_bytes(), [b'0', b'0'..=b'9', b'0'..=b'9'])
}
