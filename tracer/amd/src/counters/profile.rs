//! Works out each selected GPU's events, and has aqlprofile make the commands and buffers that count them.
#![allow(unsafe_code)]

use std::error::Error;
use std::sync::Arc;

use hsa_sys::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT as UNCACHED;
use rocprof_aqlprofile::{Aqlprofile, Profile};
use rocprof_counters::{Definitions, Pass};
use rocprof_records::{CounterLayout, MAX_TAIL_BYTES};

use super::groups::Groups;
use crate::hsa::{Gpu, Runtime};

/// `HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG`. Runtimes that refuse it make all memory executable.
const EXECUTABLE: u32 = 1 << 2;

pub struct GpuEvents {
    pub gpu: Gpu,
    library: Aqlprofile,
    pub groups: Arc<Groups>,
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
        let by_unit = |names: &Vec<String>| {
            let known = catalog.known(names, |_, error| runtime.recorder.warn(&format!("left out: {error}")));
            Pass::by_unit(&known, &catalog, &described).map(Arc::new)
        };
        let groups = match &settings.rocprofv3 {
            None => Groups::new(vec![Arc::new(Pass::new(&settings.counters, &catalog, &described)?)], 1),
            Some(it) if it.counter_groups.is_empty() => Groups::new(vec![by_unit(&settings.counters)?], 1),
            Some(it) => {
                Groups::new(it.counter_groups.iter().map(by_unit).collect::<Result<_, _>>()?, it.group_interval)
            }
        };
        let layout = groups.layout().map(|layout| layout.to_json()).filter(|json| json.len() <= MAX_TAIL_BYTES);
        let layout = layout.ok_or("they are too many to describe in one record; divide them among several runs")?;
        runtime.recorder.define(&CounterLayout { gpu: gpu.node, reserved: 0 }, layout.as_bytes());
        Ok(GpuEvents { gpu: *gpu, library: library.clone(), groups: Arc::new(groups) })
    };
    let selected = runtime.gpus.iter().filter(|gpu| runtime.recorder.filter.selects_gpu(gpu.ordinal));
    selected.filter_map(|gpu| resolve(gpu).map_err(report).ok()).filter(|gpu| gpu.groups.turns().len() > 0).collect()
}

pub fn report_failure(runtime: &Runtime, why: &str) {
    runtime.recorder.report_loss(&format!("counters are not collected: {why}"));
}

/// The commands and buffers for one queue, by turn.
pub fn new_profiles(runtime: &Runtime, GpuEvents { gpu, library, groups }: &GpuEvents) -> Result<Vec<Profile>, String> {
    let allocate = |bytes: usize| {
        let attempt = |flags| runtime.allocate(UNCACHED, bytes.max(1).next_multiple_of(4096), flags, &[*gpu]);
        Ok(attempt(EXECUTABLE).or_else(|| attempt(0)).ok_or("no memory could be had for them")?.as_ptr().cast())
    };
    // SAFETY: the memory is zeroed, open to this GPU, and freed only with the profile.
    groups.turns().map(|pass| unsafe { Profile::new(library, gpu.agent, pass.clone(), allocate) }).collect()
}

/// The queue that got its packets must be gone.
pub fn free_profile(runtime: &Runtime, profile: Profile) {
    // SAFETY: the buffers are those of `new_profiles`, and neither the profile nor a queue is left to use them.
    profile.into_buffers().into_iter().flatten().for_each(|buffer| unsafe { runtime.free(buffer) });
}
