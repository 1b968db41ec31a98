//! The records that back ends produce and the collector reads. They are defined here once, and travel
//! unchanged through shared memory and into captures.
//!
//! A process's stream starts with [`Process`] and ends with [`End`]. Names travel once, as [`Text`], and
//! are then referred to by id. All times are nanoseconds of `CLOCK_BOOTTIME`.
//!
//! Captures must stay readable, so a kind's number is never reused and fields are only added at the end
//! of a record: a reader fills missing fields with zeros and ignores kinds that it does not know.

/// Declares a named integer with known values. Unlike an enum, it can hold what a newer writer stored.
macro_rules! open_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$value_doc:meta])* $value:ident = $number:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        impl $name {
            $($(#[$value_doc])* pub const $value: Self = Self($number);)*
        }
    };
}

/// Declares a set of flags.
macro_rules! flags {
    ($(#[$doc:meta])* $name:ident $values:tt) => {
        open_enum!($(#[$doc])* $name $values);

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

mod dispatch;
mod frame;
mod graph;
mod memory;
mod process;
mod timeline;

pub use dispatch::*;
pub use frame::{Body, Frame, Header, MAX_TAIL_BYTES, frames};
pub use graph::*;
pub use memory::*;
pub use process::*;
pub use timeline::*;

/// Declares every kind of record: its number, its fixed part and whether bytes follow it.
macro_rules! records {
    (plain { $($plain_kind:literal => $plain:ident,)* } tailed { $($tailed_kind:literal => $tailed:ident,)* }) => {
        /// A decoded record. Each fixed part's description says what its trailing bytes hold.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Record<'a> {
            $($plain($plain),)*
            $($tailed($tailed, &'a [u8]),)*
        }

        $(impl Body for $plain { const KIND: u16 = $plain_kind; })*
        $(impl Body for $tailed { const KIND: u16 = $tailed_kind; })*

        impl<'a> Frame<'a> {
            /// The record in this frame, or `None` for a kind from a newer release.
            #[inline]
            pub fn decode(self) -> Option<Record<'a>> {
                match self.header().kind() {
                    $($plain_kind => Some(Record::$plain(self.body())),)*
                    $($tailed_kind => Some(Record::$tailed(self.body(), self.tail())),)*
                    _ => None,
                }
            }
        }
    };
}

records! {
    plain {
        2 => End,
        5 => Runtime,
        6 => Gpu,
        7 => Queue,
        10 => Kernel,
        11 => Submitted,
        12 => Completed,
        20 => ApiCall,
        21 => Activity,
        32 => Acquired,
        33 => Released,
        40 => Graph,
        42 => GraphLaunch,
        43 => GraphLaunchEnd,
        44 => GraphNodeTime,
    }
    tailed {
        1 => Process,
        3 => Text,
        4 => Warning,
        13 => CounterLayout,
        14 => CounterValues,
        22 => Marker,
        30 => Module,
        31 => CallStack,
        41 => GraphNode,
    }
}
