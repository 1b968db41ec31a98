//! The memory that a process shares with its collector.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use crossbeam_utils::CachePadded;
use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{MemfdFlags, SealFlags};

use crate::{Cursors, Ring, Switch, Tallies};

/// Changes with the layout, so that a library and a collector of different releases refuse each other.
const MAGIC: u64 = u64::from_le_bytes(*b"rprsRNG4");

/// What the process counts instead of recording, and how far it and its collector are.
#[repr(C)]
pub struct Counts {
    pub filtered: AtomicU64,
    pub lost: AtomicU64,
    pub lost_events: AtomicU64,
    pub untraced_packets: AtomicU64,
    /// Launches that have no dispatch id yet, because the back end has not heard what they ran.
    pub awaited: AtomicU64,
    /// When the runtime began the oldest records that it keeps back until their work is over, or 0 if it has none.
    pub kept_back_since: AtomicU64,
    /// The collector copies that time here to have those records as they are. A late reader can tell if they came anyway.
    pub wanted_since: AtomicU64,
    /// Set when the process begins a normal exit.
    pub exited: AtomicU32,
    /// Set if no command waits for this process's files, so that its exit has to.
    pub is_alone: AtomicU32,
    /// Set by the collector once the files are complete.
    pub is_collected: AtomicU32,
}

#[repr(C)]
struct Shared {
    magic: AtomicU64,
    counts: Counts,
    capture_path: [AtomicU8; 4096],
    switch: Switch,
    cursors: Cursors,
    words: CachePadded<[AtomicU64; Segment::RING_WORDS]>,
    tallies: Tallies,
}

/// Its clones share one mapping.
#[derive(Clone)]
pub struct Segment {
    /// Where the mapping starts, kept here so that a dispatch need not follow a pointer for it.
    address: usize,
    _mapping: Arc<MmapRaw>,
}

impl Segment {
    /// 8 MiB: 75,000 dispatches, or 30 ms of the fastest graph launches, and several of the largest record.
    pub const RING_WORDS: usize = 1 << 20;

    /// A new segment, and the descriptor by which a collector can map it too.
    pub fn create() -> io::Result<(Self, OwnedFd)> {
        let file = rustix::fs::memfd_create("rocprof-rs", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        rustix::fs::fchmod(&file, rustix::fs::Mode::RUSR | rustix::fs::Mode::WUSR)?;
        // Past the file size limit the kernel would send the program SIGXFSZ.
        let limit = rustix::process::getrlimit(rustix::process::Resource::Fsize).current;
        if limit.is_some_and(|limit| limit < size_of::<Shared>() as u64) {
            return Err(io::Error::other("the file size limit (ulimit -f) is below 8 MiB"));
        }
        // Allocating now turns a lack of memory into this error, instead of SIGBUS at some later dispatch.
        rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, size_of::<Shared>() as u64)?;
        rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        let segment = Self::map(&file)?;
        segment.shared().magic.store(MAGIC, Relaxed);
        Ok((segment, file))
    }

    /// Maps a segment that a process sent.
    pub fn open(file: impl AsFd) -> io::Result<Self> {
        // An unsealed file could shrink under us, and reading it would then raise SIGBUS.
        let sealed = rustix::fs::fcntl_get_seals(&file)?.contains(SealFlags::SHRINK);
        let whole = rustix::fs::fstat(&file)?.st_size == size_of::<Shared>() as i64;
        let segment = (sealed && whole).then(|| Self::map(&file)).transpose()?;
        segment
            .filter(|segment| segment.shared().magic.load(Relaxed) == MAGIC)
            .ok_or_else(|| io::Error::other("its library is from another release of rocprof-rs"))
    }

    #[inline]
    pub fn ring(&self) -> Ring<'_> {
        Ring::new(&self.shared().cursors, &*self.shared().words)
    }

    #[inline]
    pub fn counts(&self) -> &Counts {
        &self.shared().counts
    }

    #[inline]
    pub fn tallies(&self) -> &Tallies {
        &self.shared().tallies
    }

    #[inline]
    pub fn switch(&self) -> &Switch {
        &self.shared().switch
    }

    /// Where the collector saves the records, so that another can go on there if it is killed.
    pub fn capture_path(&self) -> PathBuf {
        let bytes = self.shared().capture_path.iter().map(|byte| byte.load(Relaxed));
        OsString::from_vec(bytes.take_while(|&byte| byte != 0).collect()).into()
    }

    pub fn set_capture_path(&self, path: &Path) {
        let bytes = path.as_os_str().as_bytes().iter().chain(&[0]);
        self.shared().capture_path.iter().zip(bytes).for_each(|(place, &byte)| place.store(byte, Relaxed));
    }

    fn map(file: impl AsFd) -> io::Result<Self> {
        let mapping = MmapOptions::new().len(size_of::<Shared>()).populate().map_raw(file.as_fd().as_raw_fd())?;
        Ok(Self { address: mapping.as_ptr().expose_provenance(), _mapping: mapping.into() })
    }

    #[inline]
    fn shared(&self) -> &Shared {
        // SAFETY: the mapping is page-aligned, as long as `Shared` and cannot shrink. `Shared` is all atomics,
        // so any bytes are valid and the other process may write them at any time.
        unsafe { &*std::ptr::with_exposed_provenance(self.address) }
    }
}
