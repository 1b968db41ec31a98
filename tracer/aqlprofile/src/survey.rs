//! Starts the HSA runtime just to ask about its GPUs. Only a process made for that may do so.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::path::{Path, PathBuf};

use hsa_sys::*;
use rocprof_counters::Gpu;
use rocprof_recorder::library::Library;
use serde::{Deserialize, Serialize};

use crate::Aqlprofile;
use crate::abi::AgentInfo;
use crate::library::{agent_number, open};

type OnAgent = unsafe extern "C" fn(hsa_agent_t, *mut c_void) -> hsa_status_t;

/// What this machine can count. The texts are for the user.
#[derive(Debug, Serialize, Deserialize)]
pub enum Survey {
    NoGpu(String),
    /// With the library's path, if only the runtime cannot find it.
    NoAqlprofile(String, Option<PathBuf>),
    /// By ordinal.
    Gpus {
        aqlprofile: PathBuf,
        gpus: Vec<Result<Gpu, String>>,
    },
}

impl Survey {
    /// `runtime` is the HSA library to ask, if not the system's.
    pub fn take(runtime: Option<&Path>) -> Self {
        let (agent_info, agents) = match start_runtime(runtime) {
            Ok((_, agents)) if agents.is_empty() => return Self::NoGpu("the HSA runtime found no GPU".into()),
            Ok(found) => found,
            Err(why) => return Self::NoGpu(why),
        };
        // SAFETY: the runtime has started, and is never shut down.
        match unsafe { Aqlprofile::load(agent_info) } {
            Ok(library) => {
                if let Err(why) = library.check_reachable() {
                    return Self::NoAqlprofile(why, Some(library.path));
                }
                let gpus = agents.into_iter().zip(0..).map(|(agent, ordinal)| library.describe(agent, ordinal));
                Self::Gpus { gpus: gpus.collect(), aqlprofile: library.path }
            }
            Err(why) => Self::NoAqlprofile(why, None),
        }
    }
}

/// Also returns the GPU agents.
fn start_runtime(path: Option<&Path>) -> Result<(AgentInfo, Vec<hsa_agent_t>), String> {
    unsafe extern "C" fn keep(agent: hsa_agent_t, agents: *mut c_void) -> hsa_status_t {
        // SAFETY: `agents` is the vector below.
        unsafe { (*agents.cast::<Vec<hsa_agent_t>>()).push(agent) };
        HSA_STATUS_SUCCESS
    }
    const MISSING: &str = "no HSA runtime (libhsa-runtime64.so.1) was found";
    let runtime = path.map_or_else(|| open(&["libhsa-runtime64.so.1"], None), Library::open).ok_or(MISSING)?;
    let mut agents: Vec<hsa_agent_t> = Vec::new();
    // SAFETY: the types are those of `hsa.h`, and the callback runs before `hsa_iterate_agents` returns.
    unsafe {
        let init: unsafe extern "C" fn() -> hsa_status_t = runtime.function(c"hsa_init").ok_or(MISSING)?;
        let iterate: unsafe extern "C" fn(OnAgent, *mut c_void) -> hsa_status_t =
            runtime.function(c"hsa_iterate_agents").ok_or(MISSING)?;
        let agent_info: AgentInfo = runtime.function(c"hsa_agent_get_info").ok_or(MISSING)?;
        if init() != HSA_STATUS_SUCCESS {
            return Err("the HSA runtime cannot start, as on a machine without an AMD GPU".into());
        }
        iterate(keep, (&raw mut agents).cast());
        agents.retain(|&agent| agent_number(agent_info, agent, HSA_AGENT_INFO_DEVICE) == HSA_DEVICE_TYPE_GPU);
        Ok((agent_info, agents))
    }
}
