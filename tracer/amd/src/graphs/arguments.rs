//! Where each kernel's arguments lie, from the metadata of its code object. HIP gives pointers to a node's
//! arguments, but neither their number nor their sizes.
#![allow(unsafe_code)]

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, LazyLock, RwLock};

use hsa_sys::*;
use rocprof_recorder::guest::{read, write};
use rustc_hash::FxHashMap;

pub use super::code_object::Argument;
use super::code_object::kernel_arguments;
use crate::runtime::{Runtime, collect_parts, query};

pub type Layout = Arc<[Argument]>;

/// By a hash of the kernel's name, since a library's names run to megabytes. Where kernels share an entry it
/// holds the arguments that they all start with, which are safe to read for any of them.
static LAYOUTS: LazyLock<RwLock<FxHashMap<u64, Layout>>> = LazyLock::new(RwLock::default);

/// Empty if it is not known.
pub fn layout_of(symbol: &str) -> Layout {
    read(&LAYOUTS).get(&key(symbol)).cloned().unwrap_or_default()
}

pub fn common_start<'a>(one: &'a [Argument], other: &[Argument]) -> &'a [Argument] {
    &one[..one.iter().zip(other).take_while(|(one, other)| one == other).count()]
}

/// Reads the layouts in an executable that has just been frozen.
pub fn learn_layouts(runtime: &Runtime, executable: hsa_executable_t) {
    let images = code_objects(runtime, executable).into_iter().filter_map(|object| host_image(runtime, object));
    for (symbol, arguments) in images.flat_map(kernel_arguments) {
        write(&LAYOUTS)
            .entry(key(symbol))
            .and_modify(|known| *known = common_start(known, &arguments).into())
            .or_insert_with(|| arguments.into());
    }
}

/// The buffer that a dispatch's arguments are in.
#[derive(Clone, Copy)]
pub struct Buffer(*const u8);

impl Buffer {
    /// # Safety
    /// The CPU must be able to read the arguments of every layout that this is used with, unless it is null.
    pub unsafe fn new(address: *const u8) -> Self {
        Self(address)
    }

    /// Appends the arguments' bytes, without the padding between them.
    pub fn append_values(self, layout: &[Argument], values: &mut Vec<u8>) {
        for argument in layout.iter().filter(|_| !self.0.is_null()) {
            // SAFETY: promised by whoever made `self`.
            values.extend(unsafe {
                std::slice::from_raw_parts(self.0.add(argument.offset as usize), argument.size as usize)
            });
        }
    }

    pub fn pointers(self, layout: &[Argument]) -> Vec<u64> {
        let pointers: Vec<_> = layout.iter().copied().filter(|argument| argument.is_pointer).collect();
        let mut values = Vec::new();
        self.append_values(&pointers, &mut values);
        values.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
    }
}

fn key(symbol: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(symbol)
}

fn code_objects(runtime: &Runtime, executable: hsa_executable_t) -> Vec<hsa_loaded_code_object_t> {
    let Some(iterate) = runtime.loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects else {
        return Vec::new();
    };
    // SAFETY: the callback runs before the call returns.
    collect_parts(|visit, objects| _ = unsafe { iterate(executable, visit, objects) })
}

/// The loader's host copy of a loaded code object. It lasts as long as the executable.
fn host_image(runtime: &Runtime, object: hsa_loaded_code_object_t) -> Option<&[u8]> {
    let get_info = runtime.loader.hsa_ven_amd_loader_loaded_code_object_get_info?;
    // SAFETY: the object is loaded, and both attributes are 64 bits.
    let info = |attribute| query::<usize>(|answer| unsafe { get_info(object, attribute, answer) });
    let base = info(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE)?;
    let size = info(HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE)?;
    let host = runtime.host_copy(base as u64)?;
    // SAFETY: the object is loaded as one segment, and `host` is the copy of it.
    Some(unsafe { std::slice::from_raw_parts(host.cast::<u8>(), size) })
}
