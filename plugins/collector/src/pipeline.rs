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

pub struct Pipeline<'a> {
    open: Option<Open<'a>>,
    order: Order,
    sink: Sink,
    end: End,
    spill_error: Option<io::Error>,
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
        Self { open: Some(Box::new(open)), order, sink, end, spill_error: None }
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
            // Without room to wait in, rows out of order are better than rows lost or memory without bound.
            self.spill_error = Some(error);
            let _ = self.order.release_out_of_turn(|row| self.sink.deliver(&row));
        }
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
                return self.order.release(|row| self.sink.deliver(&row));
            }
            Record::CounterLayout(layout, json) => self.sink.metrics.learn(layout.gpu, json, &mut self.sink.process),
            Record::Queue(_) => self.sink.tally.queues += 1,
            Record::End(end) => self.end = end,
            _ => {}
        }
        self.sink.plugins.each(|plugin| plugin.record(&self.sink.process, record));
        Ok(())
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
