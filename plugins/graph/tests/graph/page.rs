//! The graphs' page, used in a browser.

use rocprof_records::{Caveats, GraphNode, NodeKind};
use rocprof_test_traces::Browser;
use serde_json::{Value, json};

use crate::by_hand::diamond;
use crate::trace::{Trace, kernels, node};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

/// Graph 1 is a diamond on one queue, with one slow launch. Graph 2 has 5,000 nodes in four chains, which run `add`
/// and `add_bias` in turn. Graph 3 is a child graph of two nodes.
fn three_graphs() -> Trace {
    let mut trace = Trace::empty();
    let mut nodes = diamond();
    for (node, name) in nodes.iter_mut().zip(["load", "long_side", "short_side", "store"]) {
        node.0.name = trace.text(&format!("void {name}<int>(int*)"));
    }
    nodes[2].0.label = trace.text(MARKUP);
    trace.instantiate(1, &nodes);
    for launch in 1..=9 {
        let last = if launch == 4 { 950 } else { 650 };
        let runs = [(0, 0, 100), (1, 100, 400), (2, 400, 600), (3, 600, last)];
        trace.launch(&runs.map(|(node, start, end)| (node, start * 1000, end * 1000, 1)));
    }

    let mut large: Vec<_> = (0..5000_u32).map(|id| node(NodeKind::KERNEL, id.checked_sub(4).as_slice())).collect();
    let names = ["add", "add_bias"].map(|name| trace.text(name));
    large.iter_mut().enumerate().for_each(|(id, node)| node.0.name = names[id / 4 % 2]);
    trace.instantiate(2, &large);
    let launch = trace.begin(2);
    for id in 0..5000 {
        let start = u64::from(id / 4) * 1000;
        trace.dispatch(launch, (id, start, start + if id == 4321 { 900 } else { 600 }, id % 4), Caveats::NONE);
    }

    let members =
        kernels(&[&[], &[1]]).into_iter().map(|(it, before)| (GraphNode { parent_plus_one: 1, ..it }, before));
    trace.instantiate(3, &Vec::from_iter([node(NodeKind::CHILD_GRAPH, &[])].into_iter().chain(members)));
    let launch = trace.begin(3);
    [(1, 0, 10, 1), (2, 10, 30, 1)].into_iter().for_each(|run| trace.dispatch(launch, run, Caveats::NONE));
    trace
}

fn listed(browser: &mut Browser) -> Value {
    browser.evaluate("[...document.querySelectorAll('#nodes tbody tr[id]')].map((row) => Number(row.id.slice(6)))")
}

#[test]
#[ignore = "scripts/test-large runs it"]
fn with_chromium_the_page_answers_selects_and_stays_usable_at_5000_nodes() {
    let results = three_graphs().finish();
    let browser = &mut Browser::open(&results.path("graph.html"));
    use_the_mouse(browser);
    show_a_slow_launch(browser);
    use_the_large_graph(browser);

    browser.visit("graph=3&node=0");
    assert!(browser.text("#details").contains("Holds\n12"), "{}", browser.text("#details"));
    assert!(browser.text("#nodes-2").contains("in 0"));
    browser.visit("graph=9&launch=x&node=length");
    assert_eq!(browser.text("#shown"), "4 of 4 nodes");
    browser.assert_sound();
}

fn use_the_mouse(browser: &mut Browser) {
    assert_eq!(browser.text("#headline"), "A typical launch takes 650 µs. Its edges allow 450 µs.");
    assert!(browser.text("#needless").contains(&format!("2 · {MARKUP}: short_side\n+200 µs")));
    browser.assert_sound();

    browser.click("#nodes-by-median");
    assert_eq!(listed(browser), json!([1, 2, 0, 3]));
    browser.click("#nodes-by-median");
    assert_eq!(listed(browser), json!([3, 0, 2, 1]));
    browser.click("#only-critical");
    assert_eq!(listed(browser), json!([3, 0, 1]));
    browser.click("#only-critical");

    // Only the short side is off the critical path.
    browser.click_colour("#diagram", "slack-soft");
    assert!(browser.text("#details").contains("Slack\n100 µs"));
    assert!(browser.text("tr[aria-selected=true]").contains("short_side"));
    browser.press("ArrowRight");
    assert!(browser.text("#details").starts_with("3 · store"));
    browser.click_colour("#timeline", "compute");
    assert!(browser.text("#details").starts_with("2 · short_side"));
}

fn show_a_slow_launch(browser: &mut Browser) {
    browser.click("#outlier-4");
    assert_eq!(browser.address(), "node=3&launch=4");
    assert_eq!(browser.text("#launches [aria-pressed=true]"), "#4 · 950 µs");
    assert_eq!(browser.text("#headline"), "Launch 4 took 950 µs. Its edges allow 750 µs.");
    assert!(browser.text("#details").contains("In this launch\nDuration\n350 µs"));
    let drawn = browser.drawn_text("#diagram");
    assert!(drawn.contains(&"350 µs".into()) && !drawn.contains(&"50 µs".into()), "{drawn:?}");
}

fn use_the_large_graph(browser: &mut Browser) {
    browser.evaluate("{ graphs.selectedIndex = 1; graphs.dispatchEvent(new Event('change')); }");
    assert_eq!(browser.text("#shown"), "5,000 of 5,000 nodes");
    browser.evaluate("history.back()");
    assert_eq!(browser.address(), "node=3&launch=4");
    assert_eq!(browser.evaluate("[graphs.selectedIndex, shown.innerText]"), json!([0, "4 of 4 nodes"]));
    browser.visit("graph=2");
    assert!(listed(browser).as_array().unwrap().len() < 100, "only rows in view are made");

    // The path has 625 of each kernel, and one `add` is 300 ns longer.
    assert_eq!(browser.text("#path-kernel-0"), "add\n50%\n375 µs in 625 nodes");
    browser.click("#path-kernel-0");
    assert_eq!(browser.text("#shown"), "625 of 5,000 nodes");

    browser.visit("graph=2");
    let whole_axis = browser.drawn_text("#timeline");
    browser.click("#find");
    browser.type_text("4321");
    assert_eq!(listed(browser), json!([4321]));
    browser.press("Enter");
    assert!(browser.text("#details").starts_with("4321 · add"));
    assert!(browser.drawn_text("#diagram").contains(&"900 ns".into()), "it is brought up to a readable size");
    assert_eq!(browser.drawn_text("#timeline"), whole_axis, "the timeline keeps its zoom");

    browser.visit("graph=2");
    browser.click("#nodes-by-id");
    ["End", "ArrowUp"].into_iter().for_each(|key| browser.press(key));
    assert!(browser.text("tr[aria-selected=true]").starts_with("4998"));
    assert_eq!(browser.address(), "graph=2&node=4998");
    browser.assert_sound();
}
