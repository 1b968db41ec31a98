//! The C library's ways to leave without running exit handlers. Each first lets the recorder publish what has
//! finished, and then jumps to the real function, so that its arguments and the stack stay as they were.

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_recorder::library::next_function;

struct Real(&'static CStr, AtomicUsize);

impl Real {
    fn address(&self) -> usize {
        if self.1.load(Relaxed) == 0 {
            // SAFETY: the address is only jumped to, with the program's own arguments.
            self.1.store(unsafe { next_function(self.0) }.unwrap_or(0), Relaxed);
        }
        self.1.load(Relaxed)
    }
}

extern "C" fn before(real: &Real) -> usize {
    rocprof_recorder::leave_suddenly();
    real.address()
}

macro_rules! sudden_exits {
    ($($name:ident)*) => {
        /// Finds the real functions now, which is not safe in a signal handler or after `vfork`.
        pub fn prepare() {
            $($name::REAL.address();)*
        }

        $(#[allow(non_snake_case)]
        mod $name {
            use super::*;

            pub(super) static REAL: Real = match CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => Real(name, AtomicUsize::new(0)),
                Err(_) => unreachable!(),
            };

            // Seven registers hold the arguments and, for `execl`, their count. Pushing them also aligns the stack.
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            extern "C" fn $name() {
                std::arch::naked_asm!(
                    "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
                    "lea rdi, [rip + {real}]; call {before}; mov r11, rax",
                    "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
                    "jmp r11",
                    real = sym REAL,
                    before = sym before,
                )
            }
        })*
    };
}

sudden_exits!(_exit _Exit abort __assert_fail daemon execl execle execlp execv execve execveat execvp execvpe fexecve);
