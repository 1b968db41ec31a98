//! How kernels and other things are named in every format.

use rocprof_plugin_api::{Dispatch, ProcessInfo, basename};
use rocprof_records::{Activity, ActivityKind, Api, Caveats, Direction, TextId, UNKNOWN_KERNEL};

/// A kernel's name as `--basenames` asks for it.
pub fn shown(name: &str, basenames: bool) -> &str {
    if basenames { basename(name) } else { name }
}

/// For formats with room for one name: `label [name]`, or the name alone if there is no label.
fn labelled(label: &str, name: &str) -> String {
    if label.is_empty() { name.to_owned() } else { format!("{label} [{name}]") }
}

/// The labelled name under which a kernel's calls are summed.
pub fn of_kernel(process: &ProcessInfo, name: TextId, label: TextId, basenames: bool) -> String {
    let name = if name == TextId::NONE { UNKNOWN_KERNEL } else { process.text(name) };
    labelled(process.text(label), shown(name, basenames))
}

/// The labelled name of a dispatch's kernel.
pub fn of_dispatch(process: &ProcessInfo, dispatch: &Dispatch<'_>, basenames: bool) -> String {
    labelled(process.text(dispatch.submitted.label), shown(&dispatch.kernel.name, basenames))
}

/// The labelled name of the kernel that a runtime reports; empty for other work.
pub fn of_activity(process: &ProcessInfo, activity: &Activity, basenames: bool) -> String {
    labelled(process.text(activity.label), shown(process.text(activity.kernel_name), basenames))
}

/// For timelines, which keep the full name elsewhere: the label, or else the kernel's name.
pub fn title<'a>(label: &'a str, name: &'a str, basenames: bool) -> &'a str {
    if label.is_empty() { shown(name, basenames) } else { label }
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
    const NAMES: [(Caveats, &str); 4] = [
        (Caveats::BAD_TIMES, "bad times"),
        (Caveats::UNSURE_TIMES, "unsure times"),
        (Caveats::OVERLAP_LOST, "overlap lost"),
        (Caveats::SERIALIZED, "serialized"),
    ];
    NAMES.iter().filter(|(flag, _)| caveats.has(*flag)).map(|(_, name)| *name).collect::<Vec<_>>().join(", ")
}
