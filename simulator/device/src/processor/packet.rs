//! The 64-byte AQL packets, from `hsa.h` and `hsa_ext_amd.h`.

use bytemuck::{Pod, Zeroable};

pub const PACKET_BYTES: u64 = 64;

pub const VENDOR: u8 = 0;
pub const INVALID: u8 = 1;
pub const DISPATCH: u8 = 2;
pub const BARRIER_AND: u8 = 3;
pub const BARRIER_OR: u8 = 5;

pub const VENDOR_PM4: u8 = 1;
pub const VENDOR_BARRIER_VALUE: u8 = 2;

/// What all packets share.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Packet {
    pub kind: u8,
    flags: u8,
    pub vendor_format: u8,
    reserved: [u8; 5],
    /// A barrier's signals; other packets have other fields here.
    pub dependencies: [u64; 5],
    reserved_tail: u64,
    pub completion_signal: u64,
}

impl Packet {
    /// Whether it waits for all earlier packets of its queue.
    pub fn has_barrier_bit(&self) -> bool {
        self.flags & 1 != 0
    }

    /// The address and length in words of a vendor packet's PM4 commands.
    pub fn indirect_buffer(&self) -> (u64, u32) {
        let [address, control, ..] = self.dependencies;
        (address & 0xffff_ffff_fffc, control as u32 & 0xf_ffff)
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct DispatchPacket {
    header: u16,
    setup: u16,
    pub workgroup: [u16; 3],
    reserved: u16,
    pub grid: [u32; 3],
    pub private_bytes: u32,
    pub group_bytes: u32,
    pub kernel_object: u64,
    pub kernarg: u64,
    reserved_tail: u64,
    pub completion_signal: u64,
}

impl DispatchPacket {
    pub fn grid_size(&self) -> u64 {
        self.grid.iter().fold(1, |size, &side| size.saturating_mul(side.into()))
    }

    /// The work-items of each workgroup, x fastest. Those at the grid's far edges may be cut short.
    pub fn workgroup_sizes(self) -> impl Iterator<Item = u64> {
        let sides = move |axis: usize| {
            let (grid, side) = (u64::from(self.grid[axis]), u64::from(self.workgroup[axis].max(1)));
            (0..grid.div_ceil(side)).map(move |index| side.min(grid - index * side))
        };
        sides(2).flat_map(move |z| sides(1).flat_map(move |y| sides(0).map(move |x| x * y * z)))
    }

    pub fn workgroup_size(&self) -> u64 {
        self.workgroup.iter().map(|&side| u64::from(side)).product()
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct BarrierValuePacket {
    header: u64,
    pub signal: u64,
    value: i64,
    mask: i64,
    condition: u32,
    reserved: [u32; 7],
}

impl BarrierValuePacket {
    pub fn is_met_by(&self, signal_value: i64) -> bool {
        let masked = signal_value & self.mask;
        match self.condition {
            0 => masked == self.value,
            1 => masked != self.value,
            2 => masked < self.value,
            _ => masked >= self.value,
        }
    }
}

/// A packet that has started.
#[derive(Clone, Copy)]
pub struct Started {
    pub index: u64,
    pub packet: Packet,
    pub start_ns: u64,
}
