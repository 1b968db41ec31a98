//! Names on the page.

use rustc_hash::FxHashMap;

/// Distinct texts, which rows refer to by number, since thousands of rows share a few long names.
#[derive(Debug, Default)]
pub struct Texts {
    pub all: Vec<String>,
    numbers: FxHashMap<String, u64>,
}

impl Texts {
    pub fn number(&mut self, text: &str) -> u64 {
        self.numbers.get(text).copied().unwrap_or_else(|| {
            self.numbers.insert(text.to_owned(), self.all.len() as u64);
            self.all.push(text.to_owned());
            self.all.len() as u64 - 1
        })
    }
}

/// The first `letters` characters of `text`.
pub fn cut(text: &str, letters: usize) -> &str {
    text.char_indices().nth(letters).map_or(text, |(end, _)| &text[..end])
}
