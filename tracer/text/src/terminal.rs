//! Users' text and numbers, made fit for a terminal.

use std::io::{self, Write};
use std::path::Path;

/// Prints one of our messages. A closed standard error is no reason to stop.
pub fn print_message(message: &str) {
    let _ = io::stderr().write_all(format!("rocprof-rs: {message}\n").as_bytes());
}

/// `text` with control characters and direction overrides escaped, so that it cannot steer a terminal.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// `error`, saying which file it is about.
pub fn error_at(path: &Path, error: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{}: {error}", escape(&path.to_string_lossy())))
}

/// `text`, escaped and cut to `width` characters.
pub fn shorten(text: &str, width: usize) -> String {
    let escaped = escape(text);
    if escaped.chars().count() <= width {
        return escaped;
    }
    escaped.chars().take(width.saturating_sub(3)).chain("...".chars()).collect()
}

/// A duration in the unit that suits it.
pub fn duration(nanoseconds: f64) -> String {
    match nanoseconds.abs() {
        ..1e3 => format!("{nanoseconds:.0} ns"),
        ..1e6 => format!("{:.2} us", nanoseconds / 1e3),
        ..1e9 => format!("{:.2} ms", nanoseconds / 1e6),
        _ => format!("{:.2} s", nanoseconds / 1e9),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_shown_not_obeyed() {
        assert_eq!(escape("a\x1b[2J\n\"é\"\u{202e}"), "a\\u{1b}[2J\\n\"é\"\\u{202e}");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!([shorten("ééééééé", 6), shorten("éééééé", 6)], ["ééé...", "éééééé"]);
    }

    #[test]
    fn durations_take_a_fitting_unit() {
        assert_eq!([999.0, 1500.0, 2e6, 61e9].map(duration), ["999 ns", "1.50 us", "2.00 ms", "61.00 s"]);
    }
}
