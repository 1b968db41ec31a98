//! The interface of ROCm 5.2: two callbacks for each function, and two more for activity.
#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::ptr;

use rocprof_recorder::guest::guard;

use super::activity::{Origin, Report};
use super::functions::Arguments;
use super::{Hip, call, hip, slot};

const ACTIVITY_KINDS: u32 = 3;
/// Passed back to `provide_storage` as a call ends.
const ENDING: usize = 1;

type OnCall = unsafe extern "C" fn(u32, u32, *mut u64, usize);
type ProvideStorage = extern "C" fn(u32, usize, usize, usize) -> *mut u64;
type OnReport = unsafe extern "C" fn(u32, *const Report, usize);

thread_local! {
    /// A `hip_api_data_t`, which takes 104 words.
    static STORAGE: UnsafeCell<[u64; 128]> = const { UnsafeCell::new([0; 128]) };
    static ORIGIN: Cell<Option<Origin>> = const { Cell::new(None) };
}

pub fn register(hip: &Hip) -> Option<()> {
    let library = &hip.library;
    // SAFETY: those are their types.
    unsafe {
        let on_calls: extern "C" fn(u32, OnCall, usize) -> u32 = library.function(c"hipRegisterApiCallback")?;
        let store: extern "C" fn(u32, ProvideStorage, usize) -> u32 =
            library.function(c"hipRegisterActivityCallback")?;
        let on_reports: extern "C" fn(extern "C" fn(u64), OnReport, usize) =
            library.function(c"hipInitActivityCallback")?;
        let enable: extern "C" fn(u32, bool) -> bool = library.function(c"hipEnableActivityCallback")?;
        // HIP refuses the first id past its last function.
        let is_refused = |&id: &u32| on_calls(id, on_call, 0) != 0 || store(id, provide_storage, ENDING) != 0;
        slot::take(hip, on_call as OnCall as usize, || _ = (1..u32::from(u16::MAX)).find(is_refused));
        if let Some(reports) = &hip.activity {
            on_reports(on_command, on_report, 0);
            (u32::from(reports.is_direct)..ACTIVITY_KINDS).for_each(|kind| _ = enable(kind, true));
        }
    }
    Some(())
}

/// HIP reports a call only if this gives it room for the arguments.
extern "C" fn provide_storage(id: u32, _record: usize, _data: usize, argument: usize) -> *mut u64 {
    let is_wanted = argument != ENDING && guard(|| call::wanted(id)).flatten().is_some();
    if is_wanted { STORAGE.with(|storage| storage.get().cast()) } else { ptr::null_mut() }
}

unsafe extern "C" fn on_call(_domain: u32, id: u32, data: *mut u64, _argument: usize) {
    // SAFETY: `data` is our storage, with the call's arguments in it.
    guard(|| unsafe {
        // Only outermost calls get storage, so entries and exits take turns.
        if ORIGIN.take().is_some() {
            call::exit(Arguments::of(data));
        } else if let Some((hip, function)) = call::wanted(id) {
            ORIGIN.set(Some(call::enter(hip, function, Arguments::of(data))));
        }
    });
}

/// The call in progress made a command, which HIP will report under this id of its own.
extern "C" fn on_command(id: u64) {
    guard(|| {
        let reports = hip()?.activity.as_ref()?;
        reports.expect();
        reports.remember(id, ORIGIN.get().unwrap_or_else(Origin::outside_calls));
        Some(())
    });
}

unsafe extern "C" fn on_report(_kind: u32, report: *const Report, _argument: usize) {
    // SAFETY: HIP passes a record.
    guard(|| unsafe {
        let hip = hip()?;
        hip.activity.as_ref()?.publish(hip, report.as_ref()?);
        Some(())
    });
}
