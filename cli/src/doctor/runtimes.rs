//! The vendors' libraries, and the GPUs that they see.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rocprof_aqlprofile::{Survey, open_rocm_library};
use rocprof_nvidia::find_cupti;
use rocprof_recorder::library::Library;

use super::finding::Finding;
use crate::counters::survey;
use crate::launch::Preloads;

const INSTALL_ROCM: &str = "install ROCm (on Debian, hipcc), or set ROCM_PATH";
const HIP_NAMES: [&str; 4] = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];

pub(super) fn check_amd() -> Result<Vec<Finding>> {
    let file = |names, symbol| open_rocm_library(names, None).and_then(|library| file_of(&library, symbol));
    let hsa = match file(&["libhsa-runtime64.so.1"], c"hsa_shut_down") {
        Some(path) => Finding::good("HSA runtime", with_version(&path)),
        None => return Ok(vec![Finding::bad("HSA runtime", "libhsa-runtime64.so.1 is not found", INSTALL_ROCM)]),
    };
    let hip = match file(&HIP_NAMES, c"hipRuntimeGetVersion") {
        Some(path) => Finding::good("HIP runtime", with_version(&path)),
        None => Finding::warning("HIP runtime", "libamdhip64.so is not found", INSTALL_ROCM),
    };

    let (mut findings, newer_rocm) = (vec![hsa, hip], "use a ROCm release that supports this GPU");
    match survey(&Preloads::locate(None)?) {
        Err(error) => findings.push(Finding::bad("GPUs", format!("{error:#}"), newer_rocm)),
        Ok(Survey::NoGpu(why)) => findings.push(Finding::bad("GPUs", why, "see above, and check ROCR_VISIBLE_DEVICES")),
        Ok(Survey::NoAqlprofile(fix, _)) => findings.extend([
            Finding::good("GPUs", "the runtime sees at least one"),
            Finding::warning("aqlprofile", "not usable, so there are no counters", fix),
        ]),
        Ok(Survey::Gpus { aqlprofile, gpus }) => {
            findings.extend(gpus.into_iter().map(|gpu| match gpu {
                Ok(gpu) => {
                    let (ordinal, units) = (gpu.ordinal, gpu.shape.compute_units);
                    Finding::good("GPU", format!("{ordinal}: {}, {units} compute units", gpu.architecture))
                }
                Err(why) => Finding::warning("GPU", why, "counters need a newer aqlprofile"),
            }));
            findings.push(Finding::good("aqlprofile", aqlprofile.display()));
        }
    }
    Ok(findings)
}

pub(super) fn check_nvidia() -> Vec<Finding> {
    let Some(version) = cuda_driver_version() else {
        return vec![Finding::bad("driver", "libcuda.so.1 is not found", "with an NVIDIA GPU, install its driver")];
    };
    let (major, minor) = (version / 1000, version % 1000 / 10);
    let (found, fix) = (format!("for CUDA {major}.{minor}"), "install a driver for CUDA 12 or later");
    let driver = if major >= 12 { Finding::good("driver", found) } else { Finding::bad("driver", found, fix) };
    let cupti = match find_cupti(major).and_then(|library| file_of(&library, c"cuptiGetVersion")) {
        Some(path) => Finding::good("CUPTI", with_version(&path)),
        None => Finding::warning(
            "CUPTI",
            "not found, so only programs that bring their own, as PyTorch does, can be traced",
            "set CUDA_HOME to a CUDA toolkit, or add the folder of libcupti.so to LD_LIBRARY_PATH",
        ),
    };
    vec![driver, cupti]
}

/// 1000 times the major version, plus 10 times the minor.
fn cuda_driver_version() -> Option<u32> {
    let (driver, mut version) = (Library::open("libcuda.so.1".as_ref())?, 0);
    // SAFETY: that is the function's type, and it works before `cuInit`.
    unsafe { driver.function::<unsafe extern "C" fn(*mut u32) -> u32>(c"cuDriverGetVersion")?(&mut version) };
    Some(version)
}

/// The real file behind the links.
fn file_of(library: &Library, symbol: &CStr) -> Option<PathBuf> {
    // SAFETY: the address is only looked up, never called.
    let address: *const c_void = unsafe { library.function(symbol) }?;
    Library::path_containing(address)?.canonicalize().ok()
}

/// A library's file name holds its version, and asking the library would need a working GPU.
fn with_version(path: &Path) -> String {
    let text = path.to_string_lossy();
    text.rsplit_once(".so.").map_or_else(|| text.to_string(), |(_, version)| format!("{version}, {text}"))
}
