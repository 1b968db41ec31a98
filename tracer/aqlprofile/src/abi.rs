//! The part of `hsa_ven_amd_aqlprofile.h` that counters need.

use std::ffi::{c_char, c_void};

use hsa_sys::{hsa_agent_t, hsa_status_t};
use rocprof_counters::Event;

/// `hsa_agent_get_info`.
pub type AgentInfo = unsafe extern "C" fn(hsa_agent_t, u32, *mut c_void) -> hsa_status_t;
/// `hsa_system_get_major_extension_table`.
pub type ExtensionTable = unsafe extern "C" fn(u16, u16, usize, *mut c_void) -> hsa_status_t;

pub const INFO_PMC_DATA: u32 = 2;
pub const INFO_BLOCK_COUNTERS: u32 = 4;
pub const INFO_BLOCK_ID: u32 = 5;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Descriptor {
    pub address: *mut c_void,
    pub size: u32,
}

#[derive(Default)]
#[repr(C)]
pub struct RawProfile {
    agent: hsa_agent_t,
    /// 0 for counters.
    kind: u32,
    events: *const Event,
    event_count: u32,
    parameters: *const c_void,
    parameter_count: u32,
    pub output: Descriptor,
    pub commands: Descriptor,
}

impl RawProfile {
    /// It points at `events`, and has no buffers yet.
    pub fn new(agent: hsa_agent_t, events: &[Event]) -> Self {
        Self { agent, events: events.as_ptr(), event_count: events.len() as u32, ..Self::default() }
    }
}

#[repr(C)]
pub struct BlockQuery {
    pub name: *const c_char,
    pub id: u32,
    pub instances: u32,
}

#[repr(C)]
pub struct Sample {
    id: u32,
    padding: u32,
    pub event: Event,
    pub value: u64,
}

const _: () = assert!(size_of::<RawProfile>() == 80 && size_of::<Sample>() == 32 && size_of::<Event>() == 12);

pub type OnSample = unsafe extern "C" fn(u32, *mut Sample, *mut c_void) -> hsa_status_t;
