//! `--hsa-api`: a wrapper for every function in the runtime's tables. Also the hook for synchronous copies.
//!
//! The wrappers go on last, above our other hooks, so the trace shows the program's calls with the program's
//! arguments. Our own calls use the tables as they were before any hook.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::{offset_of, transmute};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use hsa_sys::{Api, HSA_STATUS_SUCCESS, for_each_function, hsa_status_t};
use rocprof_recorder::guest::guard;
use rocprof_recorder::{Values, context, now};
use rocprof_records::{ApiCall, TextId, Traced};

use super::hsa_arguments::{self, Tuple, Words};
use super::table::{Call, Function, wrapper};
use crate::api_call::{OpenCall, is_untraced};
use crate::backend::Backend;
use crate::hsa::Runtime;

/// The image extension's functions take at most nine integers or pointers, which are passed on unread. In the C
/// calling convention a function may ignore arguments.
type ImageFunction = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64) -> hsa_status_t;

/// These outlast a back end, since a runtime that starts again keeps our wrappers in that table.
static IMAGE_FUNCTIONS: [AtomicUsize; 14] = [const { AtomicUsize::new(0) }; _];

thread_local! {
    static CORRELATION: Cell<u64> = const { Cell::new(0) };
}

/// For the hooks below: the correlation id of the call that they are serving or, if HSA's calls are not traced, of
/// the HIP call around it, or else a new one. It is 0 while recording is paused.
pub fn correlation_of_work(runtime: &Runtime) -> u64 {
    match context::current().correlation {
        _ if runtime.traces(Traced::HSA_API) => CORRELATION.get(),
        0 if runtime.recorder.pause.is_collecting() => runtime.recorder.next_correlation(),
        outer => outer,
    }
}

/// A runtime times no such copy, so it has the times of its call.
pub fn install_synchronous_copy(api: &mut Api) {
    hook!(api: hsa_memory_copy => |&Backend { runtime, ref copies, .. }, call| {
        let (to, from, bytes) = call.arguments;
        let is_wanted = runtime.is_recording() && !is_untraced() && bytes > 0;
        let correlation = is_wanted.then(|| guard(|| correlation_of_work(runtime))).flatten().filter(|&id| id != 0);
        let (start, status, end) = (now(), call.pass_on(), now());
        if let Some((copies, correlation)) = copies.as_ref().zip(correlation).filter(|_| status == HSA_STATUS_SUCCESS) {
            guard(|| copies.report_synchronous([from as u64, to as u64], bytes as u64, correlation, [start, end]));
        }
        status
    });
}

pub fn install(api: &mut Api, images: &mut [usize]) {
    macro_rules! wrap {
        ($($name:ident $($declaration:expr)?;)*) => {$(
            api.$name = wrapper(|backend| backend.hooked_api.$name, |backend, call| {
                record(backend, offset_of!(Api, $name) / 8, [stringify!($name), concat!($($declaration)?)], call)
            });
        )*};
    }
    macro_rules! wrap_declared {
        ($(fn $name:ident $arguments:tt $(-> $result:ty)?;)*) => {
            wrap!($($name stringify!($arguments $(-> $result)?);)*)
        };
    }
    for_each_function!(wrap_declared);
    wrap!(hsa_amd_counted_queue_acquire; hsa_amd_queue_create;);
    wrap!(hsa_amd_queue_signal_external_semaphore; hsa_amd_queue_wait_external_semaphore;);

    macro_rules! wrap_images {
        ($($index:literal $name:ident)*) => {$(
            // SAFETY: the entry's function is stored below, before the wrapper takes its place.
            let below = |_: &_| unsafe { transmute::<usize, ImageFunction>(IMAGE_FUNCTIONS[$index].load(Acquire)) };
            let ours = wrapper(below, |backend, call| {
                record(backend, size_of::<Api>() / 8 + $index, [stringify!($name), ""], call)
            }) as usize;
            if let Some(entry) = images.get_mut($index).filter(|entry| ![0, ours].contains(entry)) {
                IMAGE_FUNCTIONS[$index].store(std::mem::replace(entry, ours), Release);
            }
        )*};
    }
    wrap_images! {
        0 hsa_ext_image_get_capability 1 hsa_ext_image_data_get_info 2 hsa_ext_image_create 3 hsa_ext_image_import
        4 hsa_ext_image_export 5 hsa_ext_image_copy 6 hsa_ext_image_clear 7 hsa_ext_image_destroy
        8 hsa_ext_sampler_create 9 hsa_ext_sampler_destroy 10 hsa_ext_image_get_capability_with_layout
        11 hsa_ext_image_data_get_info_with_layout 12 hsa_ext_image_create_with_layout 13 hsa_ext_sampler_create_v2
    }
}

/// Runs and records a call of the function at `place` in the tables, which has this name and declaration.
#[inline]
fn record<F>(backend: &Backend, place: usize, texts: [&str; 2], call: Call<F>) -> F::Output
where
    F: Function<Arguments: Tuple, Output: Copy>,
{
    let (arguments, open, result) = (call.arguments, begin(backend), call.pass_on());
    open.inspect(|&open| end(backend, open, place, texts, &|| (arguments.words(), hsa_arguments::word(result))));
    result
}

fn begin(&Backend { runtime, .. }: &Backend) -> Option<OpenCall> {
    let is_wanted = runtime.is_recording() && !is_untraced();
    let call = is_wanted.then(|| guard(|| OpenCall::begin(runtime.recorder))?).flatten();
    CORRELATION.set(call.map_or(0, |call| call.correlation));
    call
}

fn end(
    backend: &Backend,
    call: OpenCall,
    place: usize,
    [name, declaration]: [&str; 2],
    words: &dyn Fn() -> (Words, Option<u64>),
) {
    let recorder = backend.runtime.recorder;
    guard(|| {
        let function = *backend.function_names[place].get_or_init(|| recorder.function_name(name));
        call.end(recorder, || {
            if backend.runtime.traces(Traced::CALL_ARGUMENTS) && function != TextId::NONE {
                let ((arguments, result), mut values) = (words(), Values::new(recorder));
                hsa_arguments::describe(declaration, arguments, result, &mut values);
                values.publish(call.correlation);
            }
            ApiCall { api: rocprof_records::Api::HSA, function, ..ApiCall::default() }
        });
    });
}
