//! Leaks that the user knows of, in the format of LeakSanitizer's suppressions.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Error, InputFile, quoted};

/// Patterns, as typed. Each is a substring, in which `*` is any text, and `^` and `$` tie it to the ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suppressions(pub Vec<String>);

impl Suppressions {
    /// Errors name the file and line.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(&InputFile::read_text(path)?).map_err(|error| error.at(path.display()))
    }

    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = text.replace("\r\n", "\n");
        let lines = text.split(['\n', '\r']).map(str::trim).zip(1..);
        let pattern = |(line, number): (&str, u32)| match line.split_once(':') {
            Some((kind, pattern)) if kind.trim().eq_ignore_ascii_case("leak") && !pattern.trim().is_empty() => {
                Ok(pattern.trim().to_owned())
            }
            _ => Err(Error(format!("line {number}: {} is not leak:PATTERN", quoted(line)))),
        };
        let patterns = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).map(pattern);
        patterns.collect::<Result<_, _>>().map(Self)
    }

    /// The first pattern that matches any of `names`, by its index.
    pub fn find<'a>(&self, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
        self.0.iter().position(|pattern| names.clone().any(|name| !name.is_empty() && matches(pattern, name)))
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let (is_at_start, is_at_end) = (pattern.starts_with('^'), pattern.ends_with('$'));
    let pattern = &pattern[usize::from(is_at_start)..pattern.len() - usize::from(is_at_end)];
    let last = pattern.matches('*').count();
    let after = |rest, (index, part): (usize, &str)| match (is_at_start && index == 0, is_at_end && index == last) {
        (true, is_last) => str::strip_prefix(rest, part).filter(|rest| !is_last || rest.is_empty()),
        (false, true) => str::ends_with(rest, part).then_some(""),
        (false, false) => str::split_once(rest, part).map(|(_, rest)| rest),
    };
    pattern.split('*').enumerate().try_fold(name, after).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_substrings_with_stars_and_anchors() {
        for pattern in ["blas", "^/usr*so.5$", "lib*blas*", "*", "^/usr/lib/librocblas.so.5$", ".5$"] {
            assert!(matches(pattern, "/usr/lib/librocblas.so.5"), "{pattern}");
        }
        for pattern in ["^lib", "blas$", "blas*lib", "Blas", "^/usr$", "so.5*5$", "^$"] {
            assert!(!matches(pattern, "/usr/lib/librocblas.so.5"), "{pattern}");
        }
    }

    #[test]
    fn untidy_files_are_read_and_errors_name_their_line() {
        let untidy = Suppressions::parse("# known\r\n\r\n\tLeak : ns::f \r\nleak:g").unwrap();
        assert_eq!(untidy.0, ["ns::f", "g"]);
        for bad in ["race:f", "f", "leak:"] {
            let error = Suppressions::parse(&format!("leak:g\r\n{bad}")).unwrap_err();
            assert_eq!(error.to_string(), format!("line 2: '{bad}' is not leak:PATTERN"));
        }
    }
}
