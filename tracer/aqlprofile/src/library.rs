//! Loads aqlprofile, and asks it and the runtime what a GPU can count.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_void};
use std::path::{Path, PathBuf};

use hsa_sys::*;
use rocprof_counters::{BLOCK_NAMES, Block, Event, Gpu, Shape};
use rocprof_recorder::library::{Library, text_from, text_in};

use crate::abi::{self, AgentInfo, BlockQuery, RawProfile};

/// The only name by which the runtime looks for it.
pub const LINK_NAME: &str = "libhsa-amd-aqlprofile64.so";
const NAMES: [&str; 2] = ["libhsa-amd-aqlprofile64.so.1", LINK_NAME];

rocprof_recorder::functions! {
    required {
        hsa_ven_amd_aqlprofile_get_info(*const RawProfile, u32, *mut c_void);
        hsa_ven_amd_aqlprofile_error_string(&mut *const c_char);
        hsa_ven_amd_aqlprofile_start(&mut RawProfile, *mut [u64; 8]);
        hsa_ven_amd_aqlprofile_read(&mut RawProfile, *mut [u64; 8]);
        hsa_ven_amd_aqlprofile_stop(&mut RawProfile, *mut [u64; 8]);
        hsa_ven_amd_aqlprofile_iterate_data(*const RawProfile, abi::OnSample, *mut c_void);
    }
}

#[derive(Clone)]
pub struct Aqlprofile {
    pub path: PathBuf,
    agent_info: AgentInfo,
    pub(crate) functions: Functions,
}

impl Aqlprofile {
    /// Prefers the copy beside the HSA runtime that `agent_info` belongs to.
    ///
    /// # Safety
    /// `agent_info` must be the `hsa_agent_get_info` of a runtime that has started and stays so.
    pub unsafe fn load(agent_info: AgentInfo) -> Result<Self, String> {
        let runtime = Library::find_loaded("libhsa-runtime64");
        let library = open(&NAMES, runtime.as_ref().and_then(|runtime| runtime.path.parent())).ok_or(format!(
            "counters need AMD's aqlprofile library, and {} cannot be loaded; install the package hsa-amd-aqlprofile \
             (AMD's repository) or libhsa-amd-aqlprofile64-1 (Debian), or add its folder to LD_LIBRARY_PATH",
            NAMES[0]
        ))?;
        let bind = || {
            let functions = Functions::find(&library).ok()?;
            let path = Library::path_containing(functions.hsa_ven_amd_aqlprofile_get_info as *const _)?;
            Some(Self { path, agent_info, functions })
        };
        bind().ok_or_else(|| format!("{} lacks a function that counters need", library.path.display()))
    }

    /// aqlprofile asks the runtime to load it as well, and aborts the process if that fails. So we ask first.
    pub fn check_reachable(&self) -> Result<(), String> {
        let mut table = [0_usize; 64];
        // SAFETY: that is the function's type, and the table is as long as we say.
        let status = Library::find_loaded("libhsa-runtime64").and_then(|runtime| unsafe {
            let ask: abi::ExtensionTable = runtime.function(c"hsa_system_get_major_extension_table")?;
            Some(ask(HSA_EXTENSION_AMD_AQLPROFILE as u16, 1, size_of_val(&table), table.as_mut_ptr().cast()))
        });
        let advice = || {
            format!(
                "the HSA runtime cannot load {LINK_NAME}; put a link of that name to {} on LD_LIBRARY_PATH",
                self.path.display()
            )
        };
        (status == Some(HSA_STATUS_SUCCESS)).then_some(()).ok_or_else(advice)
    }

    /// Fails if aqlprofile does not know the GPU.
    pub fn describe(&self, agent: hsa_agent_t, ordinal: u32) -> Result<Gpu, String> {
        let mut name = [0u8; 64];
        // SAFETY: an agent's name is 64 bytes.
        unsafe { (self.agent_info)(agent, HSA_AGENT_INFO_NAME, name.as_mut_ptr().cast()) };
        let architecture = text_in(&name).split(':').next().unwrap_or_default().to_owned();
        // SAFETY: all these attributes have 32 bits.
        let number = |attribute| unsafe { agent_number(self.agent_info, agent, attribute) };
        let compute_units = number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
        let shape = Shape {
            // Runtimes from before the MI300 do not know this attribute.
            xccs: number(HSA_AMD_AGENT_INFO_NUM_XCC).max(1),
            shader_engines: number(HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES),
            compute_units,
            simds: compute_units * number(HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU),
            wave_size: number(HSA_AGENT_INFO_WAVEFRONT_SIZE),
        };
        let blocks = BLOCK_NAMES.iter().filter_map(|&name| Some((name.to_owned(), self.block(agent, name)?)));
        let gpu = Gpu { architecture, ordinal, shape, blocks: blocks.collect() };
        if gpu.blocks.is_empty() {
            return Err(format!("{} does not support GPU {ordinal} ({})", self.path.display(), gpu.architecture));
        }
        Ok(gpu)
    }

    fn block(&self, agent: hsa_agent_t, name: &str) -> Option<Block> {
        let (name, get_info) = (CString::new(name).ok()?, self.functions.hsa_ven_amd_aqlprofile_get_info);
        let mut query = BlockQuery { name: name.as_ptr(), id: 0, instances: 0 };
        // SAFETY: this attribute's value is a `BlockQuery`, whose name outlives the call.
        let status = unsafe { get_info(&RawProfile::new(agent, &[]), abi::INFO_BLOCK_ID, (&raw mut query).cast()) };
        self.check(status).ok()?;
        let (event, mut registers) = ([Event { block: query.id, instance: 0, id: 0 }], 0u32);
        let profile = RawProfile::new(agent, &event);
        // SAFETY: this attribute's value has 32 bits, and is about the profile's one event.
        self.check(unsafe { get_info(&profile, abi::INFO_BLOCK_COUNTERS, (&raw mut registers).cast()) }).ok()?;
        Some(Block { id: query.id, instances: query.instances, registers })
    }

    pub(crate) fn check(&self, status: hsa_status_t) -> Result<(), String> {
        if status == HSA_STATUS_SUCCESS {
            return Ok(());
        }
        // SAFETY: it only writes the pointer.
        let message = text_from(|text| unsafe { (self.functions.hsa_ven_amd_aqlprofile_error_string)(text) });
        Err(format!("aqlprofile failed with status {status:#x} {}", message.unwrap_or_default()).trim_end().to_owned())
    }
}

/// 0 if the runtime does not know the attribute.
///
/// # Safety
/// The attribute must have 32 bits.
pub(crate) unsafe fn agent_number(agent_info: AgentInfo, agent: hsa_agent_t, attribute: u32) -> u32 {
    let mut value = 0u32;
    // SAFETY: the caller vouches for the size.
    unsafe { agent_info(agent, attribute, (&raw mut value).cast()) };
    value
}

/// Looks in `preferred`, where the dynamic loader looks, and then in ROCm's folder.
pub fn open(names: &[&str], preferred: Option<&Path>) -> Option<Library> {
    let rocm = Path::new(&std::env::var_os("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".into())).join("lib");
    let files_in = |folder: &Path| names.iter().map(|name| folder.join(name)).filter(|path| path.exists()).collect();
    let candidates: [Vec<PathBuf>; 3] =
        [preferred.map(files_in).unwrap_or_default(), names.iter().map(PathBuf::from).collect(), files_in(&rocm)];
    candidates.iter().flatten().find_map(|path| Library::open(path))
}
