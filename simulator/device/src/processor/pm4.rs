//! PM4, the commands that vendor packets point to.

use super::Stop;
use super::device::Context;

const ACQUIRE_MEM: u32 = 0x58;
const INVALIDATE_INSTRUCTIONS: u32 = 1 << 29;

pub fn run(address: u64, words: u32, context: &mut Context) -> Result<(), Stop> {
    let mut buffer = vec![0u32; words as usize];
    context.memory.read_bytes(address, bytemuck::cast_slice_mut(&mut buffer))?;
    let mut rest = &buffer[..];
    while let [header, tail @ ..] = rest {
        let length = (header >> 16 & 0x3fff) as usize + 1;
        let (body, after) = tail.split_at_checked(length).ok_or(Stop::QueueError(super::aql::BAD_VENDOR_PACKET))?;
        if header >> 8 & 0xff == ACQUIRE_MEM && body[0] & INVALIDATE_INSTRUCTIONS != 0 {
            context.kernels.forget(0..u64::MAX);
        }
        rest = after;
    }
    Ok(())
}
