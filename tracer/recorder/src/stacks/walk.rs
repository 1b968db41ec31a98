//! Goes through the calling thread's native and Python frames together, innermost first.

use std::hash::{Hash, Hasher};

use super::python::{self, Interpreter};
use super::unwind::{Registers, Rule, StackMemory};

/// The most frames that a stack keeps.
const MAX_FRAMES: usize = 256;
/// The most native frames that are looked at, kept or not.
const MAX_STEPS: usize = 1024;

/// What is known of a return address.
#[derive(Clone, Copy)]
pub struct Site {
    pub rule: Rule,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Program,
    /// Our library or a GPU runtime. A stack starts where they were called.
    Runtime,
    /// Python's frames stand in for these.
    Interpreter,
}

#[derive(Clone, Copy)]
pub enum Frame<'a> {
    /// With its return address.
    Native(usize),
    Python(python::Frame<'a>),
}

/// Returns `None` as soon as `site_at` does.
#[inline]
pub fn walk<'a>(
    mut registers: Registers,
    interpreter: Option<&'a Interpreter>,
    mut site_at: impl FnMut(usize) -> Option<Site>,
    mut keep: impl FnMut(Frame<'a>),
) -> Option<()> {
    let (stack, mut python) = (StackMemory::above(registers), interpreter.and_then(Interpreter::frames));
    let (has_python, mut kept) = (python.is_some(), 0);
    for _ in 0..MAX_STEPS {
        let Site { rule, role } = site_at(registers.ip)?;
        if role == Role::Program || role == Role::Runtime && kept > 0 || role == Role::Interpreter && !has_python {
            keep(Frame::Native(registers.ip));
            kept += 1;
        }
        // The Python frames that this native one runs. Where the native frames end early, all that are left.
        let caller = rule.step(registers, &stack);
        while kept < MAX_FRAMES
            && let Some(python) = &mut python
            && let Some(frame) = python.next_below(caller.map_or(usize::MAX, |caller| caller.sp))
        {
            keep(Frame::Python(frame));
            kept += 1;
        }
        let Some(caller) = caller.filter(|_| kept < MAX_FRAMES) else { break };
        registers = caller;
    }
    Some(())
}

impl Hash for Frame<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self {
            Self::Native(address) => hasher.write_usize(*address),
            Self::Python(frame) => frame.hash(hasher),
        }
    }
}
