//! `--ompt-trace`: target regions, and the transfers and launches in them, through OpenMP 5.1's interface for tools.
//!
//! Each is a call. Its times are those of the host, which may only have queued the work.
#![allow(unsafe_code)]

mod source;

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use rocprof_recorder::Values;
use rocprof_recorder::guest::guard;
use rocprof_recorder::library::next_function;
use rocprof_records::{Api, Traced};
use source::Source;

use crate::call::{OpenCall, is_loaded, is_wanted};

/// `ompt_callback_target_emi`, `ompt_callback_target_data_op_emi` and `ompt_callback_target_submit_emi`.
const EVENTS: [c_int; 3] = [33, 34, 35];
/// `ompt_set_sometimes`. Lower answers mean that a callback will never be made.
const SOMETIMES: c_int = 3;
/// The bits of an `ompt_scope_endpoint_t`.
const BEGIN: c_int = 1;
const END: c_int = 2;
/// The bit of an `ompt_target_t` for `nowait`, and that of an `ompt_target_data_op_t` for `_async`.
const NOWAIT: c_int = 8;
const ASYNC: c_int = 16;

/// By `ompt_target_t` and by `ompt_target_data_op_t`, without those bits. The first is for any other value.
const REGIONS: [&str; 5] =
    ["omp_target_region", "omp_target", "omp_target_enter_data", "omp_target_exit_data", "omp_target_update"];
const DATA_OPERATIONS: [&str; 7] = [
    "omp_target_data_op",
    "omp_target_data_alloc",
    "omp_target_data_transfer_to_device",
    "omp_target_data_transfer_from_device",
    "omp_target_data_delete",
    "omp_target_data_associate",
    "omp_target_data_disassociate",
];

type Lookup = unsafe extern "C" fn(*const c_char) -> Option<unsafe extern "C" fn(c_int, *const c_void) -> c_int>;
type Address = *const c_void;

/// `ompt_start_tool_result_t`.
#[repr(C)]
pub struct Tool {
    initialize: unsafe extern "C" fn(Lookup, c_int, Address) -> c_int,
    finalize: extern "C" fn(Address),
    data: AtomicU64,
}

/// Set once a runtime has asked for a tool: whether it took ours, or else why not.
static OUTCOME: OnceLock<Result<(), &str>> = OnceLock::new();

thread_local! {
    /// What has begun and not ended. A region and what it holds are on one thread.
    static OPEN: RefCell<Vec<Open>> = const { RefCell::new(Vec::new()) };
}

struct Open {
    event: c_int,
    /// `None` while recording is paused.
    call: Option<OpenCall>,
    /// Without one, the call has a stack.
    source: Option<Source>,
}

/// Called by our constructor.
pub fn watch() {
    if is_wanted(Traced::OMPT) {
        source::INTERFACE.watch();
    }
}

/// `ompt_start_tool`. A tool that is linked into the program gets the runtime, as it would without us.
///
/// # Safety
/// The arguments must be those of that function.
pub unsafe fn start_tool(version: c_uint, runtime: *const c_char) -> *mut Tool {
    static OURS: Tool = Tool { initialize, finalize, data: AtomicU64::new(0) };
    type Start = unsafe extern "C" fn(c_uint, *const c_char) -> *mut Tool;
    // SAFETY: that is the function's type, and the arguments are the runtime's.
    let theirs = unsafe {
        let next = guard(|| next_function::<Start>(c"ompt_start_tool")).flatten();
        next.map_or(std::ptr::null_mut(), |start| start(version, runtime))
    };
    if guard(|| is_wanted(Traced::OMPT)) != Some(true) {
        return theirs;
    }
    if !theirs.is_null() {
        let _ = OUTCOME.set(Err("the runtime takes one tool, and the program has its own"));
        return theirs;
    }
    (&raw const OURS).cast_mut()
}

/// At the exit of a process that used a GPU, says why its regions are missing.
pub fn explain_absence() {
    let Some(recorder) = rocprof_recorder::get().filter(|_| is_wanted(Traced::OMPT)) else { return };
    let why = match OUTCOME.get() {
        Some(Ok(())) if std::env::var_os("OMP_TOOL_LIBRARIES").is_some_and(|list| !list.is_empty()) => {
            return recorder.warn("OpenMP takes one tool, so with --ompt-trace it did not load OMP_TOOL_LIBRARIES");
        }
        Some(Ok(())) => return,
        Some(Err(why)) => why,
        None if is_loaded(&["libomp.", "libomp-", "libiomp"]) => {
            "the runtime started no tool; it was not used, lacks OMPT, or has OMP_TOOL=disabled"
        }
        None if is_loaded(&["libgomp"]) => {
            "GCC's runtime, libgomp, has no OMPT. Build with clang or amdclang, or see its copies with --hsa-trace"
        }
        None => "the process has no OpenMP runtime with OMPT",
    };
    recorder.warn(&format!("no OpenMP region was traced: {why}"));
}

unsafe extern "C" fn initialize(lookup: Lookup, _host_device: c_int, _data: Address) -> c_int {
    const SET_CALLBACK: &CStr = c"ompt_set_callback";
    let callbacks = [on_region as Address, on_data as Address, on_launch as Address];
    // SAFETY: that function has this type, and each callback has that of its event.
    let is_set = unsafe {
        lookup(SET_CALLBACK.as_ptr())
            .is_some_and(|set| EVENTS.into_iter().zip(callbacks).all(|(event, call)| set(event, call) >= SOMETIMES))
    };
    let _ = OUTCOME.set(if is_set { Ok(()) } else { Err("the runtime does not report them; LLVM's does from 17 on") });
    is_set.into()
}

extern "C" fn finalize(_data: Address) {}

extern "C" fn on_region(kind: c_int, endpoint: c_int, device: c_int, _: Address, _: Address, _: Address, _: Address) {
    let name = REGIONS.get((kind & !NOWAIT) as usize).unwrap_or(&REGIONS[0]);
    follow(EVENTS[0], endpoint, name, |values| {
        values.signed("device_num", device);
        (kind & NOWAIT != 0).then(|| values.unsigned("nowait", 1));
        0
    });
}

extern "C" fn on_data(
    endpoint: c_int,
    _task: Address,
    _region: Address,
    _id: Address,
    kind: c_int,
    source: u64,
    source_device: c_int,
    destination: u64,
    destination_device: c_int,
    bytes: u64,
    _code: Address,
) {
    let name = DATA_OPERATIONS.get((kind & !ASYNC) as usize).unwrap_or(&DATA_OPERATIONS[0]);
    // LLVM 21 reports no end for these two.
    let endpoint = match (name.ends_with("associate"), endpoint) {
        (true, END) => return,
        (true, _) => BEGIN | END,
        (false, _) => endpoint,
    };
    follow(EVENTS[1], endpoint, name, |values| {
        values.unsigned("bytes", bytes).address("src_addr", source).signed("src_device_num", source_device);
        values.address("dest_addr", destination).signed("dest_device_num", destination_device);
        bytes
    });
}

extern "C" fn on_launch(endpoint: c_int, _region: Address, _id: Address, teams: c_uint) {
    follow(EVENTS[2], endpoint, "omp_target_submit", |values| {
        values.unsigned("requested_num_teams", teams.into());
        0
    });
}

fn follow(event: c_int, endpoint: c_int, name: &str, describe: impl FnOnce(&mut Values<'_>) -> u64) {
    guard(|| {
        let recorder = rocprof_recorder::start()?;
        if endpoint & BEGIN != 0 {
            let of_region = OPEN.try_with(|open| open.borrow().last()?.source).ok()?;
            let source = if event == EVENTS[0] { Source::take() } else { of_region };
            let call = OpenCall::begin(recorder, source.is_none());
            OPEN.with_borrow_mut(|open| open.push(Open { event, call, source }));
        }
        let ended = OPEN.try_with(|open| open.borrow_mut().pop_if(|it| endpoint & END != 0 && it.event == event));
        let Open { call, source, .. } = ended.ok()??;
        call?.end(recorder, Api::OMPT, name, |values| {
            let bytes = describe(values);
            source.inspect(|source| source.describe(values));
            bytes
        });
        Some(())
    });
}
