//! Carries records from a process to its collector through shared memory.
//!
//! Each process has one [`Segment`]: a [`Ring`] of records and a few counts. It is a sealed memfd, so it has
//! no name, takes no room in `/dev/shm` and cannot be left behind. The process passes it to the collector
//! over a Unix socket, whose closing then tells each side that the other is gone.

#[cfg(not(loom))]
mod link;
mod prefetch;
mod ring;
#[cfg(not(loom))]
mod segment;
#[cfg(not(loom))]
mod switch;
#[cfg(not(loom))]
mod tallies;

#[cfg(not(loom))]
pub use link::{ADDRESS_VARIABLE, Link, Listener, Offer};
pub use prefetch::prefetch;
pub use ring::{Claim, Cursors, Damaged, Ring, Slot};
#[cfg(not(loom))]
pub use segment::{Counts, Segment};
#[cfg(not(loom))]
pub use switch::Switch;
#[cfg(not(loom))]
pub use tallies::{Tallies, Tally};

#[cfg(loom)]
use loom::sync::atomic::AtomicU64;
#[cfg(not(loom))]
use std::sync::atomic::AtomicU64;
