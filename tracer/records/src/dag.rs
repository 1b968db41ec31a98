//! A graph's edges, with child graphs opened up, in an order that respects them.

use crate::{GraphNode, NodeKind};

/// Vertices are the nodes, followed by one for the end of each child graph. A child-graph node's own vertex
/// is that graph's start.
#[derive(Debug)]
pub struct Dag {
    order: Vec<u32>,
    predecessors: Lists,
    successors: Lists,
    /// The child-graph node that each vertex after the nodes is the end of.
    ends: Vec<u32>,
}

impl Dag {
    /// Takes each node, in order of id, with the nodes that it depends on. `None` if the edges form a cycle or
    /// name nodes that do not exist.
    pub fn new<'a>(nodes: impl IntoIterator<Item = (&'a GraphNode, &'a [u32])>) -> Option<Self> {
        let nodes: Vec<_> = nodes.into_iter().collect();
        let count = nodes.len() as u32;
        let ends: Vec<u32> = (0..count).filter(|&id| nodes[id as usize].0.kind == NodeKind::CHILD_GRAPH).collect();
        let child_end = |node: u32| ends.binary_search(&node).ok().map(|index| count + index as u32);
        let end_of = |node: u32| child_end(node).unwrap_or(node);

        let mut edges = Vec::new();
        let (mut has_dependent, mut has_contents) = (vec![false; nodes.len()], vec![false; nodes.len()]);
        for (id, (_, dependencies)) in (0..).zip(&nodes) {
            for &dependency in *dependencies {
                *has_dependent.get_mut(dependency as usize)? = true;
                edges.push((end_of(dependency), id));
            }
        }
        for (id, (node, dependencies)) in (0..).zip(&nodes) {
            let Some(parent) = node.parent_plus_one.checked_sub(1) else { continue };
            let parent_end = child_end(parent)?;
            has_contents[parent as usize] = true;
            edges.extend(dependencies.is_empty().then_some((parent, id)));
            edges.extend((!has_dependent[id as usize]).then(|| (end_of(id), parent_end)));
        }
        edges.extend(ends.iter().filter(|&&child| !has_contents[child as usize]).map(|&child| (child, end_of(child))));

        let vertices = nodes.len() + ends.len();
        let predecessors = Lists::new(vertices, edges.iter().map(|&(from, to)| (to, from)).collect());
        let successors = Lists::new(vertices, edges);
        let mut waiting: Vec<usize> = (0..vertices as u32).map(|vertex| predecessors.of(vertex).len()).collect();
        let mut order: Vec<u32> = (0..vertices as u32).filter(|&vertex| waiting[vertex as usize] == 0).collect();
        for next in 0..vertices {
            for &successor in successors.of(*order.get(next)?) {
                waiting[successor as usize] -= 1;
                if waiting[successor as usize] == 0 {
                    order.push(successor);
                }
            }
        }
        Some(Self { order, predecessors, successors, ends })
    }

    /// Every vertex, each after all that it depends on.
    pub fn order(&self) -> &[u32] {
        &self.order
    }

    pub fn predecessors(&self, vertex: u32) -> &[u32] {
        self.predecessors.of(vertex)
    }

    pub fn successors(&self, vertex: u32) -> &[u32] {
        self.successors.of(vertex)
    }

    pub fn child_ends(&self) -> &[u32] {
        &self.ends
    }

    pub fn edge_count(&self) -> u64 {
        self.successors.items.len() as u64
    }

    pub fn edges(&self) -> impl Iterator<Item = (u32, u32)> {
        (0..self.order.len() as u32).flat_map(|from| self.successors(from).iter().map(move |&to| (from, to)))
    }
}

/// A sorted list of vertices for each vertex, all in one allocation.
#[derive(Debug)]
struct Lists {
    starts: Vec<usize>,
    items: Vec<u32>,
}

impl Lists {
    fn new(vertices: usize, mut pairs: Vec<(u32, u32)>) -> Self {
        pairs.sort_unstable();
        pairs.dedup();
        let starts = (0..=vertices as u32).map(|vertex| pairs.partition_point(|&(owner, _)| owner < vertex)).collect();
        Self { starts, items: pairs.into_iter().map(|(_, item)| item).collect() }
    }

    #[inline]
    fn of(&self, vertex: u32) -> &[u32] {
        &self.items[self.starts[vertex as usize]..self.starts[vertex as usize + 1]]
    }
}
