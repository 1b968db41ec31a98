//! Finds the kernel behind a packet's `kernel_object`, while executables come and go.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, RwLock};

use hsa_sys::{HSA_AGENT_INFO_NAME, hsa_executable_symbol_t, hsa_executable_t};
use rocprof_recorder::guest::{lock, read, write};
use rocprof_recorder::{KnownKernel, Registers};
use rocprof_records::{CodeObject, KernelCode, UNKNOWN_KERNEL};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::hsa::{Gpu, Runtime};

#[derive(Default)]
pub struct Symbols {
    /// By kernel object. Names are not kept: a library may load thousands and launch three.
    loaded: RwLock<FxHashMap<u64, (hsa_executable_t, hsa_executable_symbol_t)>>,
    generation: AtomicU64,
    published: Mutex<Published>,
}

#[derive(Default)]
struct Published {
    /// Those that have had a `KernelCode`.
    kernels: FxHashSet<u32>,
    /// The id of each, by its address and URI.
    code_objects: FxHashMap<(u64, Vec<u8>), u32>,
}

impl Symbols {
    /// Changes whenever a kernel object's address may have come to mean another kernel.
    pub fn generation(&self) -> u64 {
        self.generation.load(Acquire)
    }

    pub fn add(&self, runtime: &Runtime, executable: hsa_executable_t) {
        let kernels = runtime.kernels_in(executable);
        write(&self.loaded).extend(kernels.into_iter().map(|(object, symbol)| (object, (executable, symbol))));
        self.generation.fetch_add(1, Release);
    }

    pub fn remove(&self, runtime: &Runtime, executable: hsa_executable_t) {
        runtime.kernels_in(executable).iter().for_each(|(object, _)| _ = write(&self.loaded).remove(object));
        self.generation.fetch_add(1, Release);
    }

    /// The kernel that is being dispatched at `object`. This calls the loader, so hold no lock.
    pub fn kernel_at(&self, runtime: &Runtime, object: u64, gpu: Gpu) -> &'static KnownKernel {
        let symbol = read(&self.loaded).get(&object).copied();
        let name = symbol.and_then(|(_, symbol)| runtime.symbol_name(symbol));
        let architecture = runtime.agent_text(gpu.agent, HSA_AGENT_INFO_NAME);
        let descriptor = runtime.kernel_descriptor(object);
        let registers = descriptor.map(|descriptor| registers(&architecture, &descriptor));
        let kernel = runtime.recorder.kernel(name.as_deref().unwrap_or(UNKNOWN_KERNEL), registers.unwrap_or_default());
        if let Some(((executable, symbol), descriptor)) = symbol.zip(descriptor)
            && let Some((code_object, uri)) = runtime.code_object_at(executable, object)
        {
            let code = KernelCode {
                kernel: kernel.id,
                object,
                entry_offset: bytemuck::cast([descriptor[4], descriptor[5]]),
                argument_alignment: runtime.argument_alignment(symbol).unwrap_or(0),
                ..KernelCode::default()
            };
            self.publish(runtime, code, CodeObject { gpu: gpu.node, ..code_object }, uri);
        }
        kernel
    }

    /// Only a kernel's first place is told, so that a module that is loaded again and again costs no memory.
    fn publish(&self, runtime: &Runtime, code: KernelCode, code_object: CodeObject, uri: Vec<u8>) {
        let mut published = lock(&self.published);
        if published.kernels.insert(code.kernel) {
            let id = published.code_objects.len() as u32 + 1;
            let define =
                |(_, uri): &(u64, Vec<u8>)| (runtime.recorder.define(&CodeObject { id, ..code_object }, uri), id).1;
            let code_object = *published.code_objects.entry((code_object.load_base, uri)).or_insert_with_key(define);
            runtime.recorder.define(&KernelCode { code_object, ..code }, &[]);
        }
    }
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
    let [lds_bytes, scratch_bytes, argument_bytes, ..] = *descriptor;
    Registers { arch_vgprs, accum_vgprs, sgprs, wave_size, argument_bytes, lds_bytes, scratch_bytes }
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
