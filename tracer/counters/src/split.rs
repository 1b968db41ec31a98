//! Divides a `pmc:` line into runs that fit every selected GPU.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::catalog::Catalog;
use crate::error::Error;
use crate::gpu::Gpu;
use crate::line::Line;
use crate::packing::{self, Need};
use crate::resolve::resolve;

#[derive(Debug, PartialEq)]
pub struct Split {
    /// The names of each run, in the line's order. One run if the line fits.
    pub passes: Vec<Vec<String>>,
    /// The whole line's columns, in rocprofv2's order.
    pub columns: Vec<String>,
    /// The blocks that overflow, each with the number of counters that it holds.
    pub overfull: BTreeMap<String, u32>,
}

/// A metric's inputs stay in one run, and an accumulator stays with the counter named before it.
pub fn split(names: &[impl AsRef<str>], gpus: &[(&Catalog, &Gpu)]) -> Result<Split, Error> {
    let lines: Vec<Line> = gpus.iter().map(|(catalog, gpu)| resolve(names, catalog, gpu)).collect::<Result<_, _>>()?;
    let groups = inseparable_groups(names.len(), &lines);

    // Each block instance of each GPU is one resource.
    let mut resources: HashMap<(usize, u32, u32), usize> = HashMap::new();
    let mut capacities = Vec::new();
    let mut needs: Vec<Vec<Need>> = vec![Vec::new(); groups.len()];
    let mut overfull = BTreeMap::new();
    let mut first_input = 0;
    for (index, (line, (_, gpu))) in lines.iter().zip(gpus).enumerate() {
        let mut loads: HashMap<usize, u32> = HashMap::new();
        let mut resource_of = Vec::new();
        for input in &line.inputs {
            let resource = *resources.entry((index, input.event.block, input.event.instance)).or_insert_with(|| {
                capacities.push(input.registers as usize);
                capacities.len() - 1
            });
            resource_of.push(resource);
            if *loads.entry(resource).and_modify(|load| *load += 1).or_insert(1) > input.registers {
                overfull.insert(input.block.clone(), input.registers);
            }
        }
        for (group, needs) in groups.iter().zip(&mut needs) {
            let inputs: BTreeSet<usize> = group.iter().flat_map(|&item| &line.items[item].inputs).copied().collect();
            let group_names: Vec<&str> = group.iter().map(|&item| names[item].as_ref()).collect();
            line.check_fit(inputs.iter().copied(), gpu, &group_names)?;
            needs.extend(
                inputs.into_iter().map(|input| Need { resource: resource_of[input], unit: first_input + input }),
            );
        }
        first_input += line.inputs.len();
    }

    let mut passes: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
    for (group, pass) in groups.iter().zip(packing::pack(&needs, &capacities)) {
        passes.entry(pass).or_default().extend(group);
    }
    let mut passes: Vec<BTreeSet<usize>> = passes.into_values().collect();
    passes.sort();
    Ok(Split {
        passes: passes
            .iter()
            .map(|items| items.iter().map(|&item| names[item].as_ref().to_owned()).collect())
            .collect(),
        columns: lines.first().map(Line::columns).unwrap_or_default().into_iter().map(|column| column.name).collect(),
        overfull,
    })
}

/// Items that are tied on some GPU, or that fill one column.
fn inseparable_groups(count: usize, lines: &[Line]) -> Vec<Vec<usize>> {
    let mut ties = Vec::new();
    for line in lines {
        let mut first_with_name = HashMap::new();
        for (index, item) in line.items.iter().enumerate() {
            ties.push((index, *first_with_name.entry(&item.column.name).or_insert(index)));
            ties.extend(item.tied_to.map(|earlier| (index, earlier)));
        }
    }
    packing::connected(count, ties)
}
