//! The copy engine. Its ring holds commands of several lengths, and its pointers count bytes.

use super::context::{Context, Ring};
use super::turn::{Stop, Turn};
use crate::clock;
use crate::memory::{Fault, View};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

const NOP: u8 = 0;
const COPY: u8 = 1;
const FENCE: u8 = 5;
const TRAP: u8 = 6;
const POLL: u8 = 8;
const ATOMIC: u8 = 10;
const FILL: u8 = 11;
const TIMESTAMP: u8 = 13;

const COPY_LINEAR: u8 = 0;
const COPY_RECTANGLE: u8 = 4;
const ATOMIC_ADD_64: u32 = 47;
const POLL_MEMORY: u32 = 1 << 31;
const COUNT_MASK: u32 = (1 << 30) - 1;
const LONGEST_COMMAND: usize = 13;
const COMMANDS_PER_TURN: usize = 16;

type Command = [u32; LONGEST_COMMAND];

pub struct CopyQueue {
    ring: Ring,
    read: u64,
    /// The write pointer when the doorbell was last rung.
    rung: u64,
}

impl CopyQueue {
    pub fn new(ring: Ring) -> Self {
        Self { ring, read: 0, rung: 0 }
    }

    pub fn take_turn(&mut self, context: &Context) -> Result<Turn, Stop> {
        let memory = context.memory;
        if context.answer_doorbell() {
            self.rung = memory.shared::<AtomicU64>(self.ring.write_pointer)?.load(Ordering::Acquire);
        }
        let mut turn = Turn::Idle;
        for _ in 0..COMMANDS_PER_TURN {
            if self.read >= self.rung {
                break;
            }
            // No command wraps: the runtime pads the end of the ring.
            let offset = self.read % self.ring.bytes;
            let mut command = Command::default();
            let available = size_of::<Command>().min((self.ring.bytes - offset) as usize);
            memory.read_bytes(self.ring.base + offset, &mut bytemuck::bytes_of_mut(&mut command)[..available])?;
            let Some(words) = run(&command, context)? else { break };
            self.read += 4 * u64::from(words);
            memory.shared::<AtomicU64>(self.ring.read_pointer)?.store(self.read, Ordering::Release);
            turn = Turn::Worked;
        }
        Ok(turn)
    }
}

fn quad(command: &Command, index: usize) -> u64 {
    u64::from(command[index]) | u64::from(command[index + 1]) << 32
}

/// Returns the command's length in words, or nothing if it has to wait.
fn run(command: &Command, context: &Context) -> Result<Option<u32>, Stop> {
    let (memory, header, address) = (context.memory, command[0], quad(command, 1));
    let words = match (header as u8, (header >> 8) as u8) {
        (NOP, _) => 1 + (header >> 16 & 0x3fff),
        (COPY, COPY_LINEAR) => {
            memory.copy(quad(command, 5), quad(command, 3), (command[1] & COUNT_MASK) as usize + 1)?;
            7
        }
        (COPY, COPY_RECTANGLE) => {
            copy_rectangle(command, memory)?;
            13
        }
        (FENCE, _) => {
            memory.shared::<AtomicU32>(address)?.store(command[3], Ordering::Release);
            4
        }
        (TRAP, _) => {
            context.platform.events.interrupt(command[1] & 0xfff_ffff);
            2
        }
        // Without the memory bit this is a write to a register, which flushes a cache that we do not have.
        (POLL, _) if header & POLL_MEMORY != 0 && !poll(command, memory)? => return Ok(None),
        (POLL, _) => 6,
        (ATOMIC, _) if header >> 25 == ATOMIC_ADD_64 => {
            memory.shared::<AtomicU64>(address)?.fetch_add(quad(command, 3), Ordering::AcqRel);
            8
        }
        (FILL, _) => {
            fill(command, memory)?;
            5
        }
        (TIMESTAMP, _) => {
            memory.write(address, context.platform.clock.ticks_at(clock::now()))?;
            3
        }
        _ => return Err(Stop::Unsupported(format!("the SDMA command {header:#010x} is not simulated"))),
    };
    Ok(Some(words))
}

fn poll(command: &Command, memory: View) -> Result<bool, Fault> {
    let value = memory.shared::<AtomicU32>(quad(command, 1))?.load(Ordering::Acquire) & command[4];
    let reference = command[3];
    Ok(match command[0] >> 28 & 7 {
        1 => value < reference,
        2 => value <= reference,
        3 => value == reference,
        4 => value != reference,
        5 => value >= reference,
        6 => value > reference,
        _ => true,
    })
}

/// The count is the offset of the last element, in bytes.
fn fill(command: &Command, memory: View) -> Result<(), Fault> {
    let element_bytes = 1 << (command[0] >> 30);
    let bytes = ((command[4] & COUNT_MASK) as usize / element_bytes + 1) * element_bytes;
    let pattern = if element_bytes == 1 { (command[3] & 0xff) * 0x0101_0101 } else { command[3] };
    let block = [pattern; 1024];
    let block: &[u8] = bytemuck::cast_slice(&block);
    (0..bytes).step_by(block.len()).try_for_each(|done| {
        memory.write_bytes(quad(command, 1) + done as u64, &block[..block.len().min(bytes - done)])
    })
}

/// Offsets, pitches and extents count elements; pitches and extents are stored less one.
fn copy_rectangle(command: &Command, memory: View) -> Result<(), Fault> {
    let element_bytes = 1u64 << (command[0] >> 29);
    let field = |word: usize, shift: u32, bits: u32| u64::from(command[word] >> shift & ((1 << bits) - 1));
    let row_address = |first: usize, row: u64, slice: u64| {
        let (x, y, z) = (field(first + 2, 0, 14), field(first + 2, 16, 14), field(first + 3, 0, 11));
        let (pitch, slice_pitch) = (field(first + 3, 13, 19) + 1, field(first + 4, 0, 28) + 1);
        quad(command, first).wrapping_add((x + (y + row) * pitch + (z + slice) * slice_pitch) * element_bytes)
    };
    let row_bytes = (field(11, 0, 14) + 1) * element_bytes;
    for slice in 0..=field(12, 0, 11) {
        for row in 0..=field(11, 16, 14) {
            memory.copy(row_address(6, row, slice), row_address(1, row, slice), row_bytes as usize)?;
        }
    }
    Ok(())
}
