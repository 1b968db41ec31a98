//! Plugins in C, built against the shipped header.

use std::fs;
use std::process::Command;

use rocprof_test_traces::every_kind;

use crate::support::{Folder, counted};

const CRATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../plugins/outputs");

/// Builds `libmine.so` in a folder that also holds `a.rpcap`.
fn folder_with_plugin(source: &str, words: &[u64]) -> Folder {
    let folder = Folder::new();
    fs::write(folder.path("mine.c"), source).unwrap();
    let flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "mine.c", "-o", "libmine.so"];
    folder.output_of(Command::new("cc").arg(format!("-I{CRATE}/include")).args(flags)).ok();
    folder.capture("a.rpcap", words);
    folder
}

#[test]
fn the_example_finds_the_slowest_kernel() {
    let source = fs::read_to_string(format!("{CRATE}/examples/slowest_kernel.c")).unwrap();
    let folder = folder_with_plugin(&source, &every_kind());
    folder.run("convert --plugin ./libmine.so -d out a.rpcap").ok();
    assert_eq!(folder.read("out/slowest_42.txt"), "500 ns, of 4 kernels: void ns::f<int>(int) (.kd)\n");
}

#[test]
fn every_field_of_the_header_arrives() {
    let folder = folder_with_plugin(include_str!("echo_plugin.c"), &every_kind());
    let printed = folder.run("convert --plugin ./libmine.so -o run a.rpcap").ok().out;
    for line in [
        "open node mi210 run 42 -1",
        "dispatch void ns::f<int>(int) (.kd)|_Z1.kd|axpy 0 2000 2500 1 1024 1 2 43 256 512 32 4 8 16 64 0",
        "event 1 HIP hipGraphLaunch 3000 3500 3 0 43",
        "event 2 HIP void ns::f<int>(int) 2000 2500 1 0 43",
        "event 2 HIP CopyHostToDevice 5100 5400 4 4096 43",
        "event 3 ROCTX x 5800 5800 0 0 43",
        "event 4 ROCTX inner 900 3600 0 0 43",
        "close 5 4 0 1 0 0",
    ] {
        assert!(printed.lines().any(|found| found == line), "{line} is not in {printed}");
    }
    folder.capture("b.rpcap", &counted(true));
    let printed = folder.run("convert --plugin ./libmine.so b.rpcap").ok().out;
    assert!(printed.contains(" SQ_WAVES=1 VALUInsts=10 SQ_WAVES=3 VALUInsts=16.6667\n"), "{printed}");
}

#[test]
fn a_plugin_that_fails_is_closed_once_and_reported() {
    let source = include_str!("echo_plugin.c").replace("return 0; /* dispatch */", "return 28;");
    let folder = folder_with_plugin(&source, &every_kind());
    let ran = folder.run("convert --plugin ./libmine.so,file a.rpcap");
    assert!(ran.out.ends_with("64 0\nclose after failure\n") && ran.out.matches("close").count() == 1, "{ran:?}");
    ran.fails(74, "the libmine.so plugin stopped: No space left on device");
    assert_eq!(folder.read("results_42.csv").lines().count(), 5);
}

#[test]
fn other_libraries_are_refused_with_the_reason() {
    for (source, message) in [
        ("int unrelated;", "it is not a plugin"),
        ("int rocprofiler_plugin_initialize(void) { return 0; }", "rocprofv2's plugin binaries are not supported"),
        ("const void *rocprof_rs_plugin(void) { static const int t[64] = {2, 256}; return t; }", "has version 2"),
        ("void missing(void); void rocprof_rs_plugin(void) { missing(); }", "undefined symbol: missing"),
    ] {
        folder_with_plugin(source, &every_kind()).run("convert --plugin ./libmine.so a.rpcap").fails(2, message);
    }
}
