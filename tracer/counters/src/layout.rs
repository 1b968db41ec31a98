//! How one GPU's raw counter values become columns. It travels with the values, so that a capture needs no definitions.

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::expression::{Operator, Reduction};
use crate::gpu::Shape;

/// The LDS of every AMD GPU so far has this many banks.
const LDS_BANKS: f64 = 32.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub(crate) shape: Shape,
    /// How many raw values each XCC gives.
    pub(crate) inputs: usize,
    /// Each refers only to those before it.
    pub(crate) nodes: Vec<Node>,
    pub(crate) columns: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    /// None if it is collected on another GPU only.
    pub node: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Node {
    Number(f64),
    Constant(Constant),
    Input(usize),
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

impl Layout {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a layout has no maps or custom serialisers")
    }

    /// Checks every reference, so that evaluating a damaged capture cannot panic.
    pub fn from_json(json: &[u8]) -> Result<Self, Error> {
        let layout: Self = serde_json::from_slice(json).map_err(|error| Error::DamagedLayout(error.to_string()))?;
        let nodes_hold = layout.nodes.iter().enumerate().all(|(index, node)| match node {
            Node::Number(_) | Node::Constant(_) => true,
            Node::Input(input) => *input < layout.inputs,
            Node::Apply(_, left, right) => *left.max(right) < index,
            Node::Reduce(_, operands) => operands.iter().all(|operand| *operand < index),
        });
        let columns_hold = layout.columns.iter().filter_map(|column| column.node).all(|node| node < layout.nodes.len());
        if nodes_hold && columns_hold && layout.shape.xccs > 0 {
            Ok(layout)
        } else {
            Err(Error::DamagedLayout("a reference is out of range".into()))
        }
    }

    /// In rocprofv2's order.
    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub fn xccs(&self) -> usize {
        self.shape.xccs as usize
    }

    /// How many raw values a dispatch has: those of XCC 0 in the order of [`Pass::events`](crate::Pass), then XCC 1's.
    pub fn raw_len(&self) -> usize {
        self.inputs.saturating_mul(self.xccs())
    }

    /// The columns for one XCC, or for the sum of all. A column that this GPU does not collect is NaN, and so is
    /// every column unless `raw` has [`Self::raw_len`] values.
    pub fn evaluate(&self, raw: &[u64], xcc: Option<usize>, duration_ns: u64) -> Vec<f64> {
        let covered = xcc.map_or(0..self.xccs(), |xcc| xcc..xcc + 1);
        if raw.len() != self.raw_len() || covered.end > self.xccs() {
            return vec![f64::NAN; self.columns.len()];
        }
        // Sizes shrink with the part of the GPU that the values cover, so that percentages stay percentages.
        let covered_part = |total: u32| f64::from(total) * covered.len() as f64 / f64::from(self.shape.xccs);
        let mut values: Vec<f64> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            values.push(match *node {
                Node::Number(number) => number,
                Node::Constant(Constant::WaveSize) => self.shape.wave_size.into(),
                Node::Constant(Constant::ComputeUnits) => covered_part(self.shape.compute_units),
                Node::Constant(Constant::Simds) => covered_part(self.shape.simds),
                Node::Constant(Constant::ShaderEngines) => covered_part(self.shape.shader_engines),
                Node::Constant(Constant::Xccs) => covered.len() as f64,
                Node::Constant(Constant::LdsBanks) => LDS_BANKS,
                Node::Constant(Constant::KernelDuration) => duration_ns as f64,
                Node::Input(input) => covered.clone().map(|xcc| raw[xcc * self.inputs + input] as f64).sum(),
                Node::Apply(operator, left, right) => apply(operator, values[left], values[right]),
                Node::Reduce(how, ref operands) => reduce(how, operands.iter().map(|operand| values[*operand])),
            });
        }
        // As in rocprofv2, a division by zero anywhere makes the whole metric 0. This also turns -0 into 0.
        let finished = |value: f64| if value.is_finite() { value + 0.0 } else { 0.0 };
        self.columns.iter().map(|column| column.node.map_or(f64::NAN, |node| finished(values[node]))).collect()
    }
}

fn apply(operator: Operator, left: f64, right: f64) -> f64 {
    match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Divide if right == 0.0 => f64::NAN,
        Operator::Divide => left / right,
    }
}

fn reduce(how: Reduction, values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    match how {
        Reduction::Sum => values.sum(),
        Reduction::Mean => values.sum::<f64>() / count,
        Reduction::Min => values.fold(f64::INFINITY, f64::min),
        Reduction::Max => values.fold(f64::NEG_INFINITY, f64::max),
    }
}
