//! The request with which the runtime opens the program's own pages to GPUs: managed and registered memory.

use super::{Driver, abi};
use crate::memory::{PAGE_BYTES, host_has};
use crate::pages::{Attributes, NOWHERE};
use rustix::io::{Errno, Result};

const SET: u32 = 0;

const PREFERRED: u32 = 0;
const PREFETCHED: u32 = 1;
const ACCESS: u32 = 2;
const ACCESS_IN_PLACE: u32 = 3;
const NO_ACCESS: u32 = 4;
const SET_FLAGS: u32 = 5;
const CLEAR_FLAGS: u32 = 6;
const GRANULARITY: u32 = 7;

impl Driver {
    /// The argument is followed by its attributes, each a kind and a value.
    pub(super) fn svm(&self, argument: &mut [u8]) -> Result<()> {
        let (head, attributes) = argument.split_at_mut_checked(size_of::<abi::Svm>()).ok_or(Errno::INVAL)?;
        let abi::Svm { address, bytes, operation, count } = bytemuck::pod_read_unaligned(head);
        let attributes: &mut [[u32; 2]] = bytemuck::try_cast_slice_mut(attributes).map_err(|_| Errno::FAULT)?;
        let attributes = attributes.get_mut(..count as usize).ok_or(Errno::INVAL)?;
        let range = address..address.checked_add(bytes).ok_or(Errno::INVAL)?;
        if bytes == 0 || (address | bytes) % PAGE_BYTES != 0 {
            return Err(Errno::INVAL);
        } else if !host_has(address, bytes) {
            return Err(Errno::FAULT);
        }
        let memory = &mut self.processor.lock().memory;
        if memory.has_allocation_in(range.clone()) {
            return Err(Errno::ADDRINUSE);
        }
        for attribute in attributes {
            let gpu_bit = match *attribute {
                [ACCESS..=NO_ACCESS, id] => 1 << self.gpu(id)?.0,
                [..=GRANULARITY, _] => 0,
                _ => return Err(Errno::INVAL),
            };
            if operation == SET {
                memory.pages.change(range.clone(), |pages| set(pages, *attribute, gpu_bit));
            } else {
                *attribute = get(&memory.pages.within(range.clone()), *attribute, gpu_bit);
            }
        }
        Ok(())
    }
}

fn set(pages: &mut Attributes, [kind, value]: [u32; 2], gpu_bit: u32) {
    match kind {
        PREFERRED => pages.preferred = value,
        PREFETCHED => pages.prefetched = value,
        SET_FLAGS => pages.flags |= value,
        CLEAR_FLAGS => pages.flags &= !value,
        GRANULARITY => pages.granularity = value,
        _ => {
            pages.open_to = pages.open_to & !gpu_bit | if kind == NO_ACCESS { 0 } else { gpu_bit };
            pages.in_place = pages.in_place & !gpu_bit | if kind == ACCESS_IN_PLACE { gpu_bit } else { 0 };
        }
    }
}

/// What all the parts of a range have in common. A question about access is answered in the kind.
fn get(parts: &[Attributes], [kind, value]: [u32; 2], gpu_bit: u32) -> [u32; 2] {
    let common_bits = |field: fn(&Attributes) -> u32| parts.iter().map(field).fold(!0, |all, bits| all & bits);
    let location = |field: fn(&Attributes) -> u32| {
        parts.iter().map(field).reduce(|one, other| if one == other { one } else { NOWHERE }).unwrap_or(NOWHERE)
    };
    match kind {
        PREFERRED => [kind, location(|pages| pages.preferred)],
        PREFETCHED => [kind, location(|pages| pages.prefetched)],
        SET_FLAGS => [kind, common_bits(|pages| pages.flags)],
        CLEAR_FLAGS => [kind, common_bits(|pages| !pages.flags)],
        GRANULARITY => [kind, parts.iter().map(|pages| pages.granularity).min().unwrap_or(0)],
        _ if common_bits(|pages| pages.in_place) & gpu_bit != 0 => [ACCESS_IN_PLACE, value],
        _ if common_bits(|pages| pages.open_to) & gpu_bit != 0 => [ACCESS, value],
        _ => [NO_ACCESS, value],
    }
}
