//! `ioctl` and `mmap` on the driver's descriptors.

use super::fail;
use crate::driver::{Driver, Mapping};
use libc::{c_int, c_long, c_ulong, c_void, off_t, size_t};

/// C declares the last argument as variadic, which Linux passes like a fixed one.
#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(descriptor: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let (number, kind, bytes) = (request as u8, (request >> 8) as u8, (request >> 16 & 0x3fff) as usize);
    // The console's requests are of kind `K` too, but state no size.
    if let Some(driver) = Driver::current().filter(|_| kind == b'K' && bytes != 0 && !argument.is_null()) {
        // SAFETY: the request states the size of its argument, and the addresses in it are the caller's promise.
        let result = unsafe { driver.ioctl(number, std::slice::from_raw_parts_mut(argument.cast(), bytes)) };
        return result.map_or_else(|error| fail(error, -1), |()| 0);
    }
    // SAFETY: the caller's own call.
    unsafe { next!(ioctl: unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int)(descriptor, request, argument) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    address: *mut c_void,
    bytes: size_t,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: off_t,
) -> *mut c_void {
    // A system call rather than the next `mmap`: allocators call this before `dlsym` can run.
    let map = |protection: c_int, flags: c_int, descriptor: c_int, offset: off_t| {
        let [protection, flags, descriptor] = [protection, flags, descriptor].map(c_long::from);
        // SAFETY: the caller chose the address range.
        unsafe { libc::syscall(libc::SYS_mmap, address, bytes, protection, flags, descriptor, offset) as *mut c_void }
    };
    let Some((driver, mapping)) = Driver::current().zip(Mapping::at_offset(offset as u64)) else {
        return map(protection, flags, descriptor, offset);
    };
    // The device is a thread of this process, so it needs access even where the CPU asks for none.
    let flags = flags & libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    let mapped = map(libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
    if mapped == libc::MAP_FAILED {
        return mapped;
    }
    // SAFETY: the pages have just been mapped, and nothing else knows of them yet.
    unsafe { driver.mapped(mapping, mapped.cast(), bytes) }
        .map_or_else(|error| fail(error, libc::MAP_FAILED), |()| mapped)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    address: *mut c_void,
    bytes: size_t,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: off_t,
) -> *mut c_void {
    // SAFETY: the same call on a 64-bit system.
    unsafe { mmap(address, bytes, protection, flags, descriptor, offset) }
}
