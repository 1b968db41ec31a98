//! Hardware counters: CUPTI's range profiler runs around the launch call of each selected kernel.
//!
//! It counts whatever its context launches meanwhile, so launches take turns from the entry of their call to its exit.
//! CUPTI works out the metrics, and `operations` publishes them with the kernel's record.

mod line;
mod survey;

use std::cell::Cell;
use std::collections::hash_map::Entry;
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard};

use rocprof_recorder::guest::lock;
use rocprof_recorder::library::Library;
use rocprof_recorder::{Recorder, now};
use rocprof_records::CounterLayout;
use rustc_hash::FxHashMap;
pub use survey::{Listed, Survey};

use crate::cuda::abi::Handle;
use crate::cuda::{Chip, Profiler, Session};

pub struct Counters {
    recorder: &'static Recorder,
    cupti: Library,
    turn: Mutex<State>,
    /// How many streams are being captured. Their launches run nothing, and waiting for the GPU would end a capture.
    captures: AtomicU32,
    /// The correlation id of the launch whose values are yet to come, or 0.
    measuring: AtomicU32,
    /// By correlation id, until the kernel's record comes.
    measured: Mutex<FxHashMap<u32, Measured>>,
}

pub struct Measured {
    pub start: u64,
    pub end: u64,
    pub values: Vec<f64>,
}

#[derive(Default)]
struct State {
    /// By device; `None` once it has failed.
    chips: FxHashMap<u32, Option<Chip>>,
    /// By context, each with its device.
    sessions: FxHashMap<Handle, (u32, Session)>,
    /// The context in which the launch that has the turn is counted.
    counting: Option<Handle>,
}

thread_local! {
    /// It has no destructor, so a thread that is being torn down can still launch.
    static TURN: Cell<Option<ManuallyDrop<MutexGuard<'static, State>>>> = const { Cell::new(None) };
}

impl Counters {
    pub fn new(recorder: &'static Recorder, cupti: Library) -> Self {
        let (turn, captures, measuring, measured) = Default::default();
        Self { recorder, cupti, turn, captures, measuring, measured }
    }

    /// Waits for this thread's turn, which lasts until [`Self::end_launch`].
    pub fn take_turn(&'static self) {
        let held = TURN.take().unwrap_or_else(|| ManuallyDrop::new(lock(&self.turn)));
        TURN.set(Some(held));
    }

    /// To be called for every launch on a selected GPU, so that its columns are known before its first row.
    pub fn begin_launch(&self, (device, context): (u32, Handle), correlation: u32, is_selected: bool) {
        let Some(mut turn) = TURN.take().map(ManuallyDrop::into_inner) else { return };
        let State { chips, sessions, counting } = &mut *turn;
        let known = chips.entry(device).or_insert_with(|| self.prepare(device).map_err(|why| self.fail(&why)).ok());
        if let Some(chip) = known.as_ref().filter(|_| is_selected && !self.is_capturing()) {
            let session = match sessions.entry(context) {
                Entry::Occupied(entry) => Ok(entry.into_mut()),
                Entry::Vacant(entry) => chip.open(context).map(|session| entry.insert((device, session))),
            };
            match session.and_then(|(_, session)| chip.begin(session)) {
                Ok(()) => {
                    self.measuring.store(correlation, SeqCst);
                    *counting = Some(context);
                }
                Err(why) => {
                    self.fail(&why);
                    *known = None;
                }
            }
        }
        TURN.set(Some(ManuallyDrop::new(turn)));
    }

    pub fn end_launch(&self, correlation: u32) {
        let Some(mut turn) = TURN.take().map(ManuallyDrop::into_inner) else { return };
        let State { chips, sessions, counting } = &mut *turn;
        if let Some((device, session)) = counting.take().and_then(|context| sessions.get_mut(&context))
            && let Some(Some(chip)) = chips.get(device)
        {
            if let Ok(Some(values)) = chip.end(session).map_err(|why| self.fail(&why)) {
                // Only its duration is known, so it is placed at the end of its measurement.
                let end = now();
                let start = end.saturating_sub(values[0] as u64);
                lock(&self.measured).insert(correlation, Measured { start, end, values });
            }
            self.measuring.store(0, SeqCst);
        }
    }

    pub fn count_capture(&self, has_begun: bool) {
        let change = |open: u32| if has_begun { open.checked_add(1) } else { open.checked_sub(1) };
        let _ = self.captures.fetch_update(SeqCst, SeqCst, change);
    }

    pub fn is_capturing(&self) -> bool {
        self.captures.load(SeqCst) > 0
    }

    pub fn end_context(&self, context: Handle) {
        let State { chips, sessions, .. } = &mut *lock(&self.turn);
        if let Some((device, session)) = sessions.remove(&context)
            && let Some(Some(chip)) = chips.get(&device)
        {
            chip.close(session);
        }
    }

    pub fn is_measuring(&self, correlation: u32) -> bool {
        correlation != 0 && self.measuring.load(SeqCst) == correlation
    }

    pub fn take(&self, correlation: u32) -> Option<Measured> {
        lock(&self.measured).remove(&correlation)
    }

    fn prepare(&self, gpu: u32) -> Result<Chip, String> {
        let mut chip = Profiler::start(&self.cupti)?.chip(gpu)?;
        let layout = line::choose(&mut chip, &self.recorder.settings.counters, |why| self.recorder.warn(why))?;
        self.recorder.define(&CounterLayout { gpu, reserved: 0 }, layout.to_json().as_bytes());
        Ok(chip)
    }

    fn fail(&self, why: &str) {
        self.recorder.report_loss(&format!("counters are missing: {why}"));
    }
}
