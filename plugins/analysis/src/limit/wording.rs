//! A limit in words.

use rocprof_run::Shape;

use super::device::{Device, Words};
use super::occupancy::{Cap, Occupancy};
use super::roofline::{Bound, Roofline};

pub struct Wording<'a> {
    pub shape: &'a Shape,
    pub occupancy: Occupancy,
    pub roofline: Option<Roofline>,
    pub device: Device,
}

impl Wording<'_> {
    pub fn summary(&self) -> String {
        let Words { workgroup, lds, scratch, .. } = self.device.words;
        let cap = match self.occupancy.cap {
            Cap::Nothing => None,
            Cap::WorkgroupSize => Some(format!("{workgroup} size")),
            Cap::Registers => Some("registers".to_owned()),
            Cap::Lds => Some(lds.to_owned()),
            Cap::Grid => Some("small grid".to_owned()),
        };
        let spills = (self.shape.scratch_bytes > 0).then(|| format!("uses {scratch}"));
        let bound = self.bound().map(|bound| bound.trim_end_matches("-bound").to_owned());
        [bound, cap, spills].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    pub fn evidence(&self) -> String {
        let Words { workgroup, wave, unit, lds, scratch } = self.device.words;
        let Shape { workgroup_size, lds_bytes, scratch_bytes, .. } = *self.shape;
        let Occupancy { percent, registers, lanes_used, .. } = self.occupancy;
        let cap = match (self.occupancy.cap, self.shape.workgroups.unwrap_or(0)) {
            (Cap::Nothing, _) => String::new(),
            (Cap::WorkgroupSize, _) => format!(", capped by {workgroup}s of {workgroup_size} threads"),
            (Cap::Registers, _) => format!(", capped by registers ({registers} a thread)"),
            (Cap::Lds, _) => format!(", capped by {lds} ({lds_bytes} bytes a {workgroup})"),
            (Cap::Grid, 1) => format!(", with 1 {workgroup} for {} {unit}s", self.device.units),
            (Cap::Grid, count) => format!(", with {count} {workgroup}s for {} {unit}s", self.device.units),
        };
        let occupancy = format!("occupancy {}{cap}", rounded(percent));
        let lanes = (lanes_used < 0.9).then(|| format!("its {wave}s are {} full", rounded(100.0 * lanes_used)));
        let spills = (scratch_bytes > 0).then(|| format!("{scratch_bytes} bytes a thread spill to {scratch}"));
        let roofline = self.roofline.map(|roofline| {
            let Roofline { operations, bytes, .. } = roofline;
            let counts = || {
                format!("{operations:.0} operations on {bytes:.0} bytes (simulated: counts are true, rates are not)")
            };
            self.bound_with_figures().unwrap_or_else(counts)
        });
        [roofline, Some(occupancy), lanes, spills].into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    pub fn remedy(&self) -> String {
        let Words { workgroup, wave, lds, .. } = self.device.words;
        match self.occupancy.cap {
            _ if self.occupancy.lanes_used < self.occupancy.simds_used.min(0.9) => {
                format!("Make the {workgroup} size a multiple of the {wave} size")
            }
            Cap::Grid => format!("Spread the work over more {workgroup}s"),
            Cap::Lds => format!("Use less {lds} for each {workgroup}, or give each more threads"),
            Cap::Registers => "Use fewer registers, as with __launch_bounds__ or less unrolling".to_owned(),
            Cap::WorkgroupSize => format!("Use another {workgroup} size, such as 256"),
            Cap::Nothing => "Look for dependent loads, atomics, barriers and divergent branches".to_owned(),
        }
    }

    pub fn bound_with_figures(&self) -> Option<String> {
        let [memory, compute] = [self.roofline?.memory_percent, self.roofline?.compute_percent].map(rounded);
        Some(format!("{}, at {memory} of peak bandwidth and {compute} of peak arithmetic", self.bound()?))
    }

    fn bound(&self) -> Option<&'static str> {
        Some(match self.roofline?.bound? {
            Bound::Memory => "memory-bound",
            Bound::Compute => "compute-bound",
            Bound::Latency => "latency-bound",
        })
    }
}

fn rounded(percent: f64) -> String {
    if percent < 1.0 { "under 1%".to_owned() } else { format!("{}%", percent.round()) }
}
