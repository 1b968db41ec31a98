//! CUPTI's activity and callback interfaces.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use rocprof_recorder::library::Library;

use super::abi::{self, Handle, SubscriberParameters, domain};
use super::{functions, output, search, text_in};

pub type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const c_void);
pub type BufferRequested = unsafe extern "C" fn(&mut *mut u8, &mut usize, &mut usize);
pub type BufferCompleted = unsafe extern "C" fn(Handle, u32, *mut u8, usize, usize);

const MULTIPLE_SUBSCRIBERS: u32 = 39;
const ZEROED_BUFFERS: u32 = 5;
const PER_THREAD_BUFFERS: u32 = 9;
const SYSTEM_THREAD_IDS: u32 = 1;

functions! {
    required {
        cuptiGetVersion(&mut u32);
        cuptiGetResultString(u32, &mut *const c_char);
        cuptiSubscribe(&mut Handle, Callback, *mut c_void);
        cuptiUnsubscribe(Handle);
        cuptiEnableCallback(u32, Handle, u32, u32);
        cuptiGetCallbackName(u32, u32, &mut *const c_char);
        cuptiGetGraphNodeId(Handle, &mut u64);
        cuptiSetThreadIdType(u32);
        cuptiActivitySetAttribute(u32, &mut usize, &mut u8);
        cuptiActivityRegisterTimestampCallback(extern "C" fn() -> u64);
        cuptiActivityRegisterCallbacks(BufferRequested, BufferCompleted);
        cuptiActivityEnable(u32);
        cuptiActivityFlushAll(u32);
        cuptiActivityGetNextRecord(*mut u8, usize, &mut *const u32);
        cuptiActivityGetNumDroppedRecords(Handle, u32, &mut usize);
    }
    optional {
        cuptiSubscribe_v2(&mut Handle, Callback, *mut c_void, &mut SubscriberParameters);
    }
}

/// CUPTI, with us as its one client.
pub struct Cupti {
    functions: Functions,
    subscriber: Handle,
    /// The library's path and version.
    pub description: String,
    /// Whether a flush ends the buffer that is being filled. Without per-thread buffers, only a full one comes back.
    pub flush_ends_buffers: bool,
}

impl Cupti {
    /// Loads CUPTI and subscribes. Nothing is enabled yet.
    pub fn claim(driver_major: u32, callback: Callback) -> Result<Self, String> {
        let library = search::find_cupti(driver_major)
            .ok_or("CUPTI was not found; add the folder of libcupti.so.12 or libcupti.so.13 to LD_LIBRARY_PATH")?;
        let functions = Functions::find(&library)?;
        // SAFETY: it only writes the number.
        let version = output(|version| unsafe { (functions.cuptiGetVersion)(version) }).unwrap_or_default();
        let description = format!("{} (CUPTI {version})", library.path.display());
        if !abi::VERSIONS.contains(&version) {
            return Err(format!("{description} is not that of CUDA 12 or 13, whose records we can read"));
        }
        let mut cupti = Self { functions, subscriber: Handle::default(), description, flush_ends_buffers: false };
        cupti.subscribe(callback)?;
        cupti.flush_ends_buffers = cupti.turn_on(PER_THREAD_BUFFERS);
        cupti.turn_on(ZEROED_BUFFERS);
        Ok(cupti)
    }

    fn subscribe(&mut self, callback: Callback) -> Result<(), String> {
        let mut rival = [0; 256];
        let mut parameters = SubscriberParameters {
            size: size_of::<SubscriberParameters>(),
            name: c"rocprof-rs".as_ptr(),
            rival_name: rival.as_mut_ptr(),
            rival_name_size: rival.len(),
        };
        // SAFETY: the parameters point to live buffers of the sizes given.
        let status = unsafe {
            match self.functions.cuptiSubscribe_v2 {
                Some(subscribe) => subscribe(&mut self.subscriber, callback, ptr::null_mut(), &mut parameters),
                None => (self.functions.cuptiSubscribe)(&mut self.subscriber, callback, ptr::null_mut()),
            }
        };
        if status != MULTIPLE_SUBSCRIBERS {
            return self.check("cuptiSubscribe", status);
        }
        let rival = Some(text_in(&rival)).filter(|name| !name.is_empty()).unwrap_or("another tool".into());
        Err(format!("CUPTI takes one client, and {rival} is using it"))
    }

    /// Leaves CUPTI to other clients.
    pub fn unsubscribe(&self) {
        // SAFETY: the handle is ours.
        unsafe { (self.functions.cuptiUnsubscribe)(self.subscriber) };
    }

    fn turn_on(&self, attribute: u32) -> bool {
        // SAFETY: both of our attributes are one byte.
        unsafe { (self.functions.cuptiActivitySetAttribute)(attribute, &mut 1, &mut 1) == 0 }
    }

    /// Asks for a callback. One that this release lacks is for a function that it cannot trace at all.
    pub fn watch(&self, domain: u32, id: u32) {
        // SAFETY: the handle is ours, and CUPTI checks the numbers.
        unsafe { (self.functions.cuptiEnableCallback)(1, self.subscriber, domain, id) };
    }

    /// Starts recording `kinds`, on our clock and with the kernel's thread ids. Buffers must come zeroed.
    pub fn record(&self, kinds: &[u32], request: BufferRequested, complete: BufferCompleted) -> Result<(), String> {
        extern "C" fn clock() -> u64 {
            rocprof_recorder::now()
        }
        let functions = &self.functions;
        // SAFETY: the callbacks are in a library that is never unloaded.
        unsafe {
            self.check("cuptiSetThreadIdType", (functions.cuptiSetThreadIdType)(SYSTEM_THREAD_IDS))?;
            self.check("setting the clock", (functions.cuptiActivityRegisterTimestampCallback)(clock))?;
            self.check("offering buffers", (functions.cuptiActivityRegisterCallbacks)(request, complete))?;
            kinds.iter().try_for_each(|&kind| self.check("cuptiActivityEnable", (functions.cuptiActivityEnable)(kind)))
        }
    }

    /// Has CUPTI hand back the buffers whose work has all finished or, if `forced`, every buffer.
    pub fn flush(&self, forced: bool) {
        // SAFETY: any thread may call it, outside CUPTI's callbacks.
        unsafe { (self.functions.cuptiActivityFlushAll)(forced.into()) };
    }

    /// The records in a buffer. Each begins with its kind.
    ///
    /// # Safety
    /// The buffer must be one that CUPTI completed with this many bytes, and outlive the iterator.
    pub unsafe fn records(&self, buffer: *mut u8, bytes: usize) -> impl Iterator<Item = *const u32> {
        let mut record = ptr::null();
        std::iter::from_fn(move || {
            // SAFETY: the caller vouches for the buffer, and `record` is null or the one before.
            (unsafe { (self.functions.cuptiActivityGetNextRecord)(buffer, bytes, &mut record) } == 0).then_some(record)
        })
    }

    /// How many records CUPTI has dropped since the last call.
    pub fn take_dropped(&self, context: Handle, stream: u32) -> u64 {
        // SAFETY: the context is null or the one that came with a buffer.
        let count =
            |dropped: &mut _| unsafe { (self.functions.cuptiActivityGetNumDroppedRecords)(context, stream, dropped) };
        output(count).unwrap_or_default() as u64
    }

    /// A runtime function's name without its version: `cudaMemcpy` for `cudaMemcpy_v3020`.
    pub fn runtime_function(&self, id: u32) -> String {
        // SAFETY: CUPTI checks the number.
        let name = text(|name| unsafe { (self.functions.cuptiGetCallbackName)(domain::RUNTIME, id, name) });
        let Some(name) = name else { return format!("CUDA runtime function {id}") };
        match name.rsplit_once("_v") {
            Some((stem, version)) if version.parse::<u32>().is_ok() => stem.to_owned(),
            _ => name,
        }
    }

    /// The id by which records name a node.
    ///
    /// # Safety
    /// The node must be alive.
    pub unsafe fn node_id(&self, node: Handle) -> Option<u64> {
        // SAFETY: the caller vouches for the node.
        output(|id| unsafe { (self.functions.cuptiGetGraphNodeId)(node, id) })
    }

    fn check(&self, step: &str, status: u32) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: CUPTI checks the number.
        let name = text(|name| unsafe { (self.functions.cuptiGetResultString)(status, name) });
        Err(format!("{step} failed with {} in {}", name.unwrap_or(format!("error {status}")), self.description))
    }
}

/// The text that one of CUPTI's functions points to.
fn text(call: impl FnOnce(&mut *const c_char) -> u32) -> Option<String> {
    let mut text = ptr::null();
    // SAFETY: on success it is one of CUPTI's static strings.
    (call(&mut text) == 0 && !text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}
