//! Numbers the places of a run. A place is a range's name and a source line, either of which may be unknown.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rocprof_records::Traced;
use rocprof_run::{Call, NO_ROW, Role, Run, Site, Span, Table};
use rustc_hash::FxHashMap;

use crate::Place;

/// The place of which nothing is known.
pub const NOWHERE: u32 = 0;

/// When more ranges than this differ only in their numbers, as `step 1` and `step 2` do, they are one: `step #`.
const MOST_NUMBERED_NAMES: usize = 8;

/// How many calls away from a call with no stack we look for one that has.
const NEARBY_CALLS: usize = 32;

pub struct Places<'a> {
    run: &'a Run,
    /// For each of the timeline's range names, an index into `names`.
    name_of: Vec<u32>,
    names: Table<String>,
    /// For each stack, an index into `lines`.
    line_of: FxHashMap<u32, u32>,
    /// The file, the line and the function.
    lines: Table<(&'a str, Option<u32>, String)>,
    /// A name and a line. Those of host code are added as it is met.
    places: Mutex<Table<(u32, u32)>>,
    pub of_calls: Vec<u32>,
}

impl<'a> Places<'a> {
    pub fn new(run: &'a Run) -> Self {
        let (timeline, mut names, mut lines) = (&run.timeline, Table::default(), Table::default());
        let name_of = shared_names(timeline.range_names.values()).map(|name| names.number(&name)).collect();
        let mut line_of = FxHashMap::default();
        let stacks = timeline.sites.values().iter().map(|site| site.stack);
        for stack in stacks.chain(timeline.ranges.iter().map(|range| range.stack)) {
            let frame = || run.stacks.place(stack);
            line_of.entry(stack).or_insert_with(|| {
                frame().map_or(NO_ROW, |it| lines.number(&(&*it.file, it.line, it.short_function())))
            });
        }
        // With no stack, its function tells a wait or an allocation from others.
        let line_of_site = |site: &Site| match line_of[&site.stack] {
            NO_ROW
                if matches!(
                    site.role,
                    Role::Synchronize | Role::Copy | Role::AsyncCopy | Role::Allocate | Role::Free
                ) =>
            {
                lines.number(&("", None, run.process.text(site.function).to_owned()))
            }
            line => line,
        };
        let lines_of_sites: Vec<_> = timeline.sites.values().iter().map(line_of_site).collect();
        let mut places = Self { run, name_of, names, line_of, lines, places: Mutex::default(), of_calls: Vec::new() };
        places.number(NO_ROW, NO_ROW);
        // Most sites are always in a range of the same name.
        let mut last = vec![None; timeline.sites.values().len()];
        let of_call = |call: &Call| {
            let name = places.name(call.range);
            let known = last[call.site as usize].filter(|&(last_name, _)| last_name == name);
            let find = || (name, places.number(name, lines_of_sites[call.site as usize]));
            last[call.site as usize].insert(known.unwrap_or_else(find)).1
        };
        places.of_calls = timeline.calls.iter().map(of_call).collect();
        places
    }

    /// For each of the timeline's range names, whether it is `name`.
    pub fn names_equal_to(&self, name: &str) -> Vec<bool> {
        let both = self.run.timeline.range_names.values().iter().zip(&self.name_of);
        both.map(|(own, &shared)| own == name || self.names[shared] == name).collect()
    }

    pub fn range_names(&self) -> &[String] {
        self.names.values()
    }

    #[inline]
    pub fn of_call(&self, call: u32) -> u32 {
        self.of_calls.get(call as usize).copied().unwrap_or(NOWHERE)
    }

    /// Cuts `span`, which is host code next to `call`, into places. A range with no call in it has the line that opened
    /// it, and other code has the line of `call`, or of the next call with a stack.
    #[inline]
    pub fn of_host_code(&self, call: u32, span: Span, mut take: impl FnMut(u32, Span)) {
        const NOT_WORTH_CUTTING: u64 = 10_000;
        if span.length() < NOT_WORTH_CUTTING {
            return take(self.of_call(call), span);
        }
        let timeline = &self.run.timeline;
        let next_line = self.line_of[&self.stack(self.with_stack_from(call))];
        let call = &timeline.calls[call as usize];
        let (site, previous) = (timeline.site(call), timeline.calls.get(call.previous as usize));
        let thread = timeline.ranges.get(call.range as usize).map_or(site.thread, |range| range.thread);
        let gap = previous.map_or(0, |previous| previous.span.end)..=call.span.start.max(span.end);
        for (part, index) in timeline.open_ranges.during(thread, span) {
            let range = timeline.ranges.get(index as usize);
            let within = range.filter(|range| gap.contains(&range.span.start) && gap.contains(&range.span.end));
            let line = within.map(|range| self.line_of[&range.stack]).filter(|&line| line != NO_ROW);
            take(self.number(self.name(index), line.unwrap_or(next_line)), part);
        }
    }

    /// `call` or, if it has no stack, the next of its thread that has. Libraries record an event or set a parameter
    /// just before they launch, and those calls have none.
    pub fn with_stack_from(&self, call: u32) -> u32 {
        let has_stacks = self.run.process.traced.has(Traced::STACKS);
        let later =
            (call..).zip(&self.run.timeline.calls[call as usize..]).take(if has_stacks { NEARBY_CALLS } else { 0 });
        let mut last = call;
        let of_thread = later.filter(|&(index, it)| {
            last = if it.previous == last { index } else { last };
            last == index
        });
        of_thread.map(|(index, _)| index).find(|&index| self.stack(index) != 0).unwrap_or(call)
    }

    /// The last call with a stack that `call` follows.
    pub fn with_stack_before(&self, call: u32) -> Option<u32> {
        let previous = |&call: &u32| Some(self.run.timeline.calls[call as usize].previous).filter(|&it| it != NO_ROW);
        std::iter::successors(previous(&call), previous).take(NEARBY_CALLS).find(|&call| self.stack(call) != 0)
    }

    pub fn stack(&self, call: u32) -> u32 {
        self.run.timeline.site(&self.run.timeline.calls[call as usize]).stack
    }

    fn places(&self) -> MutexGuard<'_, Table<(u32, u32)>> {
        self.places.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Such as `train.py:41`.
    pub fn source(&self, place: u32) -> Option<String> {
        let &(file, line, _) = self.lines.values().get(self.places()[place].1 as usize)?;
        Some(format!("{}:{}", file.rsplit('/').next()?, line?))
    }

    /// The source line of `call` or, in a program without debug information, the function that made it.
    pub fn caller(&self, call: u32) -> Option<String> {
        let (.., function) = self.lines.values().get(self.line_of[&self.stack(call)] as usize)?;
        Some(self.source(self.of_call(call)).unwrap_or_else(|| rocprof_text::basename(function).to_owned()))
    }

    pub fn describe(&self, place: u32) -> Place {
        let (name, line) = self.places()[place];
        let (range, line) = (self.names.values().get(name as usize), self.lines.values().get(line as usize));
        let function = line.map(|(.., function)| function.as_str());
        let text = match (range.map(String::as_str), function, self.source(place)) {
            (Some(name), _, Some(source)) | (None, Some(name), Some(source)) => format!("{name} ({source})"),
            (Some(range), Some(function), None) => format!("{range} ({function})"),
            (range, function, _) => range.or(function).unwrap_or_default().to_owned(),
        };
        let file = line.map(|&(file, ..)| file.to_owned()).filter(|file| !file.is_empty());
        Place { text, range: range.cloned(), file, line: line.and_then(|&(_, line, _)| line) }
    }

    /// An index into [`Self::range_names`], or [`NO_ROW`].
    #[inline]
    pub fn name(&self, range: u32) -> u32 {
        self.run.timeline.ranges.get(range as usize).map_or(NO_ROW, |range| self.name_of[range.name as usize])
    }

    fn number(&self, name: u32, line: u32) -> u32 {
        self.places().number(&(name, line))
    }
}

/// Each name, or its pattern if many names have that.
fn shared_names(names: &[String]) -> impl Iterator<Item = String> {
    let pattern = |name: &String| {
        let mut letters: Vec<_> =
            name.chars().map(|letter| if letter.is_ascii_digit() { '#' } else { letter }).collect();
        letters.dedup_by(|next, last| (*next, *last) == ('#', '#'));
        String::from_iter(letters)
    };
    let mut counts = FxHashMap::<String, usize>::default();
    names.iter().for_each(|name| *counts.entry(pattern(name)).or_default() += 1);
    names
        .iter()
        .map(move |name| Some(pattern(name)).filter(|it| counts[it] > MOST_NUMBERED_NAMES).unwrap_or(name.clone()))
}
