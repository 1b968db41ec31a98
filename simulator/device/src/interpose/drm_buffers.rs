//! The libdrm calls with which the runtime maps a buffer at addresses of its choice.

use super::drm::gpu_of;
use crate::driver::{Driver, Mapping};
use crate::model::Gpu;
use libc::{c_int, c_ulong};
use rustix::io::{Errno, Result};
use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;
use std::sync::{Mutex, MutexGuard, PoisonError};

const GEM_MMAP: c_ulong = 1;
const OPERATION_MAP: u32 = 1;
const OPERATION_UNMAP: u32 = 2;
const PAGE_WRITEABLE: u64 = 1 << 2;

/// Each imported buffer and the GPU that it was imported on, by the number that the runtime knows it by.
static IMPORTS: Mutex<BTreeMap<u32, (u64, Gpu)>> = Mutex::new(BTreeMap::new());

fn imports() -> MutexGuard<'static, BTreeMap<u32, (u64, Gpu)>> {
    IMPORTS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn imported(number: u32) -> Result<(u64, Gpu)> {
    imports().get(&number).copied().ok_or(Errno::INVAL)
}

fn status(action: impl FnOnce(&Driver) -> Result<()>) -> c_int {
    Driver::current().ok_or(Errno::NODEV).and_then(action).map_or_else(|error| -error.raw_os_error(), |()| 0)
}

/// The result is the buffer object and its size.
#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_bo_import(device: isize, _kind: u32, descriptor: c_int, result: &mut [u64; 2]) -> c_int {
    status(|driver| {
        if descriptor < 0 {
            return Err(Errno::BADF);
        }
        // SAFETY: both are the caller's, and open during the call.
        let ((handle, bytes), gpu) = unsafe { (driver.import(BorrowedFd::borrow_raw(descriptor))?, gpu_of(device)?) };
        let mut imports = imports();
        let number = imports.last_key_value().map_or(1, |(last, _)| last + 1);
        imports.insert(number, (handle, gpu));
        *result = [number.into(), bytes];
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_export(object: usize, _kind: u32, gem_handle: &mut u32) -> c_int {
    *gem_handle = object as u32;
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_free(object: usize) -> c_int {
    imports().remove(&(object as u32)).map_or(-libc::EINVAL, |_| 0)
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_va_op(object: usize, offset: u64, bytes: u64, at: u64, flags: u64, operation: u32) -> c_int {
    status(|driver| {
        let ((handle, gpu), end) = (imported(object as u32)?, at.checked_add(bytes).ok_or(Errno::INVAL)?);
        match operation {
            OPERATION_MAP => driver.map_buffer(handle, offset, at..end, gpu, flags & PAGE_WRITEABLE != 0),
            OPERATION_UNMAP => driver.unmap_buffer(at, gpu),
            _ => Err(Errno::INVAL),
        }
    })
}

/// `GEM_MMAP` turns the buffer's number into the offset at which to map it.
#[unsafe(no_mangle)]
unsafe extern "C" fn drmCommandWriteRead(_device: c_int, command: c_ulong, data: *mut u64, bytes: c_ulong) -> c_int {
    status(|_| {
        if command != GEM_MMAP || bytes != 8 {
            return Err(Errno::INVAL);
        }
        // SAFETY: the caller passes eight bytes.
        unsafe { data.write_unaligned(Mapping::Buffer(imported(data.read_unaligned() as u32)?.0).offset()) };
        Ok(())
    })
}

/// Only sharing between processes needs these, and libdrm's own would crash on our objects.
macro_rules! unsupported {
    ($($name:ident),+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> c_int {
            -libc::ENOTSUP
        }
    )+};
}

unsupported!(amdgpu_bo_cpu_map, amdgpu_bo_query_info, amdgpu_bo_set_metadata);
