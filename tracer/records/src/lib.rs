//! The records that back ends produce and the collector reads. They are defined here once, and travel
//! unchanged through shared memory and into captures.
//!
//! A process's stream starts with [`Process`] and ends with [`End`]. Records hold raw facts, which each output
//! spells in its own way. Names travel once, as [`Text`], and are then referred to by id.
//!
//! Captures must stay readable, so a kind's number is never reused and fields are only added at the end
//! of a record: a reader fills missing fields with zeros and ignores kinds that it does not know.

/// Declares a named integer with known values. Unlike an enum, it can hold what a newer writer stored.
macro_rules! open_enum {
    ($(#[$doc:meta])* $name:ident: $type:ty { $($(#[$value_doc:meta])* $value:ident = $number:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub $type);

        impl $name {
            $($(#[$value_doc])* pub const $value: Self = Self($number);)*
        }
    };
}

/// Declares a set of flags.
macro_rules! flags {
    ($(#[$doc:meta])* $name:ident: $type:ty { $($values:tt)* }) => {
        open_enum!($(#[$doc])* $name: $type { $($values)* });

        impl $name {
            /// Whether any of `flags` is set.
            pub fn has(self, flags: Self) -> bool {
                self.0 & flags.0 != 0
            }

            /// These flags, and `flags` too if `condition` holds.
            #[must_use]
            pub fn with(self, flags: Self, condition: bool) -> Self {
                if condition { Self(self.0 | flags.0) } else { self }
            }
        }

        impl std::ops::BitOr for $name {
            type Output = Self;

            fn bitor(self, flags: Self) -> Self {
                Self(self.0 | flags.0)
            }
        }
    };
}

/// Declares the fixed parts of records: plain data, a whole number of words long.
macro_rules! fixed {
    ($($(#[$doc:meta])* pub struct $name:ident $fields:tt)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C, align(8))]
        pub struct $name $fields
    )*};
}

mod collective;
mod dag;
mod frame;
mod graph;
mod host;
mod memory;
mod operation;
mod process;
mod record;
mod sample;
mod stack;

pub use collective::*;
pub use dag::Dag;
pub use frame::{Body, Frame, Header, MAX_TAIL_BYTES, frames};
pub use graph::*;
pub use host::*;
pub use memory::*;
pub use operation::*;
pub use process::*;
pub use record::Record;
pub use sample::*;
pub use stack::*;

/// The time on the clock that all records use: nanoseconds of `CLOCK_BOOTTIME`.
#[inline]
pub fn now() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
