//! A part `step`.

use rocprof_explain::{Bar, Lane, Step};
use rocprof_page::{Texts, cut};
use rocprof_run::ProcessInfo;
use serde_json::{Value, json};

/// How long the names of bars may be, and how long if the step does not fit with those.
pub const LETTERS: [usize; 2] = [200, 20];

/// A bar is five numbers: its start and length, and the texts of its tone, name and detail.
pub fn describe(step: &Step, process: &ProcessInfo, letters: usize) -> Value {
    let mut texts = Texts::default();
    let mut describe_bar = |bar: &Bar| {
        let (start, end) = (bar.span.start.max(step.span.start), bar.span.end.min(step.span.end));
        let tone = json!(bar.cause);
        let [tone, text, detail] =
            [tone.as_str().unwrap_or("range"), &bar.text, &bar.detail].map(|text| texts.number(cut(text, letters)));
        [start - step.span.start, end.saturating_sub(start), tone, text, detail]
    };
    let describe_lane = |lane: &Lane| {
        let bars: Vec<_> = lane.bars.iter().flat_map(&mut describe_bar).collect();
        json!({"name": lane.name, "isSummary": lane.is_summary, "bars": bars})
    };
    let lanes: Vec<_> = step.lanes.iter().map(describe_lane).collect();
    json!({
        "title": step.title,
        "about": cut(&step.about, 200),
        "process": cut(&process.title(), 60),
        "length": step.span.length(),
        "lanes": lanes,
        "texts": texts.all,
    })
}
