//! Libraries that the program has loaded. We link no GPU library, and use whichever copy the program chose.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

/// Declares `Functions`, a table of a library's functions with the signatures in its header. Each returns 0 for
/// success; an optional one may be missing.
#[macro_export]
macro_rules! functions {
    (required { $($name:ident($($type:ty),*);)* } $(optional { $($newer:ident($($newer_type:ty),*);)* })?) => {
        #[allow(non_snake_case)]
        #[derive(Clone)]
        pub(crate) struct Functions {
            $(pub $name: unsafe extern "C" fn($($type),*) -> u32,)*
            $($(pub $newer: Option<unsafe extern "C" fn($($newer_type),*) -> u32>,)*)?
        }

        impl Functions {
            fn find(library: &$crate::library::Library) -> Result<Self, String> {
                let symbol = |name: &str| std::ffi::CString::new(name).unwrap_or_default();
                let missing = |name: &str| format!("{} has no {name}", library.path.display());
                // SAFETY: the table gives the signatures in the header.
                unsafe {
                    Ok(Self {
                        $($name: library.function(&symbol(stringify!($name))).ok_or_else(|| missing(stringify!($name)))?,)*
                        $($($newer: library.function(&symbol(stringify!($newer))),)*)?
                    })
                }
            }
        }
    };
}

/// A library that stays loaded for good.
#[derive(Clone, Debug)]
pub struct Library {
    handle: NonNull<c_void>,
    pub path: PathBuf,
}

// SAFETY: a `dlopen` handle is valid on every thread, and this one is never closed.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// The first loaded library whose file name starts with `prefix`. Python packages add hashes to the rest.
    pub fn find_loaded(prefix: &str) -> Option<Self> {
        let is_wanted =
            |path: &PathBuf| path.file_name().is_some_and(|name| name.as_bytes().starts_with(prefix.as_bytes()));
        Self::open_with(&loaded_files().into_iter().map(|file| file.path).find(is_wanted)?, libc::RTLD_NOLOAD)
    }

    /// Loads a library by path or, given a bare name, from where the dynamic loader looks. No name is the program.
    pub fn open(path: &Path) -> Option<Self> {
        Self::open_with(path, libc::RTLD_LOCAL)
    }

    /// As [`Self::open`], and lets libraries that are loaded later use its symbols.
    pub fn open_global(path: &Path) -> Option<Self> {
        Self::open_with(path, libc::RTLD_GLOBAL)
    }

    /// The path of the loaded file that holds `address`.
    pub fn path_containing(address: *const c_void) -> Option<PathBuf> {
        // SAFETY: `Dl_info` is plain data, and on success its name is a C string that the loader owns.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            let is_found = libc::dladdr(address.cast(), &mut info) != 0 && !info.dli_fname.is_null();
            is_found.then(|| OsStr::from_bytes(c_bytes(info.dli_fname)).into())
        }
    }

    /// # Safety
    /// `F` must be the function pointer type of the symbol.
    pub unsafe fn function<F: Copy>(&self, name: &CStr) -> Option<F> {
        // SAFETY: the handle is open, and the caller vouches for the type.
        unsafe { lookup(self.handle.as_ptr(), name) }
    }

    fn open_with(path: &Path, flags: c_int) -> Option<Self> {
        let name = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: the name is a C string.
        let handle = NonNull::new(unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags) });
        forget_loader_error();
        Some(Self { handle: handle?, path: path.to_owned() })
    }
}

/// The definition of `name` that the program would have used without our library, if it is in the global scope.
///
/// # Safety
/// `F` must be the function pointer type of the symbol.
pub unsafe fn next_function<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: the caller vouches for the type.
    unsafe { lookup(libc::RTLD_NEXT, name) }
}

unsafe fn lookup<F: Copy>(handle: *mut c_void, name: &CStr) -> Option<F> {
    const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
    // SAFETY: the callers pass a valid handle, and vouch for the type.
    let function =
        unsafe { NonNull::new(libc::dlsym(handle, name.as_ptr())).map(|found| std::mem::transmute_copy(&found)) };
    forget_loader_error();
    function
}

/// The file of this thread's innermost caller that is neither ours nor `runtime`.
pub fn caller_outside(runtime: &Path) -> Option<PathBuf> {
    let (mut frames, ours) = ([std::ptr::null_mut(); 32], Library::path_containing(caller_outside as *const c_void)?);
    // SAFETY: the array is as long as we say.
    let depth = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as c_int) } as usize;
    // Code in no file was made by the program.
    let files = frames[..depth].iter().map(|&frame| Library::path_containing(frame).unwrap_or_else(|| "?".into()));
    files.skip_while(|file| *file != ours).find(|file| *file != ours && file != runtime)
}

/// The program must not find our failure in its own next `dlerror`.
fn forget_loader_error() {
    // SAFETY: `dlerror` has no preconditions.
    unsafe { libc::dlerror() };
}

/// The program or one of its libraries, as it lies in memory.
pub struct LoadedFile {
    /// Empty for the program.
    pub path: PathBuf,
    /// What the loader added to the addresses in the file.
    pub bias: usize,
    pub addresses: Range<usize>,
    pub readable: Vec<Range<usize>>,
    pub writable: Vec<Range<usize>>,
    /// The address of its `.eh_frame_hdr`.
    pub unwind_index: Option<usize>,
}

pub fn loaded_files() -> Vec<LoadedFile> {
    unsafe extern "C" fn collect(info: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid entry, and `files` is the vector below.
        let (path, bias, headers, files) = unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            (c_bytes((*info).dlpi_name), (*info).dlpi_addr as usize, headers, &mut *files.cast::<Vec<LoadedFile>>())
        };
        let segments = |flags| {
            let wanted = headers.iter().filter(move |it| it.p_type == libc::PT_LOAD && it.p_flags & flags == flags);
            wanted
                .map(|it| bias.wrapping_add(it.p_vaddr as usize)..bias.wrapping_add((it.p_vaddr + it.p_memsz) as usize))
        };
        let addresses = segments(0).reduce(|first, last| first.start..last.end).unwrap_or_default();
        let path = OsStr::from_bytes(path).into();
        let [readable, writable] = [libc::PF_R, libc::PF_W].map(|flags| segments(flags).collect());
        let unwind_index = headers.iter().find(|it| it.p_type == libc::PT_GNU_EH_FRAME);
        let unwind_index = unwind_index.map(|it| bias.wrapping_add(it.p_vaddr as usize));
        files.push(LoadedFile { path, bias, addresses, readable, writable, unwind_index });
        0
    }
    let mut files = Vec::<LoadedFile>::new();
    // SAFETY: the callback runs before this returns.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut files).cast()) };
    files
}

/// # Safety
/// `text` must be null, which counts as empty, or a C string that outlives the result.
pub unsafe fn c_bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller vouches for it.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// The text that a library's function points to, if it returns 0.
pub fn text_from(call: impl FnOnce(&mut *const c_char) -> u32) -> Option<String> {
    let mut text = std::ptr::null();
    // SAFETY: on success it is a C string that the library keeps, at least until this thread's next call.
    (call(&mut text) == 0 && !text.is_null()).then(|| String::from_utf8_lossy(unsafe { c_bytes(text) }).into_owned())
}

/// The text in a buffer that C filled.
pub fn text_in(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().into_owned()
}
