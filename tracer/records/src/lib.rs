//! The records that back ends produce and the collector reads.
