//! Names kernels from the code objects in GPU memory, without asking the runtime, so that the log is independent.

use crate::memory::{Fault, PAGE_BYTES, View};
use crate::settings::Settings;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

/// A 64-bit little-endian ELF file for the HSA ABI.
const ELF_IDENTITY: [u8; 8] = *b"\x7fELF\x02\x01\x01\x40";
const PT_DYNAMIC: u32 = 2;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const STT_OBJECT: u8 = 1;

#[derive(Default)]
pub struct Kernels {
    names: FxHashMap<u64, Option<Arc<str>>>,
    skipped: FxHashMap<u64, Option<u64>>,
}

impl Kernels {
    /// The symbol of the kernel descriptor at this address.
    pub fn name(&mut self, descriptor: u64, memory: View) -> Option<Arc<str>> {
        self.names.entry(descriptor).or_insert_with(|| find_symbol(descriptor, memory).ok()?).clone()
    }

    /// How long the kernel takes, if its code is not to run. The runtime's nameless kernels always run, because it
    /// loads code objects with them.
    pub fn skipped_for(&mut self, descriptor: u64, memory: View, settings: &Settings) -> Option<u64> {
        if let Some(&known) = self.skipped.get(&descriptor) {
            return known;
        }
        let name = self.name(descriptor, memory);
        let duration = name.and_then(|name| settings.skip.duration_ns(&name).or((!settings.execute).then_some(0)));
        *self.skipped.entry(descriptor).or_insert(duration)
    }

    /// Other code may be loaded at these addresses.
    pub fn forget(&mut self, addresses: Range<u64>) {
        self.names.retain(|descriptor, _| !addresses.contains(descriptor));
        self.skipped.retain(|descriptor, _| !addresses.contains(descriptor));
    }
}

/// A loaded code object starts on a page with its ELF header, and includes its dynamic symbols.
fn find_symbol(descriptor: u64, memory: View) -> Result<Option<Arc<str>>, Fault> {
    let pages = memory.allocation_at(descriptor)?.address / PAGE_BYTES..=descriptor / PAGE_BYTES;
    let is_header = |address: &u64| memory.read(*address).is_ok_and(|bytes: [u8; 8]| bytes == ELF_IDENTITY);
    let Some(base) = pages.rev().map(|page| page * PAGE_BYTES).find(is_header) else { return Ok(None) };
    let Some([hash, strings, symbols]) = dynamic_tables(base, memory)? else { return Ok(None) };
    for index in 0..memory.read::<u32>(hash + 4)? {
        let [name_and_type, value, _size]: [u64; 3] = memory.read(symbols + 24 * u64::from(index))?;
        if value == descriptor - base && (name_and_type >> 32) as u8 & 15 == STT_OBJECT {
            let bytes = (strings + (name_and_type & 0xffff_ffff)..).map_while(|address| memory.read(address).ok());
            let name: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
            return Ok(Some(String::from_utf8_lossy(&name).replace(char::is_control, "?").into()));
        }
    }
    Ok(None)
}

/// The addresses of the hash, string and symbol tables.
fn dynamic_tables(base: u64, memory: View) -> Result<Option<[u64; 3]>, Fault> {
    let headers = base.wrapping_add(memory.read(base + 32)?);
    for index in 0..memory.read::<u16>(base + 56)? {
        let [kind, _, address, _, bytes]: [u64; 5] = memory.read(headers.wrapping_add(56 * u64::from(index)))?;
        if kind as u32 == PT_DYNAMIC {
            let entries = (0..bytes / 16).map(|entry| memory.read(base.wrapping_add(address + 16 * entry)));
            let entries: Vec<[u64; 2]> = entries.collect::<Result<_, _>>()?;
            let table = |tag| entries.iter().find(|entry| entry[0] == tag).map(|entry| base.wrapping_add(entry[1]));
            return Ok((|| Some([table(DT_HASH)?, table(DT_STRTAB)?, table(DT_SYMTAB)?]))());
        }
    }
    Ok(None)
}
