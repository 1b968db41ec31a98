//! Finds the CUPTI that suits the program.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rocprof_recorder::library::Library;

/// CUPTI's folder, seen from the CUDA runtime's: in toolkits and CUDA 13's wheels, and in CUDA 12's wheels.
const FROM_RUNTIME: [&str; 3] = [".", "../extras/CUPTI/lib64", "../../cuda_cupti/lib"];
const FROM_TOOLKIT: [&str; 3] = ["lib64", "extras/CUPTI/lib64", "lib"];

pub const NOT_FOUND: &str =
    "CUPTI was not found; add the folder of libcupti.so.12 or libcupti.so.13 to LD_LIBRARY_PATH";

/// The program's own copy, since two in one process conflict; otherwise the nearest that suits the driver.
pub fn find_cupti(driver_major: u32) -> Option<Library> {
    // Wheels may add a hash to the name, as in `libcupti-1a2b3c.so.12`.
    Library::find_loaded("libcupti").or_else(|| {
        let runtime = Library::find_loaded("libcudart").map(|library| library.path);
        let variables = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
        let toolkits: Vec<PathBuf> = variables.map(PathBuf::from).chain(["/usr/local/cuda".into()]).collect();
        candidates(driver_major, runtime.as_deref(), &toolkits).iter().find_map(|path| open_privately(path))
    })
}

/// How `struct link_map` begins. The dynamic section is pairs of a tag and a value.
#[repr(C)]
struct LinkMap {
    _bias: usize,
    path: *const c_char,
    dynamic_section: *mut [usize; 2],
}

/// Loads a library so that the program still gets its own copy later, as when Python imports PyTorch after CuPy.
///
/// The loader meets a request for `libcupti.so.13` with any loaded library that was opened by that name or has it as
/// its soname. So ours is opened by its path, and the soname in memory loses its `lib`.
fn open_privately(path: &Path) -> Option<Library> {
    const DT_SONAME: usize = 14;
    let name = CString::new(path.as_os_str().as_bytes()).ok()?;
    // SAFETY: the link map lives while the handle is open, and its dynamic section ends with a zero tag. Nothing has
    // called the library when it is closed again. The soname is an offset into a table of strings.
    unsafe {
        let (handle, mut map) = (libc::dlopen(name.as_ptr(), libc::RTLD_NOW), std::ptr::null::<LinkMap>());
        if handle.is_null() || libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast()) != 0 {
            libc::dlerror();
            return None;
        }
        let found = PathBuf::from(OsStr::from_bytes(CStr::from_ptr((*map).path).to_bytes()));
        if found != path && path.parent() == Some(Path::new("")) {
            libc::dlclose(handle);
            return open_privately(&found);
        }
        let mut entries = (0..).map(|at| (*map).dynamic_section.add(at)).take_while(|&entry| (*entry)[0] != 0);
        if let Some(soname) = entries.find(|&entry| (*entry)[0] == DT_SONAME).map(|entry| &raw mut (*entry)[1]) {
            let page = soname.map_addr(|address| address & !(libc::sysconf(libc::_SC_PAGESIZE) as usize - 1));
            if libc::mprotect(page.cast(), 1, libc::PROT_READ | libc::PROT_WRITE) == 0 {
                *soname += "lib".len();
            }
        }
        Library::open(&found)
    }
}

/// Beside the program's runtime, then where the loader looks, then in toolkits. CUPTI must not be of a newer CUDA
/// than the driver.
fn candidates(driver_major: u32, runtime: Option<&Path>, toolkits: &[PathBuf]) -> Vec<PathBuf> {
    let near_runtime = runtime.and_then(Path::parent).into_iter().flat_map(|at| FROM_RUNTIME.map(|to| at.join(to)));
    let in_toolkits = toolkits.iter().filter(|at| at.is_absolute()).flat_map(|at| FROM_TOOLKIT.map(|to| at.join(to)));
    let names = || (12..=driver_major.min(13)).rev().map(|major| format!("libcupti.so.{major}"));
    let folders = near_runtime.chain([PathBuf::new()]).chain(in_toolkits);
    folders.flat_map(|folder| names().map(move |name| folder.join(name))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_programs_wheel_comes_first_and_nothing_is_newer_than_the_driver() {
        let runtime = Path::new("/site/nvidia/cuda_runtime/lib/libcudart.so.12");
        let found = candidates(12, Some(runtime), &["".into(), "/cuda".into()]);
        assert_eq!(found[2], Path::new("/site/nvidia/cuda_runtime/lib/../../cuda_cupti/lib/libcupti.so.12"));
        assert_eq!(found[3..5], ["libcupti.so.12", "/cuda/lib64/libcupti.so.12"].map(PathBuf::from));
        assert_eq!(candidates(13, None, &[]), ["libcupti.so.13", "libcupti.so.12"].map(PathBuf::from));
    }
}
