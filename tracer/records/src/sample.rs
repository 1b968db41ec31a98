//! What `--sample` adds. The launches of each kernel under each label are numbered, and some of them are timed.

use crate::TextId;

const WEIGHT_BITS: u32 = 24;

open_enum! {
    /// A timed dispatch's place among the launches of its kernel and label.
    Pick: u64 {
        /// No sample left out any launch of its kernel.
        NONE = 0,
    }
}

impl Pick {
    /// Launches fit in 40 bits, as dispatch ids do.
    pub fn new(launch: u64, weight: u32) -> Self {
        Self(launch << WEIGHT_BITS | u64::from(weight))
    }

    /// How many came before it, timed or not.
    pub fn launch(self) -> u64 {
        self.0 >> WEIGHT_BITS
    }

    /// How many launches it was chosen from.
    pub fn weight(self) -> u32 {
        (self.0 as u32 & ((1 << WEIGHT_BITS) - 1)).max(1)
    }
}

fixed! {
    /// How often a kernel was launched under a label, timed or not. The collector writes these just before the `End`.
    pub struct Launches {
        pub kernel: u32,
        pub label: TextId,
        pub count: u64,
    }
}
