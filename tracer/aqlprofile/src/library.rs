//! Loads aqlprofile, and asks it and the runtime what a GPU can count.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::path::{Path, PathBuf};

use rocprof_counters::{BLOCK_NAMES, Block, Event, Gpu, Shape};
use rocprof_recorder::library::Library;

use crate::abi::{self, Agent, AgentInfo, BlockQuery, RawProfile, Status};

/// The only name by which the runtime looks for it.
pub const LINK_NAME: &str = "libhsa-amd-aqlprofile64.so";
const NAMES: [&str; 2] = ["libhsa-amd-aqlprofile64.so.1", LINK_NAME];

#[derive(Clone)]
pub struct Aqlprofile {
    pub path: PathBuf,
    agent_info: AgentInfo,
    get_info: abi::GetInfo,
    error_string: abi::ErrorString,
    pub(crate) start: abi::WritePacket,
    pub(crate) read: abi::WritePacket,
    pub(crate) stop: abi::WritePacket,
    pub(crate) iterate_data: abi::IterateData,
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
        // SAFETY: the types are those of the library's header.
        let bind = || unsafe {
            let get_info: abi::GetInfo = library.function(c"hsa_ven_amd_aqlprofile_get_info")?;
            Some(Self {
                path: Library::path_containing(get_info as *const _)?,
                agent_info,
                get_info,
                error_string: library.function(c"hsa_ven_amd_aqlprofile_error_string")?,
                start: library.function(c"hsa_ven_amd_aqlprofile_start")?,
                read: library.function(c"hsa_ven_amd_aqlprofile_read")?,
                stop: library.function(c"hsa_ven_amd_aqlprofile_stop")?,
                iterate_data: library.function(c"hsa_ven_amd_aqlprofile_iterate_data")?,
            })
        };
        bind().ok_or_else(|| format!("{} lacks a function that counters need", library.path.display()))
    }

    /// aqlprofile asks the runtime to load it as well, and aborts the process if that fails. So we ask first.
    pub fn check_reachable(&self) -> Result<(), String> {
        let mut table = [0_usize; 64];
        // SAFETY: that is the function's type, and the table is as long as we say.
        let status = Library::find_loaded("libhsa-runtime64").and_then(|runtime| unsafe {
            let ask: abi::ExtensionTable = runtime.function(c"hsa_system_get_major_extension_table")?;
            Some(ask(abi::EXTENSION_AQLPROFILE, 1, size_of_val(&table), table.as_mut_ptr().cast()))
        });
        let advice = || {
            format!(
                "the HSA runtime cannot load {LINK_NAME}; put a link of that name to {} on LD_LIBRARY_PATH",
                self.path.display()
            )
        };
        (status == Some(abi::SUCCESS)).then_some(()).ok_or_else(advice)
    }

    /// Fails if aqlprofile does not know the GPU.
    pub fn describe(&self, agent: Agent, ordinal: u32) -> Result<Gpu, String> {
        let mut name = [0u8; 64];
        // SAFETY: an agent's name is 64 bytes.
        unsafe { (self.agent_info)(agent, abi::AGENT_NAME, name.as_mut_ptr().cast()) };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let architecture = name.split(':').next().unwrap_or_default().to_owned();
        // SAFETY: all these attributes have 32 bits.
        let number = |attribute| unsafe { agent_number(self.agent_info, agent, attribute) };
        let compute_units = number(abi::AGENT_COMPUTE_UNITS);
        let shape = Shape {
            // Runtimes from before the MI300 do not know this attribute.
            xccs: number(abi::AGENT_XCCS).max(1),
            shader_engines: number(abi::AGENT_SHADER_ENGINES),
            compute_units,
            simds: compute_units * number(abi::AGENT_SIMDS_PER_COMPUTE_UNIT),
            wave_size: number(abi::AGENT_WAVEFRONT_SIZE),
        };
        let blocks = BLOCK_NAMES.iter().filter_map(|&name| Some((name.to_owned(), self.block(agent, name)?)));
        let gpu = Gpu { architecture, ordinal, shape, blocks: blocks.collect() };
        if gpu.blocks.is_empty() {
            return Err(format!("{} does not support GPU {ordinal} ({})", self.path.display(), gpu.architecture));
        }
        Ok(gpu)
    }

    fn block(&self, agent: Agent, name: &str) -> Option<Block> {
        let name = CString::new(name).ok()?;
        let mut query = BlockQuery { name: name.as_ptr(), id: 0, instances: 0 };
        // SAFETY: this attribute's value is a `BlockQuery`, whose name outlives the call.
        let status =
            unsafe { (self.get_info)(&RawProfile::new(agent, &[]), abi::INFO_BLOCK_ID, (&raw mut query).cast()) };
        self.check(status).ok()?;
        let (event, mut registers) = ([Event { block: query.id, instance: 0, id: 0 }], 0u32);
        let profile = RawProfile::new(agent, &event);
        // SAFETY: this attribute's value has 32 bits, and is about the profile's one event.
        self.check(unsafe { (self.get_info)(&profile, abi::INFO_BLOCK_COUNTERS, (&raw mut registers).cast()) }).ok()?;
        Some(Block { id: query.id, instances: query.instances, registers })
    }

    pub(crate) fn check(&self, status: Status) -> Result<(), String> {
        if status == abi::SUCCESS {
            return Ok(());
        }
        let mut text = std::ptr::null();
        // SAFETY: on success the library points `text` at a C string that lasts until this thread's next call.
        let message = unsafe {
            let is_given = (self.error_string)(&mut text) == abi::SUCCESS && !text.is_null();
            if is_given { CStr::from_ptr(text).to_string_lossy().into_owned() } else { String::new() }
        };
        Err(format!("aqlprofile failed with status {status:#x} {message}").trim_end().to_owned())
    }
}

/// 0 if the runtime does not know the attribute.
///
/// # Safety
/// The attribute must have 32 bits.
pub(crate) unsafe fn agent_number(agent_info: AgentInfo, agent: Agent, attribute: u32) -> u32 {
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
