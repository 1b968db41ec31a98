//! CUPTI's activity and callback interfaces.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use rocprof_recorder::functions;
use rocprof_recorder::library::{Library, text_from, text_in};

use super::abi::kind;
use super::abi::{
    self, GraphRecord, Handle, KernelRecord, PeerCopyRecord, SubscriberParameters, Transfer, TransferRecord,
};
use super::{output, search};

pub type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const c_void);
pub type BufferRequested = unsafe extern "C" fn(&mut *mut u8, &mut usize, &mut usize);
pub type BufferCompleted = unsafe extern "C" fn(Handle, u32, *mut u8, usize, usize);

pub const MULTIPLE_SUBSCRIBERS: u32 = 39;
const PER_THREAD_BUFFERS: u32 = 9;

functions! {
    required {
        cuptiGetVersion(&mut u32);
        cuptiGetResultString(u32, &mut *const c_char);
        cuptiSubscribe(&mut Handle, Callback, *mut c_void);
        cuptiUnsubscribe(Handle);
        cuptiEnableCallback(u32, Handle, u32, u32);
        cuptiEnableDomain(u32, Handle, u32);
        cuptiGetCallbackName(u32, u32, &mut *const c_char);
        cuptiGetGraphNodeId(Handle, &mut u64);
        cuptiGetStreamIdEx(Handle, Handle, u8, &mut u32);
        cuptiActivitySetAttribute(u32, &mut usize, &mut u8);
        cuptiActivityRegisterTimestampCallback(extern "C" fn() -> u64);
        cuptiActivityRegisterCallbacks(BufferRequested, BufferCompleted);
        cuptiActivityEnable(u32);
        cuptiActivityDisable(u32);
        cuptiActivityFlushAll(u32);
        cuptiActivityGetNextRecord(*mut u8, usize, &mut *const u32);
        cuptiActivityGetNumDroppedRecords(Handle, u32, &mut usize);
    }
    optional {
        cuptiSubscribe_v2(&mut Handle, Callback, *mut c_void, &mut SubscriberParameters);
    }
}

pub enum ActivityRecord<'a> {
    /// With its symbol.
    Kernel(&'a KernelRecord, Option<&'a CStr>),
    Graph(&'a GraphRecord),
    Transfer {
        record: &'a Transfer,
        is_fill: bool,
        correlation: u32,
        node: u64,
    },
}

/// CUPTI, with us as its one client.
pub struct Cupti {
    functions: Functions,
    subscriber: Handle,
    pub library: Library,
    /// The library's path and version.
    pub description: String,
    /// Whether a flush ends the buffer that is being filled. Without per-thread buffers, only a full one comes back.
    pub flush_ends_buffers: bool,
}

impl Cupti {
    /// Loads CUPTI and subscribes. Nothing is enabled yet.
    pub fn claim(driver_major: u32, callback: Callback) -> Result<Self, String> {
        let library = search::find_cupti(driver_major).ok_or(search::NOT_FOUND)?;
        let functions = Functions::find(&library)?;
        // SAFETY: it only writes the number.
        let version = output(|version| unsafe { (functions.cuptiGetVersion)(version) }).unwrap_or_default();
        let description = format!("{} (CUPTI {version})", library.path.display());
        if !abi::VERSIONS.contains(&version) {
            return Err(format!("{description} is not that of CUDA 11.8 to 13, whose records we can read"));
        }
        let mut cupti =
            Self { functions, subscriber: Handle::default(), library, description, flush_ends_buffers: false };
        cupti.subscribe(callback)?;
        cupti.flush_ends_buffers = cupti.turn_on(PER_THREAD_BUFFERS);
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
        // SAFETY: our attribute is one byte.
        unsafe { (self.functions.cuptiActivitySetAttribute)(attribute, &mut 1, &mut 1) == 0 }
    }

    /// Asks for callbacks. One that this release lacks is for a function that it cannot trace at all.
    pub fn watch(&self, domain: u32, ids: &[u32]) {
        // SAFETY: the handle is ours, and CUPTI checks the numbers.
        ids.iter().for_each(|&id| _ = unsafe { (self.functions.cuptiEnableCallback)(1, self.subscriber, domain, id) });
    }

    pub fn watch_all(&self, domain: u32) -> Result<(), String> {
        // SAFETY: as above.
        self.check("cuptiEnableDomain", unsafe { (self.functions.cuptiEnableDomain)(1, self.subscriber, domain) })
    }

    /// Starts recording `kinds`, on our clock.
    pub fn record(&self, kinds: &[u32], request: BufferRequested, complete: BufferCompleted) -> Result<(), String> {
        extern "C" fn clock() -> u64 {
            rocprof_recorder::now()
        }
        let functions = &self.functions;
        // SAFETY: the callbacks are in a library that is never unloaded.
        unsafe {
            self.check("setting the clock", (functions.cuptiActivityRegisterTimestampCallback)(clock))?;
            self.check("offering buffers", (functions.cuptiActivityRegisterCallbacks)(request, complete))?;
            kinds.iter().try_for_each(|&kind| self.check("cuptiActivityEnable", (functions.cuptiActivityEnable)(kind)))
        }
    }

    /// Starts or stops the timing of kernels that are launched from now on.
    pub fn time_kernels(&self, is_on: bool) -> Result<(), String> {
        let switch = if is_on { self.functions.cuptiActivityEnable } else { self.functions.cuptiActivityDisable };
        // SAFETY: any thread may call either at any time.
        self.check("switching the timing of kernels", unsafe { switch(kind::KERNEL) })
    }

    /// Has CUPTI hand back the buffers whose work has all finished or, if `forced`, every buffer.
    pub fn flush(&self, forced: bool) {
        // SAFETY: any thread may call it, outside CUPTI's callbacks.
        unsafe { (self.functions.cuptiActivityFlushAll)(forced.into()) };
    }

    /// The kernels, graphs, copies and fills in a buffer.
    ///
    /// # Safety
    /// The buffer must be one that CUPTI completed with this many bytes, and outlive the records.
    pub unsafe fn records(&self, buffer: *mut u8, bytes: usize) -> impl Iterator<Item = ActivityRecord<'_>> {
        let mut at = ptr::null();
        // SAFETY: the caller vouches for the buffer, and `at` is null or the record before.
        let next =
            move || (unsafe { (self.functions.cuptiActivityGetNextRecord)(buffer, bytes, &mut at) } == 0).then_some(at);
        // SAFETY: records are aligned and begin with their kind. A kernel's name is null or a C string that CUPTI keeps.
        std::iter::from_fn(next).filter_map(|at| unsafe {
            let is_fill = *at == kind::FILL;
            match *at {
                kind::KERNEL => {
                    let record: &KernelRecord = &*at.cast();
                    Some(ActivityRecord::Kernel(record, (!record.name.is_null()).then(|| CStr::from_ptr(record.name))))
                }
                kind::COPY | kind::FILL => {
                    let &TransferRecord { transfer: ref record, node, .. } = &*at.cast();
                    Some(ActivityRecord::Transfer { record, is_fill, correlation: record.correlation, node })
                }
                kind::GRAPH => Some(ActivityRecord::Graph(&*at.cast())),
                kind::PEER_COPY => {
                    let &PeerCopyRecord { transfer: ref record, correlation, node, .. } = &*at.cast();
                    Some(ActivityRecord::Transfer { record, is_fill, correlation, node })
                }
                _ => None,
            }
        })
    }

    /// How many records CUPTI has dropped since the last call.
    pub fn take_dropped(&self, context: Handle, stream: u32) -> u64 {
        // SAFETY: the context is null or the one that came with a buffer.
        let count =
            |dropped: &mut _| unsafe { (self.functions.cuptiActivityGetNumDroppedRecords)(context, stream, dropped) };
        output(count).unwrap_or_default() as u64
    }

    pub fn callback_name(&self, domain: u32, id: u32) -> Option<String> {
        // SAFETY: CUPTI checks the number.
        text_from(|name| unsafe { (self.functions.cuptiGetCallbackName)(domain, id, name) })
    }

    /// The id by which records name a stream.
    ///
    /// # Safety
    /// The stream must be one that the program is passing to CUDA, and the context that of the calling thread.
    pub unsafe fn stream_id(&self, context: Handle, stream: Handle, is_per_thread: bool) -> Option<u32> {
        // Only a default stream needs a context, and another may well belong to a different one.
        let context = if stream.is_default_stream() { Some(context).filter(|it| it.0 != 0)? } else { Handle(0) };
        // SAFETY: the caller vouches for both.
        output(|id| unsafe { (self.functions.cuptiGetStreamIdEx)(context, stream, is_per_thread.into(), id) })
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
        let name = text_from(|name| unsafe { (self.functions.cuptiGetResultString)(status, name) });
        Err(format!("{step} failed with {} in {}", name.unwrap_or(format!("error {status}")), self.description))
    }
}
