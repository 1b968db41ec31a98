//! Turns one process's records into events for the plugins, and into its [`Run`].

use std::io;
use std::path::Path;

use rocprof_capture::Reader;
use rocprof_plugin_api::{Opened, Report};
use rocprof_records::{Caveats, End, Ending, Record, UNCOUNTED, frames};
use rocprof_run::{Columns, Completeness, Operation, ProcessInfo, Run};

use crate::metrics::Metrics;
use crate::order::{Order, Row, id_of};
use crate::plugin_set::PluginSet;

/// Keeps the sums of a damaged capture in range.
const MAX_COUNT: u64 = 1 << 60;

pub struct Pipeline {
    pub order: Order,
    pub events: Events,
    end: End,
    /// The dispatches in the stream.
    dispatches: u64,
    pub is_out_of_order: bool,
}

/// Where ordered rows go.
pub struct Events {
    pub run: Run,
    plugins: PluginSet,
    metrics: Metrics,
}

/// What came of one process.
#[derive(Debug)]
pub struct Outcome {
    pub run: Run,
    pub report: Report,
    /// Outputs that are incomplete or missing, and why.
    pub errors: Vec<String>,
}

/// Loads the capture at `path`, and feeds it to the plugins that `open` returns.
pub fn replay(path: &Path, columns: Columns, open: impl FnOnce(&ProcessInfo) -> Opened) -> io::Result<Outcome> {
    replay_with_progress(path, columns, open, |_| {})
}

/// As [`replay`]. `progress` is told what share of the capture has been read.
pub fn replay_with_progress(
    path: &Path,
    columns: Columns,
    open: impl FnOnce(&ProcessInfo) -> Opened,
    mut progress: impl FnMut(f64),
) -> io::Result<Outcome> {
    let mut reader = Reader::open(path)?;
    let process = ProcessInfo::of(reader.clone().next_records()?.unwrap_or_default());
    let (mut pipeline, end) = (Pipeline::new(columns, open(&process)), reader.length());
    while pipeline.read(&mut reader, end)? {
        progress(reader.position() as f64 / end as f64);
    }
    Ok(pipeline.finish(reader.position()))
}

impl Pipeline {
    pub fn new(mut columns: Columns, plugins: Opened) -> Self {
        let plugins = PluginSet::new(plugins, &mut columns);
        let mut events = Events { run: Run::default(), plugins, metrics: Metrics::default() };
        events.run.columns = columns;
        Self { order: Order::default(), events, end: End::default(), dispatches: 0, is_out_of_order: false }
    }

    /// Works through about one block of the capture, which ends at byte `end`. Returns whether there was one.
    pub fn read(&mut self, reader: &mut Reader, end: u64) -> io::Result<bool> {
        let has_read_back = self.read_back(reader.position())?;
        let Some(records) = reader.next_records_before(end)? else { return Ok(has_read_back) };
        self.take_all(records);
        self.order.leave_rest_if_full(reader);
        Ok(true)
    }

    /// Takes records that are in no capture. Rows cannot wait there, so when too many wait they go out of order.
    pub fn feed(&mut self, records: &[u64]) {
        self.take_all(records);
        if self.order.is_full() {
            self.release_out_of_turn();
        }
    }

    /// Takes every row that waits in the capture, which is about to go.
    pub fn empty_backlog(&mut self, end: u64) -> io::Result<()> {
        while self.order.has_backlog() {
            if !self.read_back(end)? {
                self.release_out_of_turn();
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) {
        self.events.plugins.flush(self.events.run.completeness.recorded);
    }

    /// `filtered` and `lost` are the process's own counts, which the stream has only at its end.
    pub fn tick(&mut self, filtered: u64, lost: u64) {
        let Events { run, plugins, .. } = &mut self.events;
        plugins.tick(run, Completeness { filtered, lost, ..run.completeness });
    }

    /// Ends the stream, whose capture was read up to byte `end`. Without an `End` record it counts as truncated.
    pub fn finish(mut self, end: u64) -> Outcome {
        // Rows that cannot be read back are missing from the counts, which then fail to add up.
        while let Ok(has_read) = self.read_back(end) {
            match (!has_read).then(|| self.order.pop()).flatten() {
                Some(row) => self.events.deliver(&row),
                None if !self.order.has_backlog() && !has_read => break,
                None => {}
            }
        }
        self.events.release_launches(true);
        let Events { mut run, plugins, metrics } = self.events;
        run.finish();
        let End { submitted, filtered, lost_events, untraced_packets, ending, lost, .. } = self.end;
        // Without an `End`, the timed launches tell of those before them.
        let untimed = if ending == Ending::TRUNCATED { run.completeness.untimed } else { self.end.untimed };
        let seen = self.dispatches.saturating_add(filtered).saturating_add(untimed);
        let counts = Completeness { untimed, ..run.completeness };
        let lost = if lost == UNCOUNTED { submitted.saturating_sub(seen) } else { lost };
        let is_counted = self.end.lost != UNCOUNTED && ending != Ending::TRUNCATED;
        let submitted = if is_counted { submitted } else { submitted.max(seen) };
        run.completeness = Completeness { submitted, filtered, lost, lost_events, untraced_packets, ending, ..counts };

        let (mut report, mut errors) = plugins.finish(&run);
        errors.extend((!run.completeness.adds_up()).then(|| format!("the counts do not add up: {}", run.completeness)));
        report.warnings.extend(metrics.warnings(&run.process));
        let disorder = "some rows are out of dispatch order, since they could not wait in a capture";
        report.warnings.extend(self.is_out_of_order.then(|| disorder.to_owned()));
        Outcome { run, report, errors }
    }

    fn take_all(&mut self, records: &[u64]) {
        for frame in frames(records) {
            // A record is too large to be moved for nothing.
            if let Some(record) = &frame.decode() {
                self.take(record);
            }
        }
    }

    #[inline]
    fn take(&mut self, record: &Record<'_>) {
        let Events { run, plugins, metrics } = &mut self.events;
        if id_of(record).is_some() {
            if let Record::Submitted(submitted) = record {
                self.dispatches += u64::from(submitted.is_dispatch());
                plugins.each(|plugin| plugin.record(run, record));
            }
            self.order.add(record).inspect(|row| self.events.deliver(row));
            return self.release();
        }
        run.learn(record);
        match *record {
            Record::CounterLayout(layout, json) => metrics.learn(layout.gpu, json, &mut run.process),
            Record::End(end) => self.end = end,
            Record::Process(process, _) => {
                run.completeness.recorded = process.earlier_recorded.min(MAX_COUNT);
                run.completeness.unfinished = process.earlier_unfinished.min(MAX_COUNT);
                self.dispatches = run.completeness.recorded + run.completeness.unfinished;
            }
            _ => {}
        }
        plugins.each(|plugin| plugin.record(run, record));
        if let Record::Marker(marker, message) = record
            && let Some(range) = run.columns.ranges.then(|| run.ranges.take(marker, message)).flatten()
        {
            run.add_range(&range);
            plugins.each(|plugin| plugin.range(&range));
        }
        self.events.release_launches(false);
    }

    fn read_back(&mut self, end: u64) -> io::Result<bool> {
        let has_read = self.order.read_back(end, |row| self.events.deliver(&row))?;
        self.release();
        Ok(has_read)
    }

    #[inline]
    fn release(&mut self) {
        self.order.release_finished(|row| self.events.deliver(row));
    }

    fn release_out_of_turn(&mut self) {
        let rows = self.order.take_out_of_turn();
        self.is_out_of_order |= !rows.is_empty();
        rows.iter().for_each(|row| self.events.deliver(row));
    }
}

impl Events {
    #[inline]
    fn deliver(&mut self, Row { submitted, result }: &Row) {
        let Self { run, plugins, metrics } = self;
        let has_dispatch_row = run.process.has_dispatch_row(submitted);
        let Some(completed) = result.completed.filter(|completed| !completed.caveats.has(Caveats::ABANDONED)) else {
            run.add_unfinished(submitted);
            return plugins.each(|plugin| if has_dispatch_row { plugin.unfinished(run, submitted) } else { Ok(()) });
        };
        let (start, end, caveats) = (completed.start, completed.end, completed.caveats);
        let mut operation = Operation { submitted, start, end, caveats, rows: 1, counters: &[], units: &[] };
        if has_dispatch_row {
            metrics.fill(&mut operation, &result.values, &run.process);
        }
        run.add(&operation);
        if has_dispatch_row {
            plugins.each(|plugin| plugin.dispatch(run, &operation));
        }
        if run.process.has_api_row(submitted) {
            plugins.each(|plugin| plugin.activity(run, &operation));
        }
        if submitted.graph_launch != 0 {
            if !submitted.is_dispatch() {
                plugins.each(|plugin| plugin.graph_transfer(run, &operation));
            }
            self.release_launches(false);
        }
    }

    #[inline]
    fn release_launches(&mut self, stream_ended: bool) {
        while let Some(launch) = self.run.graphs.pop(stream_ended) {
            self.plugins.each(|plugin| plugin.graph_launch(&self.run, &launch));
        }
    }
}
