//! The machine's CPUs and GPUs as the driver describes them, and which of them owns a pool of memory.
#![allow(unsafe_code)]

use std::fs;
use std::path::{Path, PathBuf};

use hsa_sys::*;
use rocprof_records::{Agent, TextId};

use super::runtime::{Runtime, collect};

const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";

impl Runtime {
    /// A node that the process's cgroup hides cannot be read, and is left out.
    pub fn publish_agents(&self) {
        let agents = self.agents_by_node();
        let folders = (0..).map(|node: u32| (node, Path::new(NODES).join(node.to_string())));
        for (node, folder) in folders.take_while(|(_, folder): &(_, PathBuf)| fs::read_dir(folder).is_ok()) {
            let read = |file| fs::read_to_string(folder.join(file)).unwrap_or_default();
            let (properties, agent) = (read("properties"), agents.iter().find(|(it, _)| *it == node).map(|it| it.1));
            let text = |attribute| agent.map_or(TextId::NONE, |it| self.recorder.text(&self.agent_text(it, attribute)));
            let gpu = agent.filter(|&agent| self.gpu(agent).is_some());
            let record = Agent {
                node,
                driver_id: read("gpu_id").trim().parse().unwrap_or(0),
                name: text(HSA_AGENT_INFO_NAME),
                product: text(HSA_AMD_AGENT_INFO_PRODUCT_NAME),
                model: self.recorder.text(read("name").trim()),
                family: gpu.and_then(|gpu| self.agent_info(gpu, HSA_AMD_AGENT_INFO_ASIC_FAMILY_ID)).unwrap_or(0),
            };
            if !properties.is_empty() {
                self.recorder.define(&record, properties.as_bytes());
            }
        }
    }

    /// The handle of each pool and region, with its node. A GPU lists the host's regions too, so CPUs come first.
    pub fn owners_of_memory(&self) -> Vec<(u64, u32)> {
        let (pools_of, regions_of) = (self.api.hsa_amd_agent_iterate_memory_pools, self.api.hsa_agent_iterate_regions);
        let owned = |(node, agent)| {
            // SAFETY: the callback runs before the call returns.
            let pools = collect(|visit, items| unsafe { pools_of(agent, visit, items) });
            // SAFETY: as above.
            let regions = collect(|visit, items| unsafe { regions_of(agent, visit, items) });
            let handles = pools.into_iter().map(|it| it.handle).chain(regions.into_iter().map(|it| it.handle));
            handles.map(move |handle| (handle, node))
        };
        self.agents_by_node().into_iter().flat_map(owned).collect()
    }

    fn agents_by_node(&self) -> Vec<(u32, hsa_agent_t)> {
        let agents = [HSA_DEVICE_TYPE_CPU, HSA_DEVICE_TYPE_GPU].into_iter().flat_map(|kind| self.agents(kind));
        agents.filter_map(|agent| Some((self.agent_info(agent, HSA_AMD_AGENT_INFO_DRIVER_NODE_ID)?, agent))).collect()
    }
}
