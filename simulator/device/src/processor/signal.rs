//! An HSA signal as firmware sees it: `amd_signal_t`.

use super::context::Context;
use crate::memory::Fault;
use std::sync::atomic::{AtomicU64, Ordering};

const VALUE: usize = 1;
const MAILBOX: usize = 2;
const EVENT_ID: usize = 3;
const START_TICKS: usize = 4;
const END_TICKS: usize = 5;

pub struct Signal<'a> {
    words: &'a [AtomicU64; 8],
    context: &'a Context<'a>,
}

impl<'a> Signal<'a> {
    pub fn at(handle: u64, context: &'a Context<'a>) -> Result<Self, Fault> {
        Ok(Self { words: context.memory.shared(handle)?, context })
    }

    pub fn value(&self) -> i64 {
        self.words[VALUE].load(Ordering::Acquire) as i64
    }

    pub fn stamp(&self, start_ns: u64, end_ns: u64) {
        let clock = &self.context.platform.clock;
        self.words[START_TICKS].store(clock.ticks_at(start_ns), Ordering::Relaxed);
        self.words[END_TICKS].store(clock.ticks_at(end_ns), Ordering::Relaxed);
    }

    pub fn decrement(&self) {
        self.change(|value| _ = value.fetch_sub(1, Ordering::AcqRel));
    }

    pub fn store(&self, new: u64) {
        self.change(|value| value.store(new, Ordering::Release));
    }

    fn change(&self, change: impl FnOnce(&AtomicU64)) {
        // Read first: once the value changes, the owner may destroy the signal.
        let interrupts = self.words[MAILBOX].load(Ordering::Relaxed) != 0;
        let event = self.words[EVENT_ID].load(Ordering::Relaxed) as u32;
        change(&self.words[VALUE]);
        if interrupts {
            self.context.platform.events.interrupt(event);
        }
    }
}
