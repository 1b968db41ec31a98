//! One process's plugins. One that fails is set aside, and the others go on.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rocprof_plugin_api::{Completeness, Plugin, ProcessInfo, Report};

use crate::Opened;

#[derive(Default)]
pub struct PluginSet {
    working: Vec<Box<dyn Plugin>>,
    /// Each error, and how many dispatches the failed plugin had safely written.
    failures: Vec<(String, u64)>,
    flushed_dispatches: u64,
}

impl PluginSet {
    pub fn new((working, errors): Opened) -> Self {
        Self { working, failures: errors.into_iter().map(|error| (error, 0)).collect(), flushed_dispatches: 0 }
    }

    #[inline]
    pub fn each(&mut self, mut call: impl FnMut(&mut dyn Plugin) -> io::Result<()>) {
        self.working.retain_mut(|plugin| {
            let outcome = catch_unwind(AssertUnwindSafe(|| call(plugin.as_mut())));
            let Err(error) = outcome.unwrap_or_else(|_| Err(io::Error::other("internal error"))) else { return true };
            self.failures.push((format!("the {} plugin stopped: {error}", plugin.name()), self.flushed_dispatches));
            false
        });
    }

    pub fn flush(&mut self, dispatches: u64) {
        self.each(|plugin| plugin.flush());
        self.flushed_dispatches = dispatches;
    }

    /// Returns what the plugins report, and their errors with the size of each loss.
    pub fn finish(mut self, process: &ProcessInfo, completeness: &Completeness) -> (Report, Vec<String>) {
        let mut report = Report::default();
        self.each(|plugin| plugin.finish(process, completeness).map(|own| report.absorb(own)));
        let recorded = completeness.recorded;
        let describe = |(error, written): (String, u64)| {
            format!("{error}; up to {} of {recorded} recorded kernels are lost from that output", recorded - written)
        };
        (report, self.failures.into_iter().map(describe).collect())
    }
}
