//! The owner of all that we keep from one `hsa_init` to its `hsa_shut_down`.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use rocprof_records::{TextId, Traced};

use crate::copies::Copies;
use crate::hip_trace::HipTracer;
use crate::hsa::{Api, Runtime};
use crate::memory::MemoryTracer;
use crate::queue::{Queues, Services};

/// It is leaked, since hooks may be called at any time.
pub struct Backend {
    pub runtime: &'static Runtime,
    pub services: &'static Services,
    pub queues: Queues,
    pub copies: Option<Copies>,
    pub memory: Option<MemoryTracer>,
    pub hip: OnceLock<HipTracer>,
    /// The runtime's table with our hooks in it, to which `--hsa-api` passes each call.
    pub hooked_api: Api,
    /// The names of HSA's functions, by their place in the tables.
    pub function_names: [OnceLock<TextId>; 256],
    /// Each pool and region with its node, found at the first allocation that is traced.
    pub owners_of_memory: OnceLock<Vec<(u64, u32)>>,
    /// The runtime's static objects may be gone, so no more signals are made.
    pub is_exiting: AtomicBool,
    pub is_unloaded: AtomicBool,
}

impl Backend {
    pub fn new(runtime: Runtime, hooked_api: Api) -> &'static Self {
        let runtime = &*Box::leak(Box::new(runtime));
        let services = &*Box::leak(Box::new(Services::new(runtime)));
        let copies = runtime.traces(Traced::HSA_ACTIVITY | Traced::GRAPHS).then(|| Copies::new(runtime));
        let memory = runtime.traces(Traced::MEMORY).then(|| MemoryTracer::new(runtime.recorder));
        let (queues, function_names) = (Queues::new(services), [const { OnceLock::new() }; _]);
        let (hip, owners_of_memory, is_exiting, is_unloaded) = Default::default();
        let backend = Self {
            runtime,
            services,
            queues,
            copies,
            memory,
            hip,
            hooked_api,
            function_names,
            owners_of_memory,
            is_exiting,
            is_unloaded,
        };
        Box::leak(Box::new(backend))
    }

    /// `None` until HIP is found, and in a forked child.
    pub fn hip(&self) -> Option<&HipTracer> {
        self.hip.get().filter(|_| self.runtime.is_recording())
    }
}
