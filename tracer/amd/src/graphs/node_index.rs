//! An executable graph's nodes, sorted by what their packets will look like. All its launches share this.

use std::sync::Arc;

use rocprof_records::{Dag, NodeFlags, TextId};
use rustc_hash::FxHashMap;

use super::arguments::common_start;
use super::code_object::Argument;
use super::node::{KernelWork, Node, Shape, Transfer, Work};

/// Counting ancestors takes time that grows with the square of this. Beyond it more nodes stay unsure.
const MOST_COUNTED_TWINS: usize = 1 << 14;

pub struct NodeIndex {
    pub dag: Arc<Dag>,
    /// For each vertex of `dag`.
    pub roles: Vec<Role>,
    /// For each node.
    pub labels: Vec<TextId>,
    pub class_of: FxHashMap<Shape, usize>,
    pub classes: Vec<Class>,
    pub groups: Vec<Group>,
}

#[derive(Clone, Debug)]
pub enum Role {
    /// It dispatches nothing, and only passes order on.
    Passive,
    /// Its group, and how many members of that must be submitted before it.
    Kernel(usize, usize),
    Transfer(Transfer),
}

/// The kernel nodes of one shape.
pub struct Class {
    pub signature: Vec<Argument>,
    pub group_of: FxHashMap<Vec<u8>, usize>,
}

/// Twins: nodes of one class with the same arguments, which only their place in the graph tells apart.
#[derive(Clone, Copy)]
pub struct Group {
    pub class: usize,
    pub members: usize,
}

impl NodeIndex {
    pub fn new(dag: Arc<Dag>, nodes: &[Node]) -> Self {
        let (class_of, classes, groups) = Default::default();
        let labels = nodes.iter().map(|node| node.dispatch_label).collect();
        let mut index = Self { roles: vec![Role::Passive; dag.order().len()], dag, labels, class_of, classes, groups };
        let enabled = || nodes.iter().enumerate().filter(|(_, node)| !node.record.flags.has(NodeFlags::DISABLED));
        for (_, node) in enabled() {
            if let Work::Kernel(kernel) = &node.work {
                index.join_class(kernel);
            }
        }
        for (id, node) in enabled() {
            index.roles[id] = match &node.work {
                Work::Kernel(kernel) => Role::Kernel(index.join_group(kernel), 0),
                Work::Transfer(transfer) => Role::Transfer(transfer.clone()),
                Work::None => Role::Passive,
            };
        }
        index.count_twin_ancestors();
        index
    }

    fn join_class(&mut self, kernel: &KernelWork) {
        let class = *self.class_of.entry(kernel.shape).or_insert_with(|| {
            self.classes.push(Class { signature: kernel.signature.to_vec(), group_of: FxHashMap::default() });
            self.classes.len() - 1
        });
        let signature = &mut self.classes[class].signature;
        signature.truncate(common_start(signature, &kernel.signature).len());
    }

    fn join_group(&mut self, kernel: &KernelWork) -> usize {
        let class = self.class_of[&kernel.shape];
        let Class { signature, group_of } = &mut self.classes[class];
        let bytes = signature.iter().map(|argument| argument.size as usize).sum();
        let group = *group_of.entry(kernel.values[..bytes].to_vec()).or_insert_with(|| {
            self.groups.push(Group { class, members: 0 });
            self.groups.len() - 1
        });
        self.groups[group].members += 1;
        group
    }

    /// Follows 64 twins at a time down the edges, a bit for each.
    fn count_twin_ancestors(&mut self) {
        let group_of = |role: &Role| match *role {
            Role::Kernel(group, _) if self.groups[group].members > 1 => Some(group),
            _ => None,
        };
        let twins: Vec<_> =
            self.roles.iter().enumerate().filter_map(|(id, role)| Some((id, group_of(role)?))).collect();
        if twins.len() > MOST_COUNTED_TWINS {
            return;
        }
        for batch in twins.chunks(64) {
            let (mut reached, mut members) = (vec![0_u64; self.roles.len()], vec![0_u64; self.groups.len()]);
            for (bit, &(id, group)) in batch.iter().enumerate() {
                reached[id] = 1 << bit;
                members[group] |= 1 << bit;
            }
            for &vertex in self.dag.order() {
                let ancestors = self.dag.predecessors(vertex).iter().fold(0, |all, &id| all | reached[id as usize]);
                reached[vertex as usize] |= ancestors;
                if let Role::Kernel(group, after) = &mut self.roles[vertex as usize] {
                    *after += (ancestors & members[*group]).count_ones() as usize;
                }
            }
        }
    }
}
