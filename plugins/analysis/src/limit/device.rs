//! What a GPU's compute units hold, and its peaks.
//!
//! What the runtimes do not report comes from NVIDIA's `cuda_occupancy.h`, and from AMD's CLR and LLVM's
//! `AMDGPUUsage`.

use rocprof_records::Kernel;
use rocprof_run::GpuInfo;

/// Every architecture here divides a unit, and its registers, among four SIMDs.
pub const SIMDS: u64 = 4;

/// A unit is what one workgroup must fit in: an SM, a CU, or on RDNA a pair of CUs.
#[derive(Clone, Copy, Debug)]
pub struct Device {
    pub words: Words,
    pub units: u64,
    pub waves: u64,
    pub workgroups: u64,
    /// Of 32 bits, on one SIMD.
    pub registers: u64,
    /// A wave's registers are allocated in multiples of this.
    pub register_granule: u64,
    /// Accumulators come out of the same registers.
    is_unified: bool,
    /// On one SIMD; `None` where waves do not compete for them.
    pub scalar_registers: Option<u64>,
    pub lds_bytes: u64,
    pub lds_granule: u64,
    /// What the system adds to each workgroup's LDS.
    pub reserved_lds: u64,
    /// 0 if a peak is not known.
    pub bytes_per_second: f64,
    /// Of 32-bit vector arithmetic, where a multiply-add is two.
    pub operations_per_second: f64,
}

/// Each vendor's users know these things by other names.
#[derive(Clone, Copy, Debug)]
pub struct Words {
    pub workgroup: &'static str,
    pub wave: &'static str,
    pub unit: &'static str,
    pub lds: &'static str,
    pub scratch: &'static str,
}

impl Device {
    /// `None` for an architecture that we do not know, and for NVIDIA's in a capture that lacks their sizes.
    pub fn of(gpu: &GpuInfo) -> Option<Self> {
        let device = match gpu.architecture.strip_prefix("sm_") {
            Some(capability) => Self::nvidia(gpu, capability.parse().ok()?),
            None => Self::amd(gpu, gpu.architecture.strip_prefix("gfx")?)?,
        };
        (device.units > 0 && device.waves > 0 && device.workgroups > 0).then_some(device)
    }

    pub fn registers_per_thread(&self, kernel: &Kernel) -> u64 {
        let [vector, accumulators] = [kernel.arch_vgprs, kernel.accum_vgprs].map(u64::from);
        if self.is_unified { vector + accumulators } else { vector.max(accumulators) }
    }

    fn nvidia(gpu: &GpuInfo, capability: u32) -> Self {
        let lanes = if matches!(capability, 60 | 70..=75 | 80) { 64.0 } else { 128.0 };
        Self {
            words: Words {
                workgroup: "block",
                wave: "warp",
                unit: "SM",
                lds: "shared memory",
                scratch: "local memory",
            },
            units: gpu.record.compute_units.into(),
            waves: gpu.record.waves_per_unit.into(),
            workgroups: gpu.record.workgroups_per_unit.into(),
            registers: u64::from(gpu.record.registers_per_unit) / SIMDS,
            register_granule: 256,
            is_unified: true,
            scalar_registers: None,
            lds_bytes: gpu.record.lds_bytes_per_unit.into(),
            lds_granule: if capability < 80 { 256 } else { 128 },
            reserved_lds: gpu.record.reserved_lds_bytes.into(),
            bytes_per_second: bandwidth(gpu, 2.0),
            operations_per_second: arithmetic(gpu, lanes),
        }
    }

    fn amd(gpu: &GpuInfo, version: &str) -> Option<Self> {
        // Registers are given for each of the lanes.
        let (registers, granule, lanes, transfers_per_clock) = match version {
            "900" | "906" | "908" => (256, 4, 64, 2.0),
            "90a" => (512, 8, 64, 2.0),
            "940" | "941" | "942" | "950" => (512, 8, 64, 4.0),
            "1010" | "1011" | "1012" => (1024, 8, 32, 16.0),
            "1100" | "1101" | "1200" | "1201" => (1536, 24, 32, 16.0),
            "1030" | "1031" | "1032" | "1034" | "1102" => (1024, 16, 32, 16.0),
            // These share the host's memory, whose speed the runtime does not know.
            "1151" => (1536, 24, 32, 0.0),
            "1033" | "1035" | "1036" | "1103" | "1150" | "1152" => (1024, 16, 32, 0.0),
            _ => return None,
        };
        let (is_rdna, paired) = (lanes == 32, 64 / lanes);
        let (lds_bytes, lds_granule) = if version == "950" { (160 << 10, 1280) } else { (64 << 10, 512) };
        let unit = if is_rdna { "WGP" } else { "CU" };
        Some(Self {
            words: Words { workgroup: "workgroup", wave: "wave", unit, lds: "LDS", scratch: "scratch" },
            units: u64::from(gpu.record.compute_units) / paired,
            waves: 32 * paired,
            workgroups: 32 * paired,
            registers: registers * lanes,
            register_granule: granule * lanes,
            is_unified: version != "908",
            scalar_registers: (!is_rdna).then_some(800),
            lds_bytes: lds_bytes * paired,
            lds_granule,
            reserved_lds: 0,
            bytes_per_second: bandwidth(gpu, transfers_per_clock),
            // The counters take a packed instruction for a plain one, so this is the peak without packing.
            operations_per_second: arithmetic(gpu, 64.0),
        })
    }
}

fn bandwidth(gpu: &GpuInfo, transfers_per_clock: f64) -> f64 {
    f64::from(gpu.record.memory_bus_bits) / 8.0 * f64::from(gpu.record.memory_clock_khz) * 1e3 * transfers_per_clock
}

fn arithmetic(gpu: &GpuInfo, lanes: f64) -> f64 {
    f64::from(gpu.record.compute_units) * lanes * 2.0 * f64::from(gpu.record.clock_khz) * 1e3
}
