//! Works out each selected GPU's events, and has aqlprofile make the commands and buffers that count them.
#![allow(unsafe_code)]

use std::error::Error;
use std::sync::Arc;

use hsa_sys::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT as UNCACHED;
use rocprof_aqlprofile::{Aqlprofile, Profile};
use rocprof_counters::{Definitions, Pass};
use rocprof_records::CounterLayout;

use crate::hsa::{Gpu, Runtime};

/// `HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG`. Runtimes that refuse it make all memory executable.
const EXECUTABLE: u32 = 1 << 2;

pub struct GpuEvents {
    pub gpu: Gpu,
    library: Aqlprofile,
    pass: Arc<Pass>,
}

/// The events of each selected GPU that has any. This tells the collector what to make of their values.
pub fn events_by_gpu(runtime: &Runtime) -> Vec<GpuEvents> {
    let settings = &runtime.recorder.settings;
    if settings.counters.is_empty() {
        return Vec::new();
    }
    let tools = || -> Result<_, Box<dyn Error>> {
        // SAFETY: we stop before the runtime does.
        let library = unsafe { Aqlprofile::load(runtime.api.hsa_agent_get_info) }?;
        library.check_reachable()?;
        Ok((library, Definitions::load(settings.metrics_path.as_deref())?.with_extra(settings.extra_counters())?))
    };
    let report = |error: Box<dyn Error>| report_failure(runtime, &error.to_string());
    let Ok((library, definitions)) = tools().map_err(report) else { return Vec::new() };
    let resolve = |gpu: &Gpu| -> Result<_, Box<dyn Error>> {
        let described = library.describe(gpu.agent, gpu.ordinal)?;
        let catalog = definitions.catalog(&described.architecture)?;
        let names = match settings.rocprofv3 {
            Some(_) => {
                catalog.known(&settings.counters, |_, error| runtime.recorder.warn(&format!("left out: {error}")))
            }
            None => settings.counters.iter().map(String::as_str).collect(),
        };
        let pass = Pass::new(&names, &catalog, &described)?;
        runtime.recorder.define(&CounterLayout { gpu: gpu.node, reserved: 0 }, pass.layout.to_json().as_bytes());
        Ok(GpuEvents { gpu: *gpu, library: library.clone(), pass: Arc::new(pass) })
    };
    let selected = runtime.gpus.iter().filter(|gpu| runtime.recorder.filter.selects_gpu(gpu.ordinal));
    selected.filter_map(|gpu| resolve(gpu).map_err(report).ok()).filter(|gpu| !gpu.pass.events.is_empty()).collect()
}

pub fn report_failure(runtime: &Runtime, why: &str) {
    runtime.recorder.report_loss(&format!("counters are not collected: {why}"));
}

/// The commands and buffers for one queue.
pub fn new_profile(runtime: &Runtime, GpuEvents { gpu, library, pass }: &GpuEvents) -> Result<Profile, String> {
    let allocate = |bytes: usize| {
        let attempt = |flags| runtime.allocate(UNCACHED, bytes.max(1).next_multiple_of(4096), flags, &[*gpu]);
        Ok(attempt(EXECUTABLE).or_else(|| attempt(0)).ok_or("no memory could be had for them")?.as_ptr().cast())
    };
    // SAFETY: the memory is zeroed, open to this GPU, and freed only with the profile.
    unsafe { Profile::new(library, gpu.agent, pass.clone(), allocate) }
}

/// The queue that got its packets must be gone.
pub fn free_profile(runtime: &Runtime, profile: Profile) {
    // SAFETY: the buffers are those of `new_profile`, and neither the profile nor a queue is left to use them.
    profile.into_buffers().into_iter().flatten().for_each(|buffer| unsafe { runtime.free(buffer) });
}
