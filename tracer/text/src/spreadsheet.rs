//! Users' text in CSV files.

use std::borrow::Cow;

/// `text` as a cell that a spreadsheet shows and does not run. Quotes alone do not stop it from reading a formula.
pub fn cell(text: &str) -> Cow<'_, str> {
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}").into() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::cell;

    #[test]
    fn only_what_could_be_a_formula_changes() {
        assert_eq!(["=1+1", "+x", "-x", "@x", "\t=x"].map(cell), ["'=1+1", "'+x", "'-x", "'@x", "'\t=x"]);
        assert_eq!(["a=1", "", "'a", "_Z1fv"].map(cell), ["a=1", "", "'a", "_Z1fv"]);
    }
}
