//! Kernel symbols as people read them.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null_mut;

use rocprof_text::{Undemangled, demangled};

use crate::library::Library;

/// The name behind a symbol, spelled as comgr or else libstdc++ would. It is the symbol, without the `.kd` that ends
/// AMD's, if that is not mangled or if the name is too long for a record.
pub fn demangle(symbol: &str) -> String {
    let is_nvidias = !symbol.ends_with(".kd");
    let symbol = symbol.strip_suffix(".kd").unwrap_or(symbol);
    if !symbol.starts_with("_Z") {
        return symbol.to_owned();
    }
    let (mangled, suffix) = symbol.split_at(symbol.find('.').unwrap_or(symbol.len()));
    // Ours goes first, since the libraries' demanglers cannot be stopped.
    let ours = demangled(mangled);
    if ours == Err(Undemangled::TooLong) {
        return symbol.to_owned();
    }
    let as_on_nvidia = || is_nvidias.then(|| with_libstdcxx(mangled)).flatten();
    match with_comgr(mangled).or_else(as_on_nvidia).or(ours.ok()) {
        Some(name) if suffix.is_empty() => name,
        Some(name) => format!("{name} ({suffix})"),
        None => symbol.to_owned(),
    }
}

fn with_libstdcxx(mangled: &str) -> Option<String> {
    type Demangle = unsafe extern "C" fn(*const c_char, *mut c_char, *mut usize, *mut c_int) -> *mut c_char;
    let (library, mangled) = (Library::find_loaded("libstdc++")?, CString::new(mangled).ok()?);
    // SAFETY: the signature is that of the C++ ABI. The result is null, or a C string for us to free.
    unsafe {
        let demangle: Demangle = library.function(c"__cxa_demangle")?;
        let name = demangle(mangled.as_ptr(), null_mut(), null_mut(), null_mut());
        let copy = (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned());
        libc::free(name.cast());
        copy
    }
}

/// Uses comgr only if the program has loaded it: a second copy of ROCm in one process can crash it.
fn with_comgr(mangled: &str) -> Option<String> {
    const DATA_KIND_BYTES: u32 = 9;
    let comgr = Library::find_loaded("libamd_comgr")?;
    // SAFETY: the signatures are those of `amd_comgr.h`, where a data object is a 64-bit handle and 0 is
    // success. Each buffer is as long as the size passed with it, and each object is released once.
    unsafe {
        let create: unsafe extern "C" fn(u32, &mut u64) -> u32 = comgr.function(c"amd_comgr_create_data")?;
        let set: unsafe extern "C" fn(u64, usize, *const c_char) -> u32 = comgr.function(c"amd_comgr_set_data")?;
        let get: unsafe extern "C" fn(u64, &mut usize, *mut u8) -> u32 = comgr.function(c"amd_comgr_get_data")?;
        let release: unsafe extern "C" fn(u64) -> u32 = comgr.function(c"amd_comgr_release_data")?;
        let run: unsafe extern "C" fn(u64, &mut u64) -> u32 = comgr.function(c"amd_comgr_demangle_symbol_name")?;
        let (mut input, mut output, mut length) = (0, 0, 0);
        let measured = create(DATA_KIND_BYTES, &mut input) == 0
            && set(input, mangled.len(), mangled.as_ptr().cast()) == 0
            && run(input, &mut output) == 0
            && get(output, &mut length, null_mut()) == 0;
        let mut name = vec![0; length];
        let read = measured && get(output, &mut length, name.as_mut_ptr()) == 0;
        [input, output].into_iter().filter(|&data| data != 0).for_each(|data| _ = release(data));
        // comgr returns a name that it cannot demangle unchanged.
        (read && name != mangled.as_bytes()).then(|| String::from_utf8_lossy(&name).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn symbols_become_names() {
        assert_eq!(demangle("_Z5scalePfi.kd"), "scale(float*, int)");
        assert_eq!(demangle("_ZN4demo7stencilIfLi128EEEvPT_i.kd"), "void demo::stencil<float, 128>(float*, int)");
        assert_eq!(demangle("_Z5scalePfi"), "scale(float*, int)");
        for plain in ["__amd_rocclr_copyBuffer", "f", "_Znonsense"] {
            assert_eq!(demangle(&format!("{plain}.kd")), plain);
        }
    }

    #[test]
    fn a_name_that_keeps_doubling_stays_mangled() {
        let symbol = |doublings| {
            let ids = ('0'..='9').chain('A'..='Z').take(doublings);
            ids.fold("_Z1f1AIiiE".to_owned(), |symbol, id| format!("{symbol}S_IS{id}_S{id}_E")) + ".kd"
        };
        assert_eq!(demangle(&symbol(1)), "f(A<int, int>, A<A<int, int>, A<int, int> >)");
        assert_eq!(demangle(&symbol(36)) + ".kd", symbol(36));
    }
}
