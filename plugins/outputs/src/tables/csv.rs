//! The `file` plugin's CSV, with rocprofv2's columns.

use std::io;

use rocprof_plugin_api::{Destination, Sink};
use rocprof_records::{Api, ApiCall, Marker};
use rocprof_run::{Operation, ProcessInfo, Run, Value, arguments_text};
use rocprof_settings::{Domain, Rows};

use super::style::{COLLECTIVE_COLUMNS, Style, activity_name, dispatch_name, has_xcc_index, properties};
use crate::launch_cache::LaunchCache;
use crate::text::Append;

const RESULTS_HEADER: &str = "Dispatch_ID,GPU_ID,Queue_ID,PID,TID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup,\
    Scratch_Per_Workitem,Arch_VGPR,Accum_VGPR,SGPR,Wave_Size,Kernel_Name,Start_Timestamp,End_Timestamp,Correlation_ID";
const RESULTS_HEADER_V1: &str =
    "Index,KernelName,gpu-id,queue-id,queue-index,pid,tid,grd,wgr,lds,scr,arch_vgpr,accum_vgpr,sgpr,wave_size";

pub struct Csv {
    is_version_1: bool,
    basenames: bool,
    launches: LaunchCache,
    functions: LaunchCache<1>,
}

impl Csv {
    pub fn new(version: u8, basenames: bool) -> Self {
        Self {
            is_version_1: version == 1,
            basenames,
            launches: LaunchCache::default(),
            functions: LaunchCache::default(),
        }
    }

    fn results_header(&self, out: &mut Vec<u8>, process: &ProcessInfo) {
        out.text(if self.is_version_1 { RESULTS_HEADER_V1 } else { RESULTS_HEADER });
        out.text(if !self.is_version_1 && has_xcc_index(process) { ",XCC_Index" } else { "" });
        for column in &process.counter_columns {
            let write = if column.contains([',', '"', '\n', '\r']) { Vec::quoted } else { Vec::text };
            write(out.text(","), column);
        }
        out.text(match (self.is_version_1, process.counter_columns.is_empty()) {
            (true, _) => ",DispatchNs,BeginNs,EndNs,CompleteNs\n\n",
            (false, false) => "\n\n",
            (false, true) => "\n",
        });
    }

    fn row(&mut self, out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Operation<'_>, row: usize) {
        let submitted = dispatch.submitted;
        let launch = self.launches.get(submitted, |out| {
            out.text(",").number(submitted.gpu).text(",").number(submitted.queue);
            write_properties(out, process, dispatch);
            out.text(",").quoted(&dispatch_name(process, submitted, self.basenames)).text(",");
        });
        out.number(submitted.id).bytes(launch).number(dispatch.start).text(",").number(dispatch.end);
        out.text(",").number(submitted.correlation);
        if has_xcc_index(process) {
            out.text(",").number(row);
        }
        write_counters(out, dispatch, row);
        out.push(b'\n');
    }

    fn row_v1(&mut self, out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Operation<'_>, row: usize) {
        let submitted = dispatch.submitted;
        let launch = self.launches.get(submitted, |out| {
            out.text(",").quoted(&dispatch_name(process, submitted, self.basenames));
            out.text(",").number(submitted.gpu).text(",").number(submitted.queue).text(",");
        });
        out.number(submitted.id).bytes(launch).number(submitted.queue_index);
        write_properties(out, process, dispatch);
        write_counters(out, dispatch, row);
        out.text(",0,").number(dispatch.start).text(",").number(dispatch.end).text(",0\n");
    }
}

fn write_properties(out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Operation<'_>) {
    properties(process, dispatch.submitted).into_iter().for_each(|(_, value)| _ = out.text(",").number(value));
}

fn write_counters(out: &mut Vec<u8>, dispatch: &Operation<'_>, row: usize) {
    if !dispatch.counters.is_empty() {
        dispatch.counter_row(row).iter().for_each(|&value| _ = out.text(",").counter(value));
    }
}

fn write_times(out: &mut Vec<u8>, start: u64, end: u64, correlation: u64) {
    out.text(",").number(start).text(",").number(end).text(",").number(correlation).text("\n");
}

/// An absent value is an empty field, without quotes.
fn write_optional(out: &mut Vec<u8>, text: &str) {
    out.push(b',');
    if !text.is_empty() {
        out.quoted(text);
    }
}

impl Style for Csv {
    const PRINTS: bool = false;

    fn create(destination: &Destination, kind: &str) -> io::Result<Sink> {
        destination.table(kind, "csv")
    }

    fn header(&self, out: &mut Vec<u8>, domain: &Domain, process: &ProcessInfo) {
        out.text(match domain.rows {
            Rows::Kernels | Rows::None => return self.results_header(out, process),
            Rows::Collectives => return out.extend((COLLECTIVE_COLUMNS.join(",") + "\n").bytes()),
            Rows::Calls(_) if domain.has_arguments(process.traced) => {
                "Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID,Arguments\n\n"
            }
            Rows::Calls(_) => "Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID\n\n",
            Rows::Operations(Api::HSA) => "Domain,Operation,Start_Timestamp,Stop_Timestamp,Correlation_ID\n\n",
            Rows::Operations(_) => "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp,Correlation_ID\n\n",
            Rows::Markers => "Domain,ROCTX_ID,Message,Timestamp\n\n",
        });
    }

    fn dispatch(&mut self, out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Operation<'_>) {
        for row in 0..dispatch.rows {
            if self.is_version_1 {
                self.row_v1(out, process, dispatch, row)
            } else {
                self.row(out, process, dispatch, row)
            }
        }
    }

    fn call(&mut self, out: &mut Vec<u8>, domain: &Domain, run: &Run, call: &ApiCall) {
        let name =
            |out: &mut Vec<u8>| _ = out.text(domain.label).text("_DOMAIN,").quoted(run.process.text(call.function));
        out.bytes(self.functions.get_by([u64::from(call.api.0) << 32 | u64::from(call.function.0)], name));
        write_times(out, call.start, call.end, call.correlation);
        if domain.has_arguments(run.process.traced) {
            out.pop();
            write_optional(out, &arguments_text(&run.arguments(call)));
            out.push(b'\n');
        }
    }

    fn collective(&self, out: &mut Vec<u8>, fields: &[(&str, Value<'_>)]) {
        for (index, (_, value)) in fields.iter().enumerate() {
            match (out.text(if index == 0 { "" } else { "," }), value) {
                (out, Value::Text(text)) if !text.is_empty() => out.quoted(text),
                (out, _) => out.text(&value.to_string()),
            };
        }
        out.push(b'\n');
    }

    fn activity(&self, out: &mut Vec<u8>, domain: &Domain, process: &ProcessInfo, operation: &Operation<'_>) {
        let submitted = operation.submitted;
        out.text(domain.label).text("_DOMAIN,").quoted(process.text(submitted.operation));
        if submitted.api != Api::HSA {
            write_optional(out, &activity_name(process, submitted, self.basenames));
        }
        write_times(out, operation.start, operation.end, submitted.correlation);
    }

    fn marker(&self, out: &mut Vec<u8>, marker: &Marker, message: &str) {
        write_optional(out.text("ROCTX_DOMAIN,").number(marker.range), message);
        out.text(",").number(marker.time).text("\n");
    }
}
