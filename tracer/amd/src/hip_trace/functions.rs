//! What each of HIP's functions does. Numbers are words of its [`Arguments`].

use std::sync::OnceLock;

use rocprof_recorder::{Recorder, Values, gets_stack, overhead};
use rocprof_records::{Api, ApiCall, TextId, Traced};
use rocprof_settings::{Settings, is_query};

use crate::graphs::GraphCall;
use crate::hip::{Arguments, Hip, KernelHandle, Signature, Size};
use crate::memory::Effect;

/// What needs to hear of HIP's calls. With none of these, a few are followed, for streams or for whole graphs.
pub const NEEDS_CALLS: Traced = Traced(Traced::HIP_API.0 | Traced::MEMORY.0 | Traced::GRAPHS.0);

pub struct Function {
    pub(super) is_followed: bool,
    /// HIP copies every string argument for a tool that wants arguments, and never frees the copy.
    pub needs_arguments: bool,
    /// There is more to a call than its name and times.
    pub has_details: bool,
    pub(super) action: Action,
    pub(super) has_stack: bool,
    /// What it copies, fills or allocates.
    pub(super) size: Size,
    pub(super) event: Option<usize>,
    pub(super) effect: Option<Effect>,
    pub(super) graph_call: Option<GraphCall>,
    /// With `--call-arguments`.
    pub(super) signature: Option<Signature>,
    stream: Option<usize>,
    /// It is a copy or fill that takes no stream.
    uses_null_stream: bool,
    name: &'static str,
    text: OnceLock<TextId>,
    row_name: OnceLock<TextId>,
}

/// Each of these takes its object first: a copy its destination, and a launch its kernel or executable graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Other,
    Copy { source: usize },
    LaunchKernels(Option<KernelHandle>),
    LaunchGraph,
    Instantiate,
    DestroyExecutable,
    DestroyStream,
}

impl Function {
    pub fn new(name: &'static str, settings: &Settings) -> Self {
        let trace = settings.trace;
        let (stem, is_recorded) = (name.trim_start_matches("hip"), trace.has(Traced::HIP_API));
        let (action, effect) = (action(stem), Effect::of(stem));
        let graph_call = GraphCall::new(stem, stream_word(stem).is_some()).filter(|_| trace.has(Traced::GRAPHS));
        let is_transfer = ["Memcpy", "Memset", "DrvMemcpy"].iter().any(|start| stem.starts_with(start));
        let gives_work = is_transfer || matches!(action, Action::LaunchKernels(_) | Action::LaunchGraph);
        let destroys = matches!(action, Action::DestroyStream | Action::DestroyExecutable);
        let is_for_stream = settings.rocprofv3.is_some() && !trace.has(NEEDS_CALLS) && (gives_work || destroys);
        let is_for_graph = settings.whole_graphs && matches!(action, Action::LaunchGraph | Action::DestroyExecutable);
        let stream = stream_word(stem).filter(|_| is_recorded || graph_call.is_some() || is_for_stream);
        let event = event_word(stem).filter(|_| is_recorded);
        let size = match effect {
            Some(Effect::Acquire { size, .. }) => Some(size),
            _ => transfer_size(stem).filter(|_| is_recorded),
        };
        let has_places = stream.or(event).is_some() || size.is_some() || effect.is_some() || graph_call.is_some();
        let signature = (is_recorded && trace.has(Traced::CALL_ARGUMENTS)).then(|| Signature::of(name));
        let needs_arguments = has_places || signature.is_some() || action == Action::LaunchGraph;
        let has_stack = trace.has(Traced::STACKS) && gets_stack(name);
        let may_make_commands = trace.has(Traced::HIP_ACTIVITY) && !is_query(name);
        Self {
            is_followed: trace.has(NEEDS_CALLS) && !(settings.skips_queries && is_query(name))
                || is_for_stream
                || is_for_graph,
            needs_arguments,
            has_details: needs_arguments || has_stack || may_make_commands || is_transfer || action != Action::Other,
            action,
            has_stack,
            size: size.unwrap_or(Size::Bytes(&[])),
            event,
            effect,
            graph_call,
            signature,
            stream,
            uses_null_stream: is_transfer && !stem.ends_with("Async"),
            name,
            text: OnceLock::new(),
            row_name: OnceLock::new(),
        }
    }

    pub fn text(&self, recorder: &Recorder) -> TextId {
        *self.text.get_or_init(|| recorder.text(self.name))
    }

    /// What the records of all calls have. It must be asked for before the call's stack is.
    #[inline]
    pub fn record(&self, recorder: &Recorder) -> ApiCall {
        ApiCall { api: Api::HIP, function: self.row_name(recorder), overhead: overhead::take(), ..ApiCall::default() }
    }

    /// Its name, or none if the filter leaves its calls out.
    #[inline]
    fn row_name(&self, recorder: &Recorder) -> TextId {
        *self.row_name.get_or_init(|| recorder.function_name(self.name))
    }

    /// Ahead of the record of the call `correlation`, which is ending.
    #[cold]
    pub fn publish_arguments(
        &self,
        recorder: &Recorder,
        hip: &Hip,
        arguments: Arguments,
        correlation: u64,
        error_before: u32,
    ) {
        if let Some(signature) = self.signature.as_ref().filter(|_| self.row_name(recorder) != TextId::NONE) {
            let mut values = Values::new(recorder);
            signature.describe(hip, arguments, error_before, &mut values);
            values.publish(correlation);
        }
    }

    /// Whether the commands that HIP makes during a call only serve to build an executable graph's packets.
    pub fn prepares_graph(&self) -> bool {
        self.action == Action::Instantiate || self.name.contains("GraphExec")
    }

    /// The handle of the stream that a call names or implies.
    pub fn stream(&self, arguments: Arguments) -> Option<u64> {
        self.stream.map(|word| arguments.word(word)).or(self.uses_null_stream.then_some(0))
    }
}

fn action(stem: &str) -> Action {
    let launch = |handle| Action::LaunchKernels(Some(handle));
    match stem.trim_end_matches("Async") {
        "Memcpy" | "MemcpyWithStream" | "MemcpyToSymbol" | "MemcpyFromSymbol" => Action::Copy { source: 1 },
        "MemcpyHtoD" | "MemcpyDtoH" | "MemcpyDtoD" => Action::Copy { source: 1 },
        "MemcpyPeer" | "Memcpy2D" => Action::Copy { source: 2 },
        "LaunchKernel" | "ExtLaunchKernel" | "LaunchCooperativeKernel" => launch(KernelHandle::HostFunction),
        "ModuleLaunchKernel" | "ExtModuleLaunchKernel" | "HccModuleLaunchKernel" => launch(KernelHandle::Module),
        "GraphLaunch" => Action::LaunchGraph,
        "GraphExecDestroy" => Action::DestroyExecutable,
        "StreamDestroy" => Action::DestroyStream,
        other if other.starts_with("GraphInstantiate") => Action::Instantiate,
        other if other.contains("Launch") && other != "LaunchHostFunc" => Action::LaunchKernels(None),
        _ => Action::Other,
    }
}

fn transfer_size(stem: &str) -> Option<Size> {
    Some(match stem.trim_end_matches("Async") {
        "MemcpyPeer" => Size::Bytes(&[4]),
        "Memcpy2D" => Size::Bytes(&[4, 5]),
        "Memset2D" => Size::Bytes(&[3, 4]),
        "Memset" | "MemsetD8" => Size::Items(1),
        "MemsetD16" => Size::Items(2),
        "MemsetD32" => Size::Items(4),
        other => matches!(action(other), Action::Copy { .. }).then_some(Size::Items(1))?,
    })
}

fn stream_word(stem: &str) -> Option<usize> {
    Some(match stem {
        "StreamSynchronize" | "StreamQuery" | "StreamWaitEvent" | "StreamDestroy" | "StreamAddCallback" => 0,
        "StreamBeginCapture" | "StreamEndCapture" | "LaunchHostFunc" => 0,
        "GraphLaunch" | "FreeAsync" | "EventRecord" | "EventRecordWithFlags" => 1,
        "MemcpyDtoDAsync" | "MemcpyDtoHAsync" | "MemcpyHtoDAsync" | "MallocAsync" | "MemPrefetchAsync" => 3,
        "MemsetAsync" | "MemsetD8Async" | "MemsetD16Async" | "MemsetD32Async" => 3,
        "MemcpyAsync" | "MemcpyWithStream" | "MallocFromPoolAsync" => 4,
        "ModuleLaunchKernel" | "ExtModuleLaunchKernel" | "HccModuleLaunchKernel" | "ModuleLaunchCooperativeKernel" => 5,
        "Memset2DAsync" | "MemcpyPeerAsync" | "MemcpyToSymbolAsync" | "MemcpyFromSymbolAsync" => 5,
        "LaunchKernel" | "ExtLaunchKernel" | "LaunchCooperativeKernel" | "Memcpy2DAsync" => 7,
        "Memset3DAsync" => 8,
        "Memcpy3DAsync" => 21,
        _ => return None,
    })
}

fn event_word(stem: &str) -> Option<usize> {
    match stem {
        "EventRecord" | "EventRecordWithFlags" | "EventSynchronize" | "EventQuery" | "EventDestroy" => Some(0),
        "StreamWaitEvent" => Some(1),
        _ => None,
    }
}
