//! Works out each selected GPU's events, and tells the collector what to make of their values.
#![allow(unsafe_code)]

use std::error::Error;
use std::ffi::c_void;
use std::ptr::NonNull;

use hsa_sys::*;
use rocprof_aqlprofile::{AgentInfo, Aqlprofile};
use rocprof_counters::{Definitions, Event, Pass};
use rocprof_records::CounterLayout;

use super::report_failure;
use crate::Backend;
use crate::agents::{Gpu, host_pool};

/// `HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG`. Runtimes that refuse it make all memory executable.
const EXECUTABLE: u32 = 1 << 2;

pub struct Plan {
    pub gpu: Gpu,
    pub library: Aqlprofile,
    pub xccs: usize,
    pub events: Vec<Event>,
}

/// Of the selected GPUs that have events to count.
pub fn plans(backend: &Backend) -> Vec<Plan> {
    let settings = &backend.recorder.settings;
    if settings.counters.is_empty() {
        return Vec::new();
    }
    let tools = || -> Result<_, Box<dyn Error>> {
        // SAFETY: an `hsa_agent_t` is passed as its handle, and we stop before the runtime does.
        let library = unsafe {
            let agent_info = backend.runtime.api.hsa_agent_get_info as *const c_void;
            Aqlprofile::load(std::mem::transmute::<*const c_void, AgentInfo>(agent_info))?
        };
        Ok((library, Definitions::load(settings.metrics_path.as_deref())?))
    };
    let report = |error: Box<dyn Error>| report_failure(backend, &error.to_string());
    let Ok((library, definitions)) = tools().map_err(report) else { return Vec::new() };
    let plan = |gpu: &Gpu| -> Result<_, Box<dyn Error>> {
        let described = library.describe(gpu.agent.handle, gpu.ordinal)?;
        let Pass { events, layout } =
            Pass::new(&settings.counters, &definitions.catalog(&described.architecture)?, &described)?;
        backend.recorder.define(&CounterLayout { gpu: gpu.node, reserved: 0 }, layout.to_json().as_bytes());
        Ok(Plan { gpu: *gpu, library: library.clone(), xccs: layout.xccs(), events })
    };
    let is_selected = |gpu: &&Gpu| settings.filter.gpus.is_empty() || settings.filter.gpus.contains(&gpu.ordinal);
    let plans = backend.agents.gpus.iter().filter(is_selected).filter_map(|gpu| plan(gpu).map_err(report).ok());
    plans.filter(|plan| !plan.events.is_empty()).collect()
}

/// Host memory that a GPU can execute and does not cache, as aqlprofile's commands and results need.
pub struct Memory(NonNull<c_void>);

// SAFETY: it is only an address, until it is freed.
unsafe impl Send for Memory {}

impl Memory {
    pub fn zeroed(backend: &Backend, gpu: Gpu, bytes: usize) -> Option<Self> {
        let (runtime, bytes) = (&backend.runtime, bytes.max(1).next_multiple_of(4096));
        let pool = host_pool(runtime, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT)?;
        let memory =
            [EXECUTABLE, 0].into_iter().find_map(|flags| runtime.allocate(pool, bytes, flags, &[gpu.agent]))?;
        Some(Self(memory.cast()))
    }

    pub fn address(&self) -> *mut c_void {
        self.0.as_ptr()
    }

    /// # Safety
    /// No GPU or profile may use it afterwards.
    pub unsafe fn free(self, backend: &Backend) {
        // SAFETY: passed on from the caller.
        unsafe { (backend.runtime.api.hsa_amd_memory_pool_free)(self.address()) };
    }
}
