//! `hipRegisterTracerCallback`, the interface of ROCm 5.3 and later: one callback for calls and activity.
#![allow(unsafe_code)]

use std::ffi::c_int;

use rocprof_recorder::guest::guard;

use super::activity::Report;
use super::functions::Arguments;
use super::{Hip, call, hip, layout, slot};

const ACTIVITY_DOMAIN: u32 = 2;
const API_DOMAIN: u32 = 3;
const ACCEPT: c_int = 0;
const DECLINE: c_int = -1;

/// In place of an activity record: HIP asks whether we want such records.
const QUERY: usize = 0;
/// In place of an activity record: HIP promises that one will follow.
const PROMISE: usize = 1;

type Callback = unsafe extern "C" fn(u32, u32, *mut u64) -> c_int;

pub fn register(hip: &Hip) -> Option<()> {
    // SAFETY: that is its type.
    let register = unsafe { hip.library.function::<extern "C" fn(Callback)>(c"hipRegisterTracerCallback") }?;
    slot::take(hip, on_event as Callback as usize, || register(on_event));
    Some(())
}

unsafe extern "C" fn on_event(domain: u32, operation: u32, data: *mut u64) -> c_int {
    // SAFETY: `data` is what HIP passes for the domain.
    let accepted = guard(|| unsafe {
        match domain {
            API_DOMAIN if !data.is_null() => {
                layout::answer_probe(data).unwrap_or_else(|| on_call(operation, data).is_some())
            }
            ACTIVITY_DOMAIN => on_activity(operation, data.cast()).is_some(),
            _ => false,
        }
    });
    if accepted == Some(true) { ACCEPT } else { DECLINE }
}

/// `data` is an unwritten `hip_api_trace_data_t`. HIP fills in the arguments only if we set an entry function.
unsafe fn on_call(id: u32, data: *mut u64) -> Option<()> {
    let (hip, function) = call::wanted(id)?;
    let entry_word = layout::entry_word(hip)?;
    let needs_arguments = call::needs_arguments(function);
    let ticket = hip.activity.as_ref().map_or(0, |reports| reports.next_ticket());
    let phases: [Option<layout::Phase>; 2] = [needs_arguments.then_some(on_entry), Some(on_exit)];
    // SAFETY: the correlation id comes first, and `entry_word` found the two functions.
    unsafe {
        data.write(ticket);
        data.add(entry_word).cast::<[Option<layout::Phase>; 2]>().write(phases);
        if !needs_arguments {
            on_entry(id, data);
        }
    }
    Some(())
}

unsafe extern "C" fn on_entry(id: u32, data: *mut u64) {
    // SAFETY: `data` is that of `on_call`, with its arguments if they are needed.
    guard(|| unsafe {
        let (hip, function) = call::wanted(id)?;
        let origin = call::enter(hip, function, Arguments::of(data));
        hip.activity.as_ref().map(|reports| reports.remember(data.read(), origin))
    });
}

unsafe extern "C" fn on_exit(_id: u32, data: *mut u64) {
    // SAFETY: `data` is that of `on_entry`.
    guard(|| unsafe { call::exit(Arguments::of(data)) });
}

unsafe fn on_activity(kind: u32, report: *const Report) -> Option<()> {
    let hip = hip()?;
    let reports = hip.activity.as_ref()?;
    match report as usize {
        QUERY if kind == 0 && rocprof_recorder::context::current().api != rocprof_records::Api::NONE => return None,
        QUERY => {}
        PROMISE => reports.expect(),
        // SAFETY: anything else is a record.
        _ => unsafe { reports.publish(hip, &*report) },
    }
    Some(())
}
