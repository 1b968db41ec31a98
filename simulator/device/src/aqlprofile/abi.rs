//! The types of `hsa_ven_amd_aqlprofile.h`.

use std::ffi::{c_char, c_void};

pub type Status = u32;
pub const SUCCESS: Status = 0;
pub const INFO_BREAK: Status = 1;
pub const ERROR: Status = 0x1000;
pub const INVALID_ARGUMENT: Status = 0x1001;

pub const PROFILE_OF_COUNTERS: u32 = 0;

pub const INFO_COMMAND_BUFFER_SIZE: u32 = 0;
pub const INFO_PMC_DATA_SIZE: u32 = 1;
pub const INFO_PMC_DATA: u32 = 2;
pub const INFO_BLOCK_COUNTERS: u32 = 4;
pub const INFO_BLOCK_ID: u32 = 5;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Event {
    pub block: u32,
    pub instance: u32,
    pub number: u32,
}

#[repr(C)]
pub struct Buffer {
    pub address: *mut c_void,
    pub bytes: u32,
}

#[repr(C)]
pub struct Profile {
    agent: u64,
    pub kind: u32,
    pub events: *const Event,
    pub event_count: u32,
    parameters: *const c_void,
    parameter_count: u32,
    pub output: Buffer,
    pub commands: Buffer,
}

/// The header and the completion signal are the caller's to fill.
#[repr(C)]
pub struct Packet {
    header: u16,
    pub format: u16,
    pub jump: [u32; 4],
    pub remaining_words: u32,
    pub reserved: [u32; 8],
    completion_signal: u64,
}

#[repr(C)]
pub struct BlockQuery {
    pub name: *const c_char,
    pub id: u32,
    pub instances: u32,
}

#[repr(C)]
pub struct Datum {
    pub sample_id: u32,
    pub padding: u32,
    pub event: Event,
    pub result: u64,
}

pub type Callback = unsafe extern "C" fn(u32, *mut Datum, *mut c_void) -> Status;
