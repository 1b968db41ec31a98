//! What the two spellings of the tables have in common.

use std::io;

use rocprof_plugin_api::{Destination, Sink};
use rocprof_records::{ApiCall, Collective, Communicator, Marker, Submitted, Traced, volume};
use rocprof_run::{Operation, ProcessInfo, Run, Value, names};
use rocprof_settings::Domain;

/// How records are spelled.
pub trait Style: Send {
    /// Whether all domains share standard output, unless the user has named a destination.
    const PRINTS: bool;

    fn create(destination: &Destination, kind: &str) -> io::Result<Sink>;
    fn header(&self, _out: &mut Vec<u8>, _domain: &Domain, _process: &ProcessInfo) {}
    fn dispatch(&mut self, out: &mut Vec<u8>, process: &ProcessInfo, dispatch: &Operation<'_>);
    fn call(&mut self, out: &mut Vec<u8>, domain: &Domain, run: &Run, call: &ApiCall);
    fn collective(&self, out: &mut Vec<u8>, fields: &[(&str, Value<'_>)]);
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

/// The columns of the table of collectives.
#[rustfmt::skip]
pub const COLLECTIVE_COLUMNS: [&str; 14] = [
    "Function", "Communicator", "Rank", "Ranks", "Sequence", "Count", "Type", "Peer", "Bytes", "Correlation_ID",
    "Dispatch_ID", "GPU_ID", "Start_Timestamp", "End_Timestamp",
];

/// A row of that table. What does not apply is an empty text.
pub fn collective_fields<'a>(
    process: &'a ProcessInfo,
    call: &Collective,
    kernel: &Operation<'_>,
) -> Vec<(&'static str, Value<'a>)> {
    let (text, number) = (|id| Value::Text(process.text(id).into()), Value::Unsigned);
    let optional = |value: Option<u64>| value.map_or(Value::Text("".into()), number);
    let Communicator { id, rank, ranks } = call.communicator;
    let place = [text(call.function), Value::Address(id), number(rank.into()), number(ranks.into())];
    let (sequence, peer) = (Some(call.sequence).filter(|&it| it != 0), u64::from(call.peer_plus_one).checked_sub(1));
    let what = [optional(sequence), number(call.count), text(call.data_type), optional(peer), number(call.bytes)];
    let ran = [call.correlation, kernel.submitted.id, kernel.submitted.gpu.into(), kernel.start, kernel.end];
    COLLECTIVE_COLUMNS.into_iter().zip(place.into_iter().chain(what).chain(ran.map(number))).collect()
}

pub fn dispatch_name(process: &ProcessInfo, dispatch: &Submitted, basenames: bool) -> String {
    names::labelled(process.text(dispatch.label), &process.kernel(dispatch.kernel).full_name, basenames)
}

/// Empty for other work than a kernel.
pub fn activity_name(process: &ProcessInfo, operation: &Submitted, basenames: bool) -> String {
    names::labelled(process.text(operation.label), process.kernel_of(operation), basenames)
}
