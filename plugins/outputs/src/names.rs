//! How kernels and other things are named in every format.

use rocprof_records::{ActivityKind, Api, Caveats, Direction};

/// A demangled name without its return type, scope, template arguments and parameters.
pub fn basename(name: &str) -> &str {
    let mut rest = name.trim_end();
    while let Some(shorter) = without_last_group(rest) {
        rest = shorter.trim_end();
    }
    let base = rest.rsplit([' ', ':']).next().unwrap_or(rest);
    if base.is_empty() { name } else { base }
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

/// A kernel's name as `--basenames` asks for it.
pub fn shown(name: &str, basenames: bool) -> &str {
    if basenames { basename(name) } else { name }
}

/// For formats with room for one name: `label [name]`, or the name alone if there is no label.
pub fn labelled(label: &str, name: &str) -> String {
    if label.is_empty() { name.to_owned() } else { format!("{label} [{name}]") }
}

pub fn api(api: Api) -> &'static str {
    match api {
        Api::HIP => "HIP",
        Api::HSA => "HSA",
        Api::CUDA => "CUDA",
        _ => "OTHER",
    }
}

pub fn activity_kind(kind: ActivityKind) -> &'static str {
    match kind {
        ActivityKind::KERNEL => "kernel",
        ActivityKind::COPY => "copy",
        ActivityKind::FILL => "fill",
        _ => "other",
    }
}

pub fn direction(direction: Direction) -> &'static str {
    match direction {
        Direction::HOST_TO_DEVICE => "HostToDevice",
        Direction::DEVICE_TO_HOST => "DeviceToHost",
        Direction::DEVICE_TO_DEVICE => "DeviceToDevice",
        Direction::HOST_TO_HOST => "HostToHost",
        _ => "Unknown",
    }
}

/// The caveats in words, separated by commas.
pub fn caveats(caveats: Caveats) -> String {
    const NAMES: [(Caveats, &str); 5] = [
        (Caveats::BAD_TIMES, "bad times"),
        (Caveats::UNSURE_TIMES, "unsure times"),
        (Caveats::OVERLAP_LOST, "overlap lost"),
        (Caveats::SERIALIZED, "serialized"),
        (Caveats::ABANDONED, "abandoned"),
    ];
    NAMES.iter().filter(|(flag, _)| caveats.has(*flag)).map(|(_, name)| *name).collect::<Vec<_>>().join(", ")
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
            ("", ""),
        ] {
            assert_eq!(basename(name), base);
        }
    }
}
