//! Request numbers and argument layouts of `linux/kfd_ioctl.h`. Arguments grow between releases, so each structure
//! holds only the leading fields that we use.

use bytemuck::{Pod, Zeroable};

pub const GET_VERSION: u8 = 0x01;
pub const CREATE_QUEUE: u8 = 0x02;
pub const DESTROY_QUEUE: u8 = 0x03;
pub const SET_MEMORY_POLICY: u8 = 0x04;
pub const GET_CLOCK_COUNTERS: u8 = 0x05;
pub const UPDATE_QUEUE: u8 = 0x07;
pub const CREATE_EVENT: u8 = 0x08;
pub const DESTROY_EVENT: u8 = 0x09;
pub const SET_EVENT: u8 = 0x0a;
pub const RESET_EVENT: u8 = 0x0b;
pub const WAIT_EVENTS: u8 = 0x0c;
pub const SET_SCRATCH_BACKING: u8 = 0x11;
pub const GET_TILE_CONFIG: u8 = 0x12;
pub const SET_TRAP_HANDLER: u8 = 0x13;
pub const GET_APERTURES: u8 = 0x14;
pub const ACQUIRE_VM: u8 = 0x15;
pub const ALLOCATE: u8 = 0x16;
pub const FREE: u8 = 0x17;
pub const MAP: u8 = 0x18;
pub const UNMAP: u8 = 0x19;
pub const SET_CU_MASK: u8 = 0x1a;
pub const DESCRIBE_SHARED: u8 = 0x1c;
pub const IMPORT_SHARED: u8 = 0x1d;
pub const ALLOCATE_GWS: u8 = 0x1e;
pub const SVM: u8 = 0x20;
pub const SET_XNACK_MODE: u8 = 0x21;
pub const AVAILABLE_MEMORY: u8 = 0x23;
pub const EXPORT_BUFFER: u8 = 0x24;
pub const RUNTIME_ENABLE: u8 = 0x25;
/// Only AMD's own build of the driver has these two.
pub const IMPORT_HANDLE: u8 = 0x80;
pub const EXPORT_HANDLE: u8 = 0x81;

pub const QUEUE_SDMA: u32 = 1;
pub const QUEUE_AQL: u32 = 2;
pub const QUEUE_SDMA_XGMI: u32 = 3;
pub const QUEUE_SDMA_ON_ENGINE: u32 = 4;

pub const EVENT_SIGNAL: u32 = 0;
pub const EVENT_DEBUG: u32 = 5;
pub const EVENT_MEMORY: u32 = 8;
pub const WAIT_COMPLETE: u32 = 0;
pub const WAIT_TIMEOUT: u32 = 1;

pub const MEMORY_VRAM: u32 = 1 << 0;
pub const MEMORY_GTT: u32 = 1 << 1;
pub const MEMORY_USERPTR: u32 = 1 << 2;
pub const MEMORY_WRITABLE: u32 = 1 << 31;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct CreateQueue {
    pub ring: u64,
    pub write_pointer: u64,
    pub read_pointer: u64,
    pub doorbell_offset: u64,
    pub ring_bytes: u32,
    pub gpu_id: u32,
    pub kind: u32,
    pub percentage: u32,
    pub priority: u32,
    pub queue_id: u32,
    pub end_of_pipe_buffer: [u64; 2],
    pub save_area: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct UpdateQueue {
    pub ring: u64,
    pub queue_id: u32,
    pub ring_bytes: u32,
    pub percentage: u32,
    pub priority: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ClockCounters {
    pub gpu: u64,
    pub cpu: u64,
    pub system: u64,
    pub system_hz: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct GetApertures {
    pub array: u64,
    pub count: u32,
    pub padding: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Apertures {
    pub lds: [u64; 2],
    pub scratch: [u64; 2],
    pub gpu_addresses: [u64; 2],
    pub gpu_id: u32,
    pub padding: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct CreateEvent {
    pub page_offset: u64,
    pub trigger_data: u32,
    pub kind: u32,
    pub auto_reset: u32,
    pub node: u32,
    pub event_id: u32,
    pub slot: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct WaitEvents {
    pub array: u64,
    pub count: u32,
    pub wait_for_all: u32,
    pub timeout_ms: u32,
    pub result: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct MemoryException {
    pub not_present: u32,
    pub read_only: u32,
    pub no_execute: u32,
    pub imprecise: u32,
    pub address: u64,
    pub gpu_id: u32,
    pub error_type: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct EventData {
    /// A memory event's [`MemoryException`], or first of all a signal event's age.
    pub payload: [u64; 4],
    pub extension: u64,
    pub event_id: u32,
    pub padding: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Allocate {
    pub address: u64,
    pub bytes: u64,
    pub handle: u64,
    pub mmap_offset: u64,
    pub gpu_id: u32,
    pub flags: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Map {
    pub handle: u64,
    pub gpu_ids: u64,
    pub count: u32,
    pub done: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct AvailableMemory {
    pub bytes: u64,
    pub gpu_id: u32,
    pub padding: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Export {
    pub handle: u64,
    pub flags: u32,
    pub descriptor: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct DescribeShared {
    pub bytes: u64,
    pub metadata: u64,
    pub metadata_bytes: u32,
    pub gpu_id: u32,
    pub flags: u32,
    pub descriptor: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ImportShared {
    pub address: u64,
    pub handle: u64,
    pub gpu_id: u32,
    pub descriptor: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ExportHandle {
    pub handle: u64,
    pub shared: [u32; 4],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ImportHandle {
    pub handle: u64,
    pub address: u64,
    pub mmap_offset: u64,
    pub shared: [u32; 4],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Svm {
    pub address: u64,
    pub bytes: u64,
    pub operation: u32,
    pub count: u32,
}
