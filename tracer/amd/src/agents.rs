//! The GPUs that the process sees, and host memory that they can reach.
#![allow(unsafe_code)]

use std::ptr::NonNull;

use hsa_sys::*;
use rocprof_recorder::Recorder;

use crate::runtime::{Runtime, collect, query};

pub struct Agents {
    pub gpus: Vec<Gpu>,
    fine_grained_host_pool: Option<hsa_amd_memory_pool_t>,
}

#[derive(Clone, Copy, Debug)]
pub struct Gpu {
    pub agent: hsa_agent_t,
    /// The KFD node, which is the `GPU_ID` column.
    pub node: u32,
    pub ordinal: u32,
}

impl Agents {
    /// Finds the agents, and publishes the GPUs.
    pub fn discover(runtime: &Runtime, recorder: &Recorder) -> Self {
        let gpus = (0..)
            .zip(agents_of_type(runtime, HSA_DEVICE_TYPE_GPU))
            .map(|(ordinal, agent)| publish(runtime, recorder, agent, ordinal));
        let fine_grained_host_pool = host_pool(runtime, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED);
        Self { gpus: gpus.collect(), fine_grained_host_pool }
    }

    pub fn gpu(&self, agent: hsa_agent_t) -> Option<Gpu> {
        self.gpus.iter().copied().find(|gpu| gpu.agent.handle == agent.handle)
    }

    /// Zeroed, page-aligned host memory that every GPU sees coherently.
    pub fn allocate_shared(&self, runtime: &Runtime, bytes: usize) -> Option<NonNull<u8>> {
        let agents: Vec<_> = self.gpus.iter().map(|gpu| gpu.agent).collect();
        runtime.allocate(self.fine_grained_host_pool?, bytes, 0, &agents)
    }
}

fn publish(runtime: &Runtime, recorder: &Recorder, agent: hsa_agent_t, ordinal: u32) -> Gpu {
    let number = |attribute| runtime.agent_info::<u32>(agent, attribute).unwrap_or_default();
    let text = |attribute| runtime.agent_text(agent, attribute);
    let (domain, location) = (number(HSA_AMD_AGENT_INFO_DOMAIN), number(HSA_AMD_AGENT_INFO_BDFID));
    let bus_address = format!("{domain:04x}:{:02x}:{:02x}.{}", location >> 8, location >> 3 & 0x1f, location & 7);
    let node = number(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID);
    let record = rocprof_records::Gpu {
        id: node,
        ordinal,
        architecture: recorder.text(&text(HSA_AGENT_INFO_NAME)),
        product: recorder.text(&text(HSA_AMD_AGENT_INFO_PRODUCT_NAME)),
        identity: recorder.text(&format!("{} {bus_address}", text(HSA_AMD_AGENT_INFO_UUID))),
        compute_units: number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT),
        xccs: number(HSA_AMD_AGENT_INFO_NUM_XCC).max(1),
        lds_granule: 512,
    };
    recorder.define(&record, &[]);
    Gpu { agent, node, ordinal }
}

/// The first pool of host memory that has this global flag.
pub fn host_pool(runtime: &Runtime, flag: u32) -> Option<hsa_amd_memory_pool_t> {
    agents_of_type(runtime, HSA_DEVICE_TYPE_CPU).into_iter().find_map(|cpu| pool_of(runtime, cpu, flag))
}

fn agents_of_type(runtime: &Runtime, kind: u32) -> Vec<hsa_agent_t> {
    // SAFETY: the callback runs before the call returns.
    let mut agents = collect(|visit, items| _ = unsafe { (runtime.api.hsa_iterate_agents)(visit, items) });
    agents.retain(|&agent| runtime.agent_info(agent, HSA_AGENT_INFO_DEVICE) == Some(kind));
    agents
}

fn pool_of(runtime: &Runtime, cpu: hsa_agent_t, flag: u32) -> Option<hsa_amd_memory_pool_t> {
    let iterate = runtime.api.hsa_amd_agent_iterate_memory_pools;
    // SAFETY: the callback runs before the call returns.
    let pools = collect(|visit, items| _ = unsafe { iterate(cpu, visit, items) });
    pools.into_iter().find(|&pool| {
        let info = |attribute| {
            // SAFETY: each of these attributes fits what `query` provides.
            query::<u32>(|answer| unsafe { (runtime.api.hsa_amd_memory_pool_get_info)(pool, attribute, answer) })
        };
        info(HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == Some(HSA_AMD_SEGMENT_GLOBAL)
            && info(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED).is_some_and(|allowed| allowed != 0)
            && info(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS).is_some_and(|flags| flags & flag != 0)
    })
}
