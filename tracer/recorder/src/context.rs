//! What the calling thread is in the middle of. A dispatch takes this from the thread that submits it.

use std::cell::Cell;

use rocprof_records::{Api, TextId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// The traced API call in progress, or 0.
    pub correlation: u64,
    pub thread: u32,
    pub label: TextId,
    /// The graph launch in progress, or 0.
    pub graph_launch: u32,
    /// The stream of the call in progress, as in [`Submitted`](rocprof_records::Submitted).
    pub stream_plus_one: u32,
    /// The API of the call in progress and its name for a kernel, if that call launches the program's kernels.
    pub api: Api,
    pub operation: TextId,
    /// That call replays packets that were built in advance, so the API shows its own kernels among them as kernels.
    pub replays_packets: bool,
    /// The batch of collectives that is being launched, or 0.
    pub batch: u32,
}

const EMPTY: Context = Context {
    correlation: 0,
    thread: 0,
    label: TextId::NONE,
    graph_launch: 0,
    stream_plus_one: 0,
    api: Api::NONE,
    operation: TextId::NONE,
    replays_packets: false,
    batch: 0,
};

thread_local! {
    // No destructor, so hooks still work while a thread is being torn down.
    static CURRENT: Cell<Context> = const { Cell::new(EMPTY) };
}

#[inline]
pub fn current() -> Context {
    update(|context| *context)
}

#[inline]
pub fn update<T>(change: impl FnOnce(&mut Context) -> T) -> T {
    CURRENT.with(|cell| {
        let mut context = cell.get();
        if context.thread == 0 {
            context.thread = rustix::thread::gettid().as_raw_pid() as u32;
        }
        let outcome = change(&mut context);
        cell.set(context);
        outcome
    })
}

pub(crate) fn reset() {
    CURRENT.set(EMPTY);
}
