//! One process's counter values in one pass, read back from its capture.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io;
use std::path::Path;
use std::sync::Arc;

use rocprof_capture::Reader;
use rocprof_counters::Layout;
use rocprof_records::{FIRST_REPORTED_ID, Frame, Record, Submitted, frames};
use rocprof_run::ProcessInfo;

/// Dispatches of different passes are the same if they are the n-th with this description. Their ids would not do:
/// threads launch in a different order in each run.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct DispatchKey {
    kernel: Arc<str>,
    gpu: u32,
    grid: [u64; 3],
    workgroup: [u16; 3],
}

impl DispatchKey {
    pub fn of(submitted: &Submitted, process: &ProcessInfo) -> Self {
        let kernel = process.kernel(submitted.kernel).symbol.clone();
        Self { kernel, gpu: submitted.gpu, grid: submitted.grid, workgroup: submitted.workgroup }
    }
}

/// Reads only as far ahead as it must, so memory stays flat while the passes agree.
pub struct SavedPass {
    reader: Reader,
    pub process: ProcessInfo,
    pub layouts: BTreeMap<u32, Layout>,
    /// The ids of the dispatches that were read and not yet taken.
    untaken: HashMap<DispatchKey, VecDeque<u64>>,
    running: HashMap<u64, Vec<u64>>,
    finished: HashMap<u64, Vec<u64>>,
    dispatches: u64,
    taken: u64,
    lacked: u64,
}

impl SavedPass {
    /// Reads up to the first dispatch, which all layouts precede.
    pub fn open(path: &Path) -> io::Result<Self> {
        let (process, layouts, untaken, running, finished, dispatches, taken, lacked) = Default::default();
        let reader = Reader::open(path)?;
        let mut pass = Self { reader, process, layouts, untaken, running, finished, dispatches, taken, lacked };
        while pass.dispatches == 0 && pass.read_more()? {}
        Ok(pass)
    }

    /// The raw values of the next dispatch like this one; none if there is no such dispatch or it was not measured.
    pub fn take(&mut self, key: &DispatchKey) -> io::Result<Vec<u64>> {
        let id = loop {
            if let Some(id) = self.untaken.get_mut(key).and_then(VecDeque::pop_front) {
                break id;
            }
            if !self.read_more()? {
                self.lacked += 1;
                return Ok(Vec::new());
            }
        };
        self.taken += 1;
        while !self.finished.contains_key(&id) && self.read_more()? {}
        Ok(self.finished.remove(&id).unwrap_or_default())
    }

    /// How many dispatches it lacked, and how many it has that nobody took.
    pub fn differences(mut self) -> io::Result<(u64, u64)> {
        while self.read_more()? {
            self.untaken.clear();
            self.finished.clear();
        }
        Ok((self.lacked, self.dispatches - self.taken))
    }

    fn read_more(&mut self) -> io::Result<bool> {
        let Some(block) = self.reader.next_records()? else { return Ok(false) };
        for record in frames(block).filter_map(Frame::decode) {
            self.process.learn(&record);
            match record {
                Record::CounterLayout(layout, json) => {
                    self.layouts.insert(layout.gpu, Layout::from_json(json).map_err(io::Error::other)?);
                }
                Record::Submitted(submitted) if submitted.is_dispatch() => {
                    self.dispatches += 1;
                    self.untaken.entry(DispatchKey::of(&submitted, &self.process)).or_default().push_back(submitted.id);
                }
                Record::CounterValues(values, bytes) => {
                    let raw = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
                    self.running.insert(values.id, raw.collect());
                }
                Record::Completed(completed) if completed.id < FIRST_REPORTED_ID => {
                    self.finished.insert(completed.id, self.running.remove(&completed.id).unwrap_or_default());
                }
                _ => {}
            }
        }
        Ok(true)
    }
}
