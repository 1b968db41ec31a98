//! How kernels and other things are named in every format.

use rocprof_records::{Api, Caveats, Direction, OperationKind, Resource};
use rocprof_settings::{Domain, Rows};
use rocprof_text::{basename, terminal};

/// rocprofv2 demangles the whole symbol of an AMD kernel's descriptor, which gives `f(int) (.kd)` and `g.kd`.
/// Captures of version 1 hold names in that form.
pub fn with_suffix(name: &str, symbol: &str) -> String {
    match symbol.strip_suffix(".kd").filter(|_| name != symbol && !name.ends_with(".kd)")) {
        None => name.to_owned(),
        Some(stem) if stem == name => symbol.to_owned(),
        Some(stem) if stem.contains('.') => format!("{}.kd)", name.strip_suffix(')').unwrap_or(name)),
        Some(_) => format!("{name} (.kd)"),
    }
}

/// `name` without the ending that [`with_suffix`] gives to a whole name.
pub fn without_suffix(name: &str) -> &str {
    name.strip_suffix(" (.kd)").or(name.strip_suffix(".kd")).unwrap_or(name)
}

/// A name for people to read, whole and in short.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Title {
    pub full: String,
    pub short: String,
}

impl Title {
    /// For text that has no shorter form.
    pub fn plain(text: &str) -> Self {
        Self { full: text.to_owned(), short: text.to_owned() }
    }

    /// As much as fits in `width` columns of a terminal.
    pub fn fitted(&self, width: usize) -> String {
        terminal::shorten(if self.full.chars().count() <= width { &self.full } else { &self.short }, width)
    }
}

/// A demangled name without its return type, scopes and parameters. Template arguments stay, since they often are all
/// that tells two kernels apart.
pub fn compact(name: &str) -> String {
    let whole = name.replace("(anonymous namespace)::", "");
    let (mut rest, mut depth) = (whole.strip_prefix("void ").unwrap_or(&whole), 0);
    let closes = |byte: u8| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    };
    if let Some(open @ 1..) = rest.ends_with(')').then(|| rest.bytes().rposition(closes)).flatten() {
        rest = &rest[..open];
    }
    let is_of_a_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let unscoped = |piece| str::strip_suffix(piece, "::").map_or(piece, |scope| scope.trim_end_matches(is_of_a_name));
    let pieces = rest.split_inclusive("::").map(|piece| match unscoped(piece) {
        // What lies in a template or a function keeps its scope.
        kept if kept.len() + 2 == piece.len() => piece,
        kept => kept,
    });
    pieces.collect()
}

/// Whether a kernel is one in which ranks exchange data, and so wait for each other.
pub fn is_collective(name: &str) -> bool {
    let name = basename(name);
    ["nccl", "rccl", "msccl"].iter().any(|library| name.starts_with(library))
}

/// A kernel's name as `--basenames` asks for it.
pub fn shown(name: &str, basenames: bool) -> &str {
    if basenames { basename(name) } else { name }
}

/// For formats with room for one name: `label [name]`, or the name alone if there is no label.
pub fn labelled(label: &str, name: &str, basenames: bool) -> String {
    let name = shown(name, basenames);
    if label.is_empty() { name.to_owned() } else { format!("{label} [{name}]") }
}

/// For timelines, which keep the full name elsewhere: the label, or else the kernel's name.
pub fn title<'a>(label: &'a str, name: &'a str, basenames: bool) -> &'a str {
    if label.is_empty() { shown(name, basenames) } else { label }
}

pub fn api(api: Api) -> &'static str {
    Domain::with(Rows::Calls(api)).map_or("OTHER", |(_, domain)| domain.api_name())
}

pub fn operation_kind(kind: OperationKind) -> &'static str {
    numbered(&["other", "kernel", "copy", "fill"], kind.0.into())
}

pub fn direction(direction: Direction) -> &'static str {
    numbered(&["Unknown", "HostToDevice", "DeviceToHost", "DeviceToDevice", "HostToHost"], direction.0)
}

/// The caveats in words, separated by commas.
pub fn caveats(caveats: Caveats) -> String {
    const NAMES: [(Caveats, &str); 4] = [
        (Caveats::BAD_TIMES, "bad times"),
        (Caveats::UNSURE_TIMES, "unsure times"),
        (Caveats::OVERLAP_LOST, "overlap lost"),
        (Caveats::SERIALIZED, "serialized"),
    ];
    NAMES.iter().filter(|(flag, _)| caveats.has(*flag)).map(|(_, name)| *name).collect::<Vec<_>>().join(", ")
}

pub fn resource(resource: Resource) -> &'static str {
    let names =
        ["other", "device_memory", "managed_memory", "host_memory", "array", "stream", "event", "graph", "graph_exec"];
    numbered(&names, resource.0)
}

/// The first name also serves for numbers that a newer release has written.
pub(crate) fn numbered(names: &[&'static str], number: u32) -> &'static str {
    names.get(number as usize).unwrap_or(&names[0])
}

#[cfg(test)]
mod tests {
    use super::{compact, with_suffix};

    #[test]
    fn a_compact_name_keeps_only_the_function_and_its_template_arguments() {
        for (name, short) in [
            ("void at::native::run<4, at::Fill<float> >(int, void (*)(int))", "run<4, Fill<float> >"),
            ("void (anonymous namespace)::g<a<1>::b>(int)", "g<a<1>::b>"),
            ("triton_poi_fused_0", "triton_poi_fused_0"),
            ("(é)", "(é)"),
            ("a)", "a)"),
        ] {
            assert_eq!(compact(name), short);
        }
    }

    #[test]
    fn names_are_spelled_as_rocprofv2_spells_them() {
        for (name, symbol, spelled) in [
            ("scale(float*, int)", "_Z5scalePfi.kd", "scale(float*, int) (.kd)"),
            ("scale(float*, int) (.kd)", "_Z5scalePfi.kd", "scale(float*, int) (.kd)"),
            ("scale(float*, int)", "_Z5scalePfi", "scale(float*, int)"),
            ("f() (.intern.1a)", "_ZL1fv.intern.1a.kd", "f() (.intern.1a.kd)"),
            ("__amd_rocclr_copyBuffer", "__amd_rocclr_copyBuffer.kd", "__amd_rocclr_copyBuffer.kd"),
            ("a.b.kd", "a.b.kd", "a.b.kd"),
        ] {
            assert_eq!(with_suffix(name, symbol), spelled);
        }
    }
}
