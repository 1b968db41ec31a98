//! The process's communicators, each with an id that all its ranks arrive at without talking to one another.

use std::collections::BTreeMap;
use std::sync::Mutex;

use rocprof_recorder::Recorder;
use rocprof_recorder::guest::lock;
use rocprof_records::Communicator;

/// By handle.
static KNOWN: Mutex<BTreeMap<u64, Known>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Default)]
pub struct Known {
    /// It has no ranks until they are known.
    pub record: Communicator,
    pub gpu_ordinal: Option<u32>,
    /// How many collectives it has begun.
    pub sequence: u64,
    /// How many times it has been split or shrunk.
    children: u64,
}

impl Known {
    pub fn new(record: Communicator) -> Self {
        Self { record, ..Self::default() }
    }
}

/// FNV-1a, cut to 48 bits: short enough to read, and exact in JSON. It is never 0.
pub fn id_from(words: &[u64]) -> u64 {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    let hash =
        bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    ((hash ^ hash >> 48) & ((1 << 47) - 1)) | 1 << 47
}

/// The id of the next communicator that is made from `parent`, by the ranks that give this colour.
pub fn id_of_child(parent: u64, colour: u64) -> u64 {
    change(parent, |it| {
        it.children += 1;
        if it.record.id == 0 { 0 } else { id_from(&[it.record.id, it.children, colour]) }
    })
}

pub fn add(handle: u64, record: Communicator) {
    lock(&KNOWN).insert(handle, Known::new(record));
}

/// The library may give a later one the same handle.
pub fn forget(handle: u64) {
    lock(&KNOWN).remove(&handle);
}

pub fn find(handle: u64) -> Option<Known> {
    lock(&KNOWN).get(&handle).copied()
}

/// Counts a collective. `ask` gives the rank, the number of ranks and the GPU, and is called only the first time.
pub fn enter(
    recorder: &Recorder,
    handle: u64,
    involves_all: bool,
    ask: impl FnOnce() -> Option<[u32; 3]>,
) -> Option<Known> {
    if find(handle).is_none_or(|known| known.gpu_ordinal.is_none()) {
        let [rank, ranks, gpu_ordinal] = ask()?;
        let (before, after) = change(handle, |it| {
            let before = it.record;
            (it.record.rank, it.record.ranks, it.gpu_ordinal) = (rank, ranks, Some(gpu_ordinal));
            (before, it.record)
        });
        if before != after {
            recorder.define(&after, &[]);
        }
        if after.id == 0 {
            recorder.warn("a communicator's creation was not seen, so its collectives cannot be matched across ranks");
        }
    }
    Some(change(handle, |it| {
        it.sequence += u64::from(involves_all);
        *it
    }))
}

fn change<T>(handle: u64, change: impl FnOnce(&mut Known) -> T) -> T {
    change(lock(&KNOWN).entry(handle).or_default())
}
