//! Works out which node each dispatch of one launch is.
//!
//! It assumes one thing of HIP: that a node is submitted after the nodes that it depends on. A node is *open*
//! from when all of those may have been submitted until it surely has been itself, so the node behind a dispatch
//! is always open. The answer is sure if just one open node has the dispatch's kernel, geometry and arguments.

use std::sync::Arc;

use rocprof_records::{NO_NODE, TextId, UNSURE_NODE};
use rustc_hash::FxHashMap;

use super::arguments::Buffer;
use super::node::Shape;
use super::node_index::{NodeIndex, Role};
use super::transfers::OpenTransfers;

pub struct Matcher {
    nodes: Arc<NodeIndex>,
    /// For each vertex, how many of its predecessors cannot have been submitted yet.
    waiting: Vec<u32>,
    /// Each group's members in the order in which they opened, in a stretch of its own.
    members: Vec<u32>,
    groups: Vec<Progress>,
    classes: Vec<OpenGroups>,
    /// Twins that open once their group has had so many dispatches.
    deferred: FxHashMap<(usize, usize), Vec<u32>>,
    transfers: OpenTransfers,
    /// Vertices other than kernels that a later node has shown to be over.
    passed: Vec<bool>,
    /// Something broke the assumption, so nothing more is sure.
    is_disordered: bool,
    values: Vec<u8>,
}

/// Indices into `members`, in rising order.
#[derive(Clone, Copy)]
struct Progress {
    first: usize,
    /// Those before this have surely been submitted.
    settled: usize,
    /// Those before this have been given a dispatch.
    assigned: usize,
    /// Those before this may have been submitted.
    released: usize,
    opened: usize,
}

#[derive(Clone, Copy, Default)]
struct OpenGroups {
    count: usize,
    /// Their ids, combined by exclusive or: the id itself when there is one.
    combined: usize,
}

impl Matcher {
    pub fn new(nodes: Arc<NodeIndex>) -> Self {
        let vertices = nodes.roles.len();
        let starts = nodes.groups.iter().scan(0, |next, group| Some(std::mem::replace(next, *next + group.members)));
        let mut matcher = Self {
            waiting: (0..vertices as u32).map(|vertex| nodes.dag.predecessors(vertex).len() as u32).collect(),
            members: vec![0; vertices],
            groups: starts
                .map(|first| Progress { first, settled: first, assigned: first, released: first, opened: first })
                .collect(),
            classes: vec![OpenGroups::default(); nodes.classes.len()],
            deferred: FxHashMap::default(),
            transfers: OpenTransfers::default(),
            passed: vec![false; vertices],
            is_disordered: false,
            values: Vec::new(),
            nodes: nodes.clone(),
        };
        for &root in nodes.dag.order().iter().take_while(|&&vertex| nodes.dag.predecessors(vertex).is_empty()) {
            if matcher.open(root) {
                matcher.release(root);
            }
        }
        matcher
    }

    pub fn lose_order(&mut self) {
        self.is_disordered = true;
    }

    pub fn label(&self, node: u32) -> TextId {
        self.nodes.labels.get((node & !UNSURE_NODE) as usize).copied().unwrap_or_default()
    }

    /// The node behind a kernel's dispatch, as `Submitted::graph_node` holds it.
    pub fn kernel(&mut self, shape: &Shape, arguments: Buffer) -> u32 {
        let Some(group) = self.nodes.class_of.get(shape).copied().and_then(|class| self.group_in(class, arguments))
        else {
            return NO_NODE;
        };
        let progress = &mut self.groups[group];
        let Progress { first, settled, assigned, released, opened } = *progress;
        (progress.assigned, progress.released) = (assigned + 1, opened);
        if assigned + 1 == opened {
            progress.settled = opened;
            let class = &mut self.classes[self.nodes.groups[group].class];
            (class.count, class.combined) = (class.count - 1, class.combined ^ group);
            (settled..opened).for_each(|index| self.pass_ancestors(self.members[index]));
        }
        for twin in self.deferred.remove(&(group, assigned + 1 - first)).unwrap_or_default() {
            self.open(twin);
        }
        (released..opened).for_each(|index| self.release(self.members[index]));
        self.answer(self.members[assigned], opened - settled == 1)
    }

    /// The copy or fill that works on these pointers, or `None` if this is the runtime's own business.
    pub fn transfer(&mut self, is_fill: bool, pointers: &[u64]) -> Option<u32> {
        let (node, is_sure) = self.transfers.take(is_fill, pointers, &self.nodes.roles)?;
        if is_sure {
            self.pass_ancestors(node);
        }
        Some(self.answer(node, is_sure))
    }

    fn answer(&self, node: u32, is_sure: bool) -> u32 {
        if is_sure && !self.is_disordered { node } else { node | UNSURE_NODE }
    }

    /// The open group that a dispatch belongs to. Arguments can be slow to read, as they may be in the GPU's
    /// memory, so they are read only if there is a choice.
    fn group_in(&mut self, class: usize, arguments: Buffer) -> Option<usize> {
        let open = self.classes[class];
        if open.count < 2 {
            self.is_disordered |= open.count == 0;
            return (open.count == 1).then_some(open.combined);
        }
        let class = &self.nodes.classes[class];
        self.values.clear();
        arguments.append_values(&class.signature, &mut self.values);
        let is_open = |group: &&usize| self.groups[**group].settled < self.groups[**group].opened;
        let found = class.group_of.get(&self.values).filter(is_open);
        self.is_disordered |= found.is_none();
        found.copied()
    }

    /// Returns whether the vertex may be over at once, without a dispatch.
    fn open(&mut self, vertex: u32) -> bool {
        match self.nodes.roles[vertex as usize] {
            Role::Passive => return true,
            Role::Transfer(_) if self.passed[vertex as usize] => return true,
            Role::Transfer(ref transfer) => {
                self.transfers.open(vertex, transfer);
                return true;
            }
            Role::Kernel(group, after) => {
                let progress = &mut self.groups[group];
                if progress.assigned - progress.first < after {
                    self.deferred.entry((group, after)).or_default().push(vertex);
                    return false;
                }
                if progress.settled == progress.opened {
                    let class = &mut self.classes[self.nodes.groups[group].class];
                    (class.count, class.combined) = (class.count + 1, class.combined ^ group);
                }
                self.members[progress.opened] = vertex;
                progress.opened += 1;
            }
        }
        false
    }

    /// Opens what was waiting only for `vertex`.
    fn release(&mut self, vertex: u32) {
        let (mut next, mut later) = (Some(vertex), Vec::new());
        while let Some(vertex) = next {
            for index in 0..self.nodes.dag.successors(vertex).len() {
                let successor = self.nodes.dag.successors(vertex)[index];
                self.waiting[successor as usize] -= 1;
                if self.waiting[successor as usize] == 0 && self.open(successor) {
                    later.push(successor);
                }
            }
            next = later.pop();
        }
    }

    /// Closes the copies and fills that `vertex`, which has surely been submitted, depends on.
    fn pass_ancestors(&mut self, vertex: u32) {
        let (mut next, mut later) = (Some(vertex), Vec::new());
        while let Some(vertex) = next {
            for &before in self.nodes.dag.predecessors(vertex) {
                let is_kernel = matches!(self.nodes.roles[before as usize], Role::Kernel(..));
                if !is_kernel && !std::mem::replace(&mut self.passed[before as usize], true) {
                    later.push(before);
                    if let Role::Transfer(transfer) = &self.nodes.roles[before as usize] {
                        self.transfers.close(before, transfer);
                    }
                }
            }
            next = later.pop();
        }
    }
}

#[cfg(test)]
mod tests;
