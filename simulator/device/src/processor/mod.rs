//! The command processor: one thread that gives every queue of every GPU a turn.
//!
//! A doorbell is a plain store to memory, so the thread has to poll. It spins only just after it had work, and then
//! sleeps for a share of the time that it has been idle.

mod aql;
mod context;
mod descriptor;
mod device;
mod dispatch;
mod kernels;
pub mod packet;
pub mod pm4;
mod sdma;
mod signal;
mod turn;

use crate::clock;
use crate::platform::Platform;
use crate::settings::Settings;
pub use context::{Ring, SILENT_DOORBELL};
use device::Device;
pub use device::Engine;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;
use turn::Turn;

const SPIN_NS: u64 = 40_000;
const SHORTEST_SLEEP_NS: u64 = 20_000;
const LONGEST_SLEEP_NS: u64 = 10_000_000;
/// A sleep lasts this fraction of the idle time so far, which bounds the delay that it adds.
const IDLE_SHARE: u64 = 8;

pub struct Processor {
    device: Mutex<Device>,
    /// Threads that want the device. The lock is not fair, so the processor steps aside for them.
    contenders: AtomicUsize,
    thread: OnceLock<Thread>,
}

impl Processor {
    pub fn new(settings: &'static Settings) -> Self {
        Self { device: Mutex::new(Device::new(settings)), contenders: AtomicUsize::new(0), thread: OnceLock::new() }
    }

    /// Stops the device between two turns.
    pub fn lock(&self) -> MutexGuard<'_, Device> {
        self.contenders.fetch_add(1, Relaxed);
        let device = self.device.lock().unwrap_or_else(PoisonError::into_inner);
        self.contenders.fetch_sub(1, Relaxed);
        self.wake();
        device
    }

    pub fn wake(&self) {
        if let Some(thread) = self.thread.get() {
            thread.unpark();
        }
    }

    /// Starts the thread, unless it is running.
    pub fn start(&'static self, platform: &'static Platform) -> std::io::Result<()> {
        let _only_starter = self.lock();
        if self.thread.get().is_none() {
            let run = || {
                // With the device gone, the program could only hang.
                let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.run(platform)));
                std::process::abort();
            };
            let spawned = without_signals(|| thread::Builder::new().name("rocprof-sim".into()).spawn(run))?;
            self.thread.get_or_init(|| spawned.thread().clone());
        }
        Ok(())
    }

    fn run(&self, platform: &Platform) {
        // The default slack would triple the shortest sleep.
        let _ = rustix::thread::set_current_timer_slack(std::num::NonZeroU64::new(1000));
        let mut idle_since = None;
        loop {
            if self.contenders.load(Relaxed) != 0 {
                thread::park_timeout(Duration::from_nanos(SHORTEST_SLEEP_NS));
                continue;
            }
            let turn = self.device.lock().unwrap_or_else(PoisonError::into_inner).take_turns(platform);
            if turn == Turn::Worked {
                idle_since = None;
                continue;
            }
            let now = clock::now();
            let idle_ns = now - *idle_since.get_or_insert(now);
            let due_in = if let Turn::DueAt(time) = turn { time.saturating_sub(now) } else { u64::MAX };
            if idle_ns < SPIN_NS && turn == Turn::Idle || due_in < SHORTEST_SLEEP_NS {
                std::hint::spin_loop();
            } else {
                let sleep_ns = (idle_ns / IDLE_SHARE).clamp(SHORTEST_SLEEP_NS, LONGEST_SLEEP_NS).min(due_in);
                thread::park_timeout(Duration::from_nanos(sleep_ns));
            }
        }
    }
}

/// A thread started in here inherits a full signal mask, so the program's signals never land on it.
#[allow(unsafe_code)]
fn without_signals<T>(action: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are initialised, and the caller's mask is put back.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let result = action();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}
