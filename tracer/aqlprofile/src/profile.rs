//! A set of events with its buffers: the packets that measure them, and the values afterwards.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use hsa_sys::{HSA_STATUS_SUCCESS, hsa_agent_t, hsa_status_t};
use rocprof_counters::{Event, Pass};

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
    /// Each sample's event and word of the output buffer.
    samples: Vec<(Event, u64)>,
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
        agent: hsa_agent_t,
        pass: Arc<Pass>,
        mut allocate: impl FnMut(usize) -> Result<*mut c_void, String>,
    ) -> Result<Self, String> {
        let (mut raw, mut packets) = (RawProfile::new(agent, &pass.events), Packets::default());
        // SAFETY: without buffers, `start` only fills in their sizes. With them, it writes the commands.
        unsafe {
            library.check((library.functions.hsa_ven_amd_aqlprofile_start)(&mut raw, std::ptr::null_mut()))?;
            raw.commands.address = allocate(raw.commands.size as usize)?;
            raw.output.address = allocate(raw.output.size as usize)?;
            library.check((library.functions.hsa_ven_amd_aqlprofile_start)(&mut raw, &mut packets.start))?;
            library.check((library.functions.hsa_ven_amd_aqlprofile_stop)(&mut raw, &mut packets.stop))?;
            library.check((library.functions.hsa_ven_amd_aqlprofile_read)(&mut raw, &mut packets.read))?;
        }
        // SAFETY: the buffer is ours, and no GPU has been given it yet.
        let samples = unsafe { find_samples(library, &raw) }?;
        let mut profile = Self { packets, samples, raw, pass };
        profile.take_values();
        Ok(profile)
    }

    /// What `allocate` returned, for the caller to free.
    pub fn into_buffers(self) -> [Option<NonNull<u8>>; 2] {
        [self.raw.commands, self.raw.output].map(|buffer| NonNull::new(buffer.address.cast()))
    }

    /// The raw values that the pass's layout evaluates. The read packet must have completed.
    pub fn take_values(&mut self) -> Vec<u64> {
        // SAFETY: the GPU is done with the buffer.
        let words = unsafe { output_words(&self.raw) };
        let value = |&(event, word): &(Event, u64)| Some((event, *words.get(word as usize)?));
        let samples: Vec<_> = self.samples.iter().filter_map(value).collect();
        // Some commands write only part of a value.
        words.fill(0);
        self.pass.raw_values(&samples)
    }
}

/// Asks where each sample lies, by numbering the buffer's words: `iterate_data` only copies them out. Asking once
/// keeps counters working in the program's destructors, which can run after aqlprofile's.
unsafe fn find_samples(library: &Aqlprofile, raw: &RawProfile) -> Result<Vec<(Event, u64)>, String> {
    unsafe extern "C" fn keep(kind: u32, sample: *mut Sample, samples: *mut c_void) -> hsa_status_t {
        if kind == abi::INFO_PMC_DATA {
            // SAFETY: the library passes a valid sample, and `samples` is the vector below.
            unsafe { (*samples.cast::<Vec<(Event, u64)>>()).push(((*sample).event, (*sample).value)) };
        }
        HSA_STATUS_SUCCESS
    }
    let mut samples: Vec<(Event, u64)> = Vec::new();
    // SAFETY: nothing else uses the buffer, and the callback runs before this returns.
    let status = unsafe {
        output_words(raw).iter_mut().zip(0..).for_each(|(word, number)| *word = number);
        (library.functions.hsa_ven_amd_aqlprofile_iterate_data)(raw, keep, (&raw mut samples).cast())
    };
    library.check(status).map(|()| samples)
}

/// # Safety
/// Nothing else may use the buffer meanwhile.
unsafe fn output_words<'a>(raw: &RawProfile) -> &'a mut [u64] {
    // SAFETY: it was allocated with this size.
    unsafe { std::slice::from_raw_parts_mut(raw.output.address.cast(), raw.output.size as usize / 8) }
}
