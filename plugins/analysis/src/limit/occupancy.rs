//! How many waves of a launch a GPU holds at once, and what keeps it from holding more.

use rocprof_records::Kernel;
use rocprof_run::Shape;
use serde::Serialize;

use super::device::{Device, SIMDS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cap {
    /// Every place for a wave is taken.
    Nothing,
    WorkgroupSize,
    Registers,
    Lds,
    Grid,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Occupancy {
    /// What the runtimes' occupancy functions answer, which takes no account of the grid.
    pub workgroups_per_unit: u64,
    /// Of the whole GPU's places for waves, with this grid.
    pub percent: f64,
    pub cap: Cap,
    pub registers: u64,
    /// The share of the GPU's SIMDs that get a wave at all.
    #[serde(skip)]
    pub(super) simds_used: f64,
    /// The share of those waves' lanes that have a thread.
    #[serde(skip)]
    pub(super) lanes_used: f64,
}

impl Occupancy {
    /// `None` if the record of the kernel or the launch is too poor, or describes what could not have run.
    pub(super) fn of(shape: &Shape, kernel: &Kernel, device: &Device) -> Option<Self> {
        let (threads, wave_size) = (u64::from(shape.workgroup_size), u64::from(kernel.wave_size));
        if threads == 0 || wave_size == 0 || shape.workgroups == Some(0) {
            return None;
        }
        let (waves, registers) = (threads.div_ceil(wave_size), device.registers_per_thread(kernel));
        let fitting = |room: u64, each: u64| room.checked_div(each).unwrap_or(u64::MAX);
        let per_wave = registers.checked_mul(wave_size)?.checked_next_multiple_of(device.register_granule)?;
        let by_scalars = device.scalar_registers.map_or(u64::MAX, |room| fitting(room, kernel.sgprs.into()));
        let by_registers = fitting(device.registers, per_wave).min(by_scalars).saturating_mul(SIMDS) / waves;
        let lds = (u64::from(shape.lds_bytes) + device.reserved_lds).next_multiple_of(device.lds_granule);
        let limits = [
            ((device.waves / waves).min(device.workgroups), Cap::WorkgroupSize),
            (by_registers, Cap::Registers),
            (fitting(device.lds_bytes, lds), Cap::Lds),
        ];
        let (workgroups_per_unit, cap) = limits.into_iter().min_by_key(|limit| limit.0).filter(|limit| limit.0 > 0)?;

        let room = workgroups_per_unit.checked_mul(device.units)?;
        let resident = shape.workgroups.map_or(room, |workgroups| room.min(workgroups.into()));
        let cap = match cap {
            _ if resident < room => Cap::Grid,
            _ if workgroups_per_unit * waves == device.waves => Cap::Nothing,
            cap => cap,
        };
        let simds = (resident * waves).min(resident.min(device.units) * SIMDS);
        Some(Self {
            workgroups_per_unit,
            percent: 100.0 * (resident * waves) as f64 / (device.units * device.waves) as f64,
            cap,
            registers,
            simds_used: simds as f64 / (device.units * SIMDS) as f64,
            lanes_used: threads as f64 / (waves * wave_size) as f64,
        })
    }
}
