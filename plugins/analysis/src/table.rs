//! Tables for a terminal.

use rocprof_run::names::Title;
use rocprof_text::terminal;

/// However many figures a row has, a name gets this much.
const LEAST_NAME_WIDTH: usize = 20;

/// How much of a table to show.
#[derive(Clone, Copy, Debug)]
pub struct TableSize {
    pub rows: usize,
    /// Of a whole line.
    pub width: usize,
}

/// A row's figures, and the names that end it.
pub type Row<'a> = (Vec<String>, Vec<&'a Title>);

impl TableSize {
    /// Columns of figures aligned to the right, and a last column of names, joined by arrows, that takes the rest.
    pub fn table<'a>(self, headings: &[&str], rows: impl ExactSizeIterator<Item = Row<'a>>) -> String {
        let left_out = rows.len().saturating_sub(self.rows);
        let (rows, (last, headings)) =
            (Vec::from_iter(rows.take(self.rows)), headings.split_last().unwrap_or((&"", &[])));
        let widest = |column: usize| rows.iter().map(|row| row.0[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = headings.iter().enumerate().map(|(column, name)| widest(column).max(name.len())).collect();
        let room = self.width.saturating_sub(widths.iter().map(|width| width + 2).sum()).max(LEAST_NAME_WIDTH);
        let line = |cells: &mut dyn Iterator<Item = &str>, last: &str| {
            let figures: String = cells.zip(&widths).map(|(cell, width)| format!("{cell:>width$}  ")).collect();
            format!("{figures}{last}\n")
        };
        let mut text = line(&mut headings.iter().copied(), last);
        for (figures, names) in &rows {
            let each = room.saturating_add(4) / names.len().max(1) - 4;
            let names: Vec<_> = names.iter().map(|name| name.fitted(each)).collect();
            text += &line(&mut figures.iter().map(String::as_str), &names.join(" -> "));
        }
        if left_out > 0 {
            text += &format!("and {left_out} more\n");
        }
        text
    }

    /// `words` after `lead`, with further lines indented as far.
    pub(crate) fn wrap<Word: AsRef<str>>(self, lead: &str, words: impl IntoIterator<Item = Word>) -> String {
        let (mut text, mut column) = (lead.to_owned(), lead.len());
        for word in words {
            let word = terminal::shorten(word.as_ref(), self.width.saturating_sub(lead.len()).max(LEAST_NAME_WIDTH));
            if column > lead.len() {
                let fits = column + 1 + word.chars().count() <= self.width;
                text += &if fits { " ".to_owned() } else { format!("\n{:1$}", "", lead.len()) };
                column = if fits { column + 1 } else { lead.len() };
            }
            column += word.chars().count();
            text += &word;
        }
        text + "\n"
    }

    /// The notes, after a blank line.
    pub(crate) fn notes(self, notes: &[String]) -> String {
        let lines: String = notes.iter().map(|note| self.wrap("Note: ", note.split(' '))).collect();
        if lines.is_empty() { lines } else { format!("\n{lines}") }
    }
}

/// A counter's value, with no more digits than are of use.
pub(crate) fn number(value: f64) -> String {
    match value.abs() {
        1e9.. => format!("{value:.3e}"),
        size if size >= 1000.0 || size.fract() == 0.0 => format!("{value:.0}"),
        size if size >= 1.0 => format!("{value:.2}"),
        _ => format!("{value:.4}"),
    }
}
