//! The `file` plugin's CSV, with rocprofv2's columns.

use std::io;

use rocprof_plugin_api::{Dispatch, ProcessInfo};
use rocprof_records::{Activity, ApiCall, Marker, Submitted};

use super::{Kind, Style, has_xcc_index};
use crate::launch_cache::LaunchCache;
use crate::text::Append;
use crate::{Destination, Sink, names};

const RESULTS_HEADER: &str = "Dispatch_ID,GPU_ID,Queue_ID,PID,TID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,\
    Scratch_Per_Workitem,Arch_VGPR,Accum_VGPR,SGPR,Wave_Size,Kernel_Name,Start_Timestamp,End_Timestamp,Correlation_ID";
const RESULTS_HEADER_V1: &str =
    "Index,KernelName,gpu-id,queue-id,queue-index,pid,tid,grd,wgr,lds,scr,arch_vgpr,accum_vgpr,sgpr,wave_size";

/// Appends `text` as a quoted field, following RFC 4180.
pub fn write_csv_text(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    for piece in text.split_inclusive('"') {
        out.text(piece).text(if piece.ends_with('"') { "\"" } else { "" });
    }
    out.push(b'"');
}

pub struct Csv {
    is_version_1: bool,
    basenames: bool,
    launches: LaunchCache,
}

impl Csv {
    pub fn new(version: u8, basenames: bool) -> Self {
        Self { is_version_1: version == 1, basenames, launches: LaunchCache::default() }
    }

    fn results_header(&self, out: &mut Vec<u8>, process: &ProcessInfo) {
        out.text(if self.is_version_1 { RESULTS_HEADER_V1 } else { RESULTS_HEADER });
        if !self.is_version_1 && has_xcc_index(process) {
            out.text(",XCC_Index");
        }
        for column in &process.counter_columns {
            out.push(b',');
            if column.contains([',', '"', '\n', '\r']) {
                write_csv_text(out, column)
            } else {
                out.extend(column.bytes())
            }
        }
        out.text(match (self.is_version_1, process.counter_columns.is_empty()) {
            (true, _) => ",DispatchNs,BeginNs,EndNs,CompleteNs\n\n",
            (false, false) => "\n\n",
            (false, true) => "\n",
        });
    }

    fn row(&mut self, out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Dispatch<'_>, row: usize) {
        let submitted = dispatch.submitted;
        let launch = self.launches.get(submitted, |out| {
            out.text(",").number(submitted.gpu).text(",").number(submitted.queue);
            write_properties(out, process, dispatch);
            write_csv_text(out.text(","), &names::of_dispatch(process, dispatch, self.basenames));
            out.push(b',');
        });
        out.number(submitted.id).bytes(launch).number(dispatch.start).text(",").number(dispatch.end);
        out.text(",").number(submitted.correlation);
        if has_xcc_index(process) {
            out.text(",").number(row);
        }
        write_counters(out, dispatch, row);
        out.push(b'\n');
    }

    fn row_v1(&mut self, out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Dispatch<'_>, row: usize) {
        let submitted = dispatch.submitted;
        let launch = self.launches.get(submitted, |out| {
            write_csv_text(out.text(","), &names::of_dispatch(process, dispatch, self.basenames));
            out.text(",").number(submitted.gpu).text(",").number(submitted.queue).text(",");
        });
        out.number(submitted.id).bytes(launch).number(submitted.queue_index);
        write_properties(out, process, dispatch);
        write_counters(out, dispatch, row);
        out.text(",0,").number(dispatch.start).text(",").number(dispatch.end).text(",0\n");
    }
}

fn write_properties(out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Dispatch<'_>) {
    let &Submitted { thread, grid, workgroup, lds_bytes, scratch_bytes, .. } = dispatch.submitted;
    let kernel = &dispatch.kernel.record;
    out.text(",").number(process.pid).text(",").number(thread).text(",").number(grid);
    for value in [workgroup, lds_bytes, scratch_bytes, kernel.arch_vgprs, kernel.accum_vgprs, kernel.sgprs] {
        out.text(",").number(value);
    }
    out.text(",").number(kernel.wave_size);
}

fn write_counters(out: &mut Vec<u8>, dispatch: &Dispatch<'_>, row: usize) {
    if !dispatch.counters.is_empty() {
        for &value in dispatch.counter_row(row) {
            out.text(",").counter(value);
        }
    }
}

fn write_times(out: &mut Vec<u8>, start: u64, end: u64, correlation: u64) {
    out.text(",").number(start).text(",").number(end).text(",").number(correlation).text("\n");
}

/// An absent value is an empty field, without quotes.
fn write_optional(out: &mut Vec<u8>, text: &str) {
    out.push(b',');
    if !text.is_empty() {
        write_csv_text(out, text);
    }
}

impl Style for Csv {
    const PLUGIN: &str = "file";

    fn prints(_: &Destination) -> bool {
        false
    }

    fn create(destination: &Destination, kind: Kind) -> io::Result<Sink> {
        destination.table(kind.file_name(), "csv")
    }

    fn header(&self, out: &mut Vec<u8>, kind: Kind, process: &ProcessInfo) {
        out.text(match kind {
            Kind::Results => return self.results_header(out, process),
            Kind::HipCalls | Kind::HsaCalls | Kind::CudaCalls => {
                "Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID\n\n"
            }
            Kind::HipActivity | Kind::CudaActivity => {
                "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp,Correlation_ID\n\n"
            }
            Kind::HsaActivity => "Domain,Operation,Start_Timestamp,Stop_Timestamp,Correlation_ID\n\n",
            Kind::Markers => "Domain,ROCTX_ID,Message,Timestamp\n\n",
        });
    }

    fn dispatch(&mut self, out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Dispatch<'_>) {
        for row in 0..dispatch.rows {
            if self.is_version_1 {
                self.row_v1(out, process, dispatch, row)
            } else {
                self.row(out, process, dispatch, row)
            }
        }
    }

    fn call(&self, out: &mut Vec<u8>, process: &ProcessInfo, call: &ApiCall) {
        write_csv_text(out.text(Kind::of_call(call.api).domain()).text(","), process.text(call.function));
        write_times(out, call.start, call.end, call.correlation);
    }

    fn activity(&self, out: &mut Vec<u8>, process: &ProcessInfo, activity: &Activity) {
        let kind = Kind::of_activity(activity.api);
        write_csv_text(out.text(kind.domain()).text(","), process.text(activity.operation));
        if kind != Kind::HsaActivity {
            write_optional(out, &names::of_activity(process, activity, self.basenames));
        }
        write_times(out, activity.start, activity.end, activity.correlation);
    }

    fn marker(&self, out: &mut Vec<u8>, marker: &Marker, message: &str) {
        write_optional(out.text(Kind::Markers.domain()).text(",").number(marker.range), message);
        out.text(",").number(marker.time).text("\n");
    }
}
