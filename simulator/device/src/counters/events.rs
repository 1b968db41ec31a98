//! The events that are modelled. Their numbers and names come from ROCm's `basic_counters.xml`.

use super::Waves;
use super::blocks::Unit::{self, *};
use super::cache::{Channel, Requests};
use Source::*;
use rocprof_sim_isa::{Arch, Class, Counts};

/// Where an event's count comes from.
#[derive(Clone, Copy)]
pub enum Source {
    Cycles,
    BusyCycles,
    IdleCycles,
    Launched(fn(&Waves) -> u64),
    Executed(fn(&Counts) -> u64),
    OfClass(Class),
    Requested(fn(&Requests) -> u64),
    L2(fn(&Channel) -> u64),
    /// It cannot happen on the simulated GPU, so zero is exact.
    Never,
}

fn vmem(counts: &Counts) -> u64 {
    counts.vmem_reads() + counts.vmem_writes()
}

/// Each event's block, name, and number on gfx90a and on gfx942. An instruction is active for one quad-cycle.
static EVENTS: &[(Unit, &str, [u32; 2], Source)] = &[
    (Grbm, "COUNT", [0, 0], Cycles),
    (Grbm, "GUI_ACTIVE", [2, 2], BusyCycles),
    (Grbm, "CP_BUSY", [3, 3], BusyCycles),
    (Grbm, "SPI_BUSY", [11, 11], BusyCycles),
    (Grbm, "CPC_BUSY", [30, 30], BusyCycles),
    (Grbm, "CPF_BUSY", [31, 31], BusyCycles),
    (Cpc, "CPC_STAT_BUSY", [25, 25], BusyCycles),
    (Cpc, "CPC_STAT_IDLE", [26, 26], IdleCycles),
    (Cpf, "CPF_STAT_BUSY", [23, 23], BusyCycles),
    (Cpf, "CPF_STAT_IDLE", [24, 24], IdleCycles),
    (Spi, "CSN_WINDOW_VALID", [47, 47], Cycles),
    (Spi, "CSN_BUSY", [48, 48], BusyCycles),
    (Spi, "CSN_NUM_THREADGROUPS", [49, 49], Launched(|waves| waves.workgroups)),
    (Spi, "CSN_WAVE", [52, 52], Launched(Waves::count)),
    (Sq, "CYCLES", [2, 2], Cycles),
    (Sq, "BUSY_CYCLES", [3, 3], BusyCycles),
    (Sq, "WAVES", [4, 4], Launched(Waves::count)),
    (Sq, "WAVES_EQ_64", [6, 6], Launched(|waves| waves.count() - waves.narrower_than(64))),
    (Sq, "WAVES_LT_64", [7, 7], Launched(|waves| waves.narrower_than(64))),
    (Sq, "WAVES_LT_48", [8, 8], Launched(|waves| waves.narrower_than(48))),
    (Sq, "WAVES_LT_32", [9, 9], Launched(|waves| waves.narrower_than(32))),
    (Sq, "WAVES_LT_16", [10, 10], Launched(|waves| waves.narrower_than(16))),
    (Sq, "WAVES_RESTORED", [186, 185], Never),
    (Sq, "WAVES_SAVED", [187, 186], Never),
    (Sq, "ITEMS", [14, 14], Launched(|waves| waves.work_items)),
    (Sq, "INSTS", [25, 25], Executed(Counts::instructions)),
    (Sq, "INSTS_VALU", [26, 26], Executed(Counts::valu)),
    (Sq, "INSTS_VALU_ADD_F16", [27, 27], OfClass(Class::AddF16)),
    (Sq, "INSTS_VALU_MUL_F16", [28, 28], OfClass(Class::MulF16)),
    (Sq, "INSTS_VALU_FMA_F16", [29, 29], OfClass(Class::FmaF16)),
    (Sq, "INSTS_VALU_TRANS_F16", [30, 30], OfClass(Class::TransF16)),
    (Sq, "INSTS_VALU_ADD_F32", [31, 31], OfClass(Class::AddF32)),
    (Sq, "INSTS_VALU_MUL_F32", [32, 32], OfClass(Class::MulF32)),
    (Sq, "INSTS_VALU_FMA_F32", [33, 33], OfClass(Class::FmaF32)),
    (Sq, "INSTS_VALU_TRANS_F32", [34, 34], OfClass(Class::TransF32)),
    (Sq, "INSTS_VALU_ADD_F64", [35, 35], OfClass(Class::AddF64)),
    (Sq, "INSTS_VALU_MUL_F64", [36, 36], OfClass(Class::MulF64)),
    (Sq, "INSTS_VALU_FMA_F64", [37, 37], OfClass(Class::FmaF64)),
    (Sq, "INSTS_VALU_TRANS_F64", [38, 38], OfClass(Class::TransF64)),
    (Sq, "INSTS_VALU_INT32", [39, 39], OfClass(Class::Int32)),
    (Sq, "INSTS_VALU_INT64", [40, 40], OfClass(Class::Int64)),
    (Sq, "INSTS_VALU_CVT", [41, 41], OfClass(Class::Convert)),
    (Sq, "INSTS_VMEM_WR", [53, 57], Executed(Counts::vmem_writes)),
    (Sq, "INSTS_VMEM_RD", [54, 58], Executed(Counts::vmem_reads)),
    (Sq, "INSTS_VMEM", [55, 59], Executed(vmem)),
    (Sq, "INSTS_SALU", [56, 60], OfClass(Class::Salu)),
    (Sq, "INSTS_SMEM", [57, 61], OfClass(Class::Smem)),
    (Sq, "INSTS_FLAT", [58, 62], Executed(Counts::flat)),
    (Sq, "INSTS_LDS", [60, 65], OfClass(Class::Lds)),
    (Sq, "INSTS_GDS", [61, 66], Never),
    (Sq, "INSTS_EXP_GDS", [63, 68], Never),
    (Sq, "INSTS_BRANCH", [64, 69], OfClass(Class::Branch)),
    (Sq, "INSTS_SENDMSG", [65, 70], OfClass(Class::Message)),
    (Sq, "INSTS_VSKIPPED", [66, 71], Never),
    (Sq, "VALU_MFMA_BUSY_CYCLES", [72, 77], Never),
    (Sq, "WAVE_CYCLES", [74, 79], Executed(Counts::instructions)),
    (Sq, "ACTIVE_INST_ANY", [96, 101], Executed(Counts::instructions)),
    (Sq, "ACTIVE_INST_VMEM", [97, 102], Executed(|counts| vmem(counts) - counts.flat())),
    (Sq, "ACTIVE_INST_LDS", [98, 103], OfClass(Class::Lds)),
    (Sq, "ACTIVE_INST_VALU", [99, 104], Executed(Counts::valu)),
    (Sq, "ACTIVE_INST_SCA", [100, 105], Executed(|counts| counts[Class::Salu] + counts[Class::Smem])),
    (Sq, "ACTIVE_INST_EXP_GDS", [101, 106], Never),
    (Sq, "ACTIVE_INST_MISC", [102, 107], Executed(|counts| counts[Class::Branch] + counts[Class::Message])),
    (Sq, "ACTIVE_INST_FLAT", [103, 108], Executed(Counts::flat)),
    (Sq, "INST_CYCLES_VMEM_WR", [104, 109], Executed(Counts::vmem_writes)),
    (Sq, "INST_CYCLES_VMEM_RD", [105, 110], Executed(Counts::vmem_reads)),
    (Sq, "INST_CYCLES_SMEM", [111, 116], OfClass(Class::Smem)),
    (Sq, "INST_CYCLES_SALU", [112, 117], OfClass(Class::Salu)),
    (Sq, "THREAD_CYCLES_VALU", [113, 118], Executed(|counts| counts.valu_lanes)),
    (Sq, "SQC_TC_DATA_READ_REQ", [264, 264], Requested(|seen| seen.scalar_misses)),
    (Sq, "SQC_DCACHE_REQ", [290, 290], Requested(|seen| seen.scalar_hits + seen.scalar_misses)),
    (Sq, "SQC_DCACHE_HITS", [291, 291], Requested(|seen| seen.scalar_hits)),
    (Sq, "SQC_DCACHE_MISSES", [292, 292], Requested(|seen| seen.scalar_misses)),
    (Sq, "SQC_DCACHE_MISSES_DUPLICATE", [293, 293], Never),
    (Ta, "TOTAL_WAVEFRONTS", [32, 29], Executed(vmem)),
    (Ta, "BUFFER_WAVEFRONTS", [44, 32], Executed(|counts| vmem(counts) - counts.flat())),
    (Ta, "BUFFER_READ_WAVEFRONTS", [45, 33], OfClass(Class::BufferRead)),
    (Ta, "BUFFER_WRITE_WAVEFRONTS", [46, 34], OfClass(Class::BufferWrite)),
    (Ta, "BUFFER_ATOMIC_WAVEFRONTS", [47, 35], OfClass(Class::BufferAtomic)),
    (Ta, "FLAT_WAVEFRONTS", [100, 51], Executed(Counts::flat)),
    (Ta, "FLAT_READ_WAVEFRONTS", [101, 52], OfClass(Class::FlatRead)),
    (Ta, "FLAT_WRITE_WAVEFRONTS", [102, 53], OfClass(Class::FlatWrite)),
    (Ta, "FLAT_ATOMIC_WAVEFRONTS", [103, 54], OfClass(Class::FlatAtomic)),
    (Td, "LOAD_WAVEFRONT", [25, 16], Executed(vmem)),
    (Td, "ATOMIC_WAVEFRONT", [26, 17], Executed(|counts| counts[Class::FlatAtomic] + counts[Class::BufferAtomic])),
    (Td, "STORE_WAVEFRONT", [27, 18], Executed(|counts| counts[Class::FlatWrite] + counts[Class::BufferWrite])),
    (Tcp, "TOTAL_ACCESSES", [29, 27], Requested(|seen| seen.lanes_read + seen.lanes_written + seen.lanes_atomic)),
    (Tcp, "TOTAL_READ", [30, 28], Requested(|seen| seen.lanes_read)),
    (Tcp, "TOTAL_WRITE", [32, 30], Requested(|seen| seen.lanes_written)),
    (Tcp, "TOTAL_CACHE_ACCESSES", [60, 60], Requested(|seen| seen.lines_read + seen.lines_written + seen.lines_atomic)),
    (Tcp, "TCC_READ_REQ", [69, 65], Requested(|seen| seen.lines_read)),
    (Tcp, "TCC_WRITE_REQ", [70, 66], Requested(|seen| seen.lines_written)),
    (Tca, "CYCLE", [1, 1], Cycles),
    (Tcc, "CYCLE", [1, 1], Cycles),
    (Tcc, "REQ", [3, 3], L2(|channel| channel.hits + channel.misses)),
    (Tcc, "READ", [12, 12], L2(|channel| channel.reads)),
    (Tcc, "WRITE", [13, 13], L2(|channel| channel.writes)),
    (Tcc, "ATOMIC", [14, 14], L2(|channel| channel.atomics)),
    (Tcc, "HIT", [17, 17], L2(|channel| channel.hits)),
    (Tcc, "MISS", [19, 19], L2(|channel| channel.misses)),
    (Tcc, "EA_WRREQ", [26, 26], L2(|channel| channel.sectors_written)),
    (Tcc, "EA_WRREQ_64B", [27, 27], L2(|channel| channel.sectors_written)),
    (Tcc, "EA_ATOMIC", [36, 36], Never),
    (Tcc, "EA_RDREQ", [38, 38], L2(|channel| channel.lines_fetched)),
    (Tcc, "EA_RDREQ_32B", [39, 39], Never),
    (Tcc, "NORMAL_EVICT", [74, 74], L2(|channel| channel.evictions)),
    (Tcc, "EA_RDREQ_DRAM", [102, 102], L2(|channel| channel.lines_fetched)),
    (Tcc, "EA_WRREQ_DRAM", [103, 103], L2(|channel| channel.sectors_written)),
];

pub fn source(unit: Unit, event: u32, arch: Arch) -> Option<Source> {
    let (column, matrix_events) = match arch {
        Arch::Gfx90a => (0, 42..=52),
        Arch::Gfx942 => (1, 42..=56),
    };
    match (unit, arch) {
        // The interpreter stops at a matrix instruction.
        (Sq, _) if matrix_events.contains(&event) => Some(Never),
        // `TCC_BUBBLE` counts 128-byte reads, which here is all of them.
        (Tcc, Arch::Gfx942) if event == 56 => Some(L2(|channel| channel.lines_fetched)),
        _ => EVENTS.iter().find(|row| row.0 == unit && row.2[column] == event).map(|row| row.3),
    }
}
