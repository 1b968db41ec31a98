//! What the two spellings of the tables have in common.

use std::io;

use rocprof_plugin_api::{Destination, Sink};
use rocprof_records::{ApiCall, Marker, Submitted, Traced, volume};
use rocprof_run::{Operation, ProcessInfo, names};
use rocprof_settings::Domain;

/// How records are spelled.
pub trait Style: Send {
    /// Whether all domains share standard output, unless the user has named a destination.
    const PRINTS: bool;

    fn create(destination: &Destination, kind: &str) -> io::Result<Sink>;
    fn header(&self, _out: &mut Vec<u8>, _domain: &Domain, _process: &ProcessInfo) {}
    fn dispatch(&mut self, out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Operation<'_>);
    fn call(&self, out: &mut Vec<u8>, domain: &Domain, process: &ProcessInfo, call: &ApiCall);
    fn activity(&self, out: &mut Vec<u8>, domain: &Domain, process: &ProcessInfo, operation: &Operation<'_>);
    fn marker(&self, out: &mut Vec<u8>, marker: &Marker, message: &str);
}

/// Whether rows say which XCC they are about.
pub fn has_xcc_index(process: &ProcessInfo) -> bool {
    process.traced.has(Traced::INDIVIDUAL_XCC) && !process.counter_columns.is_empty()
}

/// The columns from the process's id to the wave size, each with its label in a listing.
pub fn properties(process: &ProcessInfo, dispatch: &Submitted) -> [(&'static str, u64); 10] {
    let kernel = process.kernel(dispatch.kernel).record;
    [
        ("Process_ID", process.pid.into()),
        ("Thread_ID", dispatch.thread.into()),
        ("Grid_Size", volume(dispatch.grid)),
        ("Workgroup_Size", volume(dispatch.workgroup)),
        ("LDS_Per_Workgroup", process.allocated_lds(dispatch).into()),
        ("Scratch_Per_Workitem", dispatch.scratch_bytes.into()),
        ("Arch_VGPR", kernel.arch_vgprs.into()),
        ("Accum_VGPR", kernel.accum_vgprs.into()),
        ("SGPR", kernel.sgprs.into()),
        ("Wave_Size", kernel.wave_size.into()),
    ]
}

pub fn dispatch_name(process: &ProcessInfo, dispatch: &Submitted, basenames: bool) -> String {
    names::labelled(process.text(dispatch.label), &process.kernel(dispatch.kernel).full_name, basenames)
}

/// Empty for other work than a kernel.
pub fn activity_name(process: &ProcessInfo, operation: &Submitted, basenames: bool) -> String {
    names::labelled(process.text(operation.label), process.kernel_of(operation), basenames)
}
