//! What a capture that begins in the middle of a run must start with: the definitions, the open ranges, and the
//! operations that still wait, with the calls that launched them.

use rocprof_records::{Body, Completed, CounterValues, Frame, GraphNode, Marker, Process, Record, Submitted, frames};
use rocprof_run::{Range, Ranges, Run};
use rustc_hash::FxHashMap;

use crate::calls::Calls;
use crate::order::{Order, Row};

#[derive(Default)]
pub struct Preamble {
    /// How many dispatches of the run have had a record.
    pub dispatches: u64,
    pub calls: Calls,
    /// Sifting calls takes time, which is spent only where they can say who launched a kernel.
    pub keeps_calls: bool,
    ranges: Ranges,
    /// Gathered only if someone has set it, who must then empty it.
    pub closed_ranges: Option<Vec<Range>>,
    definitions: Vec<u64>,
    /// By graph and node, the latest record after the first. A server may update its graphs for ever.
    node_updates: FxHashMap<(u32, u32), Vec<u64>>,
}

impl Preamble {
    pub fn note(&mut self, records: &[u64]) {
        for frame in frames(records) {
            match frame.header().kind() {
                Completed::KIND => {}
                Submitted::KIND => {
                    self.dispatches += u64::from(frame.is_dispatch());
                    if self.keeps_calls {
                        self.calls.note_operation(frame.body());
                    }
                }
                kind if self.keeps_calls && Calls::takes(kind) => self.calls.add(frame),
                Marker::KIND => self.note_marker(frame),
                _ if frame.is_definition() => self.define(frame),
                _ => {}
            }
        }
    }

    /// It only grows.
    pub fn definitions(&self) -> &[u64] {
        &self.definitions
    }

    /// The records to start with, once `run` and `order` have seen all that was noted.
    pub fn records(&mut self, run: &Run, order: &Order) -> Vec<u64> {
        self.calls.sift(&run.process, order.rows());
        let (mut records, first) = (Vec::new(), Frame::first(&self.definitions));
        if let Some(Record::Process(process, tail)) = first.and_then(Frame::decode) {
            let (earlier_recorded, earlier_unfinished) = (run.completeness.recorded, run.completeness.unfinished);
            Process { part: 1, earlier_recorded, earlier_unfinished, ..process }.encode(tail, &mut records);
        }
        records.extend(&self.definitions[first.map_or(0, |frame| frame.words().len())..]);
        records.extend(self.node_updates.values().flatten());
        self.open_ranges(0).iter().for_each(|range| range.opening.encode(range.message.as_bytes(), &mut records));
        records.extend(self.calls.records());
        for Row { submitted, result } in order.rows() {
            submitted.encode(&[], &mut records);
            if !result.values.is_empty() {
                CounterValues { id: submitted.id }.encode(&result.values, &mut records);
            }
            result.completed.inspect(|completed| completed.encode(&[], &mut records));
        }
        records
    }

    /// In the order in which they were opened, and ended at `time`.
    pub fn open_ranges(&self, time: u64) -> Vec<Range> {
        let mut ranges: Vec<_> = self.ranges.unclosed(time).collect();
        ranges.reverse();
        ranges.sort_by_key(|range| range.opening.time);
        ranges
    }

    fn note_marker(&mut self, frame: Frame<'_>) {
        if let Some(Record::Marker(marker, message)) = frame.decode()
            && let Some(range) = self.ranges.take(&marker, message)
            && let Some(closed) = &mut self.closed_ranges
        {
            closed.push(range);
        }
    }

    fn define(&mut self, frame: Frame<'_>) {
        match frame.decode() {
            Some(Record::Process(process, _)) => {
                self.dispatches = process.earlier_recorded.saturating_add(process.earlier_unfinished);
            }
            Some(Record::GraphNode(GraphNode { graph, id, .. }, _)) => {
                if let Some(update) = self.node_updates.get_mut(&(graph, id)) {
                    return frame.words().clone_into(update);
                }
                self.node_updates.insert((graph, id), Vec::new());
            }
            _ => {}
        }
        self.definitions.extend(frame.words());
    }
}

/// Lets `run` name the stacks that `definitions` define.
pub fn with_stacks(mut run: Run, definitions: &[u64]) -> Run {
    run.columns.stacks = true;
    frames(definitions).filter_map(Frame::decode).for_each(|record| run.learn(&record));
    run
}
