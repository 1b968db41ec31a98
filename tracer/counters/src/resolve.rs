//! Expands the names of a line, for one GPU. The built-in table, XML and YAML all come through here.

use std::collections::{BTreeSet, HashMap};

use crate::catalog::Catalog;
use crate::definition::{Definition, Dialect, Meaning};
use crate::error::Error;
use crate::expression::{self, Resolution, Step};
use crate::gpu::{Event, Gpu};
use crate::layout::{Column, Constant, Node};
use crate::line::{Input, Item, Line, Rank, Value};
use crate::request::{Request, Target};
use crate::{MAX_DEPTH, MAX_NAMES_PER_LINE};

/// These counters sum whichever one sits in the register before theirs: every fourth cycle, and every cycle.
const ACCUMULATOR: &str = "SQ_ACCUM_PREV";
const FINE_ACCUMULATOR: &str = "SQ_ACCUM_PREV_HIRES";

pub(crate) fn resolve(names: &[impl AsRef<str>], catalog: &Catalog, gpu: &Gpu) -> Result<Line, Error> {
    if names.len() > MAX_NAMES_PER_LINE {
        return Err(Error::Limit { what: "the number of counters on a line".into(), limit: MAX_NAMES_PER_LINE as u64 });
    }
    let (line, known_inputs, last_sq, item) = Default::default();
    let mut resolver = Resolver { catalog, gpu, line, known_inputs, last_sq, item };
    names.iter().try_for_each(|name| resolver.add_item(name.as_ref()))?;
    Ok(resolver.line)
}

struct Resolver<'a> {
    catalog: &'a Catalog,
    gpu: &'a Gpu,
    line: Line,
    known_inputs: HashMap<(Event, Role), usize>,
    /// The SQ input named last, and the item that named it.
    last_sq: Option<(usize, usize)>,
    item: ItemState,
}

/// Why an event has a register, since it can have several.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Plain,
    /// It accumulates this input.
    Follows(usize),
    /// Its first register is followed by the other accumulator.
    Spare,
}

#[derive(Default)]
struct ItemState {
    inputs: BTreeSet<usize>,
    tied_to: Option<usize>,
    /// The metrics being expanded, outermost first.
    expanding: Vec<String>,
    /// A metric that is used twice is expanded once.
    expanded: HashMap<String, Value>,
}

#[derive(Clone, Copy)]
struct Counter<'a> {
    name: &'a str,
    block: &'a str,
    event: u32,
}

impl<'a> Resolver<'a> {
    fn add_item(&mut self, word: &str) -> Result<(), Error> {
        let request = Request::parse(word)?;
        let mut column = Column { name: request.column.to_owned(), ..Column::default() };
        let value = match request.target {
            _ if request.device.is_some_and(|device| device != self.gpu.ordinal) => None,
            Target::Named { name, instance } => {
                let (name, instance) = self.defined_name(name, instance);
                self.catalog.find(&name).inspect(|definition| column.describe(definition));
                Some(self.name(&name, instance)?)
            }
            Target::Raw { block, instance, event } => {
                column.block = block.to_owned();
                Some(self.hardware(Counter { name: request.column, block, event }, instance)?)
            }
        };
        column.node = value.clone().map(|value| value.sum(&mut self.line)).transpose()?;
        let ItemState { inputs, tied_to, expanded, .. } = std::mem::take(&mut self.item);
        let rank = match inputs.first() {
            Some(&first_input) if expanded.is_empty() => Rank::Hardware { first_input },
            _ if request.column == "KERNEL_DURATION" => Rank::Duration,
            _ => Rank::Derived { name: request.column.to_owned() },
        };
        let mut namesakes = self.line.items.iter().filter(|item| item.column.name == request.column);
        if column.node.is_some() && namesakes.any(|item| item.column.node.is_some() && item.inputs != inputs) {
            return Err(Error::AmbiguousAccumulator(request.column.to_owned()));
        }
        self.line.items.push(Item { column, value, rank, inputs, tied_to });
        Ok(())
    }

    /// YAML can define `TCC_HIT[17]` as a name of its own, which then does not mean instance 17.
    fn defined_name(&self, name: &str, instance: Option<u32>) -> (String, Option<u32>) {
        let whole = instance.map(|instance| format!("{name}[{instance}]"));
        whole.filter(|whole| self.catalog.find(whole).is_some()).map_or((name.to_owned(), instance), |it| (it, None))
    }

    fn name(&mut self, name: &str, instance: Option<u32>) -> Result<Value, Error> {
        if let (Some(constant), None) = (Constant::named(name), instance) {
            return self.line.push(Node::Constant(constant)).map(Value::number);
        }
        let definition = self.catalog.get(name)?;
        match &definition.meaning {
            Meaning::Derived { formula, dialect } if instance.is_none() => {
                self.metric(name, formula, *dialect, definition)
            }
            _ => self.hardware(self.counter(name)?, instance),
        }
    }

    fn metric(&mut self, name: &str, formula: &str, dialect: Dialect, definition: &Definition) -> Result<Value, Error> {
        if let Some(value) = self.item.expanded.get(name) {
            return Ok(value.clone());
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
        let steps = expression::parse(formula, dialect).map_err(in_formula)?;
        let value = self.steps(&steps).map_err(|error| match error {
            Error::Unknown { .. } | Error::NotHardware(_) | Error::NoSuchInstance { .. } | Error::Units(_) => {
                in_formula(error.to_string())
            }
            other => other,
        })?;
        self.item.expanding.pop();
        self.item.expanded.insert(name.to_owned(), value.clone());
        Ok(value)
    }

    fn steps(&mut self, steps: &[Step]) -> Result<Value, Error> {
        let mut stack: Vec<Value> = Vec::new();
        let pop = |stack: &mut Vec<Value>| stack.pop().expect("the parser gives each step its operands");
        for step in steps {
            let value = match *step {
                Step::Number(number) => Value::number(self.line.push(Node::Number(number))?),
                Step::Name { name, instance } => {
                    let (name, instance) = self.defined_name(name, instance);
                    self.name(&name, instance)?
                }
                Step::OverInstances { how, name, count } => {
                    let inputs = self.inputs(self.counter(name)?, 0..count.unwrap_or(u32::MAX))?;
                    let sums = inputs.into_iter().map(|input| self.line.inputs[input].node).collect();
                    Value::number(self.line.push(Node::Reduce(how, sums))?)
                }
                Step::Accumulate { name, resolution } => self.accumulate(self.counter(name)?, resolution)?,
                Step::Reduce(how, ref dimensions) => pop(&mut stack).reduce(how, dimensions, &mut self.line)?,
                Step::Select(ref chosen) => pop(&mut stack).select(chosen, &mut self.line)?,
                Step::Apply(operator) => {
                    let (right, left) = (pop(&mut stack), pop(&mut stack));
                    Value::apply(operator, left, right, &mut self.line)?
                }
            };
            stack.push(value);
        }
        Ok(pop(&mut stack))
    }

    fn counter<'n>(&self, name: &'n str) -> Result<Counter<'n>, Error>
    where
        'a: 'n,
    {
        match &self.catalog.get(name)?.meaning {
            Meaning::Hardware { block, event } => Ok(Counter { name, block, event: *event }),
            Meaning::Derived { .. } => Err(Error::NotHardware(name.to_owned())),
        }
    }

    fn hardware(&mut self, counter: Counter, instance: Option<u32>) -> Result<Value, Error> {
        let inputs = self.inputs(counter, instance.map_or(0..u32::MAX, |one| one..one.saturating_add(1)))?;
        let Counter { name, block, .. } = counter;
        if let (Some(instance), []) = (instance, &inputs[..]) {
            return Err(Error::NoSuchInstance {
                name: if name.contains(':') { name.to_owned() } else { format!("{name}[{instance}]") },
                block: block.to_owned(),
                gpu: self.gpu.architecture.clone(),
                last: self.gpu.blocks[block].instances - 1,
            });
        }
        Ok(Value::Counter { inputs, xccs: self.gpu.shape.xccs.max(1), engines: self.gpu.engines_of(block) })
    }

    fn accumulate(&mut self, level: Counter, resolution: Resolution) -> Result<Value, Error> {
        if level.block != "SQ" || level.name.starts_with(ACCUMULATOR) {
            return Err(Error::Units(format!("accumulate() sums counters of block SQ, not `{}`", level.name)));
        }
        // Radeon GPUs have one accumulator, which aqlprofile uses for both resolutions.
        let is_fine = resolution == Resolution::High && self.catalog.find(FINE_ACCUMULATOR).is_some();
        let accumulator = self.counter(if is_fine { FINE_ACCUMULATOR } else { ACCUMULATOR })?;
        let summed = self.inputs(level, 0..1)?[0];
        if self.line.inputs[summed].follower.is_some_and(|it| self.line.inputs[it].event.id != accumulator.event) {
            self.input(level, 0, Role::Spare)?;
        }
        self.hardware(accumulator, Some(0))
    }

    /// Of those `instances` that exist, since a family's formula is written for its largest member.
    fn inputs(&mut self, counter: Counter, instances: std::ops::Range<u32>) -> Result<Vec<usize>, Error> {
        let Some(block) = self.gpu.blocks.get(counter.block).filter(|block| block.instances > 0) else {
            let (name, block, gpu) = (counter.name.into(), counter.block.into(), self.gpu.architecture.clone());
            return Err(Error::NoSuchBlock { name, block, gpu });
        };
        let role = if counter.name.starts_with(ACCUMULATOR) { self.after_last_sq(counter.name)? } else { Role::Plain };
        let instances = instances.start..instances.end.min(block.instances);
        instances.map(|instance| self.input(counter, instance, role)).collect()
    }

    fn after_last_sq(&mut self, name: &str) -> Result<Role, Error> {
        let (last, named_by) = self.last_sq.ok_or_else(|| Error::NothingToAccumulate(name.to_owned()))?;
        self.item.tied_to = self.item.tied_to.or((named_by != self.line.items.len()).then_some(named_by));
        // Naming an accumulator twice in a row means the same sum, not a sum of sums.
        let input = &self.line.inputs[last];
        Ok(Role::Follows(input.follows.filter(|_| input.name == name).unwrap_or(last)))
    }

    fn input(&mut self, counter: Counter, instance: u32, role: Role) -> Result<usize, Error> {
        let (line, block) = (&mut self.line, self.gpu.blocks[counter.block]);
        line.count_operations(1)?;
        let event = Event { block: block.id, instance, id: counter.event };
        let index = *self.known_inputs.entry((event, role)).or_insert(line.inputs.len());
        if index == line.inputs.len() {
            let follows = if let Role::Follows(summed) = role { Some(summed) } else { None };
            if let Some(summed) = follows.map(|summed| &mut line.inputs[summed])
                && summed.follower.replace(index).is_some()
            {
                return Err(Error::TwoAccumulators(summed.name.clone()));
            }
            let reading = line.reading(index, None);
            let node = line.push(Node::Input(reading))?;
            let (name, registers, block) = (counter.name.to_owned(), block.registers, counter.block.to_owned());
            line.inputs.push(Input { event, block, registers, follows, follower: None, name, node });
        }
        if counter.block == "SQ" {
            self.last_sq = Some((index, line.items.len()));
        }
        self.item.inputs.insert(index);
        Ok(index)
    }
}
