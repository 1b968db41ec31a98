//! Feeds libFuzzer's inputs to the parser that `FUZZ_TARGET` names. A panic is a finding even where the product
//! would catch it, because libFuzzer's panic hook aborts first.
#![no_main]

mod capture;
#[path = "../../../tracer/amd/src/graphs/code_object.rs"]
mod code_object;
#[path = "../../../tracer/recorder/src/demangle.rs"]
mod demangle;
#[expect(dead_code, reason = "only the demangler uses it here")]
#[path = "../../../tracer/recorder/src/library.rs"]
mod library;
mod metrics;

use std::hint::black_box;
use std::sync::LazyLock;

use rocprof_settings::{Filter, InputFile, Settings};

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("input-file") => input_file,
    Ok("metrics") => metrics::definitions,
    Ok("capture") => capture::file,
    Ok("records") => capture::records,
    Ok("code-object") => |image| _ = black_box(code_object::kernel_arguments(image)),
    // With a suffix, the symbol goes to our demangler and not to that of libstdc++.
    Ok("symbol") => |name| _ = black_box(demangle::demangle(&format!("{}.kd", String::from_utf8_lossy(name)))),
    other => panic!("FUZZ_TARGET names no target: {other:?}"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

fn input_file(bytes: &[u8]) {
    let Ok(input) = InputFile::from_bytes(bytes) else { return };
    let settings = Settings { filter: input.filter, ..Settings::default() };
    if let Ok(encoded) = settings.encode() {
        assert_eq!(
            Settings::decode(&encoded).expect("the library reads what the command wrote").filter,
            settings.filter
        );
    }
    let Ok(filter) = Filter::new(&settings.filter) else { return };
    let text = String::from_utf8_lossy(bytes);
    let names = || text.lines().take(4).chain(["void reduce<float>(float*) (.kd)"]);
    for name in names() {
        black_box(filter.selects_with_label("_Z6reduceIfEvPT_.kd", name, "label"));
    }
    for number in [0, 1, u64::MAX] {
        black_box([
            filter.selects_gpu(number as u32),
            filter.selects_dispatch(number),
            filter.selects_iteration(number),
        ]);
    }
    black_box(filter.unmatched_warnings(names()));
}
