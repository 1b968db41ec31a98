//! What tracing a call means in HIP and HSA alike: its times, its correlation id, and leaving our own calls out.

use std::cell::Cell;

use rocprof_recorder::{Recorder, context, now};
use rocprof_records::{ApiCall, TextId};

thread_local! {
    static UNTRACED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, whose calls to HIP and HSA through their public entry points stay out of the trace.
#[inline(always)]
pub fn untraced<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            UNTRACED.set(self.0);
        }
    }
    let _restore = Restore(UNTRACED.replace(true));
    work()
}

pub fn is_untraced() -> bool {
    UNTRACED.get()
}

/// A call that will be recorded when it returns.
#[derive(Clone, Copy)]
pub struct OpenCall {
    pub correlation: u64,
    start: u64,
    /// Kernels belong to the call that the program made, not to the HSA calls inside it.
    is_outermost: bool,
}

impl OpenCall {
    /// `None` while recording is paused.
    #[inline(always)]
    pub fn begin(recorder: &Recorder) -> Option<Self> {
        let correlation = recorder.pause.is_collecting().then(|| recorder.next_correlation())?;
        let is_outermost = context::update(|context| {
            let is_outermost = context.correlation == 0;
            if is_outermost {
                context.correlation = correlation;
            }
            is_outermost
        });
        Some(Self { correlation, start: now(), is_outermost })
    }

    /// Publishes what `describe` gives, with its times, correlation id and thread filled in. The call ends before that.
    /// One whose function has no name was filtered out.
    #[inline]
    pub fn end(self, recorder: &Recorder, describe: impl FnOnce() -> ApiCall) {
        let (Self { correlation, start, is_outermost }, end) = (self, now());
        let thread = context::update(|context| {
            if is_outermost {
                context.correlation = 0;
            }
            context.thread
        });
        let call = ApiCall { start, end, correlation, thread, ..describe() };
        if call.function != TextId::NONE {
            recorder.publish(&call, &[]);
        }
    }
}
