//! The brackets, commas and strings of JSON text that is safe to show on a terminal.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::{CompactFormatter, Formatter, PrettyFormatter};

use crate::cli::terminal::is_active;

/// Prints the result of `--json`.
pub fn print(report: &impl Serialize) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let formatter = Harmless(PrettyFormatter::new());
    report.serialize(&mut Serializer::with_formatter(&mut out, formatter))?;
    writeln!(out)?;
    out.flush()
}

/// A formatter that also escapes the characters which JSON allows and a terminal would act on.
struct Harmless<F>(F);

/// Leaves the layout to the inner formatter.
macro_rules! forward {
    ($($method:ident($($argument:ident: $ty:ty)?);)*) => {$(
        fn $method<W: ?Sized + Write>(&mut self, out: &mut W $(, $argument: $ty)?) -> io::Result<()> {
            self.0.$method(out $(, $argument)?)
        }
    )*};
}

impl<F: Formatter> Formatter for Harmless<F> {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        let mut written = 0;
        for (position, c) in fragment.char_indices() {
            if is_active(c) {
                let plain = &fragment[written..position];
                write!(out, "{plain}\\u{:04x}", u32::from(c))?;
                written = position + c.len_utf8();
            }
        }
        out.write_all(&fragment.as_bytes()[written..])
    }

    forward! {
        begin_array();
        end_array();
        begin_array_value(is_first: bool);
        end_array_value();
        begin_object();
        end_object();
        begin_object_key(is_first: bool);
        begin_object_value();
        end_object_value();
    }
}

/// Indented JSON text that is written piece by piece.
pub struct JsonText<W> {
    out: W,
    layout: PrettyFormatter<'static>,
    /// Whether the innermost open list or object has nothing in it yet.
    is_empty: bool,
}

impl<W: Write> JsonText<W> {
    pub fn new(out: W) -> Self {
        Self {
            out,
            layout: PrettyFormatter::new(),
            is_empty: true,
        }
    }

    pub fn begin_list(&mut self) -> io::Result<()> {
        self.is_empty = true;
        self.layout.begin_array(&mut self.out)
    }

    /// Starts the line of a list's next item.
    pub fn item(&mut self) -> io::Result<()> {
        self.layout
            .begin_array_value(&mut self.out, self.is_empty)?;
        self.is_empty = false;
        Ok(())
    }

    pub fn end_list(&mut self) -> io::Result<()> {
        if !self.is_empty {
            self.layout.end_array_value(&mut self.out)?;
        }
        self.is_empty = false;
        self.layout.end_array(&mut self.out)
    }

    pub fn begin_object(&mut self) -> io::Result<()> {
        self.is_empty = true;
        self.layout.begin_object(&mut self.out)
    }

    /// Starts the line of an object's next member.
    pub fn key(&mut self, name: &str) -> io::Result<()> {
        self.layout.begin_object_key(&mut self.out, self.is_empty)?;
        self.is_empty = false;
        self.compact(name)?;
        self.layout.begin_object_value(&mut self.out)
    }

    pub fn end_object(&mut self) -> io::Result<()> {
        if !self.is_empty {
            self.layout.end_object_value(&mut self.out)?;
        }
        self.is_empty = false;
        self.layout.end_object(&mut self.out)
    }

    /// Writes a whole value on the current line.
    pub fn compact(&mut self, value: &(impl Serialize + ?Sized)) -> io::Result<()> {
        let formatter = Harmless(CompactFormatter);
        value.serialize(&mut Serializer::with_formatter(&mut self.out, formatter))?;
        Ok(())
    }

    /// The output itself, for the rows of numbers that stay on one line.
    pub fn line(&mut self) -> &mut W {
        &mut self.out
    }

    pub fn finish(mut self) -> io::Result<()> {
        writeln!(self.out)?;
        self.out.flush()
    }
}
