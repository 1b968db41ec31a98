//! The one place that every HIP call passes, on entry and on exit.
#![allow(unsafe_code)]

use std::cell::Cell;

use rocprof_recorder::context;
use rocprof_records::{Api, ApiCall, TextId};

use super::activity::{Operands, Origin};
use super::functions::{Arguments, Function};
use super::{Hip, hip};
use crate::calls::{OpenCall, is_untraced, untraced};
use crate::loading::backend;
use crate::memory::Acquiring;

#[derive(Clone, Copy)]
struct Call {
    function: &'static Function,
    recorded: Option<OpenCall>,
    record: ApiCall,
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
        || function.stream.is_some()
        || function.event.is_some()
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
        let implied = matches!(function.operands, Some(Operands::Copy { .. } | Operands::Fill { .. })).then_some(0);
        let stream = function.stream.map(|word| arguments.word(word)).or(implied);
        let stream_plus_one = stream.map_or(0, |stream| hip.streams.number(stream) + 1);
        stream.filter(|_| function.name == "hipStreamDestroy").inspect(|&stream| hip.streams.forget(stream));
        let bytes = match (function.operands, function.effect) {
            (Some(Operands::Copy { extents, .. }), _) => arguments.product(extents),
            (Some(Operands::Fill { extents, unit }), _) => arguments.product(extents).saturating_mul(unit),
            (_, Some(crate::memory::Effect::Acquire { size, .. })) => size.bytes(arguments),
            _ => 0,
        };
        let event = function.event.map_or(0, |word| arguments.word(word));
        let record = ApiCall { api: Api::HIP, stream_plus_one, event, bytes, ..ApiCall::default() };
        let is_direct = hip.activity.as_ref().is_some_and(|reports| reports.is_direct);
        let operation = if function.name == "hipGraphLaunch" { "Task" } else { "KernelExecution" };
        context::update(|context| {
            context.stream_plus_one = stream_plus_one;
            if is_direct && function.name.contains("Launch") {
                (context.api, context.operation) = (Api::HIP, hip.recorder.text(operation));
            }
        });
        let origin = hip.activity.as_ref().map(|reports| reports.describe(hip, function.operands, arguments));
        let recorded = hip
            .recorder
            .settings
            .trace
            .has(rocprof_records::Traced::HIP_API)
            .then(|| OpenCall::begin(hip.recorder))
            .flatten();
        function.graph_use.inspect(|graph_use| graph_use.enter(hip, arguments));
        function.graph_call.inspect(|call| call.enter(backend(), arguments));
        CURRENT.set(Some(Call { function, recorded, record, acquiring }));
        Origin { correlation: recorded.map(|call| call.correlation), ..origin.unwrap_or_default() }
    })
}

/// # Safety
/// `arguments` must be those that [`enter`] got.
#[inline]
pub unsafe fn exit(arguments: Arguments) {
    let (Some(Call { function, recorded, record, acquiring }), Some(hip)) = (CURRENT.take(), hip()) else { return };
    untraced(|| {
        if let Some(call) = recorded {
            call.end(hip.recorder, ApiCall { function: function.text(hip), ..record });
        }
        context::update(|it| (it.stream_plus_one, it.api, it.operation) = (0, Api::NONE, TextId::NONE));
        // SAFETY: passed on from the caller.
        function.graph_call.inspect(|call| unsafe { call.exit(backend(), arguments) });
        function.graph_use.inspect(|graph_use| graph_use.exit());
        if let (Some(ledger), Some(acquiring)) = (&hip.memory, acquiring) {
            // SAFETY: the call has not returned yet.
            unsafe { ledger.exit(hip.recorder, function.text(hip), acquiring) };
        }
    });
}
