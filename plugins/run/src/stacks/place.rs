//! Which frame of a stack its reader wants to see: the innermost one in their own code.

use rocprof_text::basename;

use super::frame::{StackFrame, file_name};

/// Parts of the paths of installed code, be it a library, a header or a Python module.
#[rustfmt::skip]
const INSTALLED: [&str; 15] = [
    "/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3", "/include/c++/", "/include/hip/",
    "/targets/x86_64-linux/", "/include/thrust/", "/include/cub/", "/include/rocprim/", "/torchinductor_", "/.triton/",
    "/rustc/", ".cudafe1.", "/desul/",
];
/// Their beginnings. Python puts the names of code that has no file in angle brackets.
#[rustfmt::skip]
const SYSTEM: [&str; 10] = [
    "/usr/include/", "/usr/bin/", "/usr/lib", "/lib/", "/lib64/", "/opt/rocm", "/usr/local/cuda", "/opt/nvidia/",
    "<frozen ", "<eval_with_key>",
];
/// Libraries that pass calls on, wherever they are installed.
#[rustfmt::skip]
const PLUMBING: [&str; 14] = [
    "ld-linux", "libc.so", "libc-2", "libpthread", "libstdc++", "libffi", "libgomp", "libomp", "libpython3", "_ctypes.",
    "libamdhip64", "libhsa-runtime", "libcuda", "libcupti",
];
/// Libraries that do a program's work on the GPU.
#[rustfmt::skip]
const GPU_LIBRARIES: [&str; 22] = [
    "libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse", "libnccl", "librccl", "libMIOpen",
    "librocblas", "librocfft", "librocrand", "librocsolver", "librocsparse", "libhipblas", "libhipfft", "libhipsolver",
    "libhipsparse", "libtorch", "libc10", "libkokkos", "libmpi",
];
/// Functions that compilers, headers and static runtimes put into the program.
#[rustfmt::skip]
const GENERATED: [&str; 9] = [
    "std::", "__gnu_cxx::", "Kokkos::", "thrust::", "cub::", "cudart::", "__cudart", "libcudart_static", "__cudaLaunch",
];
const STUB: &str = "__device_stub_";

/// A frame with a line comes before one without, which may be that of a library that we do not know. Where no code
/// is the user's, as on a framework's own thread or in a packaged program, it is the innermost frame that says something.
pub fn choose(frames: &[StackFrame]) -> Option<usize> {
    let telling = || (0..frames.len()).filter(|&index| !is_plumbing(frames, index));
    let own = || telling().filter(|&index| !is_installed(&frames[index]));
    own()
        .find(|&index| frames[index].line.is_some())
        .or_else(|| own().find(|&index| has_symbol(&frames[index])))
        .or_else(|| telling().find(|&index| frames[index].is_python))
        .or_else(|| own().next())
        .or_else(|| telling().find(|&index| has_symbol(&frames[index]) && !is_gpu_library(&frames[index])))
        .or_else(|| telling().find(|&index| has_symbol(&frames[index])))
        .or_else(|| telling().next())
        .or((!frames.is_empty()).then_some(0))
}

pub fn is_own(frames: &[StackFrame], index: usize) -> bool {
    !is_installed(&frames[index]) && has_symbol(&frames[index]) && !is_plumbing(frames, index)
}

/// Whether it is installed code that calls the GPU's runtime, and so chose the kernel and its sizes.
pub fn is_librarys_call(frames: &[StackFrame]) -> bool {
    (0..frames.len()).find(|&index| !is_plumbing(frames, index)).is_some_and(|index| is_installed(&frames[index]))
}

fn has_symbol(frame: &StackFrame) -> bool {
    !frame.function.contains("+0x") && !frame.function.starts_with("0x")
}

fn is_installed(frame: &StackFrame) -> bool {
    let is_installed = |path: &str| INSTALLED.iter().any(|part| path.contains(part)) || starts_with_any(path, &SYSTEM);
    is_installed(&frame.file) || is_installed(&frame.library) || is_gpu_library(frame)
}

fn is_gpu_library(frame: &StackFrame) -> bool {
    starts_with_any(file_name(&frame.library), &GPU_LIBRARIES)
}

fn is_plumbing(frames: &[StackFrame], index: usize) -> bool {
    let frame = &frames[index];
    if frame.is_python {
        return false;
    }
    let (function, library) = (frame.short_function(), file_name(&frame.library));
    // nvcc's stub is called by a function with the kernel's own name, which the stub's name holds in mangled form.
    let is_kernel = index.checked_sub(1).is_some_and(|inner| {
        let (stub, name) = (&frames[inner].function, basename(&function));
        stub.contains(&format!("__wrapper{STUB}{name}"))
            || stub.contains(&format!("{STUB}_Z")) && stub.contains(&format!("{}{name}", name.len()))
    });
    // A user's own `cudaCheck` has the look of a runtime's function, but neither its lack of source nor its header.
    let is_api = ["hip", "cuda"]
        .iter()
        .filter_map(|api| function.strip_prefix(api))
        .any(|rest| rest.starts_with(char::is_uppercase) && (frame.file.is_empty() || frame.file.contains("_runtime")));
    // In a stripped program, `_start` is known only by what it calls.
    let is_start = index.checked_sub(1).is_some_and(|inner| frames[inner].function.starts_with("__libc_start_main"));
    is_kernel
        || is_api
        || is_start
        || function.contains(STUB)
        || function == "_start"
        || starts_with_any(&function, &GENERATED)
        // Inlined functions may be named without their scope.
        || file_name(&frame.file).starts_with("Kokkos_")
        || starts_with_any(library, &PLUMBING)
        || library == "python"
        || library.starts_with("python3")
}

fn starts_with_any(text: &str, beginnings: &[&str]) -> bool {
    beginnings.iter().any(|beginning| text.starts_with(beginning))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each frame is `function|file|library`, and one without a library is Python's.
    fn chosen(frames: &[&str]) -> Option<usize> {
        let frame = |text: &&str| {
            let [function, file, library] = text.split('|').collect::<Vec<_>>()[..] else { panic!("{text}") };
            let (line, is_python) = (Some(1).filter(|_| !file.is_empty()), library.is_empty());
            StackFrame { function: function.into(), file: file.into(), line, is_python, library: library.into() }
        };
        choose(&frames.iter().map(frame).collect::<Vec<_>>())
    }

    #[test]
    fn stubs_and_runtimes_are_passed_over() {
        assert_eq!(chosen(&["__device_stub__scale(float*)|/a/a.hip|/a/app", "scale(int)|/a/a.hip|/a/app"]), Some(1));
        let nvcc = [
            "libcudart_static_4d8b||/a/app",
            "cudaLaunchKernel||/a/app",
            "cudaError cudaLaunchKernel<char>(char const*)|/x/include/cuda_runtime.h|/a/app",
            "__device_stub__Z5scalePf(float*)|/tmp/tmpxft_1-6_a.cudafe1.stub.c|/a/app",
            "scale(float*)|/a/a.cu|/a/app",
            "cudaStep()|/a/a.cu|/a/app",
        ];
        assert_eq!(chosen(&nvcc), Some(5));
        assert_eq!(chosen(&["__device_stub__Z5scalePf(float*)||/a/app", "main||/a/app", "_start||/a/app"]), Some(1));
    }

    #[test]
    fn kokkos_is_passed_over_when_it_is_built_with_the_program() {
        let stack = [
            "operator()|/a/kokkos/tpls/desul/include/desul/atomics/Lock_Array_CUDA.hpp|/a/app",
            "execute|/a/kokkos/core/src/Cuda/Kokkos_Cuda_Parallel_MDRange.hpp|/a/app",
            "parallel_reduce<P, F, double>|/a/kokkos/core/src/Kokkos_Parallel_Reduce.hpp|/a/app",
            "main|/a/stencil.cpp|/a/app",
        ];
        assert_eq!(chosen(&stack), Some(3));
    }

    #[test]
    fn a_stripped_program_is_placed_in_the_libraries_that_do_its_work() {
        let stack = |main| {
            [
                "Tensile::launchKernel()||/usr/lib/librocblas.so.4",
                "libggml-hip.so+0x19cb1f||/usr/lib/ggml/libggml-hip.so",
                "ggml_backend_sched_graph_compute_async||/usr/lib/libggml-base.so.0",
                main,
                "__libc_start_main||/usr/lib/libc.so.6",
                "llama+0x1080||/home/me/llama",
            ]
        };
        assert_eq!(chosen(&stack("llama_completion(int, char**)||/usr/lib/libllama-completion.so")), Some(2));
        assert_eq!(chosen(&stack("llama+0x2000||/usr/bin/llama")), Some(2));
        assert_eq!(chosen(&stack("llama+0x2000||/home/me/llama")), Some(3));
    }

    #[test]
    fn a_script_comes_before_the_packages_that_it_calls() {
        let stack = [
            "libcublas.so.12+0x1234||/env/lib/libcublas.so.12",
            "at::native::addmm()||/env/lib/python3.12/site-packages/torch/lib/libtorch_cuda.so",
            "Linear.forward|/env/lib/python3.12/site-packages/torch/nn/modules/linear.py|",
            "step|/home/me/train.py|",
            "<module>|/home/me/train.py|",
        ];
        let places = [5, 3, 2, 1, 0].map(|length| chosen(&stack[..length]));
        assert_eq!(places, [Some(3), Some(2), Some(1), Some(0), None]);
    }
}
