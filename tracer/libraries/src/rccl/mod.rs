//! `--rccl-trace`: RCCL's and NCCL's calls, however the program reaches them.
//!
//! The library launches the kernels of a group as the group ends, and those of any other call before it returns, on
//! the calling thread. Either is a batch, whose number the kernels take from that thread.
#![allow(unsafe_code)]

mod communicators;
mod functions;

use std::cell::{Cell, RefCell};
use std::mem::transmute;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use communicators::{Known, id_from, id_of_child};
use functions::{Action, FUNCTIONS, Function, RESULTS, Words};
use rocprof_recorder::guest::guard;
use rocprof_recorder::redirect::Interface;
use rocprof_recorder::{Recorder, context, now};
use rocprof_records::{Api, BatchEnd, Collective, Communicator, Pattern, Traced};
use rocprof_settings::visible_hip_devices;

use crate::call::{OpenCall, is_loaded, is_wanted};

const SUCCESS: u32 = 0;
const IN_PROGRESS: u32 = 7;
/// They follow the traced functions in the interface, so that we learn where they are.
const QUERIES: [&str; 3] = ["ncclCommUserRank", "ncclCommCount", "ncclCommCuDevice"];

static ORIGINALS: [AtomicUsize; FUNCTIONS.len() + QUERIES.len()] = [const { AtomicUsize::new(0) }; _];
static INTERFACE: Interface = Interface { files: &["librccl", "libnccl"], functions: entries, originals: &ORIGINALS };

thread_local! {
    /// The library builds some of its functions from others, which are then no calls of the program's.
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
    /// How many groups are open, and their batch once it has a collective.
    static GROUP: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
    /// The communicators that are being split off in the open group: where each will be written, and its id.
    static DERIVED: RefCell<Vec<(u64, u64)>> = const { RefCell::new(Vec::new()) };
}

/// Called by our constructor.
pub fn watch() {
    if is_wanted(Traced::RCCL_API) {
        INTERFACE.watch();
    }
}

/// At the exit, says so if calls may have passed us by.
pub fn explain_absence() {
    let Some(recorder) = rocprof_recorder::get().filter(|_| is_wanted(Traced::RCCL_API)) else { return };
    for path in INTERFACE.missed() {
        let why = "only one copy of the library can be, and its symbols must be writable";
        recorder.warn(&format!("the calls of {} were not traced: {why}", path.display()));
    }
    // Wider flags include this one, and most programs have no use for it.
    let is_alone = !recorder.settings.explains && recorder.settings.rocprofv3.is_none();
    if is_alone && ORIGINALS[0].load(Acquire) == 0 {
        recorder
            .warn("no collective was traced: the process loaded no librccl or libnccl, and a static one is not seen");
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct UniqueId([u64; 16]);

fn entries() -> Vec<(&'static str, usize)> {
    macro_rules! addresses {
        ($($function:ident: $($index:literal)*;)*) => { [$($($function::<$index> as *const () as usize,)*)*] };
    }
    let addresses: [usize; FUNCTIONS.len() + QUERIES.len()] = addresses! {
        entry_with_id: 0 1;
        entry: 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35;
        query: 36 37 38;
    };
    FUNCTIONS.iter().map(|function| function.name).chain(QUERIES).zip(addresses).collect()
}

/// These functions take at most nine integers or pointers. In the C calling convention a function may ignore arguments.
#[rustfmt::skip]
unsafe extern "C-unwind" fn entry<const INDEX: usize>(
    a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64, i: u64,
) -> u32 {
    type Entry = unsafe extern "C-unwind" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64) -> u32;
    // SAFETY: we stand in front of a function only once its address is stored, and the arguments are the program's.
    let mut call = || unsafe { transmute::<usize, Entry>(ORIGINALS[INDEX].load(Acquire))(a, b, c, d, e, f, g, h, i) };
    trace(&FUNCTIONS[INDEX], &[a, b, c, d, e, f, g, h, i], None, &mut call)
}

/// The id is on the stack wherever it stands among the parameters, and the others are in registers.
unsafe extern "C-unwind" fn entry_with_id<const INDEX: usize>(a: u64, b: u64, id: UniqueId, c: u64, d: u64) -> u32 {
    type Entry = unsafe extern "C-unwind" fn(u64, u64, UniqueId, u64, u64) -> u32;
    // SAFETY: as above.
    let mut call = || unsafe { transmute::<usize, Entry>(ORIGINALS[INDEX].load(Acquire))(a, b, id, c, d) };
    trace(&FUNCTIONS[INDEX], &[a, b, c, d, 0, 0, 0, 0, 0], Some(&id), &mut call)
}

unsafe extern "C-unwind" fn query<const INDEX: usize>(communicator: u64, answer: *mut u32) -> u32 {
    type Query = unsafe extern "C-unwind" fn(u64, *mut u32) -> u32;
    // SAFETY: as above.
    unsafe {
        transmute::<usize, Option<Query>>(ORIGINALS[INDEX].load(Acquire)).map_or(!0, |it| it(communicator, answer))
    }
}

/// The rank, the number of ranks and the GPU's ordinal. Only for a communicator that is in use, and so is ready.
fn ask(handle: u64) -> Option<[u32; 3]> {
    let mut answers = [0; 3];
    let queries = [query::<36>, query::<37>, query::<38>];
    // SAFETY: the library is about to use the same handle, or has just made it.
    let mut results = queries.into_iter().zip(&mut answers).map(|(query, answer)| unsafe { query(handle, answer) });
    (handle != 0 && results.all(|result| result == SUCCESS)).then_some(())?;
    // HIP can hide and reorder the GPUs that HSA shows. CUDA's numbers are ours already.
    let ordinal =
        visible_hip_devices().get(answers[2] as usize).copied().flatten().filter(|_| !is_loaded(&["libcuda.so"]));
    Some([answers[0], answers[1], ordinal.unwrap_or(answers[2])])
}

/// What a call's exit needs to know of its entry.
struct Entered {
    recorder: &'static Recorder,
    /// `None` while recording is paused.
    call: Option<OpenCall>,
    /// The batch that it launches, or 0.
    batch: u32,
    communicator: Option<Communicator>,
    bytes: u64,
}

#[inline(never)]
fn trace(function: &Function, words: &Words, id: Option<&UniqueId>, call: &mut dyn FnMut() -> u32) -> u32 {
    if IS_IN_CALL.replace(true) {
        return call();
    }
    let entered = guard(|| Some(enter(rocprof_recorder::start()?, function, words, id))).flatten();
    let result = call();
    guard(|| entered.map(|entered| exit(entered, function, words, id, result)));
    IS_IN_CALL.set(false);
    result
}

fn enter(recorder: &'static Recorder, function: &Function, words: &Words, id: Option<&UniqueId>) -> Entered {
    static BATCHES: AtomicU32 = AtomicU32::new(0);
    let has_stack = recorder.settings.trace.has(Traced::STACKS) && function.action != Action::GroupStart;
    let (call, (depth, mut batch)) = (OpenCall::begin(recorder, has_stack), GROUP.get());
    let (handle, mut bytes) = (function.argument(words, "comm").unwrap_or(0), 0);
    let joined = joined(function, words, id);
    let entry = match function.action {
        Action::Exchange(it) => Some(it).zip(communicators::enter(recorder, handle, it.involves_all(), || ask(handle))),
        _ => joined.map(|record| (Pattern::JOIN, Known::new(record))),
    };
    if let Some((pattern, known)) = entry
        && let Some(OpenCall { correlation, start: time, stack, .. }) = call
    {
        batch = if batch == 0 { BATCHES.fetch_add(1, Relaxed).wrapping_add(1) } else { batch };
        let collective = describe(recorder, function, words, pattern, known);
        recorder.publish(&Collective { time, correlation, stack, batch, ..collective }, &[]);
        bytes = collective.bytes;
    }
    let depth = match function.action {
        Action::GroupStart => depth + 1,
        Action::GroupEnd | Action::GroupDiscard => depth.saturating_sub(1),
        _ => depth,
    };
    let (kept, launched) = if depth == 0 { (0, batch) } else { (batch, 0) };
    GROUP.set((depth, kept));
    context::update(|context| context.batch = if joined.is_some() { 0 } else { launched });
    let communicator = communicators::find(handle).map(|known| known.record);
    if function.action == Action::Destroy {
        communicators::forget(handle);
    }
    Entered { recorder, call, batch: launched, communicator, bytes }
}

/// The communicator that a call is to join, if it is named by an id.
fn joined(function: &Function, words: &Words, given: Option<&UniqueId>) -> Option<Communicator> {
    let int = |name| function.argument(words, name).unwrap_or(0) as u32;
    let id = match function.action {
        Action::Init => *given?,
        Action::InitScalable if int("nId") as i32 > 0 => {
            let list = NonNull::new(function.argument(words, "commIds")? as *mut UniqueId)?;
            // SAFETY: the list has this many ids, as the call demands.
            unsafe { list.read_unaligned() }
        }
        _ => return None,
    };
    Some(Communicator { id: id_from(&id.0), rank: int("rank"), ranks: int("nranks") })
}

fn describe(recorder: &Recorder, function: &Function, words: &Words, pattern: Pattern, known: Known) -> Collective {
    let (argument, (data_type, size)) = (|name| function.argument(words, name), function.data_type(words));
    let (ranks, counts) = (u64::from(known.record.ranks), argument("sendcounts").unwrap_or(0) as *const u64);
    // SAFETY: the call takes a count for each rank, and is about to read them.
    let each = (0..ranks as usize).take_while(|_| !counts.is_null()).map(|rank| unsafe { *counts.add(rank) });
    let count = argument("count").unwrap_or_else(|| each.fold(0, u64::saturating_add));
    let is_for_each_rank = counts.is_null()
        && [Pattern::ALL_GATHER, Pattern::REDUCE_SCATTER, Pattern::ALL_TO_ALL, Pattern::GATHER, Pattern::SCATTER]
            .contains(&pattern);
    Collective {
        communicator: known.record,
        sequence: if pattern.involves_all() { known.sequence } else { 0 },
        count,
        bytes: count.saturating_mul(size).saturating_mul(if is_for_each_rank { ranks } else { 1 }),
        pattern,
        function: recorder.text(function.name),
        data_type: recorder.text(data_type),
        peer_plus_one: argument("root").or(argument("peer")).map_or(0, |peer| (peer as u32).wrapping_add(1)),
        gpu_ordinal: known.gpu_ordinal.unwrap_or(0),
        ..Collective::default()
    }
}

fn exit(entered: Entered, function: &Function, words: &Words, id: Option<&UniqueId>, result: u32) {
    let Entered { recorder, call, batch, communicator, bytes } = entered;
    context::update(|context| context.batch = 0);
    if batch != 0 {
        recorder.publish(&BatchEnd { batch, result }, &[]);
        if result == IN_PROGRESS {
            recorder.warn("a non-blocking communicator launches from its own thread, so its collectives lack kernels");
        }
    }
    let made = [SUCCESS, IN_PROGRESS].contains(&result).then(|| adopt(recorder, function, words, id)).flatten();
    if GROUP.get().0 == 0 {
        adopt_derived(recorder, result);
    }
    let Some(call) = call else { return };
    call.end(recorder, Api::RCCL, function.name, |values| {
        function.describe(words, values);
        match (made, communicator) {
            (Some(id), _) => values.address("communicator", id),
            (None, Some(Communicator { id, rank, ranks: ranks @ 1.. })) => {
                values.address("communicator", id).unsigned("rank", rank.into()).unsigned("nranks", ranks.into())
            }
            _ => values,
        }
        .named("result", &RESULTS, result as i32);
        bytes
    });
}

/// Notes the communicators that a call has made or begun to make. Returns their id, if they have no parent.
fn adopt(recorder: &Recorder, function: &Function, words: &Words, given: Option<&UniqueId>) -> Option<u64> {
    let argument = |name| function.argument(words, name);
    let (handles, int) = (argument("newcomm")? as *const u64, |name| argument(name).unwrap_or(0) as u32);
    let (id, first, count, ranks) = match function.action {
        Action::Init | Action::InitScalable => {
            joined(function, words, given).map(|it| (it.id, it.rank, 1, it.ranks))?
        }
        Action::InitAll => (id_from(&[std::process::id().into(), now()]), 0, int("ndev"), int("ndev")),
        _ => {
            let id = id_of_child(argument("comm")?, int("color").into());
            DERIVED.with_borrow_mut(|derived| derived.push((handles as u64, id)));
            return None;
        }
    };
    for index in 0..count {
        let record = Communicator { id, rank: first + index, ranks };
        // SAFETY: the call has written this many handles.
        communicators::add(unsafe { *handles.add(index as usize) }, record);
        recorder.define(&record, &[]);
    }
    Some(id)
}

/// A split's handle is written as its group ends. One that is still in progress may have none yet.
fn adopt_derived(recorder: &Recorder, result: u32) {
    for (place, id) in DERIVED.try_with(RefCell::take).unwrap_or_default() {
        // SAFETY: the program has told the library to write there by the end of the group, which is now.
        let Some(&handle @ 1..) = (unsafe { (place as *const u64).as_ref() }) else { continue };
        let [rank, ranks, _] = (result == SUCCESS).then(|| ask(handle)).flatten().unwrap_or_default();
        communicators::add(handle, Communicator { id, rank, ranks });
        (ranks > 0).then(|| recorder.define(&Communicator { id, rank, ranks }, &[]));
    }
}
