//! The short form of a kernel's name.

/// A demangled name without its return type, scope, template arguments and parameters.
pub fn basename(name: &str) -> &str {
    let mut rest = name.trim_end();
    while let Some(shorter) = without_last_group(rest) {
        rest = shorter.trim_end();
    }
    let base = rest.rsplit([' ', ':']).next().unwrap_or(rest);
    // A name such as `Graph 1` is no function's.
    if base.is_empty() || base.starts_with(|first: char| first.is_ascii_digit()) { name } else { base }
}

/// `text` without the balanced brackets that it ends in.
fn without_last_group(text: &str) -> Option<&str> {
    let close = *text.as_bytes().last()?;
    let open = b"(<["[b")>]".iter().position(|&bracket| bracket == close)?];
    let (mut depth, mut parentheses) = (0, 0);
    let start = text.bytes().rposition(|byte| {
        // Within parentheses, `<` and `>` may be operators.
        if close == b')' || parentheses == 0 {
            depth += i32::from(byte == close) - i32::from(byte == open);
        }
        parentheses += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    })?;
    Some(&text[..start])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_basename_is_the_function_alone() {
        for (name, base) in [
            ("void ns::f<int>(int) (.kd)", "f"),
            ("f.kd", "f.kd"),
            ("vecCopy(double*, int) [clone .kd]", "vecCopy"),
            ("void (anonymous namespace)::g<a<(1>2)>::b>(void (*)(int)) (.kd)", "g"),
            ("void (anonymous namespace)::g<a<1>::b>(void (*)(int)) (.kd)", "g"),
            ("é<ü>()", "é"),
            ("(.kd)", "(.kd)"),
            ("Graph 12", "Graph 12"),
            ("", ""),
        ] {
            assert_eq!(basename(name), base);
        }
    }
}
