//! What the loader knows of an executable. Each one here is being frozen, dispatched from or about to be destroyed.
#![allow(unsafe_code)]

use std::ffi::c_void;

use hsa_sys::*;
use rocprof_records::CodeObject;

use super::runtime::{Runtime, query};

impl Runtime {
    /// Each kernel's object, which is what packets name, and its symbol.
    pub fn kernels_in(&self, executable: hsa_executable_t) -> Vec<(u64, hsa_executable_symbol_t)> {
        let iterate = self.api.hsa_executable_iterate_symbols;
        let is_kernel = |&it: &_| self.symbol_info(it, HSA_EXECUTABLE_SYMBOL_INFO_TYPE) == Some(HSA_SYMBOL_KIND_KERNEL);
        let with_object = |it| Some((self.symbol_info(it, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)?, it));
        // SAFETY: the callback runs before the call returns.
        let symbols = collect(|visit, all| unsafe { iterate(executable, visit, all) });
        symbols.into_iter().filter(is_kernel).filter_map(with_object).collect()
    }

    pub fn symbol_name(&self, symbol: hsa_executable_symbol_t) -> Option<String> {
        let length = self.symbol_info::<u32>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH)? as usize;
        let (get_info, mut name) = (self.api.hsa_executable_symbol_get_info, vec![0_u8; length + 1]);
        // SAFETY: the buffer holds the name and a terminator.
        unsafe { get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, name.as_mut_ptr().cast()) };
        Some(String::from_utf8_lossy(&name[..length]).into_owned())
    }

    pub fn kernel_descriptor(&self, object: u64) -> Option<[u32; 16]> {
        // SAFETY: a kernel object is the address of its 64-byte descriptor, and this is the copy of that.
        self.host_copy(object).map(|host| unsafe { host.cast::<[u32; 16]>().read_unaligned() })
    }

    /// The image of each code object. They last as long as the executable.
    pub fn code_objects(&self, executable: hsa_executable_t) -> Option<Vec<&[u8]>> {
        let iterate = self.loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects?;
        let get_info = self.loader.hsa_ven_amd_loader_loaded_code_object_get_info?;
        let image = |object| {
            // SAFETY: the object is loaded, and both attributes are 64 bits.
            let info = |attribute| query::<usize>(|answer| unsafe { get_info(object, attribute, answer) });
            let host = self.host_copy(info(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE)? as u64)?;
            let size = info(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE)?;
            // SAFETY: the object is loaded as one segment, and `host` is the copy of it.
            Some(unsafe { std::slice::from_raw_parts(host.cast::<u8>(), size) })
        };
        // SAFETY: the callback runs before the call returns.
        Some(collect(|visit, all| unsafe { iterate(executable, visit, all) }).into_iter().filter_map(image).collect())
    }

    /// The code object that holds `address`, without its id and GPU, and its URI.
    pub fn code_object_at(&self, executable: hsa_executable_t, address: u64) -> Option<(CodeObject, Vec<u8>)> {
        let iterate = self.loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects?;
        let get_info = self.loader.hsa_ven_amd_loader_loaded_code_object_get_info?;
        let describe = |object| {
            // SAFETY: the object is loaded, and only numbers of at most 64 bits are asked for.
            let info = |attribute| query::<u64>(|answer| unsafe { get_info(object, attribute, answer) });
            let load_base = info(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE)?;
            let load_size = info(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE)?;
            address.checked_sub(load_base).filter(|offset| *offset < load_size)?;
            let length = info(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI_LENGTH)? as u32 as usize;
            let mut uri = vec![0_u8; length + 1];
            // SAFETY: the buffer holds the URI and a terminator.
            unsafe { get_info(object, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI, uri.as_mut_ptr().cast()) };
            uri.truncate(length);
            // The loader says that every object is stored in memory, even one that it mapped from a file.
            let in_memory = |attribute| info(attribute).filter(|_| uri.starts_with(b"memory:")).unwrap_or(0);
            let record = CodeObject {
                load_base,
                load_size,
                load_delta: info(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_DELTA)? as i64,
                memory_base: in_memory(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE),
                memory_size: in_memory(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE),
                ..CodeObject::default()
            };
            Some((record, uri))
        };
        // SAFETY: the callback runs before the call returns.
        collect(|visit, all| unsafe { iterate(executable, visit, all) }).into_iter().find_map(describe)
    }

    pub fn argument_alignment(&self, symbol: hsa_executable_symbol_t) -> Option<u32> {
        self.symbol_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_ALIGNMENT)
    }

    /// The loader's host copy of what it loaded at `address`, which may be in memory that the CPU cannot read.
    fn host_copy(&self, address: u64) -> Option<*const c_void> {
        let (host_address, mut host) = (self.loader.hsa_ven_amd_loader_query_host_address?, std::ptr::null());
        // SAFETY: the loader only looks the address up.
        let status = unsafe { host_address(address as *const c_void, &mut host) };
        (status == HSA_STATUS_SUCCESS && !host.is_null()).then_some(host)
    }

    fn symbol_info<T: bytemuck::Pod>(&self, symbol: hsa_executable_symbol_t, attribute: u32) -> Option<T> {
        // SAFETY: only numbers are asked for.
        query(|answer| unsafe { (self.api.hsa_executable_symbol_get_info)(symbol, attribute, answer) })
    }
}

type Visit<T> = Option<unsafe extern "C" fn(hsa_executable_t, T, *mut c_void) -> hsa_status_t>;

/// The parts of an executable that one of the runtime's `iterate` functions visits.
fn collect<T>(iterate: impl FnOnce(Visit<T>, *mut c_void) -> hsa_status_t) -> Vec<T> {
    unsafe extern "C" fn push<T>(_: hsa_executable_t, part: T, parts: *mut c_void) -> hsa_status_t {
        // SAFETY: `parts` is the vector below.
        unsafe { (*parts.cast::<Vec<T>>()).push(part) };
        HSA_STATUS_SUCCESS
    }
    let mut parts = Vec::<T>::new();
    iterate(Some(push::<T>), (&raw mut parts).cast());
    parts
}
