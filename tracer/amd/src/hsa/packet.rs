//! AQL packets, as the HSA specification and AMD's `hsa_ext_amd.h` lay them out.

use hsa_sys::*;

use super::signal::Signal;

const BARRIER_BIT: u64 = 1 << HSA_PACKET_HEADER_BARRIER;
const VENDOR_FORMAT_PM4: u32 = 1;

/// All 64 bytes, so that fields unknown to us are passed on too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Packet(pub [u64; 8]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PacketKind {
    Dispatch,
    /// A barrier or other packet that runs no kernel.
    Other,
    /// It may or may not run a kernel.
    Unknown,
}

impl Packet {
    /// Completes `signal` once every earlier packet is done. It has no fences: the kernel's own stay in force.
    pub fn forwarding_barrier(signal: Signal) -> Self {
        Self([u64::from(HSA_PACKET_TYPE_BARRIER_AND) | BARRIER_BIT, 0, 0, 0, 0, 0, 0, signal.0])
    }

    /// Holds its queue back until `signal` is 0.
    pub fn gate(signal: Signal) -> Self {
        Self([u64::from(HSA_PACKET_TYPE_BARRIER_AND) | BARRIER_BIT, signal.0, 0, 0, 0, 0, 0, 0])
    }

    /// Completes `signal` once this dispatch could start, which for a vendor packet includes its dependency.
    pub fn readiness_barrier(&self, signal: Signal) -> Self {
        let mut barrier = Self::forwarding_barrier(signal);
        barrier.0[1] = if self.packet_type() == HSA_PACKET_TYPE_VENDOR_SPECIFIC { self.0[6] } else { 0 };
        barrier
    }

    /// One of aqlprofile's packets, with the header that rocprofv2 gives it: the barrier bit and no fences.
    pub fn commands(mut words: [u64; 8]) -> Self {
        words[0] = words[0] & !0xffff | u64::from(HSA_PACKET_TYPE_VENDOR_SPECIFIC);
        Self(words).with_barrier_bit()
    }

    pub fn with_barrier_bit(mut self) -> Self {
        self.0[0] |= BARRIER_BIT;
        self
    }

    #[inline]
    pub fn kind(&self) -> PacketKind {
        match (self.packet_type(), self.bits(0, 16, 8) as u32) {
            (HSA_PACKET_TYPE_KERNEL_DISPATCH, _)
            | (HSA_PACKET_TYPE_VENDOR_SPECIFIC, HSA_AMD_PACKET_TYPE_EXT_KERNEL_DISPATCH) => PacketKind::Dispatch,
            (HSA_PACKET_TYPE_BARRIER_AND | HSA_PACKET_TYPE_BARRIER_OR | HSA_PACKET_TYPE_AGENT_DISPATCH, _)
            | (HSA_PACKET_TYPE_VENDOR_SPECIFIC, VENDOR_FORMAT_PM4 | HSA_AMD_PACKET_TYPE_BARRIER_VALUE) => {
                PacketKind::Other
            }
            _ => PacketKind::Unknown,
        }
    }

    /// Whether it waits for all earlier packets of its queue.
    pub fn has_barrier_bit(&self) -> bool {
        self.0[0] & BARRIER_BIT != 0
    }

    pub fn completion_signal(&self) -> Option<Signal> {
        (self.0[7] != 0).then_some(Signal(self.0[7]))
    }

    pub fn set_completion_signal(&mut self, signal: Signal) {
        self.0[7] = signal.0;
    }

    pub fn kernel_object(&self) -> u64 {
        self.0[4]
    }

    /// The address of a dispatch's arguments.
    pub fn arguments(&self) -> u64 {
        self.0[5]
    }

    pub fn scratch_bytes(&self) -> u32 {
        self.0[3] as u32
    }

    pub fn lds_bytes(&self) -> u32 {
        (self.0[3] >> 32) as u32
    }

    /// Work-items in each dimension of a workgroup.
    pub fn workgroup(&self) -> [u16; 3] {
        [self.bits(0, 32, 16), self.bits(0, 48, 16), self.bits(1, 0, 16)].map(|size| size as u16)
    }

    /// Work-items in each dimension of the grid. A vendor packet gives it in clusters of workgroups.
    #[inline]
    pub fn grid(&self) -> [u64; 3] {
        if self.packet_type() == HSA_PACKET_TYPE_KERNEL_DISPATCH {
            return [self.bits(1, 32, 32), self.bits(2, 0, 32), self.bits(2, 32, 32)];
        }
        let (clusters, workgroup) =
            ([self.bits(1, 32, 32), self.bits(2, 0, 16), self.bits(2, 16, 16)], self.workgroup());
        std::array::from_fn(|axis| clusters[axis] * self.bits(2, 32 + 8 * axis as u32, 8) * u64::from(workgroup[axis]))
    }

    fn packet_type(&self) -> u32 {
        self.bits(0, 0, 8) as u32
    }

    fn bits(&self, word: usize, first: u32, count: u32) -> u64 {
        self.0[word] >> first & ((1 << count) - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dispatch_keeps_its_three_dimensions() {
        let mut fields = [0_u32; 16];
        fields[..8].copy_from_slice(&[0x3_0102, 64 | 2 << 16, 4, 1 << 20, 1 << 20, 3, 16, 100]);
        let dispatch = Packet(bytemuck::cast(fields));
        assert_eq!(
            (dispatch.kind(), dispatch.grid(), dispatch.workgroup()),
            (PacketKind::Dispatch, [1 << 20, 1 << 20, 3], [64, 2, 4])
        );
        assert_eq!((dispatch.scratch_bytes(), dispatch.lds_bytes(), dispatch.has_barrier_bit()), (16, 100, true));
    }

    #[test]
    fn a_vendor_dispatch_counts_its_clusters() {
        // As `hsa_amd_ext_kernel_dispatch_packet_t`: workgroups of 32x2x1, and 5x7x3 clusters of 2x1x4 workgroups.
        let sizes = [0x0303_0000, 32 | 2 << 16, 1, 5, 7 | 3 << 16, 0xff04_0102, 8, 9];
        let dispatch = Packet(bytemuck::cast([sizes, [0x1000, 0, 0, 0, 0x40, 0, 0x80, 0_u32]]));
        assert_eq!(
            (dispatch.kind(), dispatch.grid(), dispatch.workgroup()),
            (PacketKind::Dispatch, [5 * 2 * 32, 7 * 2, 3 * 4], [32, 2, 1])
        );
        assert_eq!((dispatch.kernel_object(), dispatch.completion_signal()), (0x1000, Some(Signal(0x80))));
        assert_eq!(dispatch.readiness_barrier(Signal(0xc0)), Packet([0x103, 0x40, 0, 0, 0, 0, 0, 0xc0]));
    }

    #[test]
    fn packets_of_later_runtimes_are_unknown() {
        let kind = |first| Packet([first, 0, 0, 0, 0, 0, 0, 0]).kind();
        assert_eq!(
            [3, 2 << 16, 200 << 16, 9].map(kind),
            [PacketKind::Other, PacketKind::Other, PacketKind::Unknown, PacketKind::Unknown]
        );
    }
}
