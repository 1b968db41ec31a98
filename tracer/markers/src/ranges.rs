//! Each thread's open ranges and Kokkos constructs, and the label that follows from them.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex};

use rocprof_recorder::guest::lock;
use rocprof_recorder::{Recorder, context, now};
use rocprof_records::{Marker, MarkerKind, PayloadKind, TextId, Traced};
use rocprof_settings::Settings;

/// What NVTX can add to a marker.
#[derive(Clone, Copy, Default)]
pub struct Details<'a> {
    pub domain: Option<&'a [u8]>,
    pub payload: (PayloadKind, u64),
}

impl Details<'_> {
    fn marker(self, recorder: &Recorder, kind: MarkerKind) -> Marker {
        let domain = self.domain.map_or(TextId::NONE, |name| recorder.text(&String::from_utf8_lossy(name)));
        Marker { kind, domain, payload_kind: self.payload.0, payload: self.payload.1, ..Marker::default() }
    }
}

/// Nested names in one buffer, so that opening a range allocates nothing.
#[derive(Default)]
struct Stack {
    names: Vec<u8>,
    levels: Vec<Level>,
}

struct Level {
    offset: usize,
    domain: TextId,
    /// A range that a pause cuts through is recorded whole or not at all.
    is_recorded: bool,
}

impl Stack {
    fn push(&mut self, name: &[u8], domain: TextId, is_recorded: bool) {
        self.levels.push(Level { offset: self.names.len(), domain, is_recorded });
        self.names.extend(name);
    }

    /// Takes out the innermost level of this domain, wherever it lies among those of others.
    fn pop(&mut self, domain: TextId) -> Option<Level> {
        let at = self.levels.iter().rposition(|level| level.domain == domain)?;
        let level = self.levels.remove(at);
        let end = self.levels.get(at).map_or(self.names.len(), |next| next.offset);
        self.names.drain(level.offset..end);
        self.levels[at..].iter_mut().for_each(|later| later.offset -= end - level.offset);
        Some(level)
    }

    fn top(&self) -> Option<&[u8]> {
        self.levels.last().map(|level| &self.names[level.offset..])
    }
}

#[derive(Default)]
struct Open {
    ranges: Stack,
    constructs: Stack,
}

impl Open {
    /// A Kokkos label names one kernel, so it says more than a range does.
    fn label(&self, recorder: &Recorder, with_ranges: bool) -> TextId {
        let name = self.constructs.top().or(self.ranges.top().filter(|_| with_ranges));
        name.filter(|name| !name.is_empty()).map_or(TextId::NONE, |name| recorder.text(&String::from_utf8_lossy(name)))
    }
}

thread_local! {
    static OPEN: RefCell<Open> = RefCell::default();
}

/// The ranges whose start was recorded. Any thread may stop them.
static STARTED: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

/// Does nothing on a thread that is being torn down, or in a signal handler that interrupted us.
fn with_open<T>(change: impl FnOnce(&mut Open) -> T) -> Option<T> {
    OPEN.try_with(|open| open.try_borrow_mut().ok().map(|mut open| change(&mut open))).ok()?
}

/// Opens or closes something, and renews this thread's label.
fn change_open<T>(recorder: &Recorder, change: impl FnOnce(&mut Open) -> T) -> Option<T> {
    let (outcome, label) = with_open(|open| (change(open), open.label(recorder, recorder.settings.kernel_rename)))?;
    context::update(|context| context.label = label);
    Some(outcome)
}

/// Whether this run has a use for markers. If not, the functions here cost next to nothing.
pub fn is_wanted() -> bool {
    static WANTED: LazyLock<bool> = LazyLock::new(|| {
        Settings::from_env().is_ok_and(|it| it.trace.has(Traced::MARKERS | Traced::GRAPHS) || it.kernel_rename)
    });
    *WANTED
}

/// Markers often come before the program starts its GPU runtime, so they start the recorder themselves.
fn recorder() -> Option<&'static Recorder> {
    is_wanted().then(rocprof_recorder::start).flatten()
}

fn is_recording(recorder: &Recorder) -> bool {
    recorder.settings.trace.has(Traced::MARKERS) && recorder.pause.is_collecting()
}

fn publish(recorder: &Recorder, kind: MarkerKind, range: u64, message: &[u8]) {
    publish_marker(recorder, Marker { kind, range, ..Marker::default() }, message);
}

fn publish_marker(recorder: &Recorder, marker: Marker, message: &[u8]) {
    let is_end = matches!(marker.kind, MarkerKind::POP | MarkerKind::STOP);
    let correlation = if is_end { 0 } else { recorder.own_correlation() };
    let (time, thread) = (now(), context::current().thread);
    let has_stack = matches!(marker.kind, MarkerKind::PUSH | MarkerKind::START) && recorder.settings.explains;
    let stack = if has_stack { recorder.stack() } else { 0 };
    recorder.publish(&Marker { time, thread, correlation, stack, ..marker }, message);
}

pub fn mark(message: &[u8]) {
    mark_with(Details::default(), message);
}

pub fn mark_with(details: Details, message: &[u8]) {
    if let Some(recorder) = recorder().filter(|recorder| is_recording(recorder)) {
        publish_marker(recorder, details.marker(recorder, MarkerKind::MARK), message);
    }
}

/// Opens a range on this thread.
pub fn push(message: &[u8]) {
    push_with(Details::default(), message);
}

pub fn push_with(details: Details, message: &[u8]) {
    let Some(recorder) = recorder() else { return };
    let (marker, is_recorded) = (details.marker(recorder, MarkerKind::PUSH), is_recording(recorder));
    if change_open(recorder, |open| open.ranges.push(message, marker.domain, is_recorded)).is_some() && is_recorded {
        publish_marker(recorder, marker, message);
    }
}

/// Closes this thread's innermost range that has no domain, if it has one.
pub fn pop() {
    pop_in(None);
}

pub fn pop_in(domain: Option<&[u8]>) {
    let Some(recorder) = recorder() else { return };
    let marker = Details { domain, ..Details::default() }.marker(recorder, MarkerKind::POP);
    if change_open(recorder, |open| open.ranges.pop(marker.domain)).flatten().is_some_and(|level| level.is_recorded) {
        publish_marker(recorder, marker, &[]);
    }
}

/// Opens a range that need not nest, and so labels nothing. `range` is its id, from 1.
pub fn start(range: u64, message: &[u8]) {
    start_with(Details::default(), range, message);
}

pub fn start_with(details: Details, range: u64, message: &[u8]) {
    if let Some(recorder) = recorder().filter(|recorder| is_recording(recorder)) {
        lock(&STARTED).insert(range);
        publish_marker(recorder, Marker { range, ..details.marker(recorder, MarkerKind::START) }, message);
    }
}

pub fn stop(range: u64) {
    if let Some(recorder) = recorder().filter(|_| lock(&STARTED).remove(&range)) {
        publish(recorder, MarkerKind::STOP, range, &[]);
    }
}

/// Stops or resumes all recording in this process.
pub fn set_paused(paused: bool) {
    let Some(recorder) = rocprof_recorder::start() else { return };
    recorder.pause.set_paused(paused);
    if recorder.settings.rocprofv3.is_some() && recorder.settings.trace.has(Traced::MARKERS) {
        publish(recorder, if paused { MarkerKind::PAUSE } else { MarkerKind::RESUME }, 0, &[]);
    }
}

/// This thread's Kokkos label or else its innermost range, even without `--kernel-rename`.
pub fn label() -> TextId {
    rocprof_recorder::get().and_then(|recorder| with_open(|open| open.label(recorder, true))).unwrap_or_default()
}

/// Labels this thread's kernels until [`end_construct`].
pub(crate) fn begin_construct(label: &[u8]) {
    change_constructs(|constructs, recorder| {
        let is_recorded =
            recorder.settings.rocprofv3.as_ref().is_some_and(|it| it.kokkos_ranges) && is_recording(recorder);
        constructs.push(label, TextId::NONE, is_recorded);
        is_recorded.then(|| publish(recorder, MarkerKind::PUSH, 0, label));
    });
}

pub(crate) fn end_construct() {
    change_constructs(|constructs, recorder| {
        constructs
            .pop(TextId::NONE)
            .filter(|level| level.is_recorded)
            .inspect(|_| publish(recorder, MarkerKind::POP, 0, &[]));
    });
}

fn change_constructs(change: impl FnOnce(&mut Stack, &Recorder)) {
    rocprof_recorder::start().and_then(|recorder| change_open(recorder, |open| change(&mut open.constructs, recorder)));
}
