//! Turns CUPTI's timing of kernels off while a pause or a filter wants none of them. We then count their launches.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use rocprof_recorder::Recorder;
use rocprof_recorder::guest::lock;

use crate::cuda::Cupti;

/// Switching costs as much as timing some hundred kernels, so it waits for this many unwanted ones in a row.
const PATIENCE: u32 = 1000;

#[derive(Default)]
pub struct Gate {
    is_closed: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    unwanted: u32,
    /// Launch calls in progress that expect a record. The switch serves all threads, so it must wait for them.
    passing: u32,
}

impl Gate {
    /// `None` if nothing is left out, or if counters or iterations need to see every kernel.
    pub fn new(Recorder { settings, filter, .. }: &Recorder) -> Option<Self> {
        let leaves_out = settings.start_paused || settings.trace_period.is_some() || filter.tests_names();
        (leaves_out && settings.counters.is_empty() && !filter.has_iteration_range())
            .then(|| Self { is_closed: settings.start_paused.into(), ..Self::default() })
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    /// Whether CUPTI will time this launch. If so, [`Self::leave`] must follow its call.
    #[inline]
    pub fn enter(&self, recorder: &Recorder, cupti: &Cupti, is_wanted: bool) -> bool {
        if !is_wanted && self.is_closed.load(SeqCst) {
            return false;
        }
        let mut state = lock(&self.state);
        state.unwanted = if is_wanted { 0 } else { state.unwanted.saturating_add(1) };
        let was_closed = self.is_closed.load(SeqCst);
        let closes = !is_wanted && (was_closed || state.unwanted > PATIENCE && state.passing == 0);
        if closes != was_closed {
            match cupti.time_kernels(!closes) {
                Ok(()) => self.is_closed.store(closes, SeqCst),
                Err(why) => recorder.warn(&why),
            }
        }
        let passes = is_wanted || !self.is_closed.load(SeqCst);
        state.passing += u32::from(passes);
        passes
    }

    pub fn leave(&self) {
        let mut state = lock(&self.state);
        state.passing = state.passing.saturating_sub(1);
    }
}
