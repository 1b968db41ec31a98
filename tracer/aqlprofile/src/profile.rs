//! A set of events with its buffers: the packets that measure them, and the values afterwards.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;

use rocprof_counters::{Event, Pass};

use crate::Aqlprofile;
use crate::abi::{self, Agent, RawProfile, Sample, Status};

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
    /// `raw` points at its events.
    pass: Arc<Pass>,
}

// SAFETY: the pointers are to the events and to buffers that only this profile uses.
unsafe impl Send for Profile {}

impl Profile {
    /// # Safety
    /// `allocate` must return that many zeroed bytes, which the host and `agent` can use while the profile lives.
    pub unsafe fn new(
        library: &Aqlprofile,
        agent: Agent,
        pass: Arc<Pass>,
        mut allocate: impl FnMut(usize) -> Result<*mut c_void, String>,
    ) -> Result<Self, String> {
        let (mut raw, mut packets) = (RawProfile::new(agent, &pass.events), Packets::default());
        // SAFETY: without buffers, `start` only fills in their sizes. With them, it writes the commands.
        unsafe {
            library.check((library.start)(&mut raw, std::ptr::null_mut()))?;
            raw.commands.address = allocate(raw.commands.size as usize)?;
            raw.output.address = allocate(raw.output.size as usize)?;
            library.check((library.start)(&mut raw, &mut packets.start))?;
            library.check((library.stop)(&mut raw, &mut packets.stop))?;
            library.check((library.read)(&mut raw, &mut packets.read))?;
        }
        Ok(Self { packets, library: library.clone(), raw, pass })
    }

    /// The raw values that the pass's layout evaluates. The read packet must have completed.
    pub fn take_values(&mut self) -> Result<Vec<u64>, String> {
        unsafe extern "C" fn keep(kind: u32, sample: *mut Sample, samples: *mut c_void) -> Status {
            if kind == abi::INFO_PMC_DATA {
                // SAFETY: the library passes a valid sample, and `samples` is the vector below.
                unsafe { (*samples.cast::<Vec<(Event, u64)>>()).push(((*sample).event, (*sample).value)) };
            }
            abi::SUCCESS
        }
        let mut samples: Vec<(Event, u64)> = Vec::new();
        // SAFETY: the callback runs before this returns, and the GPU is done with the buffer. Some commands write
        // only part of a value, so it is cleared for its next use.
        let status = unsafe {
            let status = (self.library.iterate_data)(&self.raw, keep, (&raw mut samples).cast());
            self.raw.output.address.write_bytes(0, self.raw.output.size as usize);
            status
        };
        self.library.check(status).map(|()| self.pass.raw_values(&samples))
    }
}
