//! The `cli` plugin's lines of `Label(value)` items, with rocprofv2's labels.

use std::io;

use rocprof_plugin_api::{Dispatch, ProcessInfo, terminal};
use rocprof_records::{Activity, ApiCall, Marker};

use super::{Kind, Style, has_xcc_index};
use crate::launch_cache::LaunchCache;
use crate::text::Append;
use crate::{Destination, Sink, names};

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

fn write_launch(out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Dispatch<'_>, basenames: bool) {
    let (submitted, kernel) = (dispatch.submitted, &dispatch.kernel.record);
    for (label, value) in [
        ("GPU_ID", submitted.gpu.into()),
        ("Queue_ID", submitted.queue.into()),
        ("Process_ID", process.pid.into()),
        ("Thread_ID", submitted.thread.into()),
        ("Grid_Size", submitted.grid),
        ("Workgroup_Size", submitted.workgroup.into()),
        ("LDS_Per_Workgroup", submitted.lds_bytes.into()),
        ("Scratch_Per_Workitem", submitted.scratch_bytes.into()),
        ("Arch_VGPR", kernel.arch_vgprs.into()),
        ("Accum_VGPR", kernel.accum_vgprs.into()),
        ("SGPR", kernel.sgprs.into()),
        ("Wave_Size", kernel.wave_size.into()),
    ] {
        out.text("), ").text(label).text("(").number(value);
    }
    let name = names::of_dispatch(process, dispatch, basenames);
    write_escaped(out.text("), Kernel_Name(\""), &name).text("\"), Begin_Timestamp(");
}

fn write_times(out: &mut Vec<u8>, start: u64, end: u64, correlation: u64) {
    out.text("), Start_Timestamp(").number(start).text("), End_Timestamp(").number(end);
    out.text("), Correlation_ID(").number(correlation).text(")\n");
}

impl Style for Listing {
    const PLUGIN: &str = "cli";

    fn prints(destination: &Destination) -> bool {
        !destination.is_named()
    }

    fn create(destination: &Destination, kind: Kind) -> io::Result<Sink> {
        destination.trace(kind.file_name(), "txt")
    }

    fn header(&self, _: &mut Vec<u8>, _: Kind, _: &ProcessInfo) {}

    fn dispatch(&mut self, out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Dispatch<'_>) {
        let submitted = dispatch.submitted;
        let launch = self.launches.get(submitted, |out| write_launch(out, process, dispatch, self.basenames));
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

    fn call(&self, out: &mut Vec<u8>, process: &ProcessInfo, call: &ApiCall) {
        out.text("Domain(").text(Kind::of_call(call.api).domain()).text("), Function(");
        write_escaped(out, process.text(call.function));
        write_times(out, call.start, call.end, call.correlation);
    }

    fn activity(&self, out: &mut Vec<u8>, process: &ProcessInfo, activity: &Activity) {
        out.text("Domain(").text(Kind::of_activity(activity.api).domain()).text("), Operation_Name(");
        write_escaped(out, process.text(activity.operation));
        let kernel = names::of_activity(process, activity, self.basenames);
        if !kernel.is_empty() {
            write_escaped(out.text("), Kernel_Name("), &kernel);
        }
        write_times(out, activity.start, activity.end, activity.correlation);
    }

    fn marker(&self, out: &mut Vec<u8>, marker: &Marker, message: &str) {
        out.text("Domain(").text(Kind::Markers.domain()).text("), Timestamp(").number(marker.time);
        out.text("), ROCTX_ID(").number(marker.range).text("), ");
        if !message.is_empty() {
            write_escaped(out.text("ROCTX_Message("), message).text(")");
        }
        out.push(b'\n');
    }
}
