//! `--hsa-api`: a wrapper for every function in the runtime's tables.
//!
//! The wrappers go on last, above our other hooks, so the trace shows the program's calls with the program's
//! arguments. Our own calls use the tables as they were before any hook.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use hsa_sys::*;
use rocprof_recorder::guest::guard;
use rocprof_records::TextId;

use crate::calls::{OpenCall, is_untraced};
use crate::loading::backend;

/// The functions that one layer of hooks passes its calls on to.
pub struct Below(AtomicPtr<Api>);

impl Below {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    pub fn set(&self, api: &Api) {
        self.0.store(Box::into_raw(Box::new(*api)), Release);
    }

    /// # Safety
    /// [`Self::set`] must have been called, as it has once the layer's hooks are installed.
    #[inline]
    pub unsafe fn get(&self) -> &'static Api {
        // SAFETY: `set` stored a box that is never freed.
        unsafe { &*self.0.load(Acquire) }
    }
}

static BELOW: Below = Below::new();

thread_local! {
    static LATEST: Cell<Option<u64>> = const { Cell::new(None) };
}

/// For the hooks below: the correlation id of the call that they are serving, if it is being recorded.
pub fn current_correlation() -> Option<u64> {
    LATEST.get()
}

fn begin() -> Option<OpenCall> {
    let backend = backend();
    let call =
        (backend.is_recording() && !is_untraced()).then(|| guard(|| OpenCall::begin(backend.recorder))?).flatten();
    LATEST.set(call.map(|call| call.correlation));
    call
}

fn end(call: Option<OpenCall>, name: &str, text: &OnceLock<TextId>) {
    let (Some(call), recorder) = (call, backend().recorder) else { return };
    guard(|| {
        call.end(
            recorder,
            rocprof_records::ApiCall {
                api: rocprof_records::Api::HSA,
                function: *text.get_or_init(|| recorder.text(name)),
                ..Default::default()
            },
        )
    });
}

pub fn hook(api: &mut Api) {
    BELOW.set(api);
    macro_rules! wrap {
        ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$({
            unsafe extern "C" fn wrapper($($argument: $type),*) $(-> $result)? {
                static TEXT: OnceLock<TextId> = OnceLock::new();
                let call = begin();
                // SAFETY: the program's own call, and `BELOW` was set above.
                let result = unsafe { (BELOW.get().$name)($($argument),*) };
                end(call, stringify!($name), &TEXT);
                result
            }
            api.$name = wrapper;
        })*};
    }
    for_each_function!(wrap);
    wrap! {
        fn hsa_amd_counted_queue_acquire(
            agent: hsa_agent_t, kind: u32, priority: u32, callback: QueueErrorCallback, data: *mut c_void, flags: u64,
            queue: *mut *mut hsa_queue_t
        ) -> hsa_status_t;
        fn hsa_amd_queue_create(agent: hsa_agent_t, queues: *mut hsa_amd_queue_create_desc_t, count: u32) -> hsa_status_t;
        fn hsa_amd_queue_signal_external_semaphore(
            queue: *mut hsa_queue_t, a: u64, b: u64, c: u64, d: u64, e: u64
        ) -> hsa_status_t;
        fn hsa_amd_queue_wait_external_semaphore(
            queue: *mut hsa_queue_t, a: u64, b: u64, c: u64, d: u64, e: u64
        ) -> hsa_status_t;
    }
}

/// Wraps the image extension's table. Its functions take at most nine integers or pointers, which are passed on
/// unread.
pub fn hook_images(table: &mut [usize]) {
    type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64) -> hsa_status_t;
    let mut entries = table.iter_mut();
    macro_rules! wrap {
        ($($name:ident)*) => {$({
            static BELOW: AtomicUsize = AtomicUsize::new(0);
            unsafe extern "C" fn wrapper(
                a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64, i: u64,
            ) -> hsa_status_t {
                static TEXT: OnceLock<TextId> = OnceLock::new();
                let call = begin();
                // SAFETY: the program's own call. In the C calling convention a function may ignore arguments.
                let status = unsafe { std::mem::transmute::<usize, Function>(BELOW.load(Acquire))(a, b, c, d, e, f, g, h, i) };
                end(call, stringify!($name), &TEXT);
                status
            }
            let wrapper = wrapper as Function as usize;
            if let Some(entry) = entries.next().filter(|entry| ![0, wrapper].contains(entry)) {
                BELOW.store(std::mem::replace(entry, wrapper), Release);
            }
        })*};
    }
    wrap! {
        hsa_ext_image_get_capability hsa_ext_image_data_get_info hsa_ext_image_create hsa_ext_image_import
        hsa_ext_image_export hsa_ext_image_copy hsa_ext_image_clear hsa_ext_image_destroy hsa_ext_sampler_create
        hsa_ext_sampler_destroy hsa_ext_image_get_capability_with_layout hsa_ext_image_data_get_info_with_layout
        hsa_ext_image_create_with_layout hsa_ext_sampler_create_v2
    }
}
