//! Where a function's parameters, taken as 8-byte words, hold its stream and its size.

#[derive(Clone, Copy)]
pub struct Places {
    pub stream: Stream,
    /// The words whose product, times `unit`, is the size in bytes.
    pub size: &'static [usize],
    pub unit: u64,
}

#[derive(Clone, Copy)]
pub enum Stream {
    None,
    /// The function implies the null stream.
    Null,
    At(usize),
    /// At this place in the launch configuration that the first parameter points to.
    InConfig(usize),
}
