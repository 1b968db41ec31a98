//! The HSA runtime as it was before our hooks, so that our own calls never show in a trace.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::mem::offset_of;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;

use bytemuck::Pod;
use hsa_sys::*;
use rocprof_recorder::library::Library;

pub struct Runtime {
    pub api: Api,
    pub loader: hsa_ven_amd_loader_1_01_pfn_t,
    ticks_per_second: u64,
}

/// A signal that is alive: one of ours, or one that the program has just put into a packet or call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signal(pub u64);

/// A dispatch's start and end, in the runtime's system ticks.
pub type Times = hsa_amd_profiling_dispatch_time_t;

impl From<Signal> for hsa_signal_t {
    fn from(signal: Signal) -> Self {
        Self { handle: signal.0 }
    }
}

impl Signal {
    /// The GPU's own ticks for the last packet that completed this signal.
    #[inline]
    pub fn raw_times(self) -> [u64; 2] {
        [self.field(offset_of!(amd_signal_t, start_ts)), self.field(offset_of!(amd_signal_t, end_ts))]
    }

    pub fn is_hardware_doorbell(self) -> bool {
        let kind = self.field(offset_of!(amd_signal_t, kind)) as i64;
        [AMD_SIGNAL_KIND_DOORBELL, AMD_SIGNAL_KIND_LEGACY_DOORBELL].map(i64::from).contains(&kind)
    }

    #[inline]
    fn field(self, offset: usize) -> u64 {
        // SAFETY: a signal's handle is the address of its `amd_signal_t`, whose layout the firmware fixes.
        unsafe { AtomicU64::from_ptr((self.0 as usize + offset) as *mut u64) }.load(Acquire)
    }
}

/// The items that one of the runtime's `iterate` functions visits.
pub fn collect<T>(
    iterate: impl FnOnce(Option<unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t>, *mut c_void),
) -> Vec<T> {
    unsafe extern "C" fn push<T>(item: T, items: *mut c_void) -> hsa_status_t {
        // SAFETY: `items` is the vector below.
        unsafe { (*items.cast::<Vec<T>>()).push(item) };
        HSA_STATUS_SUCCESS
    }
    let mut items = Vec::new();
    iterate(Some(push::<T>), (&raw mut items).cast());
    items
}

/// As [`collect`], for the functions that visit the parts of an executable.
pub fn collect_parts<T>(
    iterate: impl FnOnce(Option<unsafe extern "C" fn(hsa_executable_t, T, *mut c_void) -> hsa_status_t>, *mut c_void),
) -> Vec<T> {
    unsafe extern "C" fn push<T>(_: hsa_executable_t, part: T, parts: *mut c_void) -> hsa_status_t {
        // SAFETY: `parts` is the vector below.
        unsafe { (*parts.cast::<Vec<T>>()).push(part) };
        HSA_STATUS_SUCCESS
    }
    let mut parts = Vec::<T>::new();
    iterate(Some(push::<T>), (&raw mut parts).cast());
    parts
}

/// The answer of one of the runtime's `get_info` functions, for an attribute of at most 256 bytes.
pub fn query<T: Pod>(get: impl FnOnce(*mut c_void) -> hsa_status_t) -> Option<T> {
    let mut answer = [0_u64; 32];
    let found = get(answer.as_mut_ptr().cast()) == HSA_STATUS_SUCCESS;
    found.then(|| bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&answer)[..size_of::<T>()]))
}

impl Runtime {
    pub fn new(api: Api) -> Self {
        let mut loader = hsa_ven_amd_loader_1_01_pfn_t::default();
        let (extension, bytes) = (HSA_EXTENSION_AMD_LOADER as u16, size_of_val(&loader));
        // SAFETY: the table is as long as we say, and the frequency is 64 bits.
        let frequency = unsafe {
            (api.hsa_system_get_major_extension_table)(extension, 1, bytes, (&raw mut loader).cast());
            query(|answer| (api.hsa_system_get_info)(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, answer))
        };
        Self { api, loader, ticks_per_second: frequency.filter(|&hertz| hertz > 0).unwrap_or(1_000_000_000) }
    }

    /// The library's file, whose name holds its version.
    pub fn description(&self) -> String {
        let path = Library::path_containing(self.api.hsa_init as *const c_void).unwrap_or_default();
        path.canonicalize().unwrap_or(path).to_string_lossy().into_owned()
    }

    pub fn agent_info<T: Pod>(&self, agent: hsa_agent_t, attribute: u32) -> Option<T> {
        // SAFETY: the runtime checks the agent, and no attribute is longer than `query` allows.
        query(|answer| unsafe { (self.api.hsa_agent_get_info)(agent, attribute, answer) })
    }

    pub fn agent_text(&self, agent: hsa_agent_t, attribute: u32) -> String {
        let bytes: [u8; 128] = self.agent_info(agent, attribute).unwrap_or([0; 128]);
        CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn pointer_info(&self, address: u64) -> Option<hsa_amd_pointer_info_t> {
        let size = size_of::<hsa_amd_pointer_info_t>() as u32;
        let mut info = hsa_amd_pointer_info_t { size, ..Default::default() };
        // SAFETY: the runtime only looks the address up, and fills no more of `info` than its size.
        let status = unsafe {
            (self.api.hsa_amd_pointer_info)(address as *const c_void, &mut info, None, ptr::null_mut(), ptr::null_mut())
        };
        (status == HSA_STATUS_SUCCESS).then_some(info)
    }

    /// The loader's host copy of what it loaded at `address`, which may be in memory that the CPU cannot read.
    pub fn host_copy(&self, address: u64) -> Option<*const c_void> {
        let (host_address, mut host) = (self.loader.hsa_ven_amd_loader_query_host_address?, ptr::null());
        // SAFETY: the loader only looks the address up.
        let status = unsafe { host_address(address as *const c_void, &mut host) };
        (status == HSA_STATUS_SUCCESS && !host.is_null()).then_some(host)
    }

    /// Zeroed, page-aligned host memory that `agents` can reach.
    pub fn allocate(
        &self,
        pool: hsa_amd_memory_pool_t,
        bytes: usize,
        flags: u32,
        agents: &[hsa_agent_t],
    ) -> Option<NonNull<u8>> {
        let mut address = ptr::null_mut();
        // SAFETY: the runtime checks the handles, and the memory is this long and freed only if it is not returned.
        unsafe {
            (self.api.hsa_amd_memory_pool_allocate)(pool, bytes, flags, &mut address);
            let memory = NonNull::new(address)?.cast::<u8>();
            let status =
                (self.api.hsa_amd_agents_allow_access)(agents.len() as u32, agents.as_ptr(), ptr::null(), address);
            if status != HSA_STATUS_SUCCESS {
                (self.api.hsa_amd_memory_pool_free)(address);
                return None;
            }
            memory.write_bytes(0, bytes);
            Some(memory)
        }
    }

    pub fn create_signal(&self, value: i64, attributes: u32) -> Option<Signal> {
        let mut signal = hsa_signal_t::default();
        // SAFETY: no consumers are listed, and `signal` is there to be written.
        let status = unsafe { (self.api.hsa_amd_signal_create)(value, 0, ptr::null(), attributes.into(), &mut signal) };
        (status == HSA_STATUS_SUCCESS).then_some(Signal(signal.handle))
    }

    pub fn destroy_signal(&self, signal: Signal) {
        // SAFETY: a `Signal` is alive.
        unsafe { (self.api.hsa_signal_destroy)(signal.into()) };
    }

    #[inline]
    pub fn load(&self, signal: Signal) -> i64 {
        // SAFETY: a `Signal` is alive.
        unsafe { (self.api.hsa_signal_load_scacquire)(signal.into()) }
    }

    #[inline]
    pub fn store(&self, signal: Signal, value: i64) {
        // SAFETY: a `Signal` is alive.
        unsafe { (self.api.hsa_signal_store_screlease)(signal.into(), value) }
    }

    /// Stores without waking anyone.
    #[inline]
    pub fn reset(&self, signal: Signal, value: i64) {
        // SAFETY: a `Signal` is alive.
        unsafe { (self.api.hsa_signal_silent_store_relaxed)(signal.into(), value) }
    }

    /// Zeros if the runtime cannot tell.
    #[inline]
    pub fn dispatch_times(&self, agent: hsa_agent_t, signal: Signal) -> Times {
        let mut times = Times::default();
        // SAFETY: a `Signal` is alive, and the runtime checks the agent.
        unsafe { (self.api.hsa_amd_profiling_get_dispatch_time)(agent, signal.into(), &mut times) };
        times
    }

    #[inline]
    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        match self.ticks_per_second {
            1_000_000_000 => ticks,
            hertz => (u128::from(ticks) * 1_000_000_000 / u128::from(hertz)) as u64,
        }
    }
}
