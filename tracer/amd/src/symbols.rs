//! Finds the kernel behind a packet's `kernel_object`, while executables come and go.
#![allow(unsafe_code)]

use std::ffi::c_char;
use std::sync::RwLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use hsa_sys::*;
use rocprof_recorder::guest::{guard, read, write};
use rocprof_recorder::{KnownKernel, Registers};
use rocprof_records::UNKNOWN_KERNEL;
use rustc_hash::FxHashMap;

use crate::Backend;
use crate::agents::Gpu;
use crate::loading::backend;
use crate::runtime::{Runtime, collect_parts, query};

#[derive(Default)]
pub struct Symbols {
    loaded: RwLock<Loaded>,
    generation: AtomicU64,
}

/// Only handles are kept: a library may load thousands of kernels and launch three.
#[derive(Default)]
struct Loaded {
    symbols: FxHashMap<u64, hsa_executable_symbol_t>,
    objects_by_executable: FxHashMap<u64, Vec<u64>>,
}

impl Symbols {
    /// Changes whenever a kernel object's address may have come to mean another kernel.
    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation.load(Acquire)
    }
}

impl Backend {
    /// The kernel that is being dispatched at `object`. This calls the loader, so hold no lock.
    pub fn kernel_at(&self, object: u64, gpu: Gpu) -> &'static KnownKernel {
        let symbol = read(&self.symbols.loaded).symbols.get(&object).copied();
        let name = symbol.and_then(|symbol| symbol_name(&self.runtime, symbol));
        let architecture = self.runtime.agent_text(gpu.agent, HSA_AGENT_INFO_NAME);
        let registers = descriptor(&self.runtime, object).map(|descriptor| registers(&architecture, &descriptor));
        self.recorder.kernel(name.as_deref().unwrap_or(UNKNOWN_KERNEL), registers.unwrap_or_default())
    }
}

pub fn hook(api: &mut Api) {
    api.hsa_executable_freeze = freeze;
    api.hsa_executable_destroy = destroy;
}

unsafe extern "C" fn freeze(executable: hsa_executable_t, options: *const c_char) -> hsa_status_t {
    let backend = backend();
    // SAFETY: the program's own call.
    let status = unsafe { (backend.runtime.api.hsa_executable_freeze)(executable, options) };
    if status == HSA_STATUS_SUCCESS && backend.is_recording() {
        guard(|| {
            if backend.recorder.settings.trace.has(rocprof_records::Traced::GRAPHS) {
                crate::graphs::learn_layouts(&backend.runtime, executable);
            }
            let kernels = kernels_in(&backend.runtime, executable);
            let mut loaded = write(&backend.symbols.loaded);
            loaded.objects_by_executable.insert(executable.handle, kernels.iter().map(|&(object, _)| object).collect());
            loaded.symbols.extend(kernels);
            backend.symbols.generation.fetch_add(1, Release);
        });
    }
    status
}

unsafe extern "C" fn destroy(executable: hsa_executable_t) -> hsa_status_t {
    let backend = backend();
    if backend.is_recording() {
        let mut loaded = write(&backend.symbols.loaded);
        for object in loaded.objects_by_executable.remove(&executable.handle).unwrap_or_default() {
            loaded.symbols.remove(&object);
        }
        backend.symbols.generation.fetch_add(1, Release);
    }
    // SAFETY: the program's own call.
    unsafe { (backend.runtime.api.hsa_executable_destroy)(executable) }
}

fn kernels_in(runtime: &Runtime, executable: hsa_executable_t) -> Vec<(u64, hsa_executable_symbol_t)> {
    let iterate = runtime.api.hsa_executable_iterate_symbols;
    // SAFETY: the callback runs before the call returns.
    let mut symbols = collect_parts(|visit, symbols| _ = unsafe { iterate(executable, visit, symbols) });
    symbols.retain(|&symbol| {
        symbol_info(runtime, symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE) == Some(HSA_SYMBOL_KIND_KERNEL)
    });
    let with_object = |symbol| Some((symbol_info(runtime, symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)?, symbol));
    symbols.into_iter().filter_map(with_object).collect()
}

fn symbol_info<T: bytemuck::Pod>(runtime: &Runtime, symbol: hsa_executable_symbol_t, attribute: u32) -> Option<T> {
    // SAFETY: the symbol's executable is being frozen or dispatched from, and only numbers are asked for.
    query(|answer| unsafe { (runtime.api.hsa_executable_symbol_get_info)(symbol, attribute, answer) })
}

fn symbol_name(runtime: &Runtime, symbol: hsa_executable_symbol_t) -> Option<String> {
    let length = symbol_info::<u32>(runtime, symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH)? as usize;
    let mut name = vec![0_u8; length + 1];
    // SAFETY: the buffer holds the name and a terminator.
    unsafe {
        (runtime.api.hsa_executable_symbol_get_info)(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name.as_mut_ptr().cast())
    };
    Some(String::from_utf8_lossy(&name[..length]).into_owned())
}

fn descriptor(runtime: &Runtime, object: u64) -> Option<[u32; 16]> {
    let host = runtime.host_copy(object)?;
    // SAFETY: a kernel object is the address of its 64-byte descriptor, and `host` is the copy of that.
    Some(unsafe { host.cast::<[u32; 16]>().read_unaligned() })
}

/// Allocated sizes, as rocprofv2 reports them; the fields are described in LLVM's `AMDGPUUsage`.
fn registers(architecture: &str, descriptor: &[u32; 16]) -> Registers {
    let [resources3, resources1, properties] = [descriptor[11], descriptor[12], descriptor[14]];
    let (vector_blocks, scalar_blocks) = ((resources1 & 0x3f) + 1, resources1 >> 6 & 0xf);
    let wave_size = if properties & 1 << 10 != 0 { 32 } else { 64 };
    let version = architecture.trim_start_matches("gfx");
    let is_rdna = version.len() >= 4;
    let (arch_vgprs, accum_vgprs) = if is_rdna {
        (vector_blocks * 256 / wave_size, 0)
    } else if version == "908" {
        (4 * vector_blocks, 4 * vector_blocks)
    } else if ["90a", "94", "95"].iter().any(|unified| version.starts_with(unified)) {
        let arch_vgprs = 4 * ((resources3 & 0x3f) + 1);
        (arch_vgprs, (8 * vector_blocks).saturating_sub(arch_vgprs))
    } else {
        (4 * vector_blocks, 0)
    };
    let sgprs = if is_rdna { 128 } else { 16 * (scalar_blocks / 2 + 1) };
    Registers { arch_vgprs, accum_vgprs, sgprs, wave_size }
}

#[cfg(test)]
mod tests {
    use super::registers;

    fn sizes(architecture: &str, vector: u32, scalar: u32, accum_offset: u32, properties: u32) -> [u32; 4] {
        let mut descriptor = [0; 16];
        (descriptor[11], descriptor[12], descriptor[14]) = (accum_offset, vector | scalar << 6, properties);
        let found = registers(architecture, &descriptor);
        [found.arch_vgprs, found.accum_vgprs, found.sgprs, found.wave_size]
    }

    #[test]
    fn registers_follow_each_architectures_granules() {
        assert_eq!(sizes("gfx906", 3, 2, 0, 0), [16, 0, 32, 64]);
        assert_eq!(sizes("gfx908", 3, 1, 0, 0), [16, 16, 16, 64]);
        assert_eq!(sizes("gfx90a", 2, 3, 4, 0), [20, 4, 32, 64]);
        assert_eq!(sizes("gfx1100", 3, 0, 0, 1 << 10), [32, 0, 128, 32]);
        assert_eq!(sizes("gfx1030", 3, 0, 0, 0), [16, 0, 128, 64]);
    }

    #[test]
    fn more_than_128_vector_registers_are_not_taken_for_accumulators() {
        assert_eq!(sizes("gfx942", 31, 0, 49, 0), [200, 56, 16, 64]);
        assert_eq!(sizes("gfx950", 31, 0, 63, 0), [256, 0, 16, 64]);
    }
}
