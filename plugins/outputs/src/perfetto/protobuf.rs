//! The fields of Perfetto's schema that we write.
//!
//! Encoded fields can be joined in any order, so what repeats is encoded once and copied. The test crate
//! `rocprof-perfetto-schema` reads our traces with Google's own schema.

pub use crate::protobuf::Message;

pub mod trace {
    pub const PACKET: u32 = 1;
}

pub mod packet {
    pub const CHROME_EVENTS: u32 = 5;
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE_ID: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const INTERNED_DATA: u32 = 12;
    pub const SEQUENCE_FLAGS: u32 = 13;
    pub const TRACK_DESCRIPTOR: u32 = 60;

    pub const FLAG_STATE_CLEARED: u64 = 1;
    pub const FLAG_NEEDS_STATE: u64 = 2;
}

pub mod metadata {
    /// In `ChromeEventBundle`.
    pub const ENTRY: u32 = 2;
    pub const NAME: u32 = 1;
    pub const STRING_VALUE: u32 = 2;
}

pub mod track {
    pub const UUID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const PARENT_UUID: u32 = 5;
    pub const COUNTER: u32 = 8;
}

pub mod process {
    pub const PID: u32 = 1;
    pub const CMDLINE: u32 = 2;
    pub const NAME: u32 = 6;
    pub const LABELS: u32 = 8;
}

pub mod event {
    pub const CATEGORY_IIDS: u32 = 3;
    pub const ANNOTATIONS: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_IID: u32 = 10;
    pub const TRACK_UUID: u32 = 11;
    pub const NAME: u32 = 23;
    pub const DOUBLE_COUNTER_VALUE: u32 = 44;
    pub const FLOW_IDS: u32 = 47;

    pub const TYPE_SLICE_BEGIN: u64 = 1;
    pub const TYPE_SLICE_END: u64 = 2;
    pub const TYPE_INSTANT: u64 = 3;
    pub const TYPE_COUNTER: u64 = 4;
}

pub mod annotation {
    pub const NAME_IID: u32 = 1;
    pub const UINT_VALUE: u32 = 3;
    pub const INT_VALUE: u32 = 4;
    pub const DOUBLE_VALUE: u32 = 5;
    pub const STRING_VALUE: u32 = 6;
    pub const STRING_VALUE_IID: u32 = 17;
}

pub mod interned {
    pub const CATEGORIES: u32 = 1;
    pub const EVENT_NAMES: u32 = 2;
    pub const ANNOTATION_NAMES: u32 = 3;
    pub const ANNOTATION_STRINGS: u32 = 29;

    pub const IID: u32 = 1;
    pub const TEXT: u32 = 2;
}
