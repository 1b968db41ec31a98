//! Expands the names of a line, for one GPU, into hardware events and the arithmetic over them.

use std::collections::{BTreeSet, HashMap};

use crate::catalog::Catalog;
use crate::definition::{Definition, Meaning};
use crate::error::Error;
use crate::expression::{self, Operator, Over, Reduction, Step};
use crate::gpu::{BLOCKS_OF_AN_ENGINE, Block, Event, Gpu};
use crate::layout::{Column, Constant, Node};
use crate::request::{Request, Target};
use crate::{MAX_DEPTH, MAX_NAMES_PER_LINE, MAX_OPERATIONS};

/// These counters sum whichever one sits in the register before theirs.
const ACCUMULATOR_PREFIX: &str = "SQ_ACCUM_PREV";

pub(crate) struct Line {
    /// In order of first use.
    pub inputs: Vec<Input>,
    pub nodes: Vec<Node>,
    /// One for each name.
    pub items: Vec<Item>,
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
    name: String,
    node: usize,
}

pub(crate) struct Item {
    pub column: Column,
    pub rank: Rank,
    pub inputs: BTreeSet<usize>,
    /// The earlier item that names the counter which this one accumulates.
    pub tied_to: Option<usize>,
}

/// rocprofv2's order of columns.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    Hardware { first_input: usize },
    Duration,
    Derived { name: String },
}

pub(crate) fn resolve(names: &[impl AsRef<str>], catalog: &Catalog, gpu: &Gpu) -> Result<Line, Error> {
    if names.len() > MAX_NAMES_PER_LINE {
        return Err(Error::Limit { what: "the number of counters on a line".into(), limit: MAX_NAMES_PER_LINE as u64 });
    }
    let mut resolver = Resolver {
        catalog,
        gpu,
        line: Line { inputs: Vec::new(), nodes: Vec::new(), items: Vec::new() },
        known_inputs: HashMap::new(),
        last_sq: None,
        operations: 0,
        item: ItemState::default(),
    };
    names.iter().try_for_each(|name| resolver.add_item(name.as_ref()))?;
    Ok(resolver.line)
}

struct Resolver<'a> {
    catalog: &'a Catalog,
    gpu: &'a Gpu,
    line: Line,
    known_inputs: HashMap<(Event, Option<usize>), usize>,
    /// The SQ input named last, and the item that named it.
    last_sq: Option<(usize, usize)>,
    operations: usize,
    item: ItemState,
}

#[derive(Default)]
struct ItemState {
    inputs: BTreeSet<usize>,
    tied_to: Option<usize>,
    /// The metrics being expanded, outermost first.
    expanding: Vec<String>,
    /// A metric that is used twice is expanded once.
    expanded: HashMap<String, usize>,
}

/// Which instances of a counter a name stands for.
#[derive(Clone, Copy)]
enum Instances {
    One(u32),
    Reduced(Reduction, Over),
}

impl Instances {
    fn one_or_sum(instance: Option<u32>) -> Self {
        instance.map_or(Self::Reduced(Reduction::Sum, Over::Instances(None)), Self::One)
    }
}

impl Resolver<'_> {
    fn add_item(&mut self, word: &str) -> Result<(), Error> {
        let request = Request::parse(word)?;
        let node = match request.target {
            _ if request.device.is_some_and(|device| device != self.gpu.ordinal) => None,
            Target::Named { name, instance } => Some(self.name(name, instance)?),
            Target::Raw { block, instance, event } => {
                Some(self.hardware(request.column, block, event, Instances::one_or_sum(instance))?)
            }
        };
        let ItemState { inputs, tied_to, expanded, .. } = std::mem::take(&mut self.item);
        let rank = match inputs.first() {
            Some(&first_input) if expanded.is_empty() => Rank::Hardware { first_input },
            _ if request.column == "KERNEL_DURATION" => Rank::Duration,
            _ => Rank::Derived { name: request.column.to_owned() },
        };
        let mut namesakes = self.line.items.iter().filter(|item| item.column.name == request.column);
        if node.is_some() && namesakes.any(|item| item.column.node.is_some() && item.inputs != inputs) {
            return Err(Error::AmbiguousAccumulator(request.column.to_owned()));
        }
        self.line.items.push(Item { column: Column { name: request.column.to_owned(), node }, rank, inputs, tied_to });
        Ok(())
    }

    fn name(&mut self, name: &str, instance: Option<u32>) -> Result<usize, Error> {
        if let (Some(constant), None) = (Constant::named(name), instance) {
            return self.push(Node::Constant(constant));
        }
        let definition = self.catalog.get(name)?;
        match &definition.meaning {
            Meaning::Hardware { block, event } => self.hardware(name, block, *event, Instances::one_or_sum(instance)),
            Meaning::NeedsAccumulate => Err(Error::NeedsAccumulate(name.to_owned())),
            Meaning::Derived { .. } if instance.is_some() => Err(Error::NotHardware(name.to_owned())),
            Meaning::Derived { formula } => self.metric(name, formula, definition),
        }
    }

    fn metric(&mut self, name: &str, formula: &str, definition: &Definition) -> Result<usize, Error> {
        if let Some(&node) = self.item.expanded.get(name) {
            return Ok(node);
        }
        let expanding = &mut self.item.expanding;
        let cycle_start = expanding.iter().position(|outer| outer == name);
        expanding.push(name.to_owned());
        if let Some(start) = cycle_start {
            return Err(Error::Cycle(expanding.split_off(start)));
        }
        if expanding.len() > MAX_DEPTH {
            return Err(Error::Limit {
                what: format!("the nesting of metrics in `{}`", expanding[0]),
                limit: MAX_DEPTH as u64,
            });
        }
        let in_formula =
            |cause: String| Error::Formula { name: name.to_owned(), place: definition.place.clone(), cause };
        let steps = expression::parse(formula).map_err(in_formula)?;
        let node = self.steps(&steps).map_err(|error| match error {
            Error::Unknown { .. } | Error::NotHardware(_) | Error::NoSuchInstance { .. } => {
                in_formula(error.to_string())
            }
            other => other,
        })?;
        self.item.expanding.pop();
        self.item.expanded.insert(name.to_owned(), node);
        Ok(node)
    }

    fn steps(&mut self, steps: &[Step]) -> Result<usize, Error> {
        const BALANCED: &str = "the parser gives each operator two operands";
        let mut stack = Vec::new();
        for step in steps {
            let node = match *step {
                Step::Number(number) => self.push(Node::Number(number))?,
                Step::Name { name, instance } => self.name(name, instance)?,
                Step::Reduce { how, name, over } => match &self.catalog.get(name)?.meaning {
                    Meaning::Hardware { block, event } => {
                        self.hardware(name, block, *event, Instances::Reduced(how, over))?
                    }
                    _ => return Err(Error::NotHardware(name.to_owned())),
                },
                Step::Apply(operator) => {
                    let (right, left) = (stack.pop().expect(BALANCED), stack.pop().expect(BALANCED));
                    self.push(Node::Apply(operator, left, right))?
                }
            };
            stack.push(node);
        }
        Ok(stack.pop().expect(BALANCED))
    }

    fn hardware(&mut self, name: &str, block_name: &str, event: u32, instances: Instances) -> Result<usize, Error> {
        let gpu = || self.gpu.architecture.clone();
        let Some(&block) = self.gpu.blocks.get(block_name).filter(|block| block.instances > 0) else {
            return Err(Error::NoSuchBlock { name: name.to_owned(), block: block_name.to_owned(), gpu: gpu() });
        };
        match instances {
            Instances::One(instance) if instance >= block.instances => Err(Error::NoSuchInstance {
                name: if name.contains(':') { name.to_owned() } else { format!("{name}[{instance}]") },
                block: block_name.to_owned(),
                gpu: gpu(),
                last: block.instances - 1,
            }),
            Instances::One(instance) => self.summed_input(name, block_name, block, instance, event),
            Instances::Reduced(how, Over::Instances(count)) => {
                // A family's formula is written for its largest member.
                let count = count.map_or(block.instances, |count| count.min(block.instances));
                let operands = (0..count).map(|instance| self.summed_input(name, block_name, block, instance, event));
                let operands = operands.collect::<Result<_, _>>()?;
                self.push(Node::Reduce(how, operands))
            }
            Instances::Reduced(how, Over::Units) => {
                let operands = (0..block.instances).map(|instance| {
                    let input = self.input(name, block_name, block, instance, event)?;
                    self.push(Node::AcrossXccs(how, input))
                });
                let operands = operands.collect::<Result<_, _>>()?;
                let reduced = self.push(Node::Reduce(how, operands))?;
                if how == Reduction::Sum || !BLOCKS_OF_AN_ENGINE.contains(&block_name) {
                    return Ok(reduced);
                }
                // The engines of an XCC cannot be told apart, so each is taken to have counted an equal share.
                let engines = f64::from(self.gpu.shape.shader_engines) / f64::from(self.gpu.shape.xccs.max(1));
                let engines = self.push(Node::Number(engines))?;
                self.push(Node::Apply(Operator::Divide, reduced, engines))
            }
        }
    }

    fn summed_input(
        &mut self,
        name: &str,
        block_name: &str,
        block: Block,
        instance: u32,
        id: u32,
    ) -> Result<usize, Error> {
        let input = self.input(name, block_name, block, instance, id)?;
        Ok(self.line.inputs[input].node)
    }

    /// Returns the index of an input, where the other methods return that of a node.
    fn input(&mut self, name: &str, block_name: &str, block: Block, instance: u32, id: u32) -> Result<usize, Error> {
        self.count_operation()?;
        let this_item = self.line.items.len();
        let mut follows = None;
        if name.starts_with(ACCUMULATOR_PREFIX) {
            let (last, named_by) = self.last_sq.ok_or_else(|| Error::NothingToAccumulate(name.to_owned()))?;
            // Naming an accumulator twice in a row means the same sum, not a sum of sums.
            follows = if self.line.inputs[last].name == name { self.line.inputs[last].follows } else { Some(last) };
            self.item.tied_to = self.item.tied_to.or((named_by != this_item).then_some(named_by));
        }
        let event = Event { block: block.id, instance, id };
        let index = *self.known_inputs.entry((event, follows)).or_insert(self.line.inputs.len());
        if index == self.line.inputs.len() {
            if let Some(summed) = follows.map(|summed| &mut self.line.inputs[summed])
                && summed.follower.replace(index).is_some()
            {
                return Err(Error::TwoAccumulators(summed.name.clone()));
            }
            let node = self.push(Node::Input(index))?;
            let (name, registers) = (name.to_owned(), block.registers);
            self.line.inputs.push(Input {
                event,
                block: block_name.to_owned(),
                registers,
                follows,
                follower: None,
                name,
                node,
            });
        }
        if block_name == "SQ" {
            self.last_sq = Some((index, this_item));
        }
        self.item.inputs.insert(index);
        Ok(index)
    }

    fn push(&mut self, node: Node) -> Result<usize, Error> {
        self.count_operation()?;
        self.line.nodes.push(node);
        Ok(self.line.nodes.len() - 1)
    }

    fn count_operation(&mut self) -> Result<(), Error> {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS {
            return Err(Error::Limit {
                what: "the number of operations in a line's formulas".into(),
                limit: MAX_OPERATIONS as u64,
            });
        }
        Ok(())
    }
}

impl Line {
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
