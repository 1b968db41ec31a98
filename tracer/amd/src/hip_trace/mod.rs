//! HIP's calls, and the operations that it reports. Every call passes [`HipTracer::enter`] and [`HipTracer::exit`].

mod functions;
mod operations;
mod signal_handlers;
mod streams;

use std::cell::Cell;
use std::sync::OnceLock;

pub use functions::NEEDS_CALLS;
use functions::{Action, Function};
use operations::{Operations, Origin};
use rocprof_recorder::ExitStage;
use rocprof_recorder::context::{self, Context};
use rocprof_records::{Api, ApiCall, TextId, Traced};
pub use signal_handlers::SignalHandlers;
use streams::Streams;

use crate::api_call::{OpenCall, is_untraced, untraced};
use crate::graphs::GraphTracer;
use crate::hip::{Arguments, Hip, probe};
use crate::hsa::Runtime;
use crate::memory::{Acquiring, MemoryTracer};
use crate::queue::Services;
use crate::timing::WholeGraphs;

pub struct HipTracer {
    pub hip: Hip,
    pub operations: Option<Operations>,
    pub signal_handlers: SignalHandlers,
    runtime: &'static Runtime,
    /// These two are found at the first call, when HIP is sure to have started.
    functions: OnceLock<Vec<Function>>,
    entry_word: OnceLock<Option<usize>>,
    streams: Streams,
    memory: Option<&'static MemoryTracer>,
    graphs: Option<GraphTracer>,
    whole_graphs: Option<&'static WholeGraphs>,
}

/// What a call's exit needs to know of its entry.
#[derive(Clone, Copy)]
struct CallInProgress {
    function: &'static Function,
    /// `None` if the call gets no record.
    open: Option<OpenCall>,
}

/// The rest of that, for a function that [has details](Function::has_details).
#[derive(Clone, Copy)]
struct Details {
    origin: Origin,
    event: u64,
    acquiring: Option<Acquiring>,
    expected_error: Option<u32>,
    /// HIP's last error as the call began, if its result is wanted.
    error_before: Option<u32>,
}

thread_local! {
    static CURRENT: Cell<Option<CallInProgress>> = const { Cell::new(None) };
    static DETAILS: Cell<Option<Details>> = const { Cell::new(None) };
}

impl HipTracer {
    pub fn new(
        hip: Hip,
        services @ &Services { runtime, .. }: &'static Services,
        memory: Option<&'static MemoryTracer>,
    ) -> Self {
        let (signal_handlers, functions, entry_word, streams) = Default::default();
        let operations = runtime.traces(Traced::HIP_ACTIVITY).then(|| Operations::new(runtime));
        let graphs = runtime.traces(Traced::GRAPHS).then(|| GraphTracer::new(runtime, &services.graph_launches));
        let whole_graphs = services.times_whole_graphs.then_some(&services.whole_graphs);
        Self { hip, operations, signal_handlers, runtime, functions, entry_word, streams, memory, graphs, whole_graphs }
    }

    /// The function `id`, if a call to it on this thread is the program's own: not ours, and not one that HIP makes
    /// to itself. Passing over those also keeps HIP from forgetting the outer call's ticket.
    #[inline]
    pub fn wanted(&self, id: u32) -> Option<&Function> {
        if is_untraced() || self.is_in_call() {
            return None;
        }
        let describe_all = || {
            let names = self.hip.function_names().or_else(|| self.give_up("it does not name its functions"));
            names.into_iter().flatten().map(|name| Function::new(name, &self.runtime.recorder.settings)).collect()
        };
        self.functions.get_or_init(describe_all).get(id as usize).filter(|function| function.is_followed)
    }

    pub fn is_in_call(&self) -> bool {
        CURRENT.get().is_some()
    }

    /// See [`probe`].
    #[inline]
    pub fn entry_word(&self) -> Option<usize> {
        let why = "its trace data has a layout that this release cannot find";
        *self.entry_word.get_or_init(|| probe::find_entry_word(&self.hip).or_else(|| self.give_up(why)))
    }

    /// `arguments` are read only if the function [needs them](Function::needs_arguments). HIP 5.2 has no `ticket` yet.
    #[inline]
    pub fn enter(&'static self, function: &'static Function, arguments: Arguments, ticket: u64) {
        let open = if function.has_details { self.enter_in_detail(function, arguments, ticket) } else { self.open() };
        CURRENT.set(Some(CallInProgress { function, open }));
    }

    #[inline]
    fn open(&self) -> Option<OpenCall> {
        self.runtime.traces(Traced::HIP_API).then(|| OpenCall::begin(self.runtime.recorder))?
    }

    fn enter_in_detail(&'static self, function: &Function, arguments: Arguments, ticket: u64) -> Option<OpenCall> {
        let (Self { hip, runtime, signal_handlers: handlers, .. }, mut origin) = (self, Origin::new(ticket));
        untraced(|| {
            let acquiring = function.effect.and_then(|effect| self.memory.as_ref()?.enter(hip, effect, arguments));
            let event = function.event.map_or(0, |word| arguments.word(word));
            let error_before = function.signature.as_ref().map(|_| hip.lasting_error());
            origin.bytes = arguments.bytes(function.size);
            if runtime.traces(Traced::HIP_API) || !runtime.traces(NEEDS_CALLS) {
                origin.stream_plus_one = function.stream(arguments).map_or(0, |it| self.streams.number(it) + 1);
                context::update(|context| context.stream_plus_one = origin.stream_plus_one);
            }
            self.operations.as_ref().inspect(|it| it.enter(hip, function.action, arguments, &mut origin));
            let open = self.open();
            origin.correlation = open.map(|call| call.correlation);
            match function.action {
                Action::DestroyStream => self.streams.forget(arguments.word(0)),
                Action::LaunchGraph if hip.is_7_or_later || hip.is_5_2 => handlers.set_launch(Some(arguments.word(0))),
                Action::DestroyExecutable if !handlers.wait_for_launches(arguments.word(0)) => {
                    runtime.warn("a graph was destroyed while it ran; HIP can crash when it ends, if calls are traced")
                }
                _ => {}
            }
            match (function.action, self.whole_graphs) {
                (Action::LaunchGraph, Some(graphs)) => graphs.begin(runtime.recorder, arguments.word(0)),
                (Action::DestroyExecutable, Some(graphs)) => graphs.forget(arguments.word(0)),
                _ => {}
            }
            let expected_error = function.graph_call.and_then(|call| self.graphs.as_ref()?.enter(hip, call, arguments));
            DETAILS.set(Some(Details { origin, event, acquiring, expected_error, error_before }));
            open
        })
    }

    #[inline]
    pub fn exit(&self, arguments: Arguments) {
        let (Some(CallInProgress { function, open }), recorder) = (CURRENT.take(), self.runtime.recorder) else {
            return;
        };
        if function.has_details {
            DETAILS.take().inspect(|details| self.exit_in_detail(function, open, details, arguments));
        } else if let Some(open) = open {
            open.end(recorder, || function.record(recorder));
        }
    }

    fn exit_in_detail(&self, function: &Function, open: Option<OpenCall>, call: &Details, arguments: Arguments) {
        let (recorder, Origin { stream_plus_one, bytes, .. }) = (self.runtime.recorder, call.origin);
        untraced(|| {
            let stack = || if function.has_stack { recorder.stack() } else { 0 };
            let describe = || {
                if let Some((error_before, open)) = call.error_before.zip(open) {
                    function.publish_arguments(recorder, &self.hip, arguments, open.correlation, error_before);
                }
                let record = function.record(recorder);
                ApiCall { stream_plus_one, event: call.event, bytes, stack: stack(), ..record }
            };
            open.inspect(|open| open.end(recorder, describe));
            context::update(|it| *it = Context { stream_plus_one: 0, api: Api::NONE, operation: TextId::NONE, ..*it });
            if let Some((graphs, graph_call)) = self.graphs.as_ref().zip(function.graph_call) {
                graphs.exit(graph_call, arguments, function.stream(arguments), call.expected_error);
            }
            match (function.action, &self.operations) {
                (Action::LaunchGraph, _) => {
                    self.signal_handlers.set_launch(None);
                    self.whole_graphs.inspect(|graphs| graphs.end(recorder));
                }
                (Action::Instantiate, Some(operations)) => operations.note_executable(arguments),
                _ => {}
            }
            if let Some((memory, acquiring)) = self.memory.as_ref().zip(call.acquiring) {
                memory.exit(&self.hip, acquiring, arguments, function.text(recorder), bytes);
            }
        });
    }

    /// HIP will report the operations of the call in progress, if there is one, under `ticket`.
    pub fn bind_ticket(&self, ticket: u64) {
        self.operations.as_ref().inspect(|it| it.remember(ticket, DETAILS.get().map(|call| call.origin)));
    }

    /// HIP asks this as it makes each command. Most calls make none but a kernel's, and so need not be remembered.
    #[inline]
    pub fn wants_report(&self, is_of_kernel: bool) -> Option<bool> {
        let operations = self.operations.as_ref()?;
        let is_wanted = !is_of_kernel || operations.wants_kernel_report();
        if CURRENT.get().is_some_and(|call| is_wanted || call.function.action == Action::LaunchGraph)
            && let Some(Details { origin, .. }) = DETAILS.get()
        {
            operations.remember(origin.ticket, Some(origin));
        }
        Some(is_wanted)
    }

    /// HIP promises a report for every command that it makes, even for one that will never run.
    pub fn expect_report(&self, is_of_kernel: bool) {
        let will_run = !CURRENT.get().is_some_and(|call| call.function.prepares_graph());
        self.operations.as_ref().filter(|_| will_run).inspect(|it| it.count_reports(is_of_kernel, 1));
    }

    /// At the process's exit.
    pub fn finish(&self, stage: ExitStage) {
        if stage != ExitStage::End && self.hip.has_lost_callback() {
            self.report_loss("another tool took HIP's one tracer callback, so HIP events from then on are missing");
        }
        self.operations.as_ref().inspect(|operations| operations.wait_for_reports(stage));
    }

    pub fn give_up<T>(&self, why: &str) -> Option<T> {
        let path = self.hip.library.path.display();
        self.report_loss(&format!("the calls of {path} cannot be traced: {why}"));
        None
    }

    /// A trace that only lacks streams or whole graphs has lost no kernel.
    fn report_loss(&self, why: &str) {
        if self.runtime.traces(NEEDS_CALLS) {
            self.runtime.recorder.report_loss(why);
        } else if self.whole_graphs.is_some() {
            WholeGraphs::warn_of_obstacle(self.runtime.recorder, why);
        } else {
            self.runtime.warn(&format!("Stream_Id may not be HIP's stream: {why}"));
        }
    }
}
