//! The runtime's dispatch tables, read and written in one layout whatever the release.

use std::ffi::c_void;
use std::mem::offset_of;

use crate::*;

macro_rules! declare_api {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        /// The core table followed by the AMD one. A function that the runtime lacks returns `HSA_STATUS_ERROR`.
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($argument: $type),*) $(-> $result)?,)*
            pub hsa_amd_counted_queue_acquire: unsafe extern "C" fn(
                hsa_agent_t, u32, u32, QueueErrorCallback, *mut c_void, u64, *mut *mut hsa_queue_t,
            ) -> hsa_status_t,
            unused: [usize; 9],
            pub hsa_amd_queue_create:
                unsafe extern "C" fn(hsa_agent_t, *mut hsa_amd_queue_create_desc_t, u32) -> hsa_status_t,
            pub hsa_amd_queue_signal_external_semaphore: QueueFunction,
            pub hsa_amd_queue_wait_external_semaphore: QueueFunction,
        }
    };
}
for_each_function!(declare_api);

const WORD: usize = size_of::<usize>();
const FUNCTIONS: usize = size_of::<Api>() / WORD;
const CORE_FUNCTIONS: usize = offset_of!(Api, hsa_amd_coherency_get_type) / WORD;

/// Functions that ROCm 5 put into the middle of the AMD table: the table's length once it had them, and
/// their places in [`Api`]. From ROCm 6 on the table only grows at its end.
const INSERTED: [(usize, std::ops::RangeInclusive<usize>); 2] = [
    (51, offset_of!(Api, hsa_amd_spm_acquire) / WORD..=offset_of!(Api, hsa_amd_spm_set_dest_buffer) / WORD),
    (
        53,
        offset_of!(Api, hsa_amd_memory_async_copy_on_engine) / WORD
            ..=offset_of!(Api, hsa_amd_memory_copy_engine_status) / WORD,
    ),
];

#[derive(Clone, Copy)]
#[repr(C)]
struct Version {
    major: u32,
    /// The header calls this the minor version.
    bytes: u32,
    step: u32,
    reserved: u32,
}

#[repr(C)]
struct Root {
    version: Version,
    core: *mut Version,
    amd: *mut Version,
    finalizer: *mut Version,
    image: *mut Version,
}

/// Where each function of [`Api`] is in a runtime's tables.
pub struct Tables([Option<*mut usize>; FUNCTIONS]);

impl Tables {
    /// Finds the functions, unless the tables are of a layout that we do not know.
    ///
    /// # Safety
    /// `root` must be the `HsaApiTable` that the runtime passed to `OnLoad`, and outlive the result.
    pub unsafe fn new(root: *mut c_void) -> Result<Self, String> {
        // SAFETY: every release's root table begins like `Root`, and its tables with a `Version`.
        let (root, core, amd) = unsafe {
            let root = &*root.cast::<Root>();
            (root, *root.core, *root.amd)
        };
        let length = |table: Version| (table.bytes as usize).saturating_sub(size_of::<Version>()) / WORD;
        let is_known = |table: Version, least| (1..=2).contains(&table.major) && length(table) >= least;
        if !is_known(core, CORE_FUNCTIONS) || !is_known(amd, 48) {
            let (core, amd) = ((core.major, core.bytes), (amd.major, amd.bytes));
            return Err(format!("its tables' versions and sizes, {core:?} and {amd:?}, are unknown to this release"));
        }
        let entry = |table: *mut Version, index| table.wrapping_add(1).cast::<usize>().wrapping_add(index);
        let is_present =
            |place: &usize| !INSERTED.iter().any(|(since, places)| length(amd) < *since && places.contains(place));
        let mut slots = [None; FUNCTIONS];
        (0..CORE_FUNCTIONS).for_each(|place| slots[place] = Some(entry(root.core, place)));
        for (index, place) in (CORE_FUNCTIONS..FUNCTIONS).filter(is_present).take(length(amd)).enumerate() {
            slots[place] = Some(entry(root.amd, index));
        }
        Ok(Self(slots))
    }

    pub fn read(&self) -> Api {
        extern "C" fn missing() -> hsa_status_t {
            HSA_STATUS_ERROR
        }
        // SAFETY: each slot is inside a table.
        let found = |slot: Option<*mut usize>| slot.map(|slot| unsafe { *slot }).filter(|&address| address != 0);
        let functions = self.0.map(|slot| found(slot).unwrap_or(missing as extern "C" fn() -> _ as usize));
        // SAFETY: `Api` is this many function pointers, none of them null. In the C calling convention a
        // function may ignore its arguments, so `missing` can stand for any.
        unsafe { std::mem::transmute::<[usize; FUNCTIONS], Api>(functions) }
    }

    /// Installs `api`'s functions, leaving out those that the runtime lacks.
    pub fn write(&self, api: &Api) {
        // SAFETY: `Api` is this many words.
        let functions = unsafe { std::mem::transmute::<Api, [usize; FUNCTIONS]>(*api) };
        for (slot, function) in self.0.iter().zip(functions) {
            // SAFETY: each slot is inside a table, which the runtime lets tools write.
            if let Some(slot) = slot.map(|slot| unsafe { &mut *slot }).filter(|slot| **slot != 0) {
                *slot = function;
            }
        }
    }
}

/// The entries of the image extension's table, which has only grown at its end.
///
/// # Safety
/// `root` must be the `HsaApiTable` that the runtime passed to `OnLoad`, and outlive the result.
pub unsafe fn image_table<'a>(root: *mut c_void) -> &'a mut [usize] {
    // SAFETY: the table is null, or begins with a `Version` that gives its size.
    unsafe {
        let table = (*root.cast::<Root>()).image;
        let Some(version) = table.as_ref() else { return &mut [] };
        let length = (version.bytes as usize).saturating_sub(size_of::<Version>()) / WORD;
        std::slice::from_raw_parts_mut(table.add(1).cast(), length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `Api` holds, given an AMD table whose entries are their own byte offsets.
    fn offsets(major: u64, functions: usize) -> Result<Api, String> {
        let table = |major: u64, functions: usize| {
            let header = [(major | (16 + 8 * functions as u64) << 32) as usize, 0];
            header.into_iter().chain((0..functions).map(|index| 16 + 8 * index)).collect::<Vec<_>>()
        };
        let (mut core, mut amd) = (table(major, 125), table(major, functions));
        let mut root = [0, 0, core.as_mut_ptr() as usize, amd.as_mut_ptr() as usize, 0, 0];
        // SAFETY: the arrays have the tables' layout.
        unsafe { Tables::new(root.as_mut_ptr().cast()) }.map(|tables| tables.read())
    }

    #[test]
    fn each_release_has_its_functions_where_its_header_puts_them() {
        // ROCm 5.2, 5.5, 5.7, 6.0 and 7.2.
        let expected = [(1, 48, 296, 392), (1, 51, 296, 416), (1, 55, 312, 432), (2, 67, 312, 432), (2, 76, 312, 432)];
        for (major, functions, intercept_create, cu_get_mask) in expected {
            let api = offsets(major, functions).unwrap();
            assert_eq!(api.hsa_amd_queue_intercept_create as usize, intercept_create);
            assert_eq!(api.hsa_amd_queue_cu_get_mask as usize, cu_get_mask);
            // SAFETY: these tables end before this function, so it is `missing`.
            let status = unsafe { (api.hsa_amd_queue_create)(hsa_agent_t::default(), std::ptr::null_mut(), 0) };
            assert_eq!(status, HSA_STATUS_ERROR);
        }
        assert_eq!(offsets(2, 120).unwrap().hsa_amd_queue_create as usize, 16 + 8 * 86);
    }

    #[test]
    fn unknown_layouts_are_refused() {
        assert!(offsets(3, 90).is_err() && offsets(1, 40).is_err());
    }
}
