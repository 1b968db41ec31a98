//! What HIP hands to a tool: a call's arguments, and its report of a finished operation.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::ptr::NonNull;

use rocprof_records::{Direction, OperationKind};

/// The `args` of a call's `hip_api_data_t`, as in `hip_prof_str.h`, read as 64-bit words. There, a pointer argument is
/// followed by room for what it points to. The places that we use are the same in HIP 5.2 and 7.2.
#[derive(Clone, Copy)]
pub struct Arguments(*const u64);

/// Where a function's arguments give a size, in words.
#[derive(Clone, Copy)]
pub enum Size {
    /// Width, height and depth, or the first few of them.
    Bytes(&'static [usize]),
    /// Word 2 counts items of so many bytes.
    Items(u64),
    /// Extents in elements, whose `hipChannelFormatDesc` word 2 points to.
    Elements(&'static [usize]),
    /// Word 2 points to this many extents, then a `hipArray_Format` and a number of channels.
    Descriptor(usize),
}

/// The program's variable in which a call is about to return a handle.
///
impl Arguments {
    /// # Safety
    /// `data` must be the `hip_api_data_t` of a call in progress. The result may be used only until that call returns,
    /// and only with places that were looked up under the name of its function.
    pub unsafe fn of(data: *const u64) -> Self {
        // The arguments follow the correlation id and the phase.
        Self(data.wrapping_add(2))
    }

    pub fn word(self, index: usize) -> u64 {
        // SAFETY: the function has such an argument, as `of` demands.
        unsafe { self.0.add(index).read() }
    }

    /// The address so many bytes into them.
    pub(super) fn place(self, offset: usize) -> *const u8 {
        self.0.cast::<u8>().wrapping_add(offset)
    }

    /// What the argument at `index` points to, unless it is null.
    pub fn pointee<T: Copy>(self, index: usize) -> Option<T> {
        // SAFETY: the function declares such a pointer, as `of` demands, and HIP follows it too.
        NonNull::new(self.word(index) as *mut T).map(|address| unsafe { address.read_unaligned() })
    }

    #[inline]
    pub fn bytes(self, size: Size) -> u64 {
        let product = |words: &[usize]| volume(words.iter().map(|&word| self.word(word)));
        let (items, item_bytes) = match size {
            Size::Bytes(extents) => (product(extents), 1),
            Size::Items(bytes) => (self.word(2), bytes),
            Size::Elements(extents) => {
                let channel_bits: [u32; 4] = self.pointee(2).unwrap_or_default();
                (product(extents), channel_bits.into_iter().map(u64::from).sum::<u64>() / 8)
            }
            Size::Descriptor(2) => array_size(&self.pointee::<[u64; 3]>(2).unwrap_or_default()),
            Size::Descriptor(_) => array_size(&self.pointee::<[u64; 4]>(2).unwrap_or_default()),
        };
        items.saturating_mul(item_bytes)
    }
}

/// Width times height times depth, where HIP takes a height or depth of 0 for 1.
fn volume(mut extents: impl Iterator<Item = u64>) -> u64 {
    let width = extents.next().unwrap_or(0);
    extents.fold(width, |volume, extent| volume.saturating_mul(extent.max(1)))
}

/// An array's elements and the bytes in each. The descriptor's last word holds its `hipArray_Format` and channels.
fn array_size(descriptor: &[u64]) -> (u64, u64) {
    let [extents @ .., last] = descriptor else { return (0, 0) };
    let channel_bytes = match *last as u32 {
        0x01 | 0x08 => 1,
        0x02 | 0x09 | 0x10 => 2,
        _ => 4,
    };
    (volume(extents.iter().copied()), channel_bytes * (last >> 32))
}

/// `activity_record_t`. Only HIP makes these.
#[repr(C)]
pub struct Report {
    domain: u32,
    /// An OpenCL command type.
    pub command: u32,
    operation: u32,
    /// The id that HIP carries from a call to its reports.
    pub ticket: u64,
    pub start: u64,
    pub end: u64,
    pub device: u32,
    pub queue: u64,
    bytes_or_kernel_name: u64,
}

impl Report {
    /// By the `CL_COMMAND_` values of `cl.h`.
    pub fn kind(&self) -> (OperationKind, Direction) {
        match self.command {
            // A kernel, or one of a graph.
            0x11F0 | 0x11F1 => (OperationKind::KERNEL, Direction::UNKNOWN),
            // Each of these comes for buffers, images and rectangles.
            0x11F3 | 0x11F6 | 0x1201 => (OperationKind::COPY, Direction::DEVICE_TO_HOST),
            0x11F4 | 0x11F7 | 0x1202 => (OperationKind::COPY, Direction::HOST_TO_DEVICE),
            0x11F5 | 0x11F8..=0x11FA | 0x1203 => (OperationKind::COPY, Direction::DEVICE_TO_DEVICE),
            0x1207 | 0x1208 => (OperationKind::FILL, Direction::UNKNOWN),
            _ => (OperationKind::OTHER, Direction::UNKNOWN),
        }
    }

    /// Of a copy or fill, or 0.
    pub fn bytes(&self) -> u64 {
        self.bytes_or_kernel_name
    }

    /// A kernel's symbol, without `.kd`. HIP 5.2 gives none.
    pub fn kernel(&self) -> Option<&str> {
        // SAFETY: a kernel's report holds null or its name.
        (self.kind().0 == OperationKind::KERNEL).then(|| unsafe { text(self.bytes_or_kernel_name as *const c_char) })?
    }
}

/// # Safety
/// `text` must be null, or a C string that outlives the result.
pub(super) unsafe fn text<'a>(text: *const c_char) -> Option<&'a str> {
    // SAFETY: passed on from the caller.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?.to_str().ok()
}
