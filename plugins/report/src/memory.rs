//! The part `memory`: what was in use over time, what was never freed, and the copies.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rocprof_explain::transfer_name;
use rocprof_page::cut;
use rocprof_records::{OperationKind, Resource, Traced};
use rocprof_run::Run;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

const CHARTS: usize = 8;
const UNFREED_PLACES: usize = 10;
const COPY_PLACES: usize = 200;
const LETTERS: usize = 200;

#[derive(Default)]
pub struct MemorySection {
    is_traced: bool,
    /// Each with its peak.
    charts: Vec<(u64, Value)>,
    /// Bytes and allocations, by place.
    held: BTreeMap<String, [u64; 2]>,
    /// Nanoseconds, bytes and calls, by kind and place.
    copies: BTreeMap<(&'static str, String), [u64; 3]>,
}

impl MemorySection {
    pub fn add(&mut self, run: &Run) {
        let (process, timeline) = (&run.process, &run.timeline);
        let place = |stack: u32| run.stacks.place(stack).map(|frame| cut(&frame.to_string(), LETTERS).to_owned());
        self.is_traced |= process.traced.has(Traced::MEMORY);

        let last = timeline.calls.last().map_or(0, |call| call.span.end);
        for (device, usage) in &run.memory.usage {
            let since_start = |time: u64| time.saturating_sub(process.started);
            let peak = usage.points.iter().map(|point| point.most).max().unwrap_or(0);
            let points: Vec<_> = usage.points.iter().flat_map(|it| [since_start(it.time), it.most, it.last]).collect();
            let length = since_start(usage.points.last().map_or(0, |point| point.time).max(last));
            let name = cut(&format!("Device {device} of {}", process.title()), LETTERS).to_owned();
            self.charts.push((peak, json!({"name": name, "peak": peak, "length": length, "points": points})));
        }
        self.charts.sort_by_key(|&(peak, _)| Reverse(peak));
        self.charts.truncate(CHARTS);

        let is_memory = |resource: Resource| resource.is_on_device() || resource == Resource::HOST_MEMORY;
        for held in run.memory.held.values().filter(|held| is_memory(held.resource)) {
            let place = place(held.stack as u32).unwrap_or_else(|| cut(process.text(held.function), LETTERS).into());
            add(self.held.entry(place).or_default(), [held.bytes, 1]);
        }

        let mut by_stack = FxHashMap::<_, [u64; 3]>::default();
        for operation in timeline.operations.iter().filter(|it| timeline.work(it).kind != OperationKind::KERNEL) {
            let call = timeline.calls.get(operation.call as usize).filter(|_| operation.has_call);
            let (work, site) = (timeline.work(operation), call.map(|call| timeline.site(call)));
            let key = (transfer_name(work), site.map(|site| (site.stack, site.function)));
            add(by_stack.entry(key).or_default(), [operation.span.length(), work.bytes, 1]);
        }
        for ((what, site), figures) in by_stack {
            let place = site
                .map(|(stack, function)| place(stack).unwrap_or_else(|| cut(process.text(function), LETTERS).into()));
            add(self.copies.entry((what, place.unwrap_or_default())).or_default(), figures);
        }
    }

    pub fn finish(self) -> Value {
        let total = self.copies.values().fold(0, |total: u64, figures| total.saturating_add(figures[0]));
        let held = largest(self.held, UNFREED_PLACES)
            .map(|(place, [size, count])| json!({"place": place, "size": size, "count": count}));
        let copies = largest(self.copies, COPY_PLACES).map(|((what, place), [total, size, calls])| {
            json!({"what": what, "place": place, "total": total, "size": size, "calls": calls})
        });
        json!({
            "isTraced": self.is_traced,
            "devices": self.charts.into_iter().map(|(_, chart)| chart).collect::<Vec<_>>(),
            "held": held.collect::<Vec<_>>(),
            "copies": copies.collect::<Vec<_>>(),
            "copyTime": total,
        })
    }
}

fn add<const N: usize>(totals: &mut [u64; N], figures: [u64; N]) {
    totals.iter_mut().zip(figures).for_each(|(total, figure)| *total = total.saturating_add(figure));
}

fn largest<Key, const N: usize>(all: BTreeMap<Key, [u64; N]>, count: usize) -> impl Iterator<Item = (Key, [u64; N])> {
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|&(_, figures)| Reverse(figures));
    all.into_iter().take(count)
}
