//! The part of `hsa_ven_amd_aqlprofile.h` and `hsa.h` that counters need.

use std::ffi::{c_char, c_void};

use rocprof_counters::Event;

pub type Status = u32;
pub const SUCCESS: Status = 0;

/// The handle of an `hsa_agent_t`.
pub type Agent = u64;
/// `hsa_agent_get_info`.
pub type AgentInfo = unsafe extern "C" fn(Agent, u32, *mut c_void) -> Status;

/// `hsa_system_get_major_extension_table`.
pub type ExtensionTable = unsafe extern "C" fn(u16, u16, usize, *mut c_void) -> Status;
pub const EXTENSION_AQLPROFILE: u16 = 0x202;

pub const AGENT_NAME: u32 = 0;
pub const AGENT_WAVEFRONT_SIZE: u32 = 6;
pub const AGENT_DEVICE: u32 = 17;
pub const AGENT_COMPUTE_UNITS: u32 = 0xa002;
pub const AGENT_SIMDS_PER_COMPUTE_UNIT: u32 = 0xa00b;
pub const AGENT_SHADER_ENGINES: u32 = 0xa00c;
pub const AGENT_XCCS: u32 = 0xa111;
pub const DEVICE_GPU: u32 = 1;

pub const INFO_PMC_DATA: u32 = 2;
pub const INFO_BLOCK_COUNTERS: u32 = 4;
pub const INFO_BLOCK_ID: u32 = 5;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Descriptor {
    pub address: *mut c_void,
    pub size: u32,
}

#[repr(C)]
pub struct RawProfile {
    agent: Agent,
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
    pub fn new(agent: Agent, events: &[Event]) -> Self {
        let none = Descriptor { address: std::ptr::null_mut(), size: 0 };
        Self {
            agent,
            kind: 0,
            events: events.as_ptr(),
            event_count: events.len() as u32,
            parameters: std::ptr::null(),
            parameter_count: 0,
            output: none,
            commands: none,
        }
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

pub type WritePacket = unsafe extern "C" fn(*mut RawProfile, *mut [u64; 8]) -> Status;
pub type GetInfo = unsafe extern "C" fn(*const RawProfile, u32, *mut c_void) -> Status;
pub type OnSample = unsafe extern "C" fn(u32, *mut Sample, *mut c_void) -> Status;
pub type IterateData = unsafe extern "C" fn(*const RawProfile, OnSample, *mut c_void) -> Status;
pub type ErrorString = unsafe extern "C" fn(*mut *const c_char) -> Status;
