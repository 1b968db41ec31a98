//! The `cli` plugin's lines of `Label(value)` items, with rocprofv2's labels.

use std::io;

use rocprof_plugin_api::{Destination, Sink};
use rocprof_records::{ApiCall, Marker, Submitted};
use rocprof_run::{Operation, ProcessInfo, Run, Value, arguments_text};
use rocprof_settings::Domain;
use rocprof_text::terminal;

use super::style::{Style, activity_name, dispatch_name, has_xcc_index, properties};
use crate::launch_cache::LaunchCache;
use crate::text::Append;

pub struct Listing {
    basenames: bool,
    launches: LaunchCache,
}

impl Listing {
    pub fn new(basenames: bool) -> Self {
        Self { basenames, launches: LaunchCache::default() }
    }
}

/// Appends `text` so that it stays on one line, cannot steer a terminal and can be read back.
fn write_escaped<'a>(out: &'a mut Vec<u8>, text: &str) -> &'a mut Vec<u8> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'\\' && byte != b'"') {
        return out.text(text);
    }
    out.text(&terminal::escape(&text.replace('\\', "\\\\").replace('"', "\\\"")))
}

fn write_launch(out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Submitted, basenames: bool) {
    let place = [("GPU_ID", dispatch.gpu.into()), ("Queue_ID", dispatch.queue.into())];
    for (label, value) in place.into_iter().chain(properties(process, dispatch)) {
        out.text("), ").text(label).text("(").number(value);
    }
    let name = dispatch_name(process, dispatch, basenames);
    write_escaped(out.text("), Kernel_Name(\""), &name).text("\"), Begin_Timestamp(");
}

fn write_times(out: &mut Vec<u8>, start: u64, end: u64, correlation: u64) {
    out.text("), Start_Timestamp(").number(start).text("), End_Timestamp(").number(end);
    out.text("), Correlation_ID(").number(correlation).text(")\n");
}

impl Style for Listing {
    const PRINTS: bool = true;

    fn create(destination: &Destination, kind: &str) -> io::Result<Sink> {
        destination.trace(kind, "txt")
    }

    fn dispatch(&mut self, out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Operation<'_>) {
        let submitted = dispatch.submitted;
        let launch = self.launches.get(submitted, |out| write_launch(out, process, submitted, self.basenames));
        for row in 0..dispatch.rows {
            out.text("Dispatch_ID(").number(submitted.id).bytes(launch).number(dispatch.start);
            out.text("), End_Timestamp(").number(dispatch.end).text("), Correlation_ID(").number(submitted.correlation);
            if has_xcc_index(process) {
                out.text("), XCC_Index(").number(row);
            }
            for (column, &value) in process.counter_columns.iter().zip(dispatch.counter_row(row)) {
                write_escaped(out.text("), "), column).text("(").counter(value);
            }
            out.text(")\n");
        }
    }

    fn call(&mut self, out: &mut Vec<u8>, domain: &Domain, run: &Run, call: &ApiCall) {
        out.text("Domain(").text(domain.label).text("_DOMAIN), Function(");
        write_escaped(out, run.process.text(call.function));
        write_times(out, call.start, call.end, call.correlation);
        if domain.has_arguments(run.process.traced) {
            out.pop();
            write_escaped(out.text(", Arguments("), &arguments_text(&run.arguments(call))).text(")\n");
        }
    }

    fn collective(&self, out: &mut Vec<u8>, fields: &[(&str, Value<'_>)]) {
        out.text("Domain(COLLECTIVES_DOMAIN)");
        for (label, value) in fields.iter().filter(|(_, value)| *value != Value::Text("".into())) {
            write_escaped(out.text(", ").text(label).text("("), &value.to_string()).text(")");
        }
        out.push(b'\n');
    }

    fn activity(&self, out: &mut Vec<u8>, domain: &Domain, process: &ProcessInfo, operation: &Operation<'_>) {
        out.text("Domain(").text(domain.label).text("_DOMAIN), Operation_Name(");
        write_escaped(out, process.text(operation.submitted.operation));
        let kernel = activity_name(process, operation.submitted, self.basenames);
        if !kernel.is_empty() {
            write_escaped(out.text("), Kernel_Name("), &kernel);
        }
        write_times(out, operation.start, operation.end, operation.submitted.correlation);
    }

    fn marker(&self, out: &mut Vec<u8>, marker: &Marker, message: &str) {
        out.text("Domain(ROCTX_DOMAIN), Timestamp(").number(marker.time);
        out.text("), ROCTX_ID(").number(marker.range).text("), ");
        if !message.is_empty() {
            write_escaped(out.text("ROCTX_Message("), message).text(")");
        }
        out.push(b'\n');
    }
}
