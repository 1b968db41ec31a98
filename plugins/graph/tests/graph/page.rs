//! The HTML page, used in a browser.

use rocprof_records::{Caveats, NodeKind};
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::by_hand::diamond;
use crate::trace::{Trace, node};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

/// Graph 1 is a diamond on one queue, with one slow launch. Graph 2 has 5,000 nodes in four chains.
fn two_graphs() -> Trace {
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

    let large: Vec<_> = (0..5000_u32).map(|id| node(NodeKind::KERNEL, id.checked_sub(4).as_slice())).collect();
    trace.instantiate(2, &large);
    let launch = trace.begin(2);
    for id in 0..5000 {
        let start = u64::from(id / 4) * 1000;
        trace.dispatch(launch, (id, start, start + if id == 4321 { 900 } else { 500 }, id % 4), Caveats::NONE);
    }
    trace
}

fn listed(browser: &mut Browser) -> Value {
    browser.evaluate("[...document.querySelectorAll('tr[data-node]')].map((row) => Number(row.dataset.node))")
}

/// The colour at a point of a canvas, given as a JavaScript pair.
fn colour(browser: &mut Browser, canvas: &str, point: &str) -> Value {
    browser.evaluate(&format!("[...byId('{canvas}').getContext('2d').getImageData(...{point}, 1, 1).data.slice(0, 3)]"))
}

#[test]
fn the_page_answers_sorts_selects_and_stays_usable_at_5000_nodes() {
    let results = two_graphs().finish();
    let browser = &mut Browser::open(&results.path("graph.html"));
    use_the_diamond(browser);
    browser.evaluate("{ byId('graphs').selectedIndex = 1; byId('graphs').dispatchEvent(new Event('change')); }");
    use_the_large_graph(browser);
    assert_eq!(browser.errors, [""; 0]);
    assert_eq!(browser.requests.len(), 1, "only the page itself: {:?}", browser.requests);
}

fn use_the_diamond(browser: &mut Browser) {
    assert_eq!(browser.text("#headline"), "A launch takes 650 µs. Its edges allow 450 µs.");
    assert!(browser.text("#needless").contains(&format!("2 · {MARKUP}: short_side\n+200 µs")));
    assert_eq!(browser.evaluate("document.images.length"), 0);

    // Critical nodes are drawn red, and the other blue.
    let inside =
        |node| format!("diagram.onScreen({{ x: state.graph.nodes[{node}].x - 56, y: state.graph.nodes[{node}].y }})");
    let (red, blue) = (json!([0xfd, 0xe9, 0xe4]), json!([0xea, 0xf1, 0xf9]));
    assert_eq!(
        [0, 1, 2, 3].map(|node| colour(browser, "diagram", &inside(node))),
        [red.clone(), red.clone(), blue, red]
    );

    browser.click("#sort-median");
    assert_eq!(listed(browser), json!([1, 2, 0, 3]));
    browser.click("#sort-median");
    assert_eq!(listed(browser), json!([3, 0, 2, 1]));
    browser.click("#only-critical");
    assert_eq!(listed(browser), json!([3, 0, 1]));
    browser.click("#only-critical");

    browser.click_in("#diagram", &inside(2));
    assert!(browser.text("#details").contains("Slack\n100 µs"));
    assert!(browser.text("tr[aria-selected=true]").contains("short_side"));
    browser.press("ArrowRight");
    assert!(browser.text("#details").starts_with("3 · store"));
    browser.click_in("#timeline", "[timeline.xOf(250000), LANES.top + 1.5 * timeline.step]");
    assert!(browser.text("#details").starts_with("1 · long_side"));

    browser.click("#outliers .item");
    assert_eq!(browser.text("#launches [aria-pressed=true]"), "#4 · 950 µs");
    assert!(browser.text("#details").starts_with("3 · store"));
}

fn use_the_large_graph(browser: &mut Browser) {
    assert_eq!(browser.text("#shown"), "5,000 of 5,000 nodes");
    assert!(listed(browser).as_array().unwrap().len() < 50, "only rows in view are made");
    let places = "new Set(state.graph.nodes.map(({ x, y }) => `${x} ${Math.round(y / BOX.height)}`)).size";
    assert_eq!(browser.evaluate(places), 5000, "no node hides another");

    browser.click("#sort-median");
    assert_eq!(listed(browser)[0], 4321);
    browser.click("tr[data-node='4321']");
    assert!(browser.evaluate("diagram.scale").as_f64().unwrap() > 0.5, "it is brought up to a readable size");
    browser.press("Escape");
    browser.click("#diagram");
    assert!(browser.text("#details").starts_with("4321 · kernel"));

    browser.evaluate("byId('table').scrollTop = 1e9");
    assert_eq!(listed(browser).as_array().unwrap().last().unwrap(), 4999);
    browser.click("#search");
    browser.type_text("no such kernel");
    assert_eq!(browser.text("#shown"), "0 of 5,000 nodes");
}
