//! `--call-arguments`: what a HIP call was given, and what it returned.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::c_char;
use std::sync::LazyLock;

use rocprof_recorder::Values;
use rocprof_recorder::library::c_bytes;
use rocprof_records::ValueKind;

use super::library::Hip;
use super::trace_data::Arguments;

const COPY_KINDS: [&str; 5] = [
    "hipMemcpyHostToHost",
    "hipMemcpyHostToDevice",
    "hipMemcpyDeviceToHost",
    "hipMemcpyDeviceToDevice",
    "hipMemcpyDefault",
];
/// These return no `hipError_t`, or return an earlier call's.
const WITHOUT_RESULT: [&str; 7] = [
    "LastError",
    "hipGetError",
    "hipApiName",
    "KernelNameRef",
    "hipGetStreamDeviceId",
    "ChannelDesc",
    "egisterFatBinary",
];

pub struct Signature {
    name: &'static str,
    /// Each with its name, type and offset, as `signatures.txt` describes them.
    parameters: Vec<(&'static str, &'static str, usize)>,
    has_result: bool,
}

impl Signature {
    /// A function of a later release has no parameters.
    pub fn of(name: &'static str) -> Self {
        static LINES: LazyLock<HashMap<&str, &str>> =
            LazyLock::new(|| include_str!("signatures.txt").lines().filter_map(|line| line.split_once(' ')).collect());
        let parameter = |word: &'static str| {
            let mut parts = word.split(':');
            Some((parts.next()?, parts.next()?, parts.next()?.parse().ok()?))
        };
        let parameters = LINES.get(name).into_iter().flat_map(|line| line.split(' ')).filter_map(parameter).collect();
        Self { name, parameters, has_result: !WITHOUT_RESULT.iter().any(|part| name.contains(part)) }
    }

    /// As the call ends. `error_before` is what [`Hip::lasting_error`] said as it began.
    pub fn describe(&self, hip: &Hip, arguments: Arguments, error_before: u32, values: &mut Values<'_>) {
        let result = self.result(hip, error_before);
        for &(name, kind, offset) in &self.parameters {
            let place = arguments.place(offset);
            // SAFETY: HIP has written an argument of this type there. It has copied a string, and a call that succeeds
            // has written through its pointer, unless that is null.
            unsafe {
                let pointer = || place.cast::<*const u8>().read();
                match (kind, kind.strip_prefix('*')) {
                    (_, Some(written)) if result == Some(0) && !pointer().is_null() => {
                        add(values, &format!("*{name}"), written, pointer());
                    }
                    (_, Some(_)) => add(values, name, "p8", place),
                    ("s", _) => _ = values.text(name, &String::from_utf8_lossy(c_bytes(pointer().cast::<c_char>()))),
                    ("d", _) => (0..3).zip(['x', 'y', 'z']).for_each(|(index, axis)| {
                        add(values, &format!("{name}.{axis}"), "u4", place.add(4 * index));
                    }),
                    _ if name == "kind" && self.name.contains("Memcpy") => {
                        values.named(name, &COPY_KINDS, place.cast::<i32>().read());
                    }
                    _ => add(values, name, kind, place),
                }
            }
        }
        match result.map(|result| (result, hip.error_name(result))) {
            Some((_, Some(name))) => values.text("result", name),
            Some((result, None)) => values.unsigned("result", result.into()),
            None => values,
        };
    }

    /// HIP tells a tool no result, so this is the thread's last error. From ROCm 7 on, that outlasts calls that succeed,
    /// and is never `hipErrorNotReady`.
    fn result(&self, hip: &Hip, error_before: u32) -> Option<u32> {
        let error = self.has_result.then(|| hip.last_error())?;
        let may_be_not_ready = hip.is_7_or_later && (self.name.contains("Query") || self.name.contains("ElapsedTime"));
        (error != error_before || error == 0 && !may_be_not_ready).then_some(error)
    }
}

/// # Safety
/// A value of the type `kind` must be at `place`.
unsafe fn add(values: &mut Values<'_>, name: &str, kind: &str, place: *const u8) {
    let (mut bytes, size) = ([0; 8], kind[1..].parse().unwrap_or(0_usize).min(8));
    // SAFETY: the caller vouches for it.
    unsafe { place.copy_to_nonoverlapping(bytes.as_mut_ptr(), size) };
    let (word, unused) = (u64::from_le_bytes(bytes), 64 - 8 * size.max(1));
    match kind {
        "f4" => values.add(name, ValueKind::REAL, f64::from(f32::from_bits(word as u32)).to_bits()),
        "f8" => values.add(name, ValueKind::REAL, word),
        "p8" => values.address(name, word),
        _ if kind.starts_with('i') => values.signed(name, word.cast_signed() << unused >> unused),
        _ => values.unsigned(name, word),
    };
}
