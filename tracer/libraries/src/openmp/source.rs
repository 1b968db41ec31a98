//! Where a region is in the source. The compiler tells LLVM's runtime, which does not tell a tool, and clang gives the
//! call itself no line. So we look at the first argument of the runtime's entry points.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_char;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Acquire;

use rocprof_recorder::Values;
use rocprof_recorder::library::c_bytes;
use rocprof_recorder::redirect::Interface;

const ENTRY_POINTS: [&str; 8] = [
    "__tgt_target_kernel",
    "__tgt_target_kernel_nowait",
    "__tgt_target_data_begin_mapper",
    "__tgt_target_data_begin_nowait_mapper",
    "__tgt_target_data_end_mapper",
    "__tgt_target_data_end_nowait_mapper",
    "__tgt_target_data_update_mapper",
    "__tgt_target_data_update_nowait_mapper",
];

static ORIGINALS: [AtomicUsize; ENTRY_POINTS.len()] = [const { AtomicUsize::new(0) }; _];
pub static INTERFACE: Interface = Interface { files: &["libomptarget"], functions: entries, originals: &ORIGINALS };

thread_local! {
    static LATEST: Cell<Option<Source>> = const { Cell::new(None) };
}

/// `ident_t`. Its text is `;file;function;line;column;;`, with line 0 in a program built without `-g`.
#[repr(C)]
struct Identity {
    _flags: [u32; 4],
    text: *const c_char,
}

/// That text, which is a constant of the code that is in the region.
#[derive(Clone, Copy)]
pub struct Source(*const c_char);

impl Source {
    /// That of the region which this thread is beginning.
    pub fn take() -> Option<Self> {
        LATEST.take().filter(|source| source.parts().is_some())
    }

    pub fn describe(self, values: &mut Values<'_>) {
        self.parts().map(|(function, location)| values.text("caller", &function).text("location", &location));
    }

    fn parts(self) -> Option<(String, String)> {
        // SAFETY: the runtime reads it as a C string too, and the region has not ended.
        let text = String::from_utf8_lossy(unsafe { c_bytes(self.0) });
        let mut parts = text.strip_prefix(';')?.strip_suffix(";;")?.rsplitn(4, ';').skip(1);
        let (line, function, file) = (parts.next().filter(|&line| line != "0")?, parts.next()?, parts.next()?);
        Some((function.to_owned(), format!("{file}:{line}")))
    }
}

fn entries() -> Vec<(&'static str, usize)> {
    let entries = [entry::<0>, entry::<1>, entry::<2>, entry::<3>, entry::<4>, entry::<5>, entry::<6>, entry::<7>];
    ENTRY_POINTS.into_iter().zip(entries.map(|entry| entry as usize)).collect()
}

/// Returns the runtime's own function.
extern "C" fn note(identity: Option<&Identity>, index: usize) -> usize {
    LATEST.set(identity.map(|identity| Source(identity.text)));
    ORIGINALS[index].load(Acquire)
}

/// It jumps on, so that the arguments and the stack stay as they were. The seventh push aligns the stack.
#[unsafe(naked)]
extern "C" fn entry<const INDEX: usize>() {
    std::arch::naked_asm!(
        "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
        "mov esi, {index}; call {note}; mov r11, rax",
        "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
        "jmp r11",
        index = const INDEX,
        note = sym note,
    )
}
