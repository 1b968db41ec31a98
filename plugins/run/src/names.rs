//! How kernels and other things are named in every format.

use rocprof_records::{Api, Caveats, Direction, OperationKind, Resource};
use rocprof_settings::{Domain, Rows};
use rocprof_text::basename;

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
    use super::with_suffix;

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
