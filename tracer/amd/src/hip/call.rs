//! The one place that every HIP call passes, on entry and on exit.
#![allow(unsafe_code)]

use std::cell::Cell;

use rocprof_records::Api;

use super::activity::Origin;
use super::functions::{Arguments, Function};
use super::{Hip, hip};
use crate::calls::{OpenCall, is_untraced, untraced};
use crate::loading::backend;
use crate::memory::Acquiring;

#[derive(Clone, Copy)]
struct Call {
    function: &'static Function,
    recorded: Option<OpenCall>,
    acquiring: Option<Acquiring>,
}

thread_local! {
    static CURRENT: Cell<Option<Call>> = const { Cell::new(None) };
}

/// The function `id`, if a call to it on this thread is the program's own: not ours, and not one that HIP makes
/// to itself. Passing over those also keeps HIP from forgetting the outer call's correlation id.
#[inline]
pub fn wanted(id: u32) -> Option<(&'static Hip, &'static Function)> {
    let hip = hip().filter(|_| !is_untraced() && CURRENT.get().is_none())?;
    Some((hip, hip.function(id)?))
}

/// HIP copies every string argument for a tool that wants arguments, and never frees the copy.
#[inline]
pub fn needs_arguments(function: &Function) -> bool {
    function.operands.is_some()
        || function.effect.is_some()
        || function.graph_call.is_some()
        || function.graph_use.is_some()
}

/// Returns what the call's activity will need to know.
///
/// # Safety
/// `arguments` must be those of this call if [`needs_arguments`].
#[inline]
pub unsafe fn enter(hip: &Hip, function: &'static Function, arguments: Arguments) -> Origin {
    // SAFETY: passed on from the caller.
    untraced(|| unsafe {
        let acquiring = hip.memory.as_ref().zip(function.effect);
        let acquiring = acquiring.and_then(|(ledger, effect)| ledger.enter(hip.recorder, effect, arguments));
        let origin = hip.activity.as_ref().map(|reports| reports.describe(hip, function.operands, arguments));
        let recorded = hip.recorder.settings().trace.hip_api.then(|| OpenCall::begin(hip.recorder)).flatten();
        function.graph_use.inspect(|graph_use| graph_use.enter(hip, arguments));
        function.graph_call.inspect(|call| call.enter(backend(), arguments));
        CURRENT.set(Some(Call { function, recorded, acquiring }));
        Origin { correlation: recorded.map(|call| call.correlation), ..origin.unwrap_or_default() }
    })
}

/// # Safety
/// `arguments` must be those that [`enter`] got.
#[inline]
pub unsafe fn exit(arguments: Arguments) {
    let (Some(Call { function, recorded, acquiring }), Some(hip)) = (CURRENT.take(), hip()) else { return };
    untraced(|| {
        if let Some(call) = recorded {
            call.end(hip.recorder, Api::HIP, function.text(hip));
        }
        // SAFETY: passed on from the caller.
        function.graph_call.inspect(|call| unsafe { call.exit(backend(), arguments) });
        function.graph_use.inspect(|graph_use| graph_use.exit());
        if let (Some(ledger), Some(acquiring)) = (&hip.memory, acquiring) {
            // SAFETY: the call has not returned yet.
            unsafe { ledger.exit(hip.recorder, function.text(hip), acquiring) };
        }
    });
}
