//! What back ends still hold must be published however the program leaves.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::guest::{self, lock};

/// The leaving thread may hold a lock that the hooks need, if it is in a signal handler.
const PATIENCE: Duration = Duration::from_secs(1);

/// How far the process is on its way out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitStage {
    /// It is about to skip its exit handlers, as with `_exit` or `exec`. If that call fails it runs on.
    Sudden,
    /// Its exit handlers and destructors are running, and may still launch kernels. This comes twice.
    Handlers,
    /// They have all run, those of the GPU's runtime too.
    End,
}

#[derive(Default)]
pub struct ExitHooks {
    hooks: Mutex<Vec<fn(ExitStage)>>,
    /// Runs them for a sudden exit.
    thread: OnceLock<Option<Thread>>,
    requested: AtomicU64,
    served: AtomicU64,
}

impl ExitHooks {
    pub fn add(&'static self, hook: fn(ExitStage)) {
        lock(&self.hooks).push(hook);
        self.thread.get_or_init(|| Some(guest::spawn("rocprof-exit", || self.serve()).ok()?.thread().clone()));
    }

    pub fn run(&self, stage: ExitStage) {
        let hooks = lock(&self.hooks).clone();
        hooks.into_iter().for_each(|hook| _ = guest::guard(|| hook(stage)));
    }

    /// Safe in a signal handler, since it only wakes another thread and sleeps.
    pub fn run_suddenly(&self) {
        let Some(Some(thread)) = self.thread.get() else { return };
        let (request, deadline) = (self.requested.fetch_add(1, SeqCst) + 1, Instant::now() + PATIENCE);
        thread.unpark();
        while self.served.load(SeqCst) < request && Instant::now() < deadline {
            thread::sleep(Duration::from_micros(100));
        }
    }

    fn serve(&self) {
        loop {
            let request = self.requested.load(SeqCst);
            if request > self.served.load(SeqCst) {
                self.run(ExitStage::Sudden);
                self.served.store(request, SeqCst);
            }
            thread::park();
        }
    }
}
