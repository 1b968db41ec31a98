//! How one GPU's raw counter values become columns. It travels with the values, so that a capture needs no definitions.

use serde::{Deserialize, Serialize};

use crate::definition::{Definition, Meaning};
use crate::error::Error;
use crate::expression::{Operator, Place, Reduction};
use crate::gpu::Shape;

/// A raw value that was not measured. No counter runs long enough to reach it.
pub const MISSING: u64 = u64::MAX;

/// The LDS of every AMD GPU so far has this many banks.
const LDS_BANKS: f64 = 32.0;
/// As many as one record holds.
const MAX_RAW_VALUES: usize = 1 << 17;
const MAX_TEXT_LENGTH: usize = 300;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub(crate) shape: Shape,
    /// How many raw values each XCC gives.
    pub(crate) inputs: usize,
    /// Each refers only to those before it.
    pub(crate) nodes: Vec<Node>,
    pub(crate) columns: Vec<Column>,
}

/// What is known about a column. A text that does not apply, or that an old capture lacks, is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Column {
    pub name: String,
    /// None if it is collected on another GPU only.
    pub(crate) node: Option<usize>,
    pub description: String,
    pub block: String,
    pub formula: String,
    /// The nodes that it sums, if there are several and the pass keeps them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) units: Vec<(Place, usize)>,
}

impl Column {
    /// The XCC, block instance and shader engine of each value of [`Layout::evaluate_units`].
    pub fn units(&self) -> Vec<[u32; 3]> {
        self.units.iter().map(|(place, _)| *place).collect()
    }

    fn nodes(&self) -> impl Iterator<Item = usize> {
        self.units.iter().map(|(_, node)| *node).chain(self.node)
    }

    pub(crate) fn describe(&mut self, definition: &Definition) {
        // Every column's texts must fit in one record.
        let shortened = |text: &str| text.chars().take(MAX_TEXT_LENGTH).collect();
        self.description = shortened(definition.description.as_deref().unwrap_or_default());
        match &definition.meaning {
            Meaning::Hardware { block, .. } => self.block.clone_from(block),
            Meaning::Derived { formula, .. } => self.formula = shortened(formula),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Node {
    Number(f64),
    Constant(Constant),
    /// A raw value, summed over XCCs.
    Input(usize),
    /// A raw value, reduced over XCCs in another way.
    AcrossXccs(Reduction, usize),
    /// An XCC, and a raw value of that one alone.
    OfXcc(usize, usize),
    /// A raw value that holds the bits of a real number, on a GPU that is not divided into XCCs.
    Real(usize),
    Apply(Operator, usize, usize),
    Reduce(Reduction, Vec<usize>),
}

/// A name that formulas can use on every GPU.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Constant {
    WaveSize,
    ComputeUnits,
    Simds,
    ShaderEngines,
    Xccs,
    LdsBanks,
    KernelDuration,
}

impl Constant {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "MAX_WAVE_SIZE" => Self::WaveSize,
            "CU_NUM" => Self::ComputeUnits,
            "SIMD_NUM" => Self::Simds,
            "SE_NUM" => Self::ShaderEngines,
            "XCC_NUM" => Self::Xccs,
            "LDS_BANKS" => Self::LdsBanks,
            "KERNEL_DURATION" => Self::KernelDuration,
            _ => return None,
        })
    }
}

/// A column that is made of metrics which the vendor's own library has worked out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Combination {
    pub name: String,
    pub description: String,
    pub formula: String,
    /// Each is a weight and the place of a raw value. Without any, the column is blank.
    pub terms: Vec<(f64, usize)>,
    /// It is the largest of the terms, and not their sum.
    pub is_largest: bool,
}

impl Layout {
    /// For `inputs` raw values that are the bits of real numbers.
    pub fn of_reals(inputs: usize, combinations: Vec<Combination>) -> Self {
        let mut nodes: Vec<Node> = (0..inputs).map(Node::Real).collect();
        let mut push = |node| (nodes.push(node), nodes.len() - 1).1;
        let column = |Combination { name, description, formula, terms, is_largest }| {
            let weighted = terms.iter().map(|&(weight, input)| {
                let weight = push(Node::Number(weight));
                push(Node::Apply(Operator::Multiply, weight, input))
            });
            let all = Node::Reduce(if is_largest { Reduction::Max } else { Reduction::Sum }, weighted.collect());
            let description = description.chars().take(MAX_TEXT_LENGTH).collect();
            Column { name, node: (!terms.is_empty()).then(|| push(all)), description, formula, ..Column::default() }
        };
        let columns = combinations.into_iter().map(column).collect();
        let shape = Shape { xccs: 1, shader_engines: 0, compute_units: 0, simds: 0, wave_size: 0 };
        Self { shape, inputs, nodes, columns }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a layout has no maps or custom serialisers")
    }

    /// Checks every reference, so that evaluating a damaged capture cannot panic.
    pub fn from_json(json: &[u8]) -> Result<Self, Error> {
        let layout: Self = serde_json::from_slice(json).map_err(|error| Error::DamagedLayout(error.to_string()))?;
        let nodes_hold = layout.nodes.iter().enumerate().all(|(index, node)| match node {
            Node::Number(_) | Node::Constant(_) => true,
            Node::Input(input) | Node::AcrossXccs(_, input) | Node::OfXcc(_, input) | Node::Real(input) => {
                *input < layout.inputs
            }
            Node::Apply(_, left, right) => *left.max(right) < index,
            Node::Reduce(_, operands) => operands.iter().all(|operand| *operand < index),
        });
        let columns_hold = layout.columns.iter().flat_map(Column::nodes).all(|node| node < layout.nodes.len());
        if nodes_hold && columns_hold && layout.shape.xccs > 0 && layout.raw_len() <= MAX_RAW_VALUES {
            Ok(layout)
        } else {
            Err(Error::DamagedLayout("a reference is out of range".into()))
        }
    }

    /// In rocprofv2's order.
    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn xccs(&self) -> usize {
        self.shape.xccs as usize
    }

    /// How many raw values a dispatch has: those of XCC 0, then XCC 1's, and so on.
    pub fn raw_len(&self) -> usize {
        self.inputs.saturating_mul(self.xccs())
    }

    /// The columns for one XCC, or for the whole GPU. A column is NaN if this GPU does not collect it, or it needs a
    /// [`MISSING`] value or one of another XCC. Every column is unless `raw` has [`Self::raw_len`] values.
    pub fn evaluate(&self, raw: &[u64], xcc: Option<usize>, duration_ns: u64) -> Vec<f64> {
        let values = self.evaluate_nodes(raw, xcc, duration_ns);
        // As in rocprofv2, a division by zero anywhere makes the whole metric 0. This also turns -0 into 0.
        let finished = |value: f64| if value.is_finite() { value + 0.0 } else { 0.0 };
        self.columns.iter().map(|column| column.node.and_then(|node| values[node]).map_or(f64::NAN, finished)).collect()
    }

    /// For each column, the values of its [units](Column::units), which add up to the whole GPU's. A NaN has none.
    pub fn evaluate_units(&self, raw: &[u64], duration_ns: u64) -> Vec<Vec<f64>> {
        if self.columns.iter().all(|column| column.units.is_empty()) {
            return Vec::new();
        }
        let values = self.evaluate_nodes(raw, None, duration_ns);
        let of_column = |column: &Column| -> Option<Vec<f64>> {
            let is_finite = values[column.node?]?.is_finite();
            column.units.iter().map(|&(_, node)| if is_finite { values[node] } else { Some(0.0) }).collect()
        };
        self.columns.iter().map(|column| of_column(column).unwrap_or_default()).collect()
    }

    fn evaluate_nodes(&self, raw: &[u64], xcc: Option<usize>, duration_ns: u64) -> Vec<Option<f64>> {
        let covered = xcc.map_or(0..self.xccs(), |xcc| xcc..xcc + 1);
        if raw.len() != self.raw_len() || covered.end > self.xccs() {
            return vec![None; self.nodes.len()];
        }
        // Sizes shrink with the part of the GPU that the values cover, so that percentages stay percentages.
        let covered_part = |total: u32| f64::from(total) * covered.len() as f64 / f64::from(self.shape.xccs);
        let by_xcc = |input: usize| {
            let parts = covered.clone().map(move |xcc| raw[xcc * self.inputs + input]);
            parts.map(|part| (part != MISSING).then_some(part as f64))
        };
        let mut values: Vec<Option<f64>> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            values.push(match *node {
                Node::Number(number) => Some(number),
                Node::Constant(constant) => Some(match constant {
                    Constant::WaveSize => self.shape.wave_size.into(),
                    Constant::ComputeUnits => covered_part(self.shape.compute_units),
                    Constant::Simds => covered_part(self.shape.simds),
                    Constant::ShaderEngines => covered_part(self.shape.shader_engines),
                    Constant::Xccs => covered.len() as f64,
                    Constant::LdsBanks => LDS_BANKS,
                    Constant::KernelDuration => duration_ns as f64,
                }),
                Node::Input(input) => by_xcc(input).sum(),
                Node::AcrossXccs(how, input) => reduce(how, by_xcc(input)),
                Node::OfXcc(xcc, input) => xcc.checked_sub(covered.start).and_then(|nth| by_xcc(input).nth(nth)?),
                Node::Real(input) => Some(f64::from_bits(raw[input])).filter(|value| !value.is_nan()),
                Node::Apply(operator, left, right) => {
                    values[left].zip(values[right]).map(|(left, right)| apply(operator, left, right))
                }
                Node::Reduce(how, ref operands) => reduce(how, operands.iter().map(|operand| values[*operand])),
            });
        }
        values
    }

    /// One layout for several runs on one GPU. Each of `columns` is a name, the part that has it and its name there.
    pub fn join(parts: &[&Self], columns: &[(String, usize, String)]) -> Option<Self> {
        let mut joined = Self { shape: parts.first()?.shape, inputs: 0, nodes: Vec::new(), columns: Vec::new() };
        let mut first_nodes = Vec::new();
        for part in parts {
            let (first_node, first_input) = (joined.nodes.len(), joined.inputs);
            first_nodes.push(first_node);
            joined.inputs += part.inputs;
            joined.nodes.extend(part.nodes.iter().map(|node| match *node {
                Node::Number(_) | Node::Constant(_) => node.clone(),
                Node::Input(input) => Node::Input(first_input + input),
                Node::AcrossXccs(how, input) => Node::AcrossXccs(how, first_input + input),
                Node::OfXcc(xcc, input) => Node::OfXcc(xcc, first_input + input),
                Node::Real(input) => Node::Real(first_input + input),
                Node::Apply(operator, left, right) => Node::Apply(operator, first_node + left, first_node + right),
                Node::Reduce(how, ref operands) => Node::Reduce(how, operands.iter().map(|n| first_node + n).collect()),
            }));
        }
        for (name, part, name_in_part) in columns {
            let column =
                parts.get(*part).and_then(|part| part.columns.iter().find(|column| column.name == *name_in_part));
            let node = column.and_then(|column| column.node).map(|node| first_nodes[*part] + node);
            let mut column = Column { name: name.clone(), node, ..column.cloned().unwrap_or_default() };
            column.units.iter_mut().for_each(|(_, node)| *node += first_nodes[*part]);
            joined.columns.push(column);
        }
        Some(joined)
    }

    /// The raw values for [`Self::join`]'s layout. A part whose values are absent gives [`MISSING`] ones.
    pub fn join_values(parts: &[(&Self, &[u64])]) -> Vec<u64> {
        let mut joined = Vec::new();
        for xcc in 0..parts.first().map_or(0, |(first, _)| first.xccs()) {
            for (part, raw) in parts {
                match raw.get(xcc * part.inputs..(xcc + 1) * part.inputs) {
                    Some(values) => joined.extend(values),
                    None => joined.extend(std::iter::repeat_n(MISSING, part.inputs)),
                }
            }
        }
        joined
    }
}

fn apply(operator: Operator, left: f64, right: f64) -> f64 {
    match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Divide if right == 0.0 => f64::NAN,
        Operator::DivideOrZero if right == 0.0 => 0.0,
        Operator::Divide | Operator::DivideOrZero => left / right,
    }
}

fn reduce(how: Reduction, mut values: impl ExactSizeIterator<Item = Option<f64>>) -> Option<f64> {
    let count = values.len() as f64;
    match how {
        Reduction::Sum => values.sum(),
        Reduction::Mean => values.sum::<Option<f64>>().map(|sum| sum / count),
        Reduction::Min => values.try_fold(f64::INFINITY, |least, value| Some(least.min(value?))),
        Reduction::Max => values.try_fold(f64::NEG_INFINITY, |most, value| Some(most.max(value?))),
    }
}
