//! `report.html`.

use std::fs;

use rocprof_records::*;
use rocprof_test_traces::{Browser, Stream};
use serde_json::{Value, json};

use crate::support::Folder;

const HOSTILE: &str = "</script><img src=x onerror=alert(1)>\"'&<!--";
const MICROSECOND: u64 = 1000;

/// Twenty steps, each of which loads for `load` microseconds, and then waits for `gemm` (400) and a collective. All
/// ranks leave that together, as soon as one that loads for 1,000 has spent 100 in it.
fn training(rank: Option<u32>, load: u64, name: &str) -> Vec<u64> {
    let traced = Traced::KERNELS | Traced::HIP_API | Traced::HIP_ACTIVITY | Traced::MARKERS | Traced::STACKS;
    let process = Process { pid: 43, rank_plus_one: rank.map_or(0, |rank| rank + 1), ..Process::default() };
    let mut stream = Stream::of(Process { traced: traced | Traced::MEMORY, ..process }, &format!("{name}\0\0{name}"));
    let (architecture, product) = (stream.text("gfx90a"), stream.text(name));
    stream.add(Gpu { id: 2, architecture, product, compute_units: 2, ..Gpu::default() }, &[]);
    let frames = [
        (1, "main\0/home/me/train.py"),
        (2, "linear\0/venv/site-packages/nn.py"),
        (3, &format!("{name}\0/home/me/a.py")),
    ];
    for (address, text) in frames {
        stream.add(FrameName { module: PYTHON_MODULE, address, line: 10 * address as u32, depth: 0 }, text.as_bytes());
    }
    for id in [2, 3] {
        stream.add(CallStack { id }, bytemuck::cast_slice(&[PYTHON_MODULE, id, PYTHON_MODULE, 1]));
    }
    let (function, resource) = (stream.text("hipMalloc"), Resource::DEVICE_MEMORY);
    for (id, bytes, device_bytes) in [(1, 1 << 20, 1 << 20), (2, 2 << 20, 3 << 20)] {
        let acquired = Acquired { id, time: id * 100, bytes, device_bytes, stack: 3, ..Acquired::default() };
        stream.add(Acquired { function, resource, ..acquired }, &[]);
    }
    stream.add(Released { id: 2, time: 900, device_bytes: 1 << 20, resource, device: 0 }, &[]);

    let mut correlation = 0;
    let mut call = |stream: &mut Stream, function: &str, stack, start: u64, end: u64| {
        correlation += 1;
        let (function, start, end) = (stream.text(function), start * MICROSECOND, end * MICROSECOND);
        let call = ApiCall { start, end, correlation, function, stack, stream_plus_one: 1, ..ApiCall::default() };
        stream.add(ApiCall { api: Api::HIP, thread: 43, ..call }, &[]);
        correlation
    };
    for start in (1..=20).map(|step| step * 1520) {
        let loaded = start + load;
        stream.marker(MarkerKind::PUSH, "step", start * MICROSECOND, 0);
        stream.marker(MarkerKind::PUSH, name, start * MICROSECOND, 0).marker(
            MarkerKind::POP,
            "",
            loaded * MICROSECOND,
            0,
        );
        let second = if rank.is_some() { "ncclAllReduce" } else { name };
        for (kernel, stack, launched, from, to) in [
            ("void blas::gemm<float>(float*)", 2, loaded, loaded + 10, loaded + 410),
            (second, 3, loaded + 5, loaded + 411, start + 1511),
        ] {
            let correlation = call(&mut stream, "hipLaunchKernel", stack, launched, launched + 5);
            let kernel = Submitted { grid: [1 << 16, 4, 2], scratch_bytes: 0, ..stream.launch(kernel) };
            let kernel = Submitted { correlation, gpu: 2, stream_plus_one: 1, api: Api::HIP, ..kernel };
            stream.run(kernel, from * MICROSECOND, to * MICROSECOND);
        }
        call(&mut stream, "hipStreamSynchronize", 3, loaded + 10, start + 1515);
        stream.marker(MarkerKind::POP, "", (start + 1520) * MICROSECOND, 0);
    }
    stream.end()
}

/// The first part of a page that has this name.
fn part(page: &str, name: &str) -> Value {
    let (_, rest) = page.split_once(&format!("<script type=\"application/json\" data-part=\"{name}\">")).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn words(browser: &mut Browser, selector: &str) -> String {
    browser.text(selector).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn explain_writes_a_page_beside_the_captures_and_replaces_only_its_own() {
    let folder = Folder::new();
    folder.capture("out/a.rpcap", &training(None, 1000, HOSTILE));
    folder.run("explain out").fails(0, "wrote out/report.html");
    let page = folder.read("out/report.html");
    assert_eq!(page.matches("<script").count(), page.matches("</script").count());
    assert!(!page.contains("<img") && !page.contains("<!--"));

    // One step has only two kernels, so four are shown.
    let step = part(&page, "step");
    assert_eq!(
        json!([step["length"], step["about"]]),
        json!([4 * 1_520_000, "from the median of 19 rounds of 'step'"])
    );
    let summary = step["lanes"].as_array().unwrap().last().unwrap()["bars"].as_array().unwrap();
    let covered: u64 = summary.chunks(5).map(|bar| bar[1].as_u64().unwrap()).sum();
    assert_eq!(covered, 4 * 1_520_000, "every moment of the step has one cause");
    assert_eq!(part(&page, "kernels")["total"], 20.0 * 500_000.0);

    folder.run("explain --json out/a.rpcap").json();
    assert_eq!(folder.read("out/report.html"), page);
    fs::write(folder.path("out/report.html"), "my notes").unwrap();
    folder.run("explain out").fails(0, "another file has that name");
    folder.run("explain --html out/a.rpcap out").fails(2, "another file has that name");
    assert_eq!(folder.read("out/report.html"), "my notes");
    folder.run("explain --html new/mine.html out").ok();
    assert_eq!(folder.read("new/mine.html"), page);
}

#[test]
fn a_page_stays_under_10_mb_however_many_kernels_have_long_names() {
    let (folder, mut stream) = (Folder::new(), Stream::new(Traced::KERNELS));
    for number in 1..=30_000 {
        stream.kernel(&format!("k{number}{}", "<".repeat(200)), number * 1000, number * 1000 + 500);
    }
    folder.capture("a.rpcap", &stream.end());
    folder.run("explain a.rpcap").ok();
    let page = folder.read("report.html");
    assert!(page.len() < 10_000_000, "{}", page.len());
    assert_eq!(part(&page, "kernels")["count"], 30_000);
    assert_eq!(part(&page, "step")["title"], "the start of the whole run");
}

#[test]
#[ignore = "scripts/test-large runs it"]
fn with_chromium_every_view_works_by_keyboard_and_shows_names_as_text() {
    let folder = Folder::new();
    folder.capture("a.rpcap", &training(None, 1000, HOSTILE));
    folder.run("explain a.rpcap").ok();
    let browser = &mut Browser::open(&folder.path("report.html"));
    // Twenty times 500 of the 29,381 from the first kernel's start to the last one's end.
    assert!(browser.text("#verdict-headline").starts_with("The GPU was busy for 34%"));
    assert!(browser.text("#findings").contains(HOSTILE));
    browser.tab_to("cause-host_code");
    browser.press("Enter");
    browser.tab_to("step");
    ["ArrowRight", "ArrowDown"].into_iter().for_each(|key| browser.press(key));
    assert!(browser.text("#step-status").starts_with(&format!("{HOSTILE} · 1 ms, at 0 ns")));
    let address = browser.address();
    browser.visit(&address);
    assert!(browser.text("#step-status").starts_with(HOSTILE), "{address} holds the selection");
    assert_eq!(browser.evaluate("document.querySelector('[aria-expanded=true]').id"), "cause-host_code");
    browser.assert_sound();

    browser.open_tab("kernels");
    assert!(browser.text("#kernel").contains("void blas::gemm<float>(float*)"));
    assert_eq!(words(browser, "#kernels-0"), "gemm<float> 80% 8 ms 20 100%");
    browser.tab_to("kernels");
    browser.press("ArrowDown");
    assert!(browser.text("#kernel").contains(HOSTILE));
    browser.assert_sound();

    browser.open_tab("flame");
    assert!(!browser.drawn_text("#flame").contains(&"linear (nn.py:20)".into()));
    browser.click("#libraries");
    browser.tab_to("flame");
    (0..3).for_each(|_| browser.press("ArrowDown"));
    assert_eq!(browser.text("#flame-status"), "linear (nn.py:20) · 8 ms, 80%");
    browser.press("Enter");
    assert_eq!(
        browser.drawn_text("#flame"),
        ["All GPU work", "main (train.py:10)", "linear (nn.py:20)", "gemm<float>"]
    );
    browser.assert_sound();

    browser.open_tab("memory");
    assert!(browser.text("main").starts_with("Device memory in use peaked at 3 MiB."));
    assert!(browser.text("#unfreed").ends_with("(a.py:30)\n1 MiB\n1 allocation"));
    browser.assert_sound();
    browser.open_tab("graphs");
    assert!(browser.text("main").contains("--graph-trace"));

    browser.visit("view=flame");
    let light = browser.evaluate("flame.toDataURL()");
    browser.turn_dark();
    assert_ne!(browser.evaluate("flame.toDataURL()"), light);
    assert_eq!(browser.evaluate("getComputedStyle(document.body).backgroundColor"), "rgb(16, 20, 27)");
    browser.assert_sound();
}

#[test]
#[ignore = "scripts/test-large runs it"]
fn with_chromium_the_late_rank_is_shown_beside_the_others() {
    let folder = Folder::new();
    for rank in 0..4 {
        folder.capture(&format!("out/{rank}.rpcap"), &training(Some(rank), if rank == 2 { 1000 } else { 100 }, "load"));
    }
    folder.run("explain out").ok();
    let browser = &mut Browser::open(&folder.path("out/report.html"));
    browser.open_tab("ranks");
    assert!(browser.text("main").starts_with("Rank 2 keeps the others waiting."), "{}", browser.text("main"));
    assert!(browser.text("#ranks-2").starts_with("Rank 2, GPU 2 late"));
    assert!(browser.text("#ranks-2").ends_with("\t2 ms") && browser.text("#ranks-3").ends_with("\t20 ms"));
    browser.assert_sound();
}
