//! The libdrm calls with which the runtime maps a buffer at addresses of its choice.

use super::drm::gpu_of;
use crate::driver::sharing::Label;
use crate::driver::{Driver, Mapping, buffers};
use crate::model::Gpu;
use libc::{c_int, c_ulong};
use rustix::io::{Errno, Result};
use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const GEM_MMAP: c_ulong = 1;
const OPERATION_MAP: u32 = 1;
const OPERATION_UNMAP: u32 = 2;
const PAGE_WRITEABLE: u64 = 1 << 2;

#[derive(Clone)]
struct Import {
    buffer: u64,
    bytes: u64,
    gpu: Gpu,
    /// For memory that processes share. The buffer is then the import's own.
    file: Option<Arc<OwnedFd>>,
}

/// By the number that the runtime knows each by.
static IMPORTS: Mutex<BTreeMap<u32, Import>> = Mutex::new(BTreeMap::new());

fn imports() -> MutexGuard<'static, BTreeMap<u32, Import>> {
    IMPORTS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn imported(number: u32) -> Result<Import> {
    imports().get(&number).cloned().ok_or(Errno::INVAL)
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
        let (file, gpu) = unsafe { (BorrowedFd::borrow_raw(descriptor), gpu_of(device)?) };
        let ((buffer, bytes), file) = match Label::read(file) {
            Ok(label) => {
                let kept = Arc::new(rustix::io::fcntl_dupfd_cloexec(file, 0)?);
                // SAFETY: no address is given.
                ((unsafe { driver.attach(file, 0) }?, label.bytes), Some(kept))
            }
            Err(_) => (driver.import(file)?, None),
        };
        let mut imports = imports();
        let number = imports.last_key_value().map_or(1, |(last, _)| last + 1);
        imports.insert(number, Import { buffer, bytes, gpu, file });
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
    let import = imports().remove(&(object as u32));
    status(|driver| match import.ok_or(Errno::INVAL)? {
        Import { buffer, file: Some(_), .. } => driver.free(buffer),
        _ => Ok(()),
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_va_op(object: usize, offset: u64, bytes: u64, at: u64, flags: u64, operation: u32) -> c_int {
    status(|driver| {
        let (Import { buffer, gpu, file, .. }, end) =
            (imported(object as u32)?, at.checked_add(bytes).ok_or(Errno::INVAL)?);
        let writable = flags & PAGE_WRITEABLE != 0 || file.is_some();
        match operation {
            OPERATION_MAP => driver.map_buffer(buffer, offset, at..end, gpu, writable),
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
        unsafe { data.write_unaligned(Mapping::Buffer(imported(data.read_unaligned() as u32)?.buffer).offset()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_cpu_map(object: usize, address: &mut u64) -> c_int {
    status(|driver| {
        let Import { buffer, bytes, .. } = imported(object as u32)?;
        *address = buffers::create(bytes)?;
        // SAFETY: the pages have just been made, to be replaced.
        unsafe { driver.alias_buffer(buffer, *address, bytes) }
    })
}

/// The result is an `amdgpu_bo_info`: the size, three words that say where the memory is, and the metadata.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_query_info(object: usize, info: &mut [u64; 39]) -> c_int {
    status(|_| {
        let label = Label::read(imported(object as u32)?.file.ok_or(Errno::NOTSUP)?.as_fd())?;
        info[..4].copy_from_slice(&[label.bytes, 0, 0, 0]);
        info[4..].copy_from_slice(&label.metadata);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_set_metadata(object: usize, metadata: &[u64; 35]) -> c_int {
    status(|_| {
        let file = imported(object as u32)?.file.ok_or(Errno::NOTSUP)?;
        Label { metadata: *metadata, ..Label::read(file.as_fd())? }.write(file.as_fd())
    })
}
