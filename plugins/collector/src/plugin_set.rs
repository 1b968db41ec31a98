//! One process's plugins. One that fails is set aside, and the others go on.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use rocprof_plugin_api::{Opened, Plugin, Report};
use rocprof_run::{Columns, Completeness, Run};

const TICK: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct PluginSet {
    working: Vec<(String, Box<dyn Plugin>)>,
    /// Each error, and how many dispatches the failed plugin had safely written.
    failures: Vec<(String, u64)>,
    flushed_dispatches: u64,
    last_tick: Option<Instant>,
}

impl PluginSet {
    /// Adds what the plugins need to `columns`.
    pub fn new(opened: Opened, columns: &mut Columns) -> Self {
        let mut set = Self::default();
        for (name, plugin) in opened {
            match plugin.inspect(|plugin| plugin.request(columns)) {
                Ok(plugin) => set.working.push((name, plugin)),
                Err(error) => set.failures.push((format!("the {name} plugin cannot start: {error}"), 0)),
            }
        }
        set
    }

    #[inline]
    pub fn each(&mut self, mut call: impl FnMut(&mut dyn Plugin) -> io::Result<()>) {
        self.working.retain_mut(|(name, plugin)| {
            let outcome = catch_unwind(AssertUnwindSafe(|| call(plugin.as_mut())));
            let Err(error) = outcome.unwrap_or_else(|_| Err(io::Error::other("internal error"))) else { return true };
            self.failures.push((format!("the {name} plugin stopped: {error}"), self.flushed_dispatches));
            false
        });
    }

    pub fn flush(&mut self, dispatches: u64) {
        self.each(|plugin| plugin.flush());
        self.flushed_dispatches = dispatches;
    }

    /// Passes it on if it is time for that.
    pub fn tick(&mut self, run: &Run, counts: Completeness) {
        if self.last_tick.is_none_or(|last| last.elapsed() >= TICK) {
            self.last_tick = Some(Instant::now());
            self.each(|plugin| plugin.tick(run, counts));
        }
    }

    /// Returns what the plugins report, and their errors with the size of each loss.
    pub fn finish(mut self, run: &Run) -> (Report, Vec<String>) {
        let mut report = Report::default();
        self.each(|plugin| plugin.finish(run).map(|own| report.absorb(own)));
        let recorded = run.completeness.recorded;
        let describe = |(error, written): (String, u64)| {
            let lost = recorded.saturating_sub(written);
            format!("{error}; up to {lost} of {recorded} recorded kernels are lost from that output")
        };
        (report, self.failures.into_iter().map(describe).collect())
    }
}
