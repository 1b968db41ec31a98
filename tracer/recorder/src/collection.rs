//! Sees to it that a collector reads this process's ring: the command's if this host has one, else one of our own.
//! If that dies, one successor goes on with its capture.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rocprof_settings::Settings;
use rocprof_transport::{ADDRESS_VARIABLE, Counts, Link};

use crate::{guest, own_collector};

/// How long an exit waits for the files, when no command does.
const EXIT_PATIENCE: Duration = Duration::from_secs(30);

pub struct Collection {
    segment: Kept<OwnedFd>,
    first: Kept<Link>,
    successor: OnceLock<Option<Kept<Link>>>,
}

/// A descriptor of ours. The program may close it, and open a file of its own under the same number.
struct Kept<T> {
    descriptor: T,
    inode: Option<u64>,
}

impl<T: AsFd> Kept<T> {
    fn new(descriptor: T) -> Self {
        Self { inode: inode(&descriptor), descriptor }
    }

    fn get(&self) -> Option<&T> {
        Some(&self.descriptor).filter(|descriptor| inode(descriptor) == self.inode)
    }
}

fn inode(descriptor: impl AsFd) -> Option<u64> {
    Some(rustix::fs::fstat(descriptor).ok()?.st_ino)
}

/// A connection to the command's collector, if this host has one.
pub fn call_command() -> Option<Link> {
    Link::connect(&std::env::var(ADDRESS_VARIABLE).ok()?).ok()
}

impl Collection {
    pub fn start(segment: OwnedFd, counts: &Counts, settings: &Settings) -> io::Result<Self> {
        let offered = call_command().and_then(|link| link.offer(segment.as_fd()).ok());
        let first = offered.map_or_else(|| own_collector::start(segment.as_fd(), counts, settings), Ok)?;
        Ok(Self { segment: Kept::new(segment), first: Kept::new(first), successor: OnceLock::new() })
    }

    /// The body of a thread that sleeps for as long as the collector lives.
    pub fn watch(&self, counts: &Counts, settings: &Settings) {
        self.first.descriptor.wait_until_closed();
        self.successor(counts, settings).map(Link::wait_until_closed);
    }

    /// Marks a normal exit. If no command will wait for the files, this does.
    pub fn finish(&self, counts: &Counts, settings: &Settings) {
        counts.exited.store(1, SeqCst);
        let is_closed = |link: Option<&Link>| link.is_some_and(|link| link.is_closed_within(Duration::ZERO));
        let deadline = Instant::now() + EXIT_PATIENCE;
        while counts.is_collected.load(SeqCst) == 0 {
            // The watching thread may not have woken yet, if the collector has only just died.
            let has_died = is_closed(self.first.get()) || self.successor.get().is_some();
            let has_none = has_died && self.successor(counts, settings).is_none_or(|link| is_closed(Some(link)));
            if has_none || counts.is_alone.load(SeqCst) == 0 {
                return;
            } else if Instant::now() > deadline {
                return guest::warn("the outputs are still being written, 30 s after the exit");
            }
            std::thread::sleep(Duration::from_micros(500));
        }
    }

    /// What a forked child must close.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let links = [Some(&self.first), self.successor.get().and_then(Option::as_ref)];
        links.into_iter().flatten().filter_map(Kept::get).map(Link::as_fd).chain(self.segment.get().map(OwnedFd::as_fd))
    }

    fn successor(&self, counts: &Counts, settings: &Settings) -> Option<&Link> {
        let start = || {
            (counts.is_collected.load(SeqCst) == 0).then_some(())?;
            let segment = self.segment.get().ok_or_else(|| io::Error::other("the program closed our descriptors"));
            let started = segment.and_then(|segment| own_collector::start(segment.as_fd(), counts, settings));
            let warn = |error| guest::warn(&format!("the collector died, and the trace stops there: {error}"));
            started.map(Kept::new).map_err(warn).ok()
        };
        self.successor.get_or_init(start).as_ref().map(|link| &link.descriptor)
    }
}
