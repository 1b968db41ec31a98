//! Another tool that was loaded before us, and stands between our queues and the GPU's.
//!
//! While it traces, it moves our signal to a barrier of its own, and we time that. rocprofiler-sdk, which PyTorch
//! always brings, is mostly idle, and can be asked.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::Once;

use rocprof_recorder::library::Library;

use super::runtime::Runtime;

/// The SDK numbers its contexts from a random 16-bit value.
const CONTEXT_IDS: u64 = 1 << 17;

/// `rocprofiler_context_is_active`, which returns 0 for a context that exists.
type IsActive = extern "C" fn(u64, &mut c_int) -> c_int;

pub struct ToolBelow {
    runtime: &'static Runtime,
    /// The SDK's contexts, which are all made before it takes any queue. `None` for another tool.
    contexts: Option<(IsActive, Vec<u64>)>,
    warning: Once,
}

impl ToolBelow {
    pub fn find(runtime: &'static Runtime) -> Self {
        let library = Library::path_containing(runtime.api.hsa_queue_create as *const c_void);
        // SAFETY: that is the function's type.
        let is_active =
            library.and_then(|path| unsafe { Library::open(&path)?.function(c"rocprofiler_context_is_active") });
        let existing = |ask: IsActive| (ask, (0..CONTEXT_IDS).filter(|&id| ask(id, &mut 0) == 0).collect::<Vec<_>>());
        Self { runtime, contexts: is_active.map(existing).filter(|(_, ids)| !ids.is_empty()), warning: Once::new() }
    }

    pub fn may_be_tracing(&self) -> bool {
        let is_active = |ask: IsActive, id, mut status| ask(id, &mut status) == 0 && status != 0;
        let may_be = self.contexts.as_ref().is_none_or(|(ask, ids)| ids.iter().any(|&id| is_active(*ask, id, 0)));
        if may_be {
            let why = "another tool intercepts this program's queues; while it traces, our times are not the kernels'";
            self.warning.call_once(|| self.runtime.warn(why));
        }
        may_be
    }
}
