//! The variables by which Kokkos finds its tools.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use rocprof_recorder::library::Library;
use rocprof_settings::{LIBRARY_NAME, SDK_TOOL_NAME, lists_our_library};

const VARIABLE: &str = "KOKKOS_TOOLS_LIBS";
/// All that Kokkos reads before 3.7. Later releases print a warning if it is set, and abort if the two differ.
const OLD_VARIABLE: &str = "KOKKOS_PROFILE_LIBRARY";

/// Puts our library at the front of Kokkos's list of tools.
///
/// # Safety
/// If our library is preloaded, no other thread may be using the environment. If it is not, this does nothing.
pub unsafe fn offer_tool() {
    let is_preloaded = env::var_os("LD_PRELOAD").is_some_and(|list| lists_our_library(&list.to_string_lossy()));
    let Some(ours) = Library::path_containing(offer_tool as *const _).filter(|_| is_preloaded) else { return };
    let [tools, old_tools] = [VARIABLE, OLD_VARIABLE].map(users_tools);
    let kokkos = loaded_kokkos();
    let offer_as_old = match kokkos {
        Release::Old => !env::args_os().any(|word| word.as_bytes().starts_with(b"--kokkos-tools-library")),
        Release::AlwaysFences => false,
        Release::CurrentOrUnknown => !old_tools.is_empty(),
    };
    let offer = kokkos == Release::CurrentOrUnknown && (!tools.is_empty() || old_tools.is_empty());
    for (variable, mut list, offer) in [(VARIABLE, tools, offer), (OLD_VARIABLE, old_tools, offer_as_old)] {
        if offer {
            list.insert(0, ours.as_os_str().as_bytes().to_vec());
        }
        // SAFETY: the caller vouches for it.
        unsafe {
            if list.is_empty() {
                env::remove_var(variable);
            } else {
                env::set_var(variable, OsString::from_vec(list.join(&b';')));
            }
        }
    }
}

/// The tool that Kokkos would have loaded without us.
pub fn tool_after_ours() -> Option<PathBuf> {
    let lists = [VARIABLE, OLD_VARIABLE].map(entries);
    let tool = lists.into_iter().find_map(|list| list.into_iter().skip_while(|tool| !is_ours(tool)).nth(1))?;
    Some(OsString::from_vec(tool).into())
}

/// A parent process may have offered us already.
fn users_tools(variable: &str) -> Vec<Vec<u8>> {
    entries(variable).into_iter().filter(|tool| !is_ours(tool)).collect()
}

fn entries(variable: &str) -> Vec<Vec<u8>> {
    let list = env::var_os(variable).unwrap_or_default();
    list.as_bytes().split(|&byte| byte == b';').filter(|tool| !tool.is_empty()).map(Vec::from).collect()
}

fn is_ours(tool: &[u8]) -> bool {
    [LIBRARY_NAME, SDK_TOOL_NAME].iter().any(|name| std::path::Path::new(OsStr::from_bytes(tool)).ends_with(name))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Release {
    /// Before 3.4, no tool can turn the fences off.
    AlwaysFences,
    /// 3.4 to 3.6, which refuse a command line that names another tool than the variable does.
    Old,
    /// 3.7 or later, or one that is linked statically or not loaded yet.
    CurrentOrUnknown,
}

fn loaded_kokkos() -> Release {
    let has = |symbol: &CStr| {
        // SAFETY: the name is a C string. `dlerror` clears our failure, which the program must not find.
        unsafe { (!libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr()).is_null(), libc::dlerror()).0 }
    };
    if !has(c"_ZN6Kokkos10initializeERiPPc") || has(c"_ZN6Kokkos10initializeERKNS_22InitializationSettingsE") {
        Release::CurrentOrUnknown
    } else if has(c"_ZN6Kokkos5Tools12Experimental4Impl18tool_invoked_fenceEj") {
        Release::Old
    } else {
        Release::AlwaysFences
    }
}
