//! One named frame of a call stack.

use std::fmt;
use std::sync::Arc;

/// Without debug information it has only a function, and without a symbol that is `library+address`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackFrame {
    pub function: Arc<str>,
    /// The path of the source file, or empty.
    pub file: Arc<str>,
    pub line: Option<u32>,
    pub is_python: bool,
    /// The path of the program or library that holds the code, or empty.
    pub library: Arc<str>,
}

impl StackFrame {
    /// The function with its scopes, but without return type, template arguments and parameters.
    pub fn short_function(&self) -> String {
        if self.is_python {
            return self.function.to_string();
        }
        let (mut short, mut depth, mut rest) = (String::new(), 0_u32, &*self.function);
        while let Some(next) = rest.chars().next() {
            let mut length = next.len_utf8();
            if let Some(anonymous) = rest.strip_prefix("(anonymous namespace)::") {
                length = rest.len() - anonymous.len();
            } else if let Some(operator) = rest.strip_prefix("operator") {
                // Its brackets do not pair up, and the space in `operator new` ends no return type.
                let symbols = operator.trim_start_matches(['<', '>', '=', '-']);
                let after = operator.strip_prefix("()").or(operator.strip_prefix(' ')).unwrap_or(symbols);
                length = rest.len() - after.len();
                short += if depth == 0 { &rest[..length] } else { "" };
            } else if let Some(qualifier) =
                [" const", " volatile", " &&", " &", " [clone"].iter().find(|it| rest.starts_with(*it))
            {
                depth += u32::from(qualifier.contains('['));
                length = qualifier.len();
            } else {
                match next {
                    '<' | '(' | '[' => depth += 1,
                    '>' | ')' | ']' => depth = depth.saturating_sub(1),
                    ' ' if depth == 0 && !rest.starts_with(" (") => short.clear(),
                    _ if depth == 0 && next != ' ' => short.push(next),
                    _ => {}
                }
            }
            rest = &rest[length..];
        }
        if short.is_empty() { self.function.to_string() } else { short }
    }
}

/// As `load_batch (train.cpp:41)`.
impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short_function())?;
        self.line.map_or(Ok(()), |line| write!(f, " ({}:{line})", file_name(&self.file)))
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::StackFrame;

    #[test]
    fn functions_are_shortened_to_their_scoped_names() {
        for (function, short) in [
            ("main", "main"),
            ("libfoo.so+0x12", "libfoo.so+0x12"),
            ("Solver::step(int, float*) const", "Solver::step"),
            (
                "void at::native::(anonymous namespace)::run<4, std::pair<int, int> >(at::Tensor const&)",
                "at::native::run",
            ),
            ("main::{lambda(int)#1}::operator()(int) const", "main::{lambda#1}::operator()"),
            ("Log::operator<<(char const*)", "Log::operator<<"),
            ("operator new(unsigned long)", "operator new"),
            ("f(int) [clone .cold]", "f"),
            ("f(int) (.isra.0)", "f"),
        ] {
            assert_eq!(StackFrame { function: function.into(), ..StackFrame::default() }.short_function(), short);
        }
    }
}
