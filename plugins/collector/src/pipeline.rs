//! Turns one process's records into plugin calls, live or from a capture.

use std::io;

use rocprof_plugin_api::{Completeness, Dispatch, ProcessInfo, Report};
use rocprof_records::{Caveats, End, Frame, Record};

use crate::Opened;
use crate::metrics::Metrics;
use crate::order::{Order, Row};
use crate::plugin_set::PluginSet;
use crate::tally::Tally;

type Open<'a> = Box<dyn FnOnce(&ProcessInfo) -> Opened + 'a>;

/// The most rows that a live pipeline writes at once, about 50 ms of work, and then at each turn of catching up.
const BURST_ROWS: usize = 1 << 16;
const CATCH_UP_ROWS: usize = 1 << 11;

pub struct Pipeline<'a> {
    open: Option<Open<'a>>,
    order: Order,
    sink: Sink,
    end: End,
    spill_error: Option<io::Error>,
    burst_rows: usize,
    /// Finished rows wait for [`Self::catch_up`].
    is_behind: bool,
}

/// Where ordered rows go.
#[derive(Default)]
struct Sink {
    process: ProcessInfo,
    plugins: PluginSet,
    tally: Tally,
    metrics: Metrics,
}

/// What came of one process.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub process: ProcessInfo,
    pub completeness: Completeness,
    pub report: Report,
    /// Outputs that are incomplete or missing, and why.
    pub errors: Vec<String>,
    pub(crate) tally: Tally,
}

impl<'a> Pipeline<'a> {
    /// `open` is called at the first record, which describes the process.
    pub fn new(open: impl FnOnce(&ProcessInfo) -> Opened + 'a) -> Self {
        let (order, sink, end) = Default::default();
        Self {
            open: Some(Box::new(open)),
            order,
            sink,
            end,
            spill_error: None,
            burst_rows: usize::MAX,
            is_behind: false,
        }
    }

    /// For a process that runs on while we write. The end of a long kernel can free millions of rows, and writing
    /// them all at once would let its ring overflow.
    pub(crate) fn live(open: impl FnOnce(&ProcessInfo) -> Opened + 'a) -> Self {
        Self { burst_rows: BURST_ROWS, ..Self::new(open) }
    }

    #[inline]
    pub fn feed(&mut self, frame: Frame<'_>) {
        let record = frame.decode();
        if let Some(record) = &record {
            self.sink.process.learn(record);
        }
        if let Some(open) = self.open.take() {
            self.sink.plugins = PluginSet::new(open(&self.sink.process));
        }
        self.sink.plugins.each(|plugin| plugin.frame(frame));
        if let Some(Err(error)) = record.map(|record| self.route(&record, frame)) {
            self.give_up_order(error);
        }
    }

    /// Writes some of the rows that a burst left over, and returns whether there were any.
    pub(crate) fn catch_up(&mut self) -> bool {
        let was_behind = self.is_behind;
        if was_behind && let Err(error) = self.release(CATCH_UP_ROWS) {
            self.give_up_order(error);
        }
        was_behind
    }

    pub fn flush(&mut self) {
        self.sink.plugins.flush(self.sink.tally.recorded);
    }

    /// Dispatches fed so far.
    pub fn submitted(&self) -> u64 {
        self.sink.tally.submitted
    }

    /// Dispatches handed to the plugins so far.
    pub fn recorded(&self) -> u64 {
        self.sink.tally.recorded
    }

    /// Ends the stream. Without an `End` record it counts as truncated.
    pub fn finish(mut self) -> Outcome {
        let spill_error = self.order.drain(|row| self.sink.deliver(&row)).err().or(self.spill_error);
        let Sink { process, plugins, tally, metrics } = self.sink;
        let End { filtered, lost_events, untraced_packets, ending, .. } = self.end;
        let (recorded, unfinished) = (tally.recorded, tally.unfinished);
        let submitted = self.end.submitted.max(tally.submitted.saturating_add(filtered));
        let lost = (submitted - filtered).saturating_sub(recorded + unfinished);
        let completeness =
            Completeness { submitted, recorded, filtered, unfinished, lost, lost_events, untraced_packets, ending };
        let (mut report, errors) = plugins.finish(&process, &completeness);
        report.warnings.extend(metrics.warnings(&process));
        report.warnings.extend(spill_error.map(|error| {
            format!("some rows are out of dispatch order: they could not wait in a temporary file ({error})")
        }));
        Outcome { process, completeness, report, errors, tally }
    }

    #[inline]
    fn route(&mut self, record: &Record<'_>, frame: Frame<'_>) -> io::Result<()> {
        match *record {
            Record::Submitted(submitted) => {
                self.sink.tally.submitted += 1;
                return self.order.submit(submitted);
            }
            Record::CounterValues(values, _) => return self.order.amend(values.id, record, frame),
            Record::Completed(completed) => {
                self.order.amend(completed.id, record, frame)?;
                return if self.is_behind { Ok(()) } else { self.release(self.burst_rows) };
            }
            Record::CounterLayout(layout, json) => self.sink.metrics.learn(layout.gpu, json, &mut self.sink.process),
            Record::Queue(_) => self.sink.tally.queues += 1,
            Record::End(end) => self.end = end,
            _ => {}
        }
        self.sink.plugins.each(|plugin| plugin.record(&self.sink.process, record));
        Ok(())
    }

    #[inline]
    fn release(&mut self, most: usize) -> io::Result<()> {
        self.is_behind = self.order.release(most, |row| self.sink.deliver(&row))?;
        Ok(())
    }

    /// Without room to wait in, rows out of order are better than rows lost or memory without bound.
    fn give_up_order(&mut self, error: io::Error) {
        self.spill_error = Some(error);
        let _ = self.order.release_out_of_turn(|row| self.sink.deliver(&row));
    }
}

impl Sink {
    #[inline]
    fn deliver(&mut self, row: &Row) {
        let Self { process, plugins, tally, metrics } = self;
        let submitted = &row.submitted;
        let Some(completed) = row.completed.filter(|completed| !completed.caveats.has(Caveats::ABANDONED)) else {
            tally.count_unfinished(submitted);
            return plugins.each(|plugin| plugin.unfinished(process, submitted));
        };
        let mut dispatch = Dispatch {
            submitted,
            kernel: process.kernel(submitted.kernel),
            start: completed.start,
            end: completed.end,
            caveats: completed.caveats,
            rows: 1,
            counters: &[],
        };
        metrics.fill(&mut dispatch, &row.values, process);
        tally.count_recorded(&dispatch);
        plugins.each(|plugin| plugin.dispatch(process, &dispatch));
    }
}

#[cfg(test)]
mod tests {
    use rocprof_records::{Body, Completed, Submitted, frames};

    use super::*;

    #[test]
    fn rows_that_a_long_kernel_frees_are_written_between_reads() {
        let mut words = Vec::new();
        (0..100_000).for_each(|id| Submitted { id, ..Submitted::default() }.encode(&[], &mut words));
        (1..100_000).chain([0]).for_each(|id| Completed { id, ..Completed::default() }.encode(&[], &mut words));
        let mut pipeline = Pipeline::live(|_| Opened::default());
        frames(&words).for_each(|frame| pipeline.feed(frame));
        assert_eq!(pipeline.recorded(), 65_536);
        assert!(pipeline.catch_up() && pipeline.recorded() == 65_536 + 2048);
        while pipeline.catch_up() {}
        assert_eq!(pipeline.recorded(), 100_000);
    }
}
