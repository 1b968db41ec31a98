//! Steps from a native frame to its caller's, on x86-64.
//!
//! Reading a library's unwind tables takes microseconds, so what they say of a call is boiled down to a [`Rule`],
//! which the caller keeps. Tables can be wrong, so no address that comes of them is read unchecked.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;
use std::{mem, ptr, slice};

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, Operation, Pointer, RegisterRule, UnwindContext,
    UnwindSection, X86_64,
};

use crate::library::LoadedFile;

#[derive(Clone, Copy)]
pub struct Registers {
    /// The address after the instruction that the frame is at.
    pub ip: usize,
    pub sp: usize,
    bp: usize,
}

impl Registers {
    /// Those of the calling function, good until it returns.
    #[inline(always)]
    pub fn here() -> Self {
        let (ip, sp, bp);
        // SAFETY: it only copies registers. The outputs are named, so that none of them is `rbp`.
        unsafe {
            std::arch::asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp", out("rax") ip, out("rcx") sp, out("rdx") bp);
        }
        Self { ip, sp, bp }
    }
}

/// How to find the frame's top, which is the caller's stack pointer. The return address lies just below it.
#[derive(Clone, Copy)]
pub enum Rule {
    /// There is no caller, or no way to find it.
    End,
    /// `saved_bp` is relative to the top, and 0 if the function leaves `rbp` alone.
    FromSp {
        top: i32,
        saved_bp: i16,
    },
    FromBp {
        top: i32,
        saved_bp: i16,
    },
    /// GCC has realigned the stack, and saved the top at this distance from `rbp`.
    Realigned {
        saved_top: i32,
    },
}

impl Rule {
    /// The guess for code without tables, such as a JIT compiler's.
    const FRAME_POINTER: Self = Self::FromBp { top: 16, saved_bp: -16 };

    /// The rule at `address`, which must be on the calling thread's stack so that its file stays loaded.
    pub fn find(file: Option<&LoadedFile>, address: usize) -> Self {
        file.and_then(|file| Self::from_tables(file, address as u64)).unwrap_or(Self::FRAME_POINTER)
    }

    fn from_tables(file: &LoadedFile, address: u64) -> Option<Self> {
        let bytes_from = |start: usize| {
            let segment = file.readable.iter().find(|segment| segment.contains(&start))?;
            // SAFETY: the loader has mapped the segment. Only the tables in it are read, and nothing writes those.
            Some(unsafe { slice::from_raw_parts(start as *const u8, segment.end - start) })
        };
        let bases = BaseAddresses::default().set_eh_frame_hdr(file.unwind_index? as u64);
        let index = EhFrameHdr::new(bytes_from(file.unwind_index?)?, LittleEndian).parse(&bases, 8).ok()?;
        let Pointer::Direct(start) = index.eh_frame_ptr() else { return None };
        let (tables, bases) = (EhFrame::new(bytes_from(start as usize)?, LittleEndian), bases.set_eh_frame(start));
        let function = index.table()?.fde_for_address(&tables, &bases, address, EhFrame::cie_from_offset).ok()?;
        let mut context = UnwindContext::new();
        let row = function.unwind_info_for_address(&tables, &bases, &mut context, address).ok()?;
        if row.register(X86_64::RA) != Some(RegisterRule::Offset(-8)) {
            return Some(Self::End);
        }
        let saved_bp = match row.register(X86_64::RBP) {
            Some(RegisterRule::Offset(offset)) => offset.try_into().ok()?,
            _ => 0,
        };
        Some(match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => match (register, offset.try_into()) {
                (X86_64::RSP, Ok(top)) => Self::FromSp { top, saved_bp },
                (X86_64::RBP, Ok(top)) => Self::FromBp { top, saved_bp },
                _ => Self::End,
            },
            CfaRule::Expression(expression) => {
                let mut operations = expression.get(&tables).ok()?.operations(function.cie().encoding());
                match [(); 3].map(|()| operations.next().ok().flatten()) {
                    [
                        Some(Operation::RegisterOffset { register: X86_64::RBP, offset, .. }),
                        Some(Operation::Deref { .. }),
                        None,
                    ] => Self::Realigned { saved_top: offset.try_into().ok()? },
                    _ => Self::End,
                }
            }
        })
    }

    /// The caller's registers.
    #[inline(always)]
    pub fn step(self, Registers { sp, bp, .. }: Registers, stack: &StackMemory) -> Option<Registers> {
        let at = |base: usize, offset: i32| base.wrapping_add_signed(offset as isize);
        let saved_at = |top: usize, offset: i16| (top, (offset != 0).then(|| at(top, offset.into())));
        let (top, saved_bp) = match self {
            Self::End => return None,
            Self::FromSp { top, saved_bp } => saved_at(at(sp, top), saved_bp),
            Self::FromBp { top, saved_bp } => saved_at(at(bp, top), saved_bp),
            Self::Realigned { saved_top } => (stack.read(at(bp, saved_top))?, Some(bp)),
        };
        let bp = if let Some(address) = saved_bp { stack.read(address)? } else { bp };
        let ip = stack.read(top.wrapping_sub(8))?;
        (top > sp && ip != 0).then_some(Registers { ip, sp: top, bp })
    }
}

/// The part of the calling thread's stack that is in use. `None` on a stack that the program made, as for a coroutine.
pub struct StackMemory(Option<Range<usize>>);

thread_local! {
    static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

impl StackMemory {
    #[inline]
    pub fn above(registers: Registers) -> Self {
        let (bottom, top) = BOUNDS.get().unwrap_or_else(find_bounds);
        Self((bottom <= registers.sp && registers.sp < top).then(|| registers.sp..top - 7))
    }

    #[inline(always)]
    fn read(&self, address: usize) -> Option<usize> {
        let Some(used) = &self.0 else { return read_through_kernel(address) };
        // SAFETY: all of that range is mapped.
        (used.start <= address && address < used.end).then(|| unsafe { (address as *const usize).read_unaligned() })
    }
}

#[cold]
fn find_bounds() -> (usize, usize) {
    let (mut bottom, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are plain data, and are used only once they are filled.
    unsafe {
        let mut attributes = mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut bottom, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    BOUNDS.set(Some((bottom.addr(), bottom.addr() + size)));
    (bottom.addr(), bottom.addr() + size)
}

/// Slow, but a bad address gives an error and not a crash.
#[cold]
fn read_through_kernel(address: usize) -> Option<usize> {
    let mut word = 0_usize;
    let [to, from] = [&raw mut word, address as *mut usize].map(|at| libc::iovec { iov_base: at.cast(), iov_len: 8 });
    // SAFETY: it writes only `word`.
    (unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) } == 8).then_some(word)
}
