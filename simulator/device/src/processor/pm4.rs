//! PM4, the commands that vendor packets point to. The runtime uses them for caches, and aqlprofile for counters.

use super::context::Context;
use super::turn::{QueueError, Stop};
use crate::counters::blocks::UCONFIG_BASE;

const NOP: u32 = 0x10;
pub const PRED_EXEC: u32 = 0x23;
pub const INDIRECT_BUFFER: u32 = 0x3f;
pub const COPY_DATA: u32 = 0x40;
const EVENT_WRITE: u32 = 0x46;
const ACQUIRE_MEM: u32 = 0x58;
const SET_SH_REG: u32 = 0x76;
pub const SET_UCONFIG_REG: u32 = 0x79;

// Sources and destinations of `COPY_DATA`.
pub const REGISTER: u32 = 0;
const COUNTER_REGISTER: u32 = 4;
const IMMEDIATE: u32 = 5;
pub const MEMORY: u32 = 5;

const TYPE_3: u32 = 3;
const INVALIDATE_INSTRUCTIONS: u32 = 1 << 29;

/// The first word of a command with this many more.
pub fn header(opcode: u32, body_words: u32) -> u32 {
    TYPE_3 << 30 | (body_words - 1) << 16 | opcode << 8
}

pub(super) fn run(address: u64, words: u32, context: &mut Context) -> Result<(), Stop> {
    let mut buffer = vec![0u32; words as usize];
    context.memory.read_bytes(address, bytemuck::cast_slice_mut(&mut buffer))?;
    let all_xccs = (1 << context.platform.settings.model.xccs) - 1;
    // `PRED_EXEC` limits the commands up to some position to some XCCs.
    let (mut position, mut limited_until, mut limited_to) = (0, 0, 0);
    while let Some(&header) = buffer.get(position) {
        let end = position + 2 + (header >> 16 & 0x3fff) as usize;
        let body = buffer.get(position + 1..end).filter(|_| header >> 30 == TYPE_3);
        let xccs = if position < limited_until { limited_to & all_xccs } else { all_xccs };
        match (header >> 8 & 0xff, body.ok_or(Stop::QueueError(QueueError::BadVendorPacket))?) {
            (PRED_EXEC, &[control]) => (limited_until, limited_to) = (end + (control & 0x3fff) as usize, control >> 24),
            _ if xccs == 0 => {}
            (SET_UCONFIG_REG, [first, values @ ..]) => {
                for (register, &value) in (UCONFIG_BASE + (first & 0xffff)..).zip(values) {
                    context.counters.write(xccs, register, value);
                }
            }
            (COPY_DATA, &[control, source, _, low, high]) => match (control & 0xf, control >> 8 & 0xf) {
                (IMMEDIATE, REGISTER | COUNTER_REGISTER) => context.counters.write(xccs, low, source),
                (REGISTER | COUNTER_REGISTER, MEMORY) => {
                    // Of several XCCs that write to one address, the last one's value stays.
                    let value = context.counters.read(xccs.ilog2(), source);
                    context.memory.write(u64::from(high) << 32 | u64::from(low), value)?;
                }
                _ => return Err(Stop::Unsupported(format!("PM4 COPY_DATA {control:#010x} is not simulated"))),
            },
            (ACQUIRE_MEM, [actions, ..]) if actions & INVALIDATE_INSTRUCTIONS != 0 => {
                context.kernels.forget(0..u64::MAX)
            }
            // Memory is coherent, and the queue has drained before it runs PM4.
            (ACQUIRE_MEM | EVENT_WRITE | NOP | SET_SH_REG, _) => {}
            _ => return Err(Stop::Unsupported(format!("the PM4 command {header:#010x} is not simulated"))),
        }
        position = end;
    }
    Ok(())
}
