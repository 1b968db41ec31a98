//! The dispatch packet, the kernel descriptor and the state in which they start a wave.
//!
//! The layouts are those of the HSA specification and of LLVM's `AMDGPUUsage`.

use crate::address_space::DeviceMemory;
use crate::encoding::Bits;
use crate::wave::{EXEC, LANES, Wave, halves, join};
use crate::{Arch, Fault, Launch};

const MAX_WORKGROUP_SIZE: u64 = 1024;
pub const MAX_LDS_BYTES: usize = 64 * 1024;
const LDS_GRANULE: usize = 512;
/// A wave's scratch is at most 8 MiB, and comes in units of 1 KiB.
const MAX_LANE_SCRATCH_BYTES: usize = 128 * 1024;
const LANE_SCRATCH_GRANULE: usize = 16;
/// A kernel whose arguments are preloaded starts with code that loads them, for firmware that cannot.
const PRELOAD_PROLOGUE_BYTES: u64 = 256;

/// A swizzled buffer with the lane's number as its index, at address zero: the wave's scratch memory.
const SCRATCH_RESOURCE: [u32; 4] = [0, 1 << 31, u32::MAX, 1 << 23];

pub struct Kernel {
    pub workgroups: u64,
    pub waves_per_workgroup: usize,
    pub lds_bytes: usize,
    pub wave_scratch_bytes: usize,
    grid: [u32; 3],
    workgroup_size: [u32; 3],
    entry: u64,
    mode: u32,
    vgprs: usize,
    accumulation_offset: usize,
    user_sgprs: Vec<u32>,
    rsrc2: Bits,
    arch: Arch,
}

/// Where a workgroup is in the grid. The last one in each dimension may be smaller than the rest.
pub struct Placement {
    id: [u32; 3],
    size: [u32; 3],
}

impl Placement {
    pub fn work_items(&self) -> usize {
        self.size.iter().product::<u32>() as usize
    }
}

pub fn descriptor_address(launch: &Launch) -> u64 {
    bytemuck::pod_read_unaligned(&launch.packet[32..40])
}

impl Kernel {
    pub fn read(arch: Arch, launch: &Launch, memory: &mut DeviceMemory) -> Result<Self, Fault> {
        let packet: [u32; 16] = bytemuck::cast(launch.packet);
        let mut descriptor = [0; 16];
        memory.read_words(descriptor_address(launch), &mut descriptor)?;
        let [rsrc3, rsrc1, rsrc2, properties] = [11, 12, 13, 14].map(|word| Bits(descriptor[word].into()));

        let workgroup_size = [packet[1] & 0xffff, packet[1] >> 16, packet[2] & 0xffff];
        let grid = [packet[3], packet[4], packet[5]];
        let work_items: u64 = workgroup_size.into_iter().map(u64::from).product();
        let (lane_scratch_bytes, lds_bytes) = (packet[6] as usize, packet[7] as usize);
        let refuse_if = |wrong: bool, reason| if wrong { Err(Fault::InvalidDispatch(reason)) } else { Ok(()) };
        refuse_if(!(1..=MAX_WORKGROUP_SIZE).contains(&work_items), "a workgroup must have 1 to 1024 work-items")?;
        refuse_if(lds_bytes > MAX_LDS_BYTES, "more than 64 KiB of LDS")?;
        refuse_if(lane_scratch_bytes > MAX_LANE_SCRATCH_BYTES, "more than 128 KiB of scratch for a work-item")?;
        let workgroups = (0..3)
            .try_fold(1u64, |product, axis| product.checked_mul(grid[axis].div_ceil(workgroup_size[axis]).into()))
            .ok_or(Fault::InvalidDispatch("more than 2^64 workgroups"))?;

        let kernargs = join(packet[10], packet[11]);
        let offered: [&[u32]; 7] = [
            &SCRATCH_RESOURCE,
            &halves(launch.packet_address),
            &halves(launch.queue_address),
            &halves(kernargs),
            &halves(launch.dispatch_id),
            // The base of flat scratch, which is not needed to find a wave's own.
            &[0, 0],
            &[packet[6]],
        ];
        let mut user_sgprs = Vec::with_capacity(32);
        for (_, words) in (0..).zip(offered).filter(|&(bit, _)| properties.field(bit, 1) != 0) {
            user_sgprs.extend_from_slice(words);
        }
        let preload_start = user_sgprs.len();
        user_sgprs.resize(rsrc2.field(1, 5) as usize, 0);
        let mut entry = descriptor_address(launch).wrapping_add(join(descriptor[4], descriptor[5]));
        let preloaded = user_sgprs.get_mut(preload_start..preload_start + properties.field(16, 7) as usize);
        if let Some(preloaded) = preloaded.filter(|words| !words.is_empty()) {
            memory.read_words(kernargs.wrapping_add(u64::from(properties.field(23, 9)) * 4), preloaded)?;
            entry = entry.wrapping_add(PRELOAD_PROLOGUE_BYTES);
        }

        Ok(Self {
            workgroups,
            waves_per_workgroup: (work_items as usize).div_ceil(LANES),
            lds_bytes: lds_bytes.next_multiple_of(LDS_GRANULE),
            wave_scratch_bytes: lane_scratch_bytes.next_multiple_of(LANE_SCRATCH_GRANULE) * LANES,
            grid,
            workgroup_size,
            entry,
            mode: rsrc1.field(12, 8) | rsrc1.field(21, 1) << 8 | rsrc1.field(23, 1) << 9,
            vgprs: (rsrc1.field(0, 6) as usize + 1) * 8,
            accumulation_offset: (rsrc3.field(0, 6) as usize + 1) * 4,
            user_sgprs,
            rsrc2,
            arch,
        })
    }

    pub fn place(&self, workgroup: u64) -> Placement {
        let mut rest = workgroup;
        let id = [0, 1, 2].map(|axis| {
            let count = u64::from(self.grid[axis].div_ceil(self.workgroup_size[axis]));
            let id = rest % count;
            rest /= count;
            id as u32
        });
        let size =
            [0, 1, 2].map(|axis| self.workgroup_size[axis].min(self.grid[axis] - id[axis] * self.workgroup_size[axis]));
        Placement { id, size }
    }

    /// Makes `wave` the one with this index in its workgroup.
    pub fn start_wave(&self, wave: &mut Wave, placement: &Placement, index: usize) {
        wave.restart(self.entry, self.mode, self.vgprs, self.accumulation_offset);
        let wanted = |bit| self.rsrc2.field(bit, 1) != 0;
        let workgroup_info = u32::from(index == 0) << 31 | placement.work_items().div_ceil(LANES) as u32;
        let system_sgprs = [
            wanted(7).then_some(placement.id[0]),
            wanted(8).then_some(placement.id[1]),
            wanted(9).then_some(placement.id[2]),
            wanted(10).then_some(workgroup_info),
            // The wave's offset in scratch memory.
            (wanted(0) && self.arch == Arch::Gfx90a).then_some(0),
        ];
        for (number, value) in (0..).zip(self.user_sgprs.iter().copied().chain(system_sgprs.into_iter().flatten())) {
            wave.set_sgpr(number, value);
        }

        let first = index * LANES;
        let active = (placement.work_items() - first).min(LANES);
        wave.set_sgpr_pair(EXEC, u64::MAX >> (LANES - active));
        let [width, height, _] = placement.size;
        let (mut x, mut y, mut z) =
            (first as u32 % width, first as u32 / width % height, first as u32 / width / height);
        let id_mask = u32::MAX >> (32 - 10 * (self.rsrc2.field(11, 2).min(2) + 1));
        for packed in &mut wave.vgpr_mut(0)[..active] {
            *packed = (x | y << 10 | z << 20) & id_mask;
            x += 1;
            if x == width {
                (x, y, z) = if y + 1 == height { (0, 0, z + 1) } else { (0, y + 1, z) };
            }
        }
    }
}
