//! What ROCm 10 adds and the tracer must handle. The layouts are those of `hsa_ext_amd.h` in
//! `ROCm/rocm-systems@0401ced2`; no such runtime has run with them.

use std::ffi::c_void;

use crate::types::*;

pub const HSA_AMD_PACKET_TYPE_EXT_KERNEL_DISPATCH: u32 = 3;
pub const HSA_AMD_QUEUE_CREATE_DESC_VERSION: u16 = 1;
pub const HSA_AMD_QUEUE_ENGINE_COMPUTE: u8 = 0;
/// The four versions of metadata packets, one byte each; 0xFF says that there are none.
pub const HSA_AMD_QUEUE_INFO_METADATA_VERSIONS: std::ops::Range<hsa_queue_info_attribute_t> = 4..8;
pub const HSA_AMD_QUEUE_INFO_PREFETCH_METADATA_RING_BUFFER: hsa_queue_info_attribute_t = 8;
pub const HSA_AMD_QUEUE_INFO_READ_POINTER: hsa_queue_info_attribute_t = 15;
pub const HSA_AMD_QUEUE_INFO_WRITE_POINTER: hsa_queue_info_attribute_t = 16;

pub type QueueErrorCallback = Option<unsafe extern "C" fn(hsa_status_t, *mut hsa_queue_t, *mut c_void)>;

/// A function whose first argument is a queue. The other argument registers are passed on unread.
pub type QueueFunction = unsafe extern "C" fn(*mut hsa_queue_t, u64, u64, u64, u64, u64) -> hsa_status_t;

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct hsa_amd_queue_create_desc_t {
    pub version: u16,
    pub flags: u16,
    pub engine_type: u8,
    pub reserved_header: [u8; 3],
    pub queue_size_bytes: u32,
    pub priority: hsa_amd_queue_priority_t,
    pub callback: QueueErrorCallback,
    pub callback_data: *mut c_void,
    pub queue: *mut hsa_queue_t,
    pub engine: [u64; 4],
    pub traffic_class: u32,
    pub reserved: [u8; 20],
}
