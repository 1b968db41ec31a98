//! Appending text and numbers to a buffer, faster than `write!` does.

use std::io::Write;

pub trait Append {
    fn text(&mut self, text: &str) -> &mut Self;
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self;
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self;
    /// A quoted field, following RFC 4180, that no spreadsheet takes for a formula.
    fn quoted(&mut self, text: &str) -> &mut Self;
    /// Six decimals, as rocprofv2 prints counters; nothing for a value that is unavailable.
    fn counter(&mut self, value: f64) -> &mut Self;
}

impl Append for Vec<u8> {
    #[inline]
    fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes())
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }

    #[inline]
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.text(itoa::Buffer::new().format(number))
    }

    fn quoted(&mut self, text: &str) -> &mut Self {
        let cell = rocprof_text::spreadsheet::cell(text);
        let cell = if cell.contains('"') { cell.replace('"', "\"\"").into() } else { cell };
        self.text("\"").text(&cell).text("\"")
    }

    fn counter(&mut self, value: f64) -> &mut Self {
        let whole = value as u32;
        if f64::from(whole) == value {
            self.number(whole).text(".000000");
        } else if !value.is_nan() {
            let _ = write!(self, "{value:.6}");
        }
        self
    }
}
