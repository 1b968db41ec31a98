//! What a call was given, and what it returned.

use rocprof_records::{Argument, CallArguments, ValueKind};

use crate::context;
use crate::recorder::Recorder;

/// Gathers one call's arguments. They stay numbers here, and outputs spell them.
pub struct Values<'a> {
    recorder: &'a Recorder,
    all: Vec<Argument>,
}

impl<'a> Values<'a> {
    pub fn new(recorder: &'a Recorder) -> Self {
        Self { recorder, all: Vec::new() }
    }

    pub fn add(&mut self, name: &str, kind: ValueKind, value: u64) -> &mut Self {
        self.all.push(Argument { value, name: self.recorder.text(name), kind });
        self
    }

    pub fn unsigned(&mut self, name: &str, value: u64) -> &mut Self {
        self.add(name, ValueKind::UNSIGNED, value)
    }

    pub fn signed(&mut self, name: &str, value: impl Into<i64>) -> &mut Self {
        self.add(name, ValueKind::SIGNED, value.into().cast_unsigned())
    }

    pub fn address(&mut self, name: &str, value: u64) -> &mut Self {
        self.add(name, ValueKind::ADDRESS, value)
    }

    /// Each different text is kept for good.
    pub fn text(&mut self, name: &str, text: &str) -> &mut Self {
        self.add(name, ValueKind::TEXT, self.recorder.text(text).0.into())
    }

    /// An enumeration's value, by its name if `names` has one at that place.
    pub fn named(&mut self, name: &str, names: &[&str], value: i32) -> &mut Self {
        match names.get(value as usize) {
            Some(text) => self.text(name, text),
            None => self.signed(name, value),
        }
    }

    /// The record of the call with this id must be the thread's next call.
    pub fn publish(&self, correlation: u64) {
        let record = CallArguments { correlation, thread: context::current().thread, reserved: 0 };
        self.recorder.publish(&record, bytemuck::cast_slice(&self.all));
    }
}
