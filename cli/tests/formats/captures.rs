//! The capture format, and `convert`.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use rocprof_analysis::{RunReport, TableSize, load};
use rocprof_records::{Ending, Submitted, Traced, frames};
use rocprof_run::{Columns, Completeness};
use rocprof_test_traces::{Stream, every_kind};

use crate::support::{Folder, collect, counted, record};

const ALL_PLUGINS: &str = "file,cli,json,perfetto,sqlite,capture";

fn count(path: &Path) -> std::io::Result<Completeness> {
    load(path, Columns::default()).map(|run| run.completeness)
}

/// Long enough for several blocks.
fn long_run() -> Vec<u64> {
    let mut stream = Stream::new(Traced::KERNELS);
    for n in 1..=2000 {
        stream.kernel("k", n * 10, n * 10 + 5);
    }
    stream.end()
}

#[test]
fn converting_gives_the_very_bytes_of_a_live_run() {
    for words in [every_kind(), counted(true), long_run()] {
        let (live, converted) = (Folder::new(), Folder::new());
        let mut settings = live.settings(ALL_PLUGINS);
        settings.output.stats = true;
        collect(&settings, &words);
        let capture = live.path("run_42_output.rpcap");
        converted.run(&format!("convert --stats -o run --plugin {ALL_PLUGINS} {}", capture.display())).ok();
        assert_eq!(converted.names(""), live.names(""));
        for name in live.names("") {
            assert!(fs::read(live.path(&name)).unwrap() == fs::read(converted.path(&name)).unwrap(), "{name}");
        }
    }
}

/// As in a model's layers, a few kernels recur in many places, with several sizes, and take up to a millisecond.
#[test]
fn a_kernel_takes_under_24_bytes() {
    let (mut stream, mut now) = (Stream::new(Traced::KERNELS), 3_105_553_035_986);
    let scattered = |n: u64| n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 44;
    for n in 0..20_000 {
        let place = scattered(n % 700);
        let launch = stream.launch(&format!("kernel_{}", place % 40));
        let start = now + scattered(n + 1) % 5000;
        now = start + scattered(n);
        stream.run(Submitted { grid: [256 << (place % 5), 1 + place % 3, 1], ..launch }, start, now);
    }
    let folder = Folder::new();
    assert!(fs::metadata(folder.capture("a.rpcap", &stream.end())).unwrap().len() < 24 * 20_000);
}

#[test]
fn converting_never_replaces_its_own_input() {
    let folder = Folder::new();
    let before = fs::read(folder.capture("42_output.rpcap", &long_run())).unwrap();
    folder.run("convert --plugin capture 42_output.rpcap").ok();
    assert_eq!(folder.names(""), ["42_output.rpcap", "42_output_node_42.rpcap"]);
    assert!(folder.names("").iter().all(|name| fs::read(folder.path(name)).unwrap() == before));

    folder.capture("a.rpcap", &every_kind());
    folder.run("convert --plugin capture a.rpcap 42_output.rpcap").fails(0, "wrote");
    assert!(fs::read(folder.path("42_output.rpcap")).unwrap() == before);
}

/// The fixture must never be rewritten: it stands for the captures that users keep.
#[test]
fn a_capture_of_format_version_1_stays_readable() {
    let folder = Folder::new();
    fs::write(folder.path("old.rpcap"), include_bytes!("version-1.rpcap")).unwrap();
    folder
        .run("convert -o old old.rpcap")
        .fails(0, "5 submitted = 4 recorded + 0 filtered out + 1 unfinished + 0 lost");
    for (file, row) in [
        ("results", "0,1,2,42,43,1024,256,512,32,4,8,16,64,\"axpy [void ns::f<int>(int) (.kd)]\",2000,2500,1"),
        ("hip_api_trace", "HIP_API_DOMAIN,\"hipGraphLaunch\",3000,3500,3"),
        ("hcc_ops_trace", "HIP_OPS_DOMAIN,\"CopyHostToDevice\",,5100,5400,4"),
        ("roctx_trace", "ROCTX_DOMAIN,2,\"b\",920"),
    ] {
        assert!(folder.read(&format!("{file}_old.csv")).lines().any(|line| line == row), "{file}");
    }
}

#[test]
fn a_capture_cut_anywhere_opens_and_says_so() {
    let folder = Folder::new();
    let bytes = fs::read(folder.capture("a.rpcap", &long_run())).unwrap();
    let mut recorded = 0;
    for length in (100..bytes.len() - 80).step_by(97).chain(bytes.len() - 80..bytes.len() - 8) {
        fs::write(folder.path("a.rpcap"), &bytes[..length]).unwrap();
        let counts = count(&folder.path("a.rpcap")).unwrap();
        assert!(counts.ending == Ending::TRUNCATED && counts.recorded >= recorded, "{length}: {counts}");
        recorded = counts.recorded;
    }
    assert_eq!(recorded, 2000);
    assert!(folder.run("report a.rpcap").ok().out.contains("the stream is cut short"));
    folder.run("convert -o run a.rpcap").fails(0, "the stream is cut short");
}

#[test]
fn bad_files_are_refused_by_name_before_anything_is_written() {
    let folder = Folder::new();
    let good = fs::read(folder.capture("good.rpcap", &long_run())).unwrap();
    let changed = |at: usize| [&good[..at], &[good[at] ^ 1], &good[at + 1..]].concat();
    for (bytes, message) in [
        (vec![], "bad: not a capture"),
        (b"Dispatch_ID,GPU_ID,Queue_ID\n".to_vec(), "bad: not a capture"),
        (good[..20].to_vec(), "bad: the capture is cut short before its first record"),
        (changed(9), "bad: the capture has format version 259; this release reads 1 to 3"),
        (changed(good.len() - 500), "bad: the capture is damaged in the block that starts at byte "),
        ([&good[..], &good].concat(), "bad: the capture is damaged"),
    ] {
        fs::write(folder.path("bad"), bytes).unwrap();
        for command in ["report bad", "convert -d out good.rpcap bad", "diff good.rpcap bad", "merge good.rpcap bad"] {
            folder.run(command).fails(2, message);
        }
        assert_eq!(folder.names(""), ["bad", "good.rpcap"]);
    }
    folder.run("report missing").fails(2, "missing: No such file");
    fs::create_dir(folder.path("empty")).unwrap();
    folder.run("report empty").fails(2, "empty holds no .rpcap file");
}

#[test]
fn a_change_to_any_byte_of_a_whole_capture_is_an_error() {
    let folder = Folder::new();
    let path = folder.capture("a.rpcap", &every_kind());
    let bytes = fs::read(&path).unwrap();
    let file = fs::File::options().write(true).open(&path).unwrap();
    for (at, byte) in (0..).zip(bytes) {
        use std::os::unix::fs::FileExt;
        file.write_all_at(&[byte ^ 1 << (at / 8 % 8)], at).unwrap();
        assert!(count(&path).is_err(), "byte {at}");
        file.write_all_at(&[byte], at).unwrap();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, failure_persistence: None, ..Default::default() })]

    /// The damage is done before the checksums, so it reaches every plugin and analysis.
    #[test]
    fn nonsense_in_records_never_panics_or_makes_outputs_explode(
        with_counters: bool,
        damage in prop::collection::vec((any::<Index>(), prop_oneof![0..8_u32, Just(u32::MAX), any::<u32>()]), 1..24),
    ) {
        let mut words = if with_counters { counted(true) } else { every_kind() };
        let mut headers = Vec::new();
        frames(&words).fold(0, |at, frame| { headers.push(at); at + frame.words().len() });
        for (index, value) in damage {
            let halves: &mut [u32] = bytemuck::cast_slice_mut(&mut words);
            match index.index(halves.len()) {
                // Another kind of record, of the same length.
                at if at > 1 && headers.contains(&(at / 2)) => halves[at & !1] = halves[at & !1] & !0xffff | (value % 44 + 1),
                at if at > 1 => halves[at] = value,
                _ => {}
            }
        }
        let folder = Folder::new();
        let mut settings = folder.settings(ALL_PLUGINS);
        settings.output.stats = true;
        let outcome = record(&settings, &words).finish();
        // A false `End` gives false counts, or stops the reader. SQLite refuses two dispatches with one id.
        let is_expected = |error: &String| ["do not add up", "is damaged", "UNIQUE"].iter().any(|it| error.contains(it));
        prop_assert!(outcome.errors.iter().all(is_expected), "{:?}", outcome.errors);
        for file in &outcome.report.files {
            prop_assert!(fs::metadata(file).unwrap().len() < 1 << 20);
            if file.extension().unwrap() == "json" {
                serde_json::from_slice::<serde_json::Value>(&fs::read(file).unwrap()).unwrap();
            }
        }
        let capture = rocprof_analysis::find_captures(&[folder.path("")]).unwrap();
        let size = TableSize { rows: 10, width: 10 };
        let report = RunReport::read(&capture, true, 5).map(|report| report.to_text(size));
        let merged = rocprof_analysis::merge(&capture, &folder.path("merged"), true).map(|merged| merged.to_text(size));
        let page = rocprof_report::read(&capture, &Default::default(), |_| {}).map(|(verdict, _)| verdict.to_text());
        for error in [report, merged, page].into_iter().filter_map(Result::err) {
            prop_assert!(is_expected(&error.to_string()), "{}", error);
        }
    }

    #[test]
    fn any_bytes_after_the_header_give_an_error_or_a_cut_short_trace(
        is_packed: bool,
        kept in 16..2000_usize,
        noise in prop::collection::vec(prop_oneof![Just(0_u8), 0..24_u8, any::<u8>()], 0..400),
    ) {
        let folder = Folder::new();
        let whole = if is_packed { &include_bytes!("version-3.rpcap")[..] } else { include_bytes!("version-1.rpcap") };
        fs::write(folder.path("a"), [&whole[..kept], &noise].concat()).unwrap();
        if let Ok(counts) = count(&folder.path("a")) {
            prop_assert_eq!(counts.ending, Ending::TRUNCATED);
        }
    }
}
