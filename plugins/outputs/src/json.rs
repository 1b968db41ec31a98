//! The `json` plugin: a Chrome trace, laid out as rocprofv2's is. The file is valid after every write.

use std::io;

use rocprof_plugin_api::{Destination, Plugin, Report, Sink};
use rocprof_records::{Api, Caveats, Direction, MarkerKind, OperationKind, Record, Submitted, TextId};
use rocprof_run::{Columns, Operation, ProcessInfo, Range, Run, Span, Value, names};
use rocprof_settings::Output;
use rustc_hash::FxHashMap;

use crate::launch_cache::LaunchCache;
use crate::text::Append;
use crate::timeline::{self, Flows, Lanes};

/// rocprofv2's made-up processes, whose pids count from 1.
const PROCESS_NAMES: [&str; 4] = ["CPU", "GPU", "COPY", "HIPBLITKERNELS"];
const CPU: u32 = 1;
const GPU: u32 = 2;
const COPY: u32 = 3;
const BLIT: u32 = 4;
/// Work that overlaps what its own row shows goes to rows numbered from here.
const FIRST_EXTRA_ROW: u64 = 1000;

/// A row of the timeline.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Row {
    pid: u32,
    tid: u64,
}

pub struct Json {
    sink: Sink,
    /// The event being described: its name, category and the inside of its `args`.
    event: Vec<u8>,
    lanes: FxHashMap<Row, Lanes<Row>>,
    extra_rows: u64,
    latest: u64,
    launches: LaunchCache,
    flows: Option<Flows>,
    basenames: bool,
}

impl Json {
    pub fn open(destination: &Destination, process: &ProcessInfo, output: &Output) -> io::Result<Self> {
        let mut sink = destination.trace("output", "json")?;
        sink.set_trailer(b"\n]}\n");
        sink.record(|out| {
            out.text(r#"{"displayTimeUnit":"ns","otherData":{"#);
            write_facts(out, &timeline::opening_facts(process)).text(r#"},"traceEvents":["#);
            for (index, name) in PROCESS_NAMES.iter().enumerate() {
                out.text(if index == 0 { "\n" } else { ",\n" }).text(r#"{"ph":"M","name":"process_name","pid":"#);
                out.number(index + 1).text(r#","sort_index":"#).number(index).text(r#","args":{"name":"#);
                write_string(out, name).text("}}");
            }
        })?;
        sink.flush()?;
        let (event, lanes, extra_rows, launches) = Default::default();
        let (latest, flows) = (process.started, (!output.disable_json_flows).then(|| Flows::new(process)));
        Ok(Self { sink, event, lanes, extra_rows, latest, launches, flows, basenames: output.basenames })
    }

    fn describe(&mut self, name: &str, category: &str) -> &mut Vec<u8> {
        self.event.clear();
        write_identity(&mut self.event, name, category)
    }

    /// Draws the described event as a slice, on `row` or beside it, at the end of `flow`.
    #[inline]
    fn draw_work(&mut self, row: Row, work: &Operation<'_>, flow: Option<u64>) -> io::Result<()> {
        let span = work.span();
        if span.is_none() {
            self.event.text(r#","raw_start":"#).number(work.start).text(r#","raw_end":"#).number(work.end);
        }
        let (row, span) = self.lanes.entry(row).or_default().place(span, self.latest, |is_first| {
            self.extra_rows += u64::from(!is_first);
            if is_first { row } else { Row { tid: FIRST_EXTRA_ROW + self.extra_rows, ..row } }
        });
        self.draw(row, span, "t", flow)
    }

    #[inline]
    fn draw(&mut self, row: Row, span: Span, phase: &str, flows: impl IntoIterator<Item = u64>) -> io::Result<()> {
        self.latest = self.latest.max(span.end);
        self.sink.record(|out| {
            write_microseconds(start_event(out, "X", row, span.start).text(r#","dur":"#), span.end - span.start);
            out.bytes(&self.event).text("}}");
            for id in flows {
                start_event(out, phase, row, span.start).text(r#","name":"dep","cat":"DataFlow","id":"#);
                out.number(id).text("}");
            }
        })
    }

    /// Writes the described event with a phase other than a slice's. `id` pairs the ends of a range.
    fn draw_point(&mut self, phase: &str, row: Row, time: u64, id: Option<u64>) -> io::Result<()> {
        self.latest = self.latest.max(time);
        self.sink.record(|out| {
            start_event(out, phase, row, time);
            if let Some(id) = id {
                out.text(r#","id2":{"local":""#).number(id).text(r#""}"#);
            }
            out.bytes(&self.event).text("}}");
        })
    }

    fn note(&mut self, title: &str, time: u64, facts: &[(&str, String)]) -> io::Result<()> {
        write_facts(self.describe(title, "RUN"), facts);
        self.draw_point("i", Row { pid: CPU, tid: 0 }, time, None)
    }
}

impl Plugin for Json {
    fn request(&self, columns: &mut Columns) {
        columns.ranges = true;
    }

    fn activity(&mut self, run: &Run, operation: &Operation<'_>) -> io::Result<()> {
        let (process, activity, correlation) = (&run.process, operation.submitted, operation.submitted.correlation);
        let gpu = u64::from(activity.gpu);
        let (category, row) = match (activity.api, activity.kind) {
            (Api::HSA, _) => ("COPY", Row { pid: COPY, tid: 0 }),
            (_, OperationKind::COPY) => ("COPY", Row { pid: COPY, tid: 1 }),
            (_, OperationKind::KERNEL) => ("GPU", Row { pid: GPU, tid: gpu + 1 }),
            _ => ("HIPBLITKERNELS", Row { pid: BLIT, tid: gpu }),
        };
        let kernel = process.kernel_of(activity);
        let name = if kernel.is_empty() {
            process.text(activity.operation)
        } else {
            names::title(process.text(activity.label), kernel, self.basenames)
        };
        let event = self.describe(name, category).text(r#""cid":"#).number(correlation);
        if !kernel.is_empty() && name != kernel {
            write_string(event.text(r#","kernel":"#), kernel);
        }
        if activity.direction != Direction::UNKNOWN {
            write_string(event.text(r#","direction":"#), names::direction(activity.direction));
        }
        if activity.bytes != 0 {
            event.text(r#","bytes":"#).number(activity.bytes);
        }
        let flow = self.flows.as_ref().and_then(|flows| flows.of_activity(correlation));
        self.draw_work(row, operation, flow)
    }

    fn range(&mut self, range: &Range) -> io::Result<()> {
        let (start, row) = (range.opening.time, Row { pid: CPU, tid: range.opening.thread.into() });
        let payload = range.opening.payload().map(|payload| format!(r#""payload":"{payload}""#));
        let caveats = (!range.is_closed).then(|| r#""caveats":"never closed""#.to_owned());
        self.describe(&range.message, "CPU").text(&Vec::from_iter(payload.into_iter().chain(caveats)).join(","));
        match range.opening.kind {
            MarkerKind::MARK => self.draw_point("i", row, start, None),
            MarkerKind::PUSH if range.opening.domain == TextId::NONE => {
                self.draw(row, Span { start, end: range.end }, "", None)
            }
            // These need not nest with the thread's other ranges. A pushed one has no id, so its start serves.
            kind => {
                let id = if kind == MarkerKind::PUSH { start } else { range.opening.range };
                self.draw_point("b", row, start, Some(id))?;
                self.draw_point("e", row, range.end, Some(id))
            }
        }
    }

    fn record(&mut self, run: &Run, record: &Record<'_>) -> io::Result<()> {
        match record {
            Record::Submitted(it) => self.flows.iter_mut().for_each(|flows| flows.observe(&run.process, it)),
            Record::ApiCall(call) => {
                self.describe(run.process.text(call.function), "CPU").text(r#""cid":"#).number(call.correlation);
                write_values(&mut self.event, &run.arguments(call));
                let span = Span::new(call.start, call.end).unwrap_or(Span::instant(self.latest));
                let flows = self.flows.as_mut().map(|flows| flows.of_call(call.correlation));
                self.draw(Row { pid: CPU, tid: call.thread.into() }, span, "s", flows.into_iter().flatten())?;
            }
            Record::Warning(warning, message) => {
                self.note("Warning", warning.time, &[("warning", String::from_utf8_lossy(message).into_owned())])?;
            }
            _ => {}
        }
        Ok(())
    }

    fn dispatch(&mut self, run: &Run, dispatch: &Operation<'_>) -> io::Result<()> {
        let (process, submitted) = (&run.process, dispatch.submitted);
        let launch = self.launches.get(submitted, |out| write_launch(out, process, submitted, "gpu", self.basenames));
        launch.clone_into(&mut self.event);
        self.event.number(submitted.id).text(r#","cid":"#).number(submitted.correlation);
        if submitted.batch != 0 {
            write_values(&mut self.event, &timeline::exchange_facts(run, submitted));
        }
        if dispatch.caveats != Caveats::NONE {
            write_string(self.event.text(r#","caveats":"#), &names::caveats(dispatch.caveats));
        }
        let flow = self.flows.as_ref().and_then(|flows| flows.of_dispatch(submitted));
        let row = Row { pid: GPU, tid: u64::from(submitted.gpu) + 1 };
        self.draw_work(row, dispatch, flow)
    }

    fn unfinished(&mut self, run: &Run, submitted: &Submitted) -> io::Result<()> {
        self.event.clear();
        write_launch(&mut self.event, &run.process, submitted, "UNFINISHED", self.basenames);
        self.event.number(submitted.id);
        self.draw_point("i", Row { pid: GPU, tid: 0 }, self.latest, None)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report> {
        run.ranges.unclosed(self.latest).try_for_each(|range| self.range(&range))?;
        self.note("End", self.latest, &timeline::closing_facts(run))?;
        self.sink.finish().map(Report::of_files)
    }
}

#[inline]
fn start_event<'a>(out: &'a mut Vec<u8>, phase: &str, row: Row, time: u64) -> &'a mut Vec<u8> {
    out.text(",\n{\"ph\":\"").text(phase).text(r#"","pid":"#).number(row.pid).text(r#","tid":"#).number(row.tid);
    write_microseconds(out.text(r#","ts":"#), time)
}

#[inline]
fn write_microseconds(out: &mut Vec<u8>, nanoseconds: u64) -> &mut Vec<u8> {
    let digit = |place: u64| b'0' + (nanoseconds / place % 10) as u8;
    out.number(nanoseconds / 1000).bytes(&[b'.', digit(100), digit(10), digit(1)])
}

fn write_string<'a>(out: &'a mut Vec<u8>, text: &str) -> &'a mut Vec<u8> {
    // Writing to memory cannot fail.
    let _ = serde_json::to_writer(&mut *out, text);
    out
}

/// The name and category, and the opening of `args`.
fn write_identity<'a>(out: &'a mut Vec<u8>, name: &str, category: &str) -> &'a mut Vec<u8> {
    write_string(out.text(r#","name":"#), name).text(r#","cat":""#).text(category).text(r#"","args":{"#)
}

/// Everything up to the dispatch id.
fn write_launch(out: &mut Vec<u8>, process: &ProcessInfo, submitted: &Submitted, category: &str, basenames: bool) {
    let (kernel, label) = (&*process.kernel(submitted.kernel).full_name, process.text(submitted.label));
    let name = names::title(label, kernel, basenames);
    write_identity(out, name, category);
    if name != kernel {
        write_string(out.text(r#""kernel":"#), kernel).text(",");
    }
    out.text(r#""gpu":"#).number(submitted.gpu).text(r#","queue":"#).number(submitted.queue).text(r#","dispatch":"#);
}

/// Each with a comma before it.
#[inline]
fn write_values(out: &mut Vec<u8>, values: &[(&str, Value<'_>)]) {
    for (name, value) in values {
        match (write_string(out.text(","), name).text(":"), value) {
            (out, Value::Unsigned(_) | Value::Signed(_)) => out.text(&value.to_string()),
            (out, _) => write_string(out, &value.to_string()),
        };
    }
}

fn write_facts<'a>(out: &'a mut Vec<u8>, facts: &[(&str, String)]) -> &'a mut Vec<u8> {
    for (index, (name, value)) in facts.iter().enumerate() {
        write_string(write_string(out.text(if index == 0 { "" } else { "," }), name).text(":"), value);
    }
    out
}
