//! What the interpreter needs from the device around it.
#![allow(unsafe_code)]

/// The start of the 4 GiB of flat addresses that mean the workgroup's LDS.
pub const LDS_APERTURE: u64 = 1 << 48;
/// The start of the 4 GiB of flat addresses that mean the lane's scratch memory.
pub const SCRATCH_APERTURE: u64 = 1 << 49;

/// A range of GPU addresses that is contiguous in host memory.
#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    pub start: u64,
    pub len: u64,
    /// Where `start` is in this process.
    pub host: *mut u8,
    pub writable: bool,
}

/// What an instruction does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Fetch,
    Read,
    Write,
    Atomic,
}

/// One wave's access to global memory. LDS, scratch and instruction fetches are not reported.
#[derive(Clone, Copy, Debug)]
pub struct MemoryRequest<'a> {
    /// The workgroup's number in the grid, x fastest.
    pub workgroup: u64,
    pub access: Access,
    /// Whether it came from the scalar unit, and so has one address.
    pub scalar: bool,
    /// The size of the access at each address.
    pub bytes: u32,
    /// The GPU address of each active lane, in lane order.
    pub addresses: &'a [u64],
}

/// The device that a dispatch runs on.
///
/// # Safety
/// A [`Mapping`] must stay readable, and writable if it says so, until the call of
/// [`Interpreter::run`](crate::Interpreter::run) that asked for it returns. None is kept longer.
pub unsafe trait Gpu {
    /// The whole mapping that holds `address`, or `None` for a memory fault.
    fn mapping(&mut self, address: u64) -> Option<Mapping>;

    /// The 100 MHz counter that `s_memrealtime` reads. `s_memtime` reads a multiple of it.
    fn clock(&mut self) -> u64;

    /// `s_sendmsg sendmsg(MSG_INTERRUPT)`, with which a kernel raises the event of a signal. `data` is M0.
    fn interrupt(&mut self, data: u32);

    /// Whether to call [`Gpu::request`]. Asked once for each call of `run`.
    fn watches_memory(&self) -> bool;

    fn request(&mut self, request: &MemoryRequest);
}
