//! A loaded file's dynamic symbols and relocations, as the System V ABI for x86-64 lays them out.
#![allow(unsafe_code)]

use std::ffi::{OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};

use crate::library::c_bytes;

const PAGE: usize = 4096;
const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_RELACOUNT: usize = 0x6fff_fff9;
/// `R_X86_64_64`, `R_X86_64_GLOB_DAT` and `R_X86_64_JUMP_SLOT`, which store a symbol's address.
const BINDINGS: [u32; 3] = [1, 6, 7];
const STT_FUNC: u8 = 2;

/// It may be used only while no file can be unloaded: in a constructor, or in the visitor of [`for_each`].
pub struct Image {
    pub path: PathBuf,
    bias: usize,
    headers: &'static [Elf64_Phdr],
}

pub fn for_each(mut visit: impl FnMut(Image)) {
    iterate(&mut |info| {
        // SAFETY: the loader's entry has a name and this many headers.
        let (name, headers) =
            unsafe { (c_bytes(info.dlpi_name), slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into())) };
        visit(Image { path: OsStr::from_bytes(name).into(), bias: info.dlpi_addr as usize, headers });
        true
    });
}

/// How many files have been loaded so far.
pub fn loads() -> u64 {
    let mut loads = 0;
    iterate(&mut |info| {
        loads = info.dlpi_adds;
        false
    });
    loads
}

/// Goes on while `visit` says so.
fn iterate(mut visit: &mut dyn FnMut(&dl_phdr_info) -> bool) {
    unsafe extern "C" fn call(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid entry, and `visit` is the closure below.
        c_int::from(!unsafe { (*visit.cast::<&mut dyn FnMut(&dl_phdr_info) -> bool>())(&*info) })
    }
    // SAFETY: the callback runs before this returns.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) };
}

impl Image {
    /// Where the loader would find a function that this file defines.
    pub fn address_of(&self, name: &str) -> Option<usize> {
        // SAFETY: it is an entry of the file's table.
        self.symbol(name).map(|symbol| self.bias.wrapping_add(unsafe { (*symbol).st_value } as usize))
    }

    /// Makes the loader find `address` in place of this file's function.
    pub fn redefine(&self, name: &str, address: usize) {
        if let Some(symbol) = self.symbol(name) {
            self.store(symbol as usize + std::mem::offset_of!(Elf64_Sym, st_value), address.wrapping_sub(self.bias));
        }
    }

    /// Wherever the loader has bound this file to the first address of a pair, binds it to the second.
    pub fn rebind(&self, changes: &[(usize, usize)]) {
        // The relocations that name no symbol come first, and are most of them.
        let unnamed = self.entry(DT_RELACOUNT).unwrap_or(0);
        for (start, bytes, skipped) in [(DT_RELA, DT_RELASZ, unnamed), (DT_JMPREL, DT_PLTRELSZ, 0)] {
            let Some((start, bytes)) = self.table(start).zip(self.entry(bytes)) else { continue };
            // SAFETY: the dynamic section says where the table is. An entry is a place, a type and an addend.
            let relocations = unsafe { slice::from_raw_parts(start as *const [usize; 3], bytes / 24) };
            let bindings = relocations.iter().skip(skipped).filter(|it| BINDINGS.contains(&(it[1] as u32)));
            for slot in bindings.map(|it| self.bias.wrapping_add(it[0])).filter(|slot| slot % 8 == 0) {
                // SAFETY: the loader has written there.
                let bound = unsafe { (slot as *const usize).read_volatile() };
                changes.iter().filter(|(old, _)| *old == bound).for_each(|&(_, new)| self.store(slot, new));
            }
        }
    }

    /// Looks a function up in the GNU hash table.
    fn symbol(&self, name: &str) -> Option<*const Elf64_Sym> {
        let (table, symbols) = (self.table(DT_GNU_HASH)? as *const u32, self.table(DT_SYMTAB)? as *const Elf64_Sym);
        let strings = self.table(DT_STRTAB)?;
        let hash = name.bytes().fold(5381_u32, |hash, byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        // SAFETY: the loader reads the tables in the same way. Four words of header are followed by a filter of 64-bit
        // words, the buckets, and a word for each symbol from `first` on, whose low bit ends a bucket's chain.
        unsafe {
            let [count, first, filter_words] = [0, 1, 2].map(|word| *table.add(word) as usize);
            let buckets = table.add(4 + 2 * filter_words);
            let start =
                Some(*buckets.add((hash as usize).checked_rem(count)?) as usize).filter(|&it| it >= first.max(1))?;
            let end = (start..).find(|index| *buckets.add(count + index - first) & 1 != 0)?;
            (start..=end).map(|index| symbols.add(index)).find(|&symbol| {
                let Elf64_Sym { st_name, st_info, st_shndx, .. } = *symbol;
                st_shndx != 0
                    && st_info & 15 == STT_FUNC
                    && c_bytes((strings + st_name as usize) as _) == name.as_bytes()
            })
        }
    }

    /// The value in the dynamic section under this tag.
    fn entry(&self, tag: usize) -> Option<usize> {
        let header = self.headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC)?;
        let start = self.bias.wrapping_add(header.p_vaddr as usize) as *const [usize; 2];
        // SAFETY: the header says where the section is.
        let entries = unsafe { slice::from_raw_parts(start, header.p_memsz as usize / 16) };
        entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// The loader adds the bias to these entries only if it can write to the section.
    fn table(&self, tag: usize) -> Option<usize> {
        let address = self.entry(tag).filter(|&address| address != 0)?;
        [address, self.bias.wrapping_add(address)].into_iter().find(|&it| self.segment(libc::PT_LOAD, it).is_some())
    }

    fn segment(&self, kind: u32, address: usize) -> Option<&Elf64_Phdr> {
        let place = address.wrapping_sub(self.bias) as u64;
        self.headers.iter().find(|it| it.p_type == kind && (it.p_vaddr..it.p_vaddr + it.p_memsz).contains(&place))
    }

    /// Writes an aligned word of the file, unless the system forbids that, and leaves its page as protected as it was.
    fn store(&self, address: usize, value: usize) {
        let Some(flags) = self.segment(libc::PT_LOAD, address).map(|segment| segment.p_flags) else { return };
        let page = address & !(PAGE - 1);
        // After relocation, the loader protects the pages of this segment but for a last one that it does not fill.
        let is_sealed = self.segment(libc::PT_GNU_RELRO, page + PAGE - 1).is_some();
        let is_writable = flags & libc::PF_W != 0 && !is_sealed;
        let protection = libc::PROT_READ | if flags & libc::PF_X == 0 { 0 } else { libc::PROT_EXEC };
        // SAFETY: the page is the file's, and the word is written whole, so that any reader gets a valid function.
        unsafe {
            if is_writable || libc::mprotect(page as *mut c_void, PAGE, protection | libc::PROT_WRITE) == 0 {
                (address as *mut usize).write_volatile(value);
                (!is_writable).then(|| libc::mprotect(page as *mut c_void, PAGE, protection));
            }
        }
    }
}
