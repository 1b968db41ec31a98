//! The loaded runtime, with its GPUs and the recorder that hears of them.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::path::PathBuf;
use std::ptr::{self, NonNull};

use bytemuck::Pod;
use hsa_sys::*;
use rocprof_recorder::Recorder;
use rocprof_recorder::library::text_in;
use rocprof_records::{Traced, Vendor};

/// The hardware allocates a workgroup's LDS in multiples of this.
const LDS_GRANULE: u32 = 512;

pub struct Runtime {
    pub recorder: &'static Recorder,
    /// The functions as they were before our hooks, so that our own calls never show in a trace.
    pub api: Api,
    pub path: PathBuf,
    pub gpus: Vec<Gpu>,
    pub(super) loader: hsa_ven_amd_loader_1_01_pfn_t,
    ticks_per_second: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Gpu {
    pub agent: hsa_agent_t,
    /// The KFD node, which is the `GPU_ID` column.
    pub node: u32,
    pub ordinal: u32,
}

impl Runtime {
    /// Publishes the runtime and its GPUs.
    pub fn new(recorder: &'static Recorder, api: Api, path: PathBuf) -> Self {
        let mut loader = hsa_ven_amd_loader_1_01_pfn_t::default();
        let (extension, bytes) = (HSA_EXTENSION_AMD_LOADER as u16, size_of_val(&loader));
        // SAFETY: the table is as long as we say, and the frequency is 64 bits.
        let frequency = unsafe {
            (api.hsa_system_get_major_extension_table)(extension, 1, bytes, (&raw mut loader).cast());
            query(|answer| (api.hsa_system_get_info)(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, answer))
        };
        let ticks_per_second = frequency.filter(|&hertz| hertz > 0).unwrap_or(1_000_000_000);
        // The name of the file behind the links holds the version.
        let description = recorder.text(&path.canonicalize().as_ref().unwrap_or(&path).to_string_lossy());
        let mut runtime = Self { recorder, api, path, gpus: Vec::new(), loader, ticks_per_second };
        recorder.define(&rocprof_records::Runtime { vendor: Vendor::AMD, description }, &[]);
        let agents = runtime.agents(HSA_DEVICE_TYPE_GPU).into_iter().zip(0..);
        runtime.gpus = agents.map(|(agent, ordinal)| runtime.publish_gpu(agent, ordinal)).collect();
        runtime
    }

    /// False in a forked child, which has copies of our locks but none of our threads.
    pub fn is_recording(&self) -> bool {
        !self.recorder.is_inherited()
    }

    /// Whether any of `domains` is traced.
    pub fn traces(&self, domains: Traced) -> bool {
        self.recorder.settings.trace.has(domains)
    }

    pub fn warn(&self, message: &str) {
        self.recorder.warn(message);
    }

    pub fn gpu(&self, agent: hsa_agent_t) -> Option<Gpu> {
        self.gpus.iter().copied().find(|gpu| gpu.agent.handle == agent.handle)
    }

    pub fn agent_text(&self, agent: hsa_agent_t, attribute: u32) -> String {
        text_in(&self.agent_info(agent, attribute).unwrap_or([0; 128]))
    }

    pub fn pointer_info(&self, address: u64) -> Option<hsa_amd_pointer_info_t> {
        let size = size_of::<hsa_amd_pointer_info_t>() as u32;
        let mut info = hsa_amd_pointer_info_t { size, ..Default::default() };
        // SAFETY: the runtime only looks the address up, and fills no more of `info` than its size.
        let status = unsafe {
            (self.api.hsa_amd_pointer_info)(address as *const c_void, &mut info, None, ptr::null_mut(), ptr::null_mut())
        };
        (status == HSA_STATUS_SUCCESS).then_some(info)
    }

    /// Whether the runtime knows `address` as host memory. It does not know pageable memory at all.
    pub fn is_pinned(&self, address: u64) -> bool {
        self.pointer_info(address).is_some_and(|info| {
            info.type_ == HSA_EXT_POINTER_TYPE_LOCKED
                || info.type_ == HSA_EXT_POINTER_TYPE_HSA && self.gpu(info.agentOwner).is_none()
        })
    }

    /// Zeroed, page-aligned memory that `gpus` can reach, from the first pool of the host that has `pool_flag`.
    pub fn allocate(&self, pool_flag: u32, bytes: usize, flags: u32, gpus: &[Gpu]) -> Option<NonNull<u8>> {
        let pool = self.agents(HSA_DEVICE_TYPE_CPU).into_iter().find_map(|cpu| self.pool(cpu, pool_flag))?;
        let (mut address, agents) = (ptr::null_mut(), gpus.iter().map(|gpu| gpu.agent).collect::<Vec<_>>());
        // SAFETY: the runtime checks the handles, and the memory is this long and freed only if it is not returned.
        unsafe {
            (self.api.hsa_amd_memory_pool_allocate)(pool, bytes, flags, &mut address);
            let memory = NonNull::new(address)?.cast::<u8>();
            let status =
                (self.api.hsa_amd_agents_allow_access)(agents.len() as u32, agents.as_ptr(), ptr::null(), address);
            if status != HSA_STATUS_SUCCESS {
                (self.api.hsa_amd_memory_pool_free)(address);
                return None;
            }
            memory.write_bytes(0, bytes);
            Some(memory)
        }
    }

    /// # Safety
    /// `memory` must be from [`Self::allocate`], and neither we nor a GPU may use it afterwards.
    pub unsafe fn free(&self, memory: NonNull<u8>) {
        // SAFETY: passed on from the caller.
        unsafe { (self.api.hsa_amd_memory_pool_free)(memory.as_ptr().cast()) };
    }

    #[inline]
    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        match self.ticks_per_second {
            1_000_000_000 => ticks,
            hertz => (u128::from(ticks) * 1_000_000_000 / u128::from(hertz)) as u64,
        }
    }

    pub(super) fn agent_info<T: Pod>(&self, agent: hsa_agent_t, attribute: u32) -> Option<T> {
        // SAFETY: the runtime checks the agent, and no attribute is longer than `query` allows.
        query(|answer| unsafe { (self.api.hsa_agent_get_info)(agent, attribute, answer) })
    }

    pub(super) fn agents(&self, kind: u32) -> Vec<hsa_agent_t> {
        // SAFETY: the callback runs before the call returns.
        let mut agents = collect(|visit, items| unsafe { (self.api.hsa_iterate_agents)(visit, items) });
        agents.retain(|&agent| self.agent_info(agent, HSA_AGENT_INFO_DEVICE) == Some(kind));
        agents
    }

    fn pool(&self, cpu: hsa_agent_t, flag: u32) -> Option<hsa_amd_memory_pool_t> {
        let iterate = self.api.hsa_amd_agent_iterate_memory_pools;
        // SAFETY: the callback runs before the call returns.
        let pools = collect(|visit, items| unsafe { iterate(cpu, visit, items) });
        pools.into_iter().find(|&pool| {
            let info = |attribute| {
                // SAFETY: each of these attributes fits what `query` provides.
                query::<u32>(|answer| unsafe { (self.api.hsa_amd_memory_pool_get_info)(pool, attribute, answer) })
            };
            info(HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == Some(HSA_AMD_SEGMENT_GLOBAL)
                && info(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED).is_some_and(|allowed| allowed != 0)
                && info(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS).is_some_and(|flags| flags & flag != 0)
        })
    }

    fn publish_gpu(&self, agent: hsa_agent_t, ordinal: u32) -> Gpu {
        let number = |attribute| self.agent_info::<u32>(agent, attribute).unwrap_or_default();
        let text = |attribute| self.agent_text(agent, attribute);
        let (domain, location) = (number(HSA_AMD_AGENT_INFO_DOMAIN), number(HSA_AMD_AGENT_INFO_BDFID));
        let bus_address = format!("{domain:04x}:{:02x}:{:02x}.{}", location >> 8, location >> 3 & 0x1f, location & 7);
        let node = number(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID);
        let record = rocprof_records::Gpu {
            id: node,
            ordinal,
            architecture: self.recorder.text(&text(HSA_AGENT_INFO_NAME)),
            product: self.recorder.text(&text(HSA_AMD_AGENT_INFO_PRODUCT_NAME)),
            identity: self.recorder.text(&format!("{} {bus_address}", text(HSA_AMD_AGENT_INFO_UUID))),
            compute_units: number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT),
            xccs: number(HSA_AMD_AGENT_INFO_NUM_XCC).max(1),
            lds_granule: LDS_GRANULE,
            clock_khz: number(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY).saturating_mul(1000),
            memory_clock_khz: number(HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY).saturating_mul(1000),
            memory_bus_bits: number(HSA_AMD_AGENT_INFO_MEMORY_WIDTH),
            ..Default::default()
        };
        self.recorder.define(&record, &[]);
        Gpu { agent, node, ordinal }
    }
}

/// The answer of one of the runtime's `get_info` functions, for an attribute of at most 256 bytes.
pub(super) fn query<T: Pod>(get: impl FnOnce(*mut c_void) -> hsa_status_t) -> Option<T> {
    let mut answer = [0_u64; 32];
    let found = get(answer.as_mut_ptr().cast()) == HSA_STATUS_SUCCESS;
    found.then(|| bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&answer)[..size_of::<T>()]))
}

pub(super) type Visit<T> = Option<unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t>;

/// The items that one of the runtime's `iterate` functions visits.
pub(super) fn collect<T>(iterate: impl FnOnce(Visit<T>, *mut c_void) -> hsa_status_t) -> Vec<T> {
    unsafe extern "C" fn push<T>(item: T, items: *mut c_void) -> hsa_status_t {
        // SAFETY: `items` is the vector below.
        unsafe { (*items.cast::<Vec<T>>()).push(item) };
        HSA_STATUS_SUCCESS
    }
    let mut items = Vec::new();
    iterate(Some(push::<T>), (&raw mut items).cast());
    items
}
