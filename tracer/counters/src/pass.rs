//! What one run of the program collects on one GPU.

use std::collections::HashMap;

use crate::catalog::Catalog;
use crate::error::Error;
use crate::gpu::{Event, Gpu};
use crate::layout::{Layout, MISSING, Node};
use crate::line::{Line, Reading};
use crate::resolve::resolve;

#[derive(Debug)]
pub struct Pass {
    /// In the order in which they take registers: each accumulator is right after its counter.
    pub events: Vec<Event>,
    pub layout: Layout,
    /// An XCC's raw values: each event's sum, then the single engines that formulas need. They index `events`.
    readings: Vec<Reading>,
    engines: usize,
}

impl Pass {
    /// Fails if the names do not fit in one run; [`split`](crate::split) divides them.
    pub fn new(names: &[impl AsRef<str>], catalog: &Catalog, gpu: &Gpu) -> Result<Self, Error> {
        Self::of(resolve(names, catalog, gpu)?, names, gpu)
    }

    /// As [`Self::new`], and its layout also has [each unit's value](Layout::evaluate_units).
    pub fn by_unit(names: &[impl AsRef<str>], catalog: &Catalog, gpu: &Gpu) -> Result<Self, Error> {
        let mut line = resolve(names, catalog, gpu)?;
        line.keep_units()?;
        Self::of(line, names, gpu)
    }

    fn of(mut line: Line, names: &[impl AsRef<str>], gpu: &Gpu) -> Result<Self, Error> {
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        line.check_fit(0..line.inputs.len(), gpu, &names)?;

        let heads = (0..line.inputs.len()).filter(|&input| line.inputs[input].follows.is_none());
        let chain = |head| std::iter::successors(Some(head), |&input: &usize| line.inputs[input].follower);
        let order: Vec<usize> = heads.flat_map(chain).collect();
        let positions: HashMap<usize, usize> = order.iter().copied().zip(0..).collect();
        let in_order = |(it, &number): (&Reading, &usize)| (Reading { input: positions[&it.input], ..*it }, number);
        let mut readings: Vec<(Reading, usize)> = line.readings.iter().map(in_order).collect();
        readings.sort();
        let places: HashMap<usize, usize> = readings.iter().map(|(_, number)| *number).zip(0..).collect();
        for node in &mut line.nodes {
            if let Node::Input(reading) | Node::AcrossXccs(_, reading) | Node::OfXcc(_, reading) = node {
                *reading = places[reading];
            }
        }
        Ok(Self {
            events: order.iter().map(|&input| line.inputs[input].event).collect(),
            layout: Layout { shape: gpu.shape, inputs: readings.len(), columns: line.columns(), nodes: line.nodes },
            readings: readings.into_iter().map(|(reading, _)| reading).collect(),
            engines: gpu.shape.engines_per_xcc() as usize,
        })
    }

    /// What the layout evaluates, from aqlprofile's samples. An event's samples come XCC by XCC; within one, register
    /// by register; within that, engine by engine; and on Radeon GPUs then by the parts of an engine.
    pub fn raw_values(&self, samples: &[(Event, u64)]) -> Vec<u64> {
        // Two accumulators are one event in two registers.
        let mut by_event: HashMap<Event, (Vec<usize>, Vec<u64>)> = HashMap::new();
        for (position, event) in self.events.iter().enumerate() {
            by_event.entry(*event).or_default().0.push(position);
        }
        for (event, value) in samples {
            by_event.entry(*event).and_modify(|(_, values)| values.push(*value));
        }
        let (xccs, width) = (self.layout.xccs(), self.readings.len());
        let mut raw = vec![MISSING; xccs * width];
        for (place, reading) in self.readings.iter().enumerate() {
            let (positions, values) = &by_event[&self.events[reading.input]];
            let register = positions.partition_point(|&position| position < reading.input);
            // A block outside the XCCs is sampled once, and so counts towards the first.
            let per_register = values.len().div_ceil(xccs * positions.len());
            for xcc in (0..xccs).filter(|_| !values.is_empty()) {
                let group = nth_part(values, per_register, xcc * positions.len() + register);
                let of_engine = |engine| nth_part(group, per_register.div_ceil(self.engines), engine as usize);
                let parts = reading.engine.map_or(group, of_engine);
                raw[xcc * width + place] = parts.iter().fold(0, |sum: u64, value| sum.saturating_add(*value));
            }
        }
        raw
    }
}

fn nth_part(values: &[u64], length: usize, n: usize) -> &[u64] {
    values.chunks(length).nth(n).unwrap_or_default()
}
