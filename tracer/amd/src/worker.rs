//! A thread of ours that sleeps until it has work.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, JoinHandle, Thread};

use rocprof_recorder::guest::{self, lock};

#[derive(Default)]
pub struct Worker {
    thread: OnceLock<Thread>,
    handle: Mutex<Option<JoinHandle<()>>>,
    is_idle: AtomicBool,
    is_stopped: AtomicBool,
}

impl Worker {
    pub fn start(&self, name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), String> {
        let handle = guest::spawn(name, work).map_err(|error| format!("no thread could be started: {error}"))?;
        self.thread.get_or_init(|| handle.thread().clone());
        *lock(&self.handle) = Some(handle);
        Ok(())
    }

    pub fn wake(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }

    #[inline]
    pub fn wake_if_idle(&self) {
        if self.is_idle.load(Relaxed) && self.is_idle.swap(false, Relaxed) {
            self.wake();
        }
    }

    /// For the thread itself. Work that comes before it counts as idle is seen by `has_work`, and later work wakes it.
    pub fn sleep_unless(&self, has_work: impl FnOnce() -> bool) {
        self.is_idle.store(true, SeqCst);
        if !has_work() {
            thread::park();
        }
        self.is_idle.store(false, Relaxed);
    }

    /// Asks the thread to end. Returns whether this was the first request.
    pub fn stop(&self) -> bool {
        let is_first = !self.is_stopped.swap(true, SeqCst);
        self.wake();
        is_first
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(SeqCst)
    }

    pub fn join(&self) {
        let _ = lock(&self.handle).take().map(JoinHandle::join);
    }
}
