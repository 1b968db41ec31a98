//! The least GPU that can run a kernel given as machine words: one page of code and one of data.
#![allow(unsafe_code)]

use rocprof_sim_isa::{Access, Arch, Chip, Dispatch, Gpu, Launch, Mapping, MemoryRequest};

pub const CHIP: Chip = Chip { arch: Arch::Gfx90a, xccs: 1, shader_engines: 4, compute_units: 8 };

const DESCRIPTOR: u64 = 0x10_0000;
pub const ENTRY: u64 = DESCRIPTOR + 256;
/// Passed to the kernel in `s[0:1]`.
pub const DATA: u64 = 0x20_0000;
const PAGE_WORDS: usize = 1024;

pub struct TestGpu {
    code: Vec<u32>,
    pub data: Vec<u32>,
    /// The workgroup, the access and the addresses of each request.
    pub requests: Vec<(u64, Access, Vec<u64>)>,
}

/// The kernel has 16 vector registers and 1 KiB of LDS.
pub fn launch(kernel: &[u32], grid: u32, workgroup: u32) -> (TestGpu, Dispatch) {
    let mut code = vec![0; PAGE_WORDS];
    code[4] = (ENTRY - DESCRIPTOR) as u32;
    // Denormals are kept, and the only two user registers hold the address of the arguments.
    code[12..15].copy_from_slice(&[0xf << 16 | 1, 2 << 1, 1 << 3]);
    code[64..][..kernel.len()].copy_from_slice(kernel);
    let packet = [0, 1 << 16 | workgroup, 1, grid, 1, 1, 0, 1024, DESCRIPTOR as u32, 0, DATA as u32, 0, 0, 0, 0, 0];
    let launch = Launch { packet: bytemuck::cast(packet), packet_address: 0, queue_address: 0, dispatch_id: 0 };
    (TestGpu { code, data: vec![0; PAGE_WORDS], requests: Vec::new() }, Dispatch::new(launch))
}

// SAFETY: both vectors keep their size while the interpreter has borrowed the GPU.
unsafe impl Gpu for TestGpu {
    fn mapping(&mut self, address: u64) -> Option<Mapping> {
        let (start, words) = if address < DATA { (DESCRIPTOR, &mut self.code) } else { (DATA, &mut self.data) };
        let mapping =
            Mapping { start, len: words.len() as u64 * 4, host: words.as_mut_ptr().cast(), writable: start == DATA };
        (start..start + mapping.len).contains(&address).then_some(mapping)
    }

    fn clock(&mut self) -> u64 {
        0
    }

    fn interrupt(&mut self, _data: u32) {}

    fn watches_memory(&self) -> bool {
        true
    }

    fn request(&mut self, request: &MemoryRequest) {
        self.requests.push((request.workgroup, request.access, request.addresses.to_vec()));
    }
}
