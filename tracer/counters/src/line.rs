//! What a line's names expand to on one GPU: hardware events, and the arithmetic over their values.

use std::collections::{BTreeSet, HashMap};

use crate::MAX_OPERATIONS;
use crate::error::Error;
use crate::expression::Place;
use crate::gpu::{Event, Gpu};
use crate::layout::{Column, Node};

#[derive(Default)]
pub(crate) struct Line {
    /// In order of first use.
    pub inputs: Vec<Input>,
    /// The raw values that nodes refer to, each with its number.
    pub readings: HashMap<Reading, usize>,
    pub nodes: Vec<Node>,
    /// One for each name.
    pub items: Vec<Item>,
    operations: usize,
}

/// What one counter register must count.
pub(crate) struct Input {
    pub event: Event,
    pub block: String,
    pub registers: u32,
    /// The input that this accumulator sums.
    pub follows: Option<usize>,
    /// The accumulator that sums this input.
    pub follower: Option<usize>,
    pub name: String,
    /// Its sum over shader engines and XCCs.
    pub node: usize,
}

/// An input's value on each XCC. Engines are kept apart only where a formula needs it, which keeps captures small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Reading {
    /// None for the sum over the XCC's engines.
    pub engine: Option<u32>,
    pub input: usize,
}

pub(crate) struct Item {
    pub column: Column,
    /// What the column sums.
    pub value: Option<Value>,
    pub rank: Rank,
    pub inputs: BTreeSet<usize>,
    /// The earlier item that names the counter which this one accumulates.
    pub tied_to: Option<usize>,
}

/// What a formula gives: a value for each hardware unit.
#[derive(Clone)]
pub(crate) enum Value {
    /// A hardware counter, with an input for each instance. Most are only reduced, which needs no node for each unit.
    Counter { inputs: Vec<usize>, xccs: u32, engines: u32 },
    /// Each unit's node. A single one is a plain number.
    Units(Vec<(Place, usize)>),
}

/// rocprofv2's order of columns.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    Hardware { first_input: usize },
    Duration,
    Derived { name: String },
}

impl Line {
    pub fn push(&mut self, node: Node) -> Result<usize, Error> {
        self.count_operations(1)?;
        self.nodes.push(node);
        Ok(self.nodes.len() - 1)
    }

    pub fn reading(&mut self, input: usize, engine: Option<u32>) -> usize {
        let next = self.readings.len();
        *self.readings.entry(Reading { input, engine }).or_insert(next)
    }

    pub fn count_operations(&mut self, count: usize) -> Result<(), Error> {
        self.operations += count;
        if self.operations > MAX_OPERATIONS {
            return Err(Error::Limit {
                what: "the number of operations in a line's formulas".into(),
                limit: MAX_OPERATIONS as u64,
            });
        }
        Ok(())
    }

    /// Fails, blaming `names`, if these inputs need more registers than some block instance has.
    pub fn check_fit(&self, inputs: impl IntoIterator<Item = usize>, gpu: &Gpu, names: &[&str]) -> Result<(), Error> {
        let inputs: Vec<&Input> = inputs.into_iter().map(|input| &self.inputs[input]).collect();
        let mut needed: HashMap<(u32, u32), usize> = HashMap::new();
        for input in &inputs {
            *needed.entry((input.event.block, input.event.instance)).or_default() += 1;
        }
        let mut needs = inputs.iter().map(|input| (input, needed[&(input.event.block, input.event.instance)]));
        let overfull = needs.find(|(input, needed)| *needed > input.registers as usize);
        let Some((input, needed)) = overfull else { return Ok(()) };
        Err(Error::Overfull {
            names: names.iter().map(|name| (*name).to_owned()).collect(),
            block: input.block.clone(),
            gpu: gpu.architecture.clone(),
            needed,
            limit: input.registers,
        })
    }

    /// Each name once, in rocprofv2's order.
    pub fn columns(&self) -> Vec<Column> {
        let mut items: Vec<&Item> = self.items.iter().collect();
        // `NAME:device=0 NAME:device=1` is one column, filled by whichever applies here.
        items.sort_by_key(|item| (&item.column.name, item.column.node.is_none()));
        items.dedup_by_key(|item| &item.column.name);
        items.sort_by_key(|item| &item.rank);
        items.into_iter().map(|item| item.column.clone()).collect()
    }
}
