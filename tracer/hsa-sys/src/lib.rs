//! Bindings to the HSA runtime's types and to the tables that it hands to tools. Nothing is linked.
//!
//! `types` and `functions` are generated from ROCm 7.2's headers. `newer` holds what later runtimes add.
#![allow(unsafe_code, non_camel_case_types)]

mod functions;
mod newer;
mod tables;
#[allow(
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    non_upper_case_globals,
    non_snake_case,
    unsafe_op_in_unsafe_fn
)]
mod types;

pub use newer::*;
pub use tables::{Api, Tables, image_table};
pub use types::*;

// Layouts that the GPU and its firmware fix.
const _: () = {
    use std::mem::offset_of;
    assert!(size_of::<amd_queue_t>() == 256);
    assert!(offset_of!(amd_queue_t, write_dispatch_id) == 56 && offset_of!(amd_queue_t, read_dispatch_id) == 128);
    assert!(offset_of!(amd_signal_t, start_ts) == 32 && offset_of!(amd_signal_t, end_ts) == 40);
    assert!(size_of::<hsa_kernel_dispatch_packet_t>() == 64);
    assert!(size_of::<hsa_amd_queue_create_desc_t>() == 96 && offset_of!(hsa_amd_queue_create_desc_t, queue) == 32);
};
