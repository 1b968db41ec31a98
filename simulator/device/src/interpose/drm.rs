//! The few libdrm calls that the runtime makes. A device handle is its descriptor.

use super::{fail, files};
use crate::clock::NOMINAL_HZ;
use crate::driver::topology::RENDER_DEVICE;
use crate::model::Gpu;
use crate::settings::Settings;
use libc::{c_char, c_int};
use std::os::fd::{BorrowedFd, IntoRawFd};

const FAMILY_AI: u32 = 141;

/// The start of `amdgpu_gpu_info`.
#[repr(C)]
#[derive(Default)]
struct GpuInfo {
    asic_id: u32,
    revisions: [u32; 2],
    family_id: u32,
    ids_flags: u64,
    max_engine_khz: u64,
    max_memory_khz: u64,
    shader_engines: u32,
    arrays_per_engine: u32,
    quad_shader_pipes: [u32; 3],
    graphics_contexts: u32,
    render_pipes: u32,
    enabled_render_pipes: u32,
    counter_khz: u32,
}

/// A render node's one byte of contents is its GPU's index.
///
/// # Safety
/// `handle` comes from `amdgpu_device_initialize`, and is still open.
pub unsafe fn gpu_of(handle: isize) -> rustix::io::Result<Gpu> {
    let mut index = [0];
    // SAFETY: the caller's promise.
    rustix::io::pread(unsafe { BorrowedFd::borrow_raw(handle as c_int) }, &mut index, 0)?;
    Ok(Gpu(index[0].into()))
}

#[unsafe(no_mangle)]
extern "C" fn drmOpenRender(minor: c_int) -> c_int {
    match files::open_simulated(&format!("{RENDER_DEVICE}{minor}")) {
        Ok(descriptor) => descriptor.into_raw_fd(),
        Err(error) => fail(error, -error.raw_os_error()),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_device_initialize(
    descriptor: c_int,
    major: &mut u32,
    minor: &mut u32,
    handle: &mut isize,
) -> c_int {
    // SAFETY: duplicates the caller's descriptor, which it may then close.
    let duplicate = unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3) };
    (*major, *minor, *handle) = (3, 57, duplicate as isize);
    duplicate.min(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_device_deinitialize(handle: isize) -> c_int {
    // SAFETY: the handle owns this descriptor.
    unsafe { libc::close(handle as c_int) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(handle: isize) -> c_int {
    handle as c_int
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_handle: isize) -> *const c_char {
    Settings::get().map_or(std::ptr::null(), |settings| settings.model.marketing_name.as_ptr())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_query_gpu_info(_handle: isize, into: *mut GpuInfo) -> c_int {
    let Some(Settings { model, .. }) = Settings::get() else { return -libc::ENODEV };
    let info = GpuInfo {
        asic_id: model.device_id,
        family_id: FAMILY_AI,
        max_engine_khz: u64::from(model.clock_mhz) * 1000,
        shader_engines: model.engines_per_xcc,
        arrays_per_engine: 1,
        counter_khz: (NOMINAL_HZ / 1000) as u32,
        ..GpuInfo::default()
    };
    // SAFETY: the caller's structure starts with these fields.
    unsafe { into.write(info) };
    0
}
