//! What tracing a call means in all these libraries.

use std::sync::LazyLock;

use rocprof_recorder::library::loaded_files;
use rocprof_recorder::{Recorder, Values, context, now};
use rocprof_records::{Api, ApiCall, TextId, Traced};
use rocprof_settings::Settings;

/// CUPTI numbers CUDA's calls itself, from 1, so beside those ours start here.
const BEYOND_CUPTI: u64 = 3 << 30;

/// Whether this run traces `domain`. That can be asked before the recorder has started.
pub fn is_wanted(domain: Traced) -> bool {
    static TRACED: LazyLock<Traced> = LazyLock::new(|| Settings::from_env().map(|it| it.trace).unwrap_or_default());
    TRACED.has(domain)
}

/// Whether the name of a loaded file starts in one of these ways.
pub fn is_loaded(beginnings: &[&str]) -> bool {
    let names = loaded_files().into_iter().filter_map(|file| Some(file.path.file_name()?.to_str()?.to_owned()));
    names.into_iter().any(|name| beginnings.iter().any(|beginning| name.starts_with(beginning)))
}

/// A call that will be recorded when it returns.
#[derive(Clone, Copy)]
pub struct OpenCall {
    pub correlation: u64,
    pub start: u64,
    pub stack: u32,
    /// The id that the thread's kernels took before.
    outer: u64,
}

impl OpenCall {
    /// `None` while recording is paused.
    pub fn begin(recorder: &Recorder, has_stack: bool) -> Option<Self> {
        static IS_CUDA: LazyLock<bool> = LazyLock::new(|| is_loaded(&["libcuda.so", "libnccl"]));
        let trace = recorder.settings.trace;
        let first = if trace.has(Traced::CUDA_API) && *IS_CUDA { BEYOND_CUPTI } else { 0 };
        let correlation = recorder.pause.is_collecting().then(|| first + recorder.next_correlation())?;
        let (stack, outer) = (if has_stack { recorder.stack() } else { 0 }, context::current().correlation);
        // Where HIP's calls are traced, kernels keep the id of the one that launches them.
        if outer == 0 && !trace.has(Traced::HIP_API) {
            context::update(|context| context.correlation = correlation);
        }
        Some(Self { correlation, start: now(), stack, outer })
    }

    /// Publishes it, unless the filter leaves it out. It ends before `describe` runs, which returns its bytes.
    pub fn end(self, recorder: &Recorder, api: Api, name: &str, describe: impl FnOnce(&mut Values<'_>) -> u64) {
        let (Self { correlation, start, stack, outer }, end) = (self, now());
        context::update(|context| context.correlation = outer);
        let (function, mut values) = (recorder.function_name(name), Values::new(recorder));
        if function != TextId::NONE {
            let (bytes, thread) = (describe(&mut values), context::current().thread);
            values.publish(correlation);
            let call = ApiCall { start, end, correlation, api, function, thread, bytes, stack, ..ApiCall::default() };
            recorder.publish(&call, &[]);
        }
    }
}
