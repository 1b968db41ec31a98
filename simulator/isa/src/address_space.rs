//! A wave's view of memory: the device's mappings, its workgroup's LDS and its own scratch.
//! Every access to memory is checked and made here.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use bytemuck::Pod;

use crate::wave::{LANES, lanes_in};
use crate::{Access, Fault, Gpu, LDS_APERTURE, Mapping, SCRATCH_APERTURE};

pub type Addresses = [u64; LANES];

const REMEMBERED_MAPPINGS: usize = 16;

/// Addresses that can be reached by adding an offset.
#[derive(Clone, Copy)]
struct Window {
    start: u64,
    len: u64,
    host: *mut u8,
    /// In scratch memory, each lane has bytes of its own.
    lane_stride: usize,
}

impl Window {
    const EMPTY: Self = Self { start: 0, len: 0, host: std::ptr::null_mut(), lane_stride: 0 };

    #[inline(always)]
    fn pointer(&self, address: u64, bytes: usize, lane: usize) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.start);
        let fits = offset < (self.len + 1).saturating_sub(bytes as u64);
        fits.then(|| self.host.wrapping_add(offset as usize).wrapping_add(lane * self.lane_stride))
    }

    /// Never true of scratch memory.
    #[inline(always)]
    fn holds_all(&self, addresses: &Addresses, bytes: usize) -> bool {
        let last = self.len.wrapping_sub(bytes as u64);
        let signs = addresses
            .iter()
            .map(|address| address.wrapping_sub(self.start))
            .fold(0, |signs, offset| signs | offset | last.wrapping_sub(offset));
        self.lane_stride == 0 && signs >> 63 == 0
    }
}

/// Lets a value of up to eight bytes move in one instruction at any alignment, as other threads expect.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned<T: Copy>(T);

/// The mapping that the last instruction came from.
#[derive(Clone, Copy)]
pub struct CodeWindow<'a>(Window, PhantomData<&'a [u8]>);

impl CodeWindow<'_> {
    #[inline(always)]
    pub fn fetch(self, pc: u64) -> Option<u64> {
        // SAFETY: the window holds these bytes, and the device keeps it mapped for this turn.
        self.0.pointer(pc, 8, 0).map(|pointer| unsafe { pointer.cast::<u64>().read_unaligned() })
    }
}

/// The device's memory for the length of one turn.
pub struct DeviceMemory<'a> {
    pub gpu: &'a mut dyn Gpu,
    mappings: [Mapping; REMEMBERED_MAPPINGS],
    lookups: usize,
    code: Window,
}

impl<'a> DeviceMemory<'a> {
    pub fn new(gpu: &'a mut dyn Gpu) -> Self {
        let empty = Mapping { start: 0, len: 0, host: std::ptr::null_mut(), writable: false };
        Self { gpu, mappings: [empty; REMEMBERED_MAPPINGS], lookups: 0, code: Window::EMPTY }
    }

    fn mapping(&mut self, address: u64, access: Access) -> Result<Mapping, Fault> {
        let holds = |mapping: &Mapping| address.wrapping_sub(mapping.start) < mapping.len;
        let mapping = self.mappings.iter().copied().find(holds).or_else(|| {
            let mapping = self.gpu.mapping(address).filter(holds)?;
            self.mappings[self.lookups % REMEMBERED_MAPPINGS] = mapping;
            self.lookups += 1;
            Some(mapping)
        });
        let allowed = |mapping: &Mapping| mapping.writable || matches!(access, Access::Read | Access::Fetch);
        mapping.filter(allowed).ok_or(Fault::Memory { address, access })
    }

    /// A window that holds all `bytes` at `address`.
    #[inline(never)]
    fn window(&mut self, address: u64, bytes: usize, access: Access) -> Result<Window, Fault> {
        let Mapping { start, mut len, host, .. } = self.mapping(address, access)?;
        while address - start + bytes as u64 > len {
            let next = self.mapping(start + len, access)?;
            if next.host != host.wrapping_add(len as usize) || next.start != start + len {
                return Err(Fault::Memory { address: start + len, access });
            }
            len += next.len;
        }
        Ok(Window { start, len, host, lane_stride: 0 })
    }

    pub fn read_words(&mut self, address: u64, words: &mut [u32]) -> Result<(), Fault> {
        let window = self.window(address, size_of_val(words), Access::Read)?;
        let first = window.host.wrapping_add((address - window.start) as usize).cast::<Unaligned<u32>>();
        for (index, word) in words.iter_mut().enumerate() {
            // SAFETY: the window holds all the words, and the device keeps it mapped for this turn.
            *word = unsafe { first.add(index).read_volatile().0 };
        }
        Ok(())
    }

    /// The eight bytes at `pc`.
    #[inline(always)]
    pub fn fetch(&mut self, pc: u64) -> Result<u64, Fault> {
        self.code().fetch(pc).map_or_else(|| self.fetch_elsewhere(pc), Ok)
    }

    #[inline(always)]
    pub fn code(&self) -> CodeWindow<'_> {
        CodeWindow(self.code, PhantomData)
    }

    #[cold]
    fn fetch_elsewhere(&mut self, pc: u64) -> Result<u64, Fault> {
        self.code = self.window(pc, 4, Access::Fetch)?;
        let mut words = [0; 2];
        // The last instruction of a mapping may be four bytes long.
        self.read_words(pc, &mut words).or_else(|_| self.read_words(pc, &mut words[..1]))?;
        Ok(bytemuck::cast(words))
    }
}

pub struct AddressSpace<'a, 'gpu> {
    pub device: &'a mut DeviceMemory<'gpu>,
    pub lds: &'a mut [u8],
    /// An equal share for each lane.
    pub scratch: &'a mut [u8],
}

/// The active lanes of one access.
#[derive(Clone, Copy)]
pub struct Lanes<'a> {
    pub addresses: &'a Addresses,
    pub mask: u64,
    /// Whether the LDS and scratch apertures can be reached.
    pub apertures: bool,
}

pub fn is_in_aperture(address: u64) -> bool {
    address >> 32 == LDS_APERTURE >> 32 || address >> 32 == SCRATCH_APERTURE >> 32
}

impl AddressSpace<'_, '_> {
    /// A window that holds the access, or `None` past the end of LDS, where a GPU reads zero and drops writes.
    #[inline(never)]
    fn window(&mut self, address: u64, bytes: usize, access: Access, apertures: bool) -> Result<Option<Window>, Fault> {
        if !apertures || !is_in_aperture(address) {
            return self.device.window(address, bytes, access).map(Some);
        }
        let holds = |window: &Window| window.pointer(address, bytes, 0).is_some();
        if address < SCRATCH_APERTURE {
            let lds =
                Window { start: LDS_APERTURE, len: self.lds.len() as u64, host: self.lds.as_mut_ptr(), lane_stride: 0 };
            return Ok(Some(lds).filter(holds));
        }
        let lane_stride = self.scratch.len() / LANES;
        let scratch =
            Window { start: SCRATCH_APERTURE, len: lane_stride as u64, host: self.scratch.as_mut_ptr(), lane_stride };
        if holds(&scratch) { Ok(Some(scratch)) } else { Err(Fault::Memory { address, access }) }
    }

    /// Calls `visit` with each lane and a pointer that is valid for `bytes` and for `access`.
    #[inline(always)]
    fn each(
        &mut self,
        lanes: Lanes,
        bytes: usize,
        access: Access,
        mut visit: impl FnMut(usize, *mut u8),
    ) -> Result<(), Fault> {
        let mut left = lanes.mask;
        while let Some(first) = lanes_in(left).next() {
            let Some(window) = self.window(lanes.addresses[first], bytes, access, lanes.apertures)? else {
                left &= left - 1;
                continue;
            };
            // A whole wave in one window is the usual case, and one check of all lanes vectorises.
            if left == !0 && window.holds_all(lanes.addresses, bytes) {
                let origin = window.host.wrapping_sub(window.start as usize);
                for (lane, &address) in lanes.addresses.iter().enumerate() {
                    visit(lane, origin.wrapping_add(address as usize));
                }
                break;
            }
            while let Some(lane) = lanes_in(left).next() {
                let Some(pointer) = window.pointer(lanes.addresses[lane], bytes, lane) else { break };
                visit(lane, pointer);
                left &= left - 1;
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn load<T: Pod>(&mut self, lanes: Lanes, mut receive: impl FnMut(usize, T)) -> Result<(), Fault> {
        self.each(lanes, size_of::<T>(), Access::Read, |lane, pointer| {
            // SAFETY: `each` gives a pointer that is valid for a `T`, and any bits are one.
            receive(lane, unsafe { pointer.cast::<Unaligned<T>>().read_volatile().0 });
        })
    }

    #[inline(always)]
    pub fn store<T: Pod>(&mut self, lanes: Lanes, value: impl Fn(usize) -> T) -> Result<(), Fault> {
        self.each(lanes, size_of::<T>(), Access::Write, |lane, pointer| {
            // SAFETY: `each` gives a pointer that is valid for writing a `T`.
            unsafe { pointer.cast::<Unaligned<T>>().write_volatile(Unaligned(value(lane))) };
        })
    }

    /// Replaces four or eight bytes for each lane, atomically even for the host's threads.
    pub fn update(
        &mut self,
        lanes: Lanes,
        bytes: usize,
        new_value: impl Fn(usize, u64) -> u64,
        mut receive_old: impl FnMut(usize, u64),
    ) -> Result<(), Fault> {
        let mut misaligned = None;
        self.each(lanes, bytes, Access::Atomic, |lane, pointer| {
            if !pointer.addr().is_multiple_of(bytes) {
                misaligned = Some(lanes.addresses[lane]);
            } else if bytes == 4 {
                // SAFETY: the pointer is aligned, and `each` makes it valid for writing four bytes.
                let cell = unsafe { AtomicU32::from_ptr(pointer.cast()) };
                let (Ok(old) | Err(old)) =
                    cell.fetch_update(SeqCst, SeqCst, |old| Some(new_value(lane, old.into()) as u32));
                receive_old(lane, old.into());
            } else if bytes == 8 {
                // SAFETY: the pointer is aligned, and `each` makes it valid for writing eight bytes.
                let cell = unsafe { AtomicU64::from_ptr(pointer.cast()) };
                let (Ok(old) | Err(old)) = cell.fetch_update(SeqCst, SeqCst, |old| Some(new_value(lane, old)));
                receive_old(lane, old);
            }
        })?;
        misaligned.map_or(Ok(()), |address| Err(Fault::Memory { address, access: Access::Atomic }))
    }
}
