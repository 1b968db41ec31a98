//! What one run of the program collects on one GPU.

use crate::catalog::Catalog;
use crate::error::Error;
use crate::gpu::{Event, Gpu};
use crate::layout::{Layout, Node};
use crate::resolve::resolve;

#[derive(Debug)]
pub struct Pass {
    /// In the order in which they take registers: each accumulator is right after its counter.
    pub events: Vec<Event>,
    pub layout: Layout,
}

impl Pass {
    /// Fails if the names do not fit in one run; [`split`](crate::split) divides them.
    pub fn new(names: &[impl AsRef<str>], catalog: &Catalog, gpu: &Gpu) -> Result<Self, Error> {
        let mut line = resolve(names, catalog, gpu)?;
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        line.check_fit(0..line.inputs.len(), gpu, &names)?;

        let heads = (0..line.inputs.len()).filter(|&input| line.inputs[input].follows.is_none());
        let chain = |head| std::iter::successors(Some(head), |&input: &usize| line.inputs[input].follower);
        let order: Vec<usize> = heads.flat_map(chain).collect();
        let mut positions = vec![0; order.len()];
        for (position, &input) in order.iter().enumerate() {
            positions[input] = position;
        }
        for node in &mut line.nodes {
            if let Node::Input(input) | Node::AcrossXccs(_, input) = node {
                *input = positions[*input];
            }
        }
        Ok(Self {
            events: order.iter().map(|&input| line.inputs[input].event).collect(),
            layout: Layout { shape: gpu.shape, inputs: order.len(), columns: line.columns(), nodes: line.nodes },
        })
    }
}
