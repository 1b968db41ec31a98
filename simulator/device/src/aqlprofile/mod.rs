//! The counter half of AMD's aqlprofile interface, for ROCm installs that lack the library.
//!
//! It writes PM4 for the same registers as AMD's, so both reach the counters by one path. Every pointer is valid as
//! `hsa_ven_amd_aqlprofile.h` demands.
#![allow(unsafe_code)]

mod abi;
mod commands;

use crate::counters::blocks::BLOCKS;
use crate::model::Model;
use crate::processor::{packet, pm4};
use crate::settings::Settings;
use abi::{BlockQuery, Callback, Datum, Event, Packet, Profile, Status};
use commands::Plan;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};

const START: usize = 0;
const READ: usize = 1;
const STOP: usize = 2;

thread_local! {
    static LAST_ERROR: Cell<&'static CStr> = const { Cell::new(c"") };
}

fn failure(why: &'static CStr) -> Status {
    LAST_ERROR.set(why);
    abi::ERROR
}

fn status(action: impl FnOnce(&'static Model) -> Result<(), Status>) -> Status {
    let model = Settings::get().map(|settings| settings.model).ok_or_else(|| failure(c"there is no simulated GPU"));
    model.and_then(action).err().unwrap_or(abi::SUCCESS)
}

impl Profile {
    fn events(&self) -> &[Event] {
        if self.events.is_null() {
            return &[];
        }
        // SAFETY: a profile points to as many events as it says.
        unsafe { std::slice::from_raw_parts(self.events, self.event_count as usize) }
    }

    fn plan(&self, model: &'static Model) -> Result<Plan, Status> {
        if self.kind != abi::PROFILE_OF_COUNTERS {
            return Err(failure(c"the simulated GPU has no thread trace"));
        }
        Plan::new(self.events(), model).ok_or_else(|| failure(c"an event's block is missing or has no counter left"))
    }

    /// The bytes that the command buffer and the output buffer need.
    fn needs(&self, model: &'static Model) -> Result<[u32; 2], Status> {
        let plan = self.plan(model)?;
        let words: usize = plan.commands(0).iter().map(Vec::len).sum();
        Ok([4 * words as u32, 8 * plan.samples().count() as u32])
    }

    /// Points a packet at one of the three parts of the command buffer.
    fn fill(&self, packet: &mut Packet, part: usize, model: &'static Model) -> Result<(), Status> {
        let lengths = self.plan(model)?.commands(0).map(|words| words.len() as u32);
        let address = self.commands.address as u64 + 4 * u64::from(lengths[..part].iter().sum::<u32>());
        const VALID: u32 = 1 << 23;
        packet.format = packet::VENDOR_PM4.into();
        packet.jump =
            [pm4::header(pm4::INDIRECT_BUFFER, 3), address as u32, (address >> 32) as u32, lengths[part] | VALID];
        (packet.remaining_words, packet.reserved) = (10, [0; 8]);
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ven_amd_aqlprofile_version_major() -> u32 {
    2
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ven_amd_aqlprofile_version_minor() -> u32 {
    0
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ven_amd_aqlprofile_error_string(text: &mut *const c_char) -> Status {
    *text = LAST_ERROR.get().as_ptr();
    abi::SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ven_amd_aqlprofile_validate_event(_agent: u64, event: &Event, valid: &mut u8) -> Status {
    status(|model| {
        *valid = commands::block_of(event, model).is_some().into();
        Ok(())
    })
}

/// Without a command buffer, it only says how large the buffers must be.
#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_ven_amd_aqlprofile_start(profile: &mut Profile, packet: Option<&mut Packet>) -> Status {
    status(|model| {
        let needs = profile.needs(model)?;
        for (buffer, bytes) in [&mut profile.commands, &mut profile.output].into_iter().zip(needs) {
            let too_small = buffer.bytes < bytes && !buffer.address.is_null();
            buffer.bytes = buffer.bytes.max(bytes);
            if too_small {
                return Err(abi::INVALID_ARGUMENT);
            }
        }
        if profile.commands.address.is_null() {
            return Ok(());
        }
        let words = profile.plan(model)?.commands(profile.output.address as u64).concat();
        // SAFETY: the buffer's size has just been checked.
        unsafe { profile.commands.address.copy_from(words.as_ptr().cast(), 4 * words.len()) };
        profile.fill(packet.ok_or(abi::INVALID_ARGUMENT)?, START, model)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ven_amd_aqlprofile_read(profile: &Profile, packet: &mut Packet) -> Status {
    status(|model| profile.fill(packet, READ, model))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_ven_amd_aqlprofile_stop(profile: &Profile, packet: &mut Packet) -> Status {
    status(|model| profile.fill(packet, STOP, model))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_ven_amd_aqlprofile_get_info(profile: &Profile, attribute: u32, value: *mut c_void) -> Status {
    status(|model| {
        let no_block = || failure(c"the simulated GPU has no such block");
        let number = match attribute {
            abi::INFO_COMMAND_BUFFER_SIZE => profile.needs(model)?[0],
            abi::INFO_PMC_DATA_SIZE => profile.needs(model)?[1],
            abi::INFO_BLOCK_COUNTERS => {
                let block = profile.events().first().and_then(|event| commands::block_of(event, model));
                block.ok_or_else(no_block)?.counters.len() as u32
            }
            abi::INFO_BLOCK_ID => {
                // SAFETY: this attribute takes a query with a name.
                let (query, name) = unsafe {
                    let query = &mut *value.cast::<BlockQuery>();
                    let name = CStr::from_ptr(query.name);
                    (query, name)
                };
                let block =
                    BLOCKS.iter().find(|block| block.name.as_bytes() == name.to_bytes()).ok_or_else(no_block)?;
                (query.id, query.instances) = (block.unit as u32, block.instances(model));
                return Ok(());
            }
            _ => return Err(abi::INVALID_ARGUMENT),
        };
        // SAFETY: these attributes take a 32-bit number.
        unsafe { value.cast::<u32>().write(number) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_ven_amd_aqlprofile_iterate_data(
    profile: &Profile,
    visit: Callback,
    user: *mut c_void,
) -> Status {
    status(|model| {
        let plan = profile.plan(model)?;
        if profile.output.address.is_null() || (profile.output.bytes as usize) < 8 * plan.samples().count() {
            return Err(failure(c"the output buffer is too small"));
        }
        for (index, sample) in plan.samples().enumerate() {
            // SAFETY: the buffer's size has been checked.
            let result = unsafe { profile.output.address.cast::<u64>().add(index).read_unaligned() };
            let mut datum = Datum { sample_id: sample.engine, padding: 0, event: sample.event, result };
            // SAFETY: the caller's function, with the caller's data.
            match unsafe { visit(abi::INFO_PMC_DATA, &mut datum, user) } {
                abi::SUCCESS => {}
                abi::INFO_BREAK => break,
                error => return Err(error),
            }
        }
        Ok(())
    })
}
