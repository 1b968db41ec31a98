//! Tables for a terminal.

use rocprof_text::terminal;

/// How much of a table to show.
#[derive(Clone, Copy, Debug)]
pub struct TableSize {
    pub rows: usize,
    pub name_width: usize,
}

impl TableSize {
    pub(crate) fn name(self, name: &str) -> String {
        terminal::shorten(name, self.name_width)
    }

    /// Columns of figures aligned to the right, and a last column of text.
    pub(crate) fn table<const N: usize>(
        self,
        headings: [&str; N],
        rows: impl ExactSizeIterator<Item = [String; N]>,
    ) -> String {
        let left_out = rows.len().saturating_sub(self.rows);
        let rows: Vec<_> = [headings.map(str::to_owned)].into_iter().chain(rows.take(self.rows)).collect();
        let widths: [usize; N] =
            std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
        let mut text = String::new();
        for row in &rows {
            for (cell, width) in row[..N - 1].iter().zip(widths) {
                text += &format!("{cell:>width$}  ");
            }
            text += &format!("{}\n", row[N - 1]);
        }
        if left_out > 0 {
            text += &format!("and {left_out} more\n");
        }
        text
    }
}

/// A line for each note, after a blank one.
pub fn notes(notes: &[String]) -> String {
    let lines: String = notes.iter().map(|note| format!("Note: {}\n", terminal::escape(note))).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}
