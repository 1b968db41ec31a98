//! A set of events with its buffers: the packets that measure them, and the values afterwards.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::NonNull;

use hsa_sys::{HSA_STATUS_SUCCESS, hsa_agent_t, hsa_status_t};
use rocprof_counters::Event;

use crate::Aqlprofile;
use crate::abi::{self, RawProfile, Sample};

/// AQL packets that lack their header and completion signal. They go around a dispatch in this order, and can be
/// used again once the values have been read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Packets {
    pub start: [u64; 8],
    pub read: [u64; 8],
    pub stop: [u64; 8],
}

pub struct Profile {
    pub packets: Packets,
    library: Aqlprofile,
    raw: RawProfile,
    /// What `raw` points at.
    events: Vec<Event>,
    xccs: usize,
}

// SAFETY: the pointers are to `events` and to buffers that only this profile uses.
unsafe impl Send for Profile {}

impl Profile {
    /// # Safety
    /// `allocate` must return that many zeroed bytes, which the host and `agent` can use while the profile lives.
    pub unsafe fn new(
        library: &Aqlprofile,
        agent: hsa_agent_t,
        xccs: usize,
        events: Vec<Event>,
        mut allocate: impl FnMut(usize) -> Result<*mut c_void, String>,
    ) -> Result<Self, String> {
        let (mut raw, mut packets) = (RawProfile::new(agent, &events), Packets::default());
        // SAFETY: without buffers, `start` only fills in their sizes. With them, it writes the commands.
        unsafe {
            library.check((library.functions.hsa_ven_amd_aqlprofile_start)(&mut raw, std::ptr::null_mut()))?;
            raw.commands.address = allocate(raw.commands.size as usize)?;
            raw.output.address = allocate(raw.output.size as usize)?;
            library.check((library.functions.hsa_ven_amd_aqlprofile_start)(&mut raw, &mut packets.start))?;
            library.check((library.functions.hsa_ven_amd_aqlprofile_stop)(&mut raw, &mut packets.stop))?;
            library.check((library.functions.hsa_ven_amd_aqlprofile_read)(&mut raw, &mut packets.read))?;
        }
        Ok(Self { packets, library: library.clone(), raw, events, xccs })
    }

    /// What `allocate` returned, for the caller to free.
    pub fn into_buffers(self) -> [Option<NonNull<u8>>; 2] {
        [self.raw.commands, self.raw.output].map(|buffer| NonNull::new(buffer.address.cast()))
    }

    /// Each XCC's value of each event, XCC 0 first. The read packet must have completed.
    pub fn take_values(&mut self) -> Result<Vec<u64>, String> {
        unsafe extern "C" fn keep(kind: u32, sample: *mut Sample, samples: *mut c_void) -> hsa_status_t {
            if kind == abi::INFO_PMC_DATA {
                // SAFETY: the library passes a valid sample, and `samples` is the vector below.
                unsafe { (*samples.cast::<Vec<(Event, u64)>>()).push(((*sample).event, (*sample).value)) };
            }
            HSA_STATUS_SUCCESS
        }
        let mut samples: Vec<(Event, u64)> = Vec::new();
        // SAFETY: the callback runs before this returns, and the GPU is done with the buffer. Some commands write
        // only part of a value, so it is cleared for its next use.
        let status = unsafe {
            let iterate = self.library.functions.hsa_ven_amd_aqlprofile_iterate_data;
            let status = iterate(&self.raw, keep, (&raw mut samples).cast());
            self.raw.output.address.write_bytes(0, self.raw.output.size as usize);
            status
        };
        self.library.check(status).map(|()| sum_by_xcc(&self.events, self.xccs, &samples))
    }
}

/// An event's samples come XCC by XCC; within one, register by register, and then shader engine by shader engine.
fn sum_by_xcc(events: &[Event], xccs: usize, samples: &[(Event, u64)]) -> Vec<u64> {
    // Two accumulators are one event in two registers.
    let mut by_event: HashMap<Event, (Vec<usize>, Vec<u64>)> = HashMap::new();
    for (position, event) in events.iter().enumerate() {
        by_event.entry(*event).or_default().0.push(position);
    }
    for (event, value) in samples {
        by_event.entry(*event).and_modify(|(_, values)| values.push(*value));
    }
    let mut sums = vec![0; events.len() * xccs];
    for (positions, values) in by_event.into_values() {
        if values.is_empty() {
            positions.iter().for_each(|&position| sums[position] = rocprof_counters::MISSING);
        }
        // A block outside the XCCs is sampled once, and so counts towards the first.
        let engines = values.len().div_ceil(xccs * positions.len()).max(1);
        for (index, group) in values.chunks(engines).enumerate() {
            let (xcc, position) = (index / positions.len(), positions[index % positions.len()]);
            sums[xcc * events.len() + position] = group.iter().fold(0, |sum: u64, value| sum.saturating_add(*value));
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_summed_over_engines_and_kept_apart_by_xcc_and_register() {
        let [twice, once, outside, absent] = [1, 2, 3, 4].map(|block| Event { block, instance: 0, id: 0 });
        let xcc = |scale: u64| [(twice, 1), (twice, 2), (once, 4), (twice, 5), (twice, 6)].map(|(e, n)| (e, n * scale));
        let samples = [&[(outside, 9)][..], &xcc(1), &xcc(100)].concat();
        let sums = sum_by_xcc(&[twice, once, twice, outside, absent], 2, &samples);
        assert_eq!(sums, [3, 4, 11, 9, rocprof_counters::MISSING, 300, 400, 1100, 0, 0]);
    }
}
