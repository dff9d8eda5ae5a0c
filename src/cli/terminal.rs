//! Text for people: styles, counts, and a file's own text made harmless.

use std::fmt::{self, Display, Write as _};
use std::io::{BufWriter, Write};

use clap::builder::styling::{AnsiColor, Style};
use indicatif::HumanCount;

pub const GROUP: Style = AnsiColor::Blue.on_default().bold();
pub const TYPE: Style = AnsiColor::Cyan.on_default();
pub const NOTE: Style = Style::new().dimmed();
pub const ADDED: Style = AnsiColor::Green.on_default();
pub const CHANGED: Style = AnsiColor::Yellow.on_default();
pub const REMOVED: Style = AnsiColor::Red.on_default();

/// Standard output, which drops styles unless it is a terminal and `NO_COLOR` is unset.
pub fn styled() -> impl Write {
    BufWriter::new(anstream::stdout())
}

/// Whether a terminal would act on a character: a control, or one that reorders the line.
pub fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text with its active characters written as escapes.
pub struct TerminalSafe<'a>(pub &'a str);

impl Display for TerminalSafe<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for c in self.0.chars() {
            if is_active(c) {
                c.escape_default().fmt(f)?;
            } else {
                f.write_char(c)?;
            }
        }
        Ok(())
    }
}

/// A count with its noun, as in `1 row` and `22,713 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", HumanCount(count))
}

/// A number to four significant digits.
pub fn rounded(number: f64) -> String {
    let short: f64 = format!("{number:.3e}").parse().unwrap_or(number);
    if short == 0.0 || (1e-3..1e6).contains(&short.abs()) {
        short.to_string()
    } else {
        format!("{short:e}")
    }
}
