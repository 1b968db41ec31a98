//! What can be known of a node only while it is being added or captured.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_recorder::context;
use rocprof_recorder::guest::lock;
use rocprof_records::TextId;
use rustc_hash::FxHashMap;

use super::node::Transfer;
use crate::hip::graph::{Getters, Handle, Live};

#[derive(Clone, Debug, Default)]
pub struct Note {
    /// Counts nodes as they are made. Releases list them in different orders, and ids should not differ.
    pub serial: u64,
    /// The innermost Kokkos label or range.
    pub label: TextId,
    /// The label that a plain launch would have had at that moment.
    pub dispatch_label: TextId,
    /// HIP's getter cannot describe most copies.
    pub copy: Transfer,
    /// The graph inside a child-graph node.
    inner: Option<Handle>,
}

#[derive(Default)]
pub struct Notes {
    /// By graph, then by node.
    notes: Mutex<FxHashMap<Handle, FxHashMap<Handle, Note>>>,
    nodes_made: AtomicU64,
}

impl Notes {
    /// Notes a node that the calling thread has just made.
    pub fn add(&self, graph: Handle, node: Handle, copy: Transfer) {
        let serial = self.nodes_made.fetch_add(1, Relaxed);
        let (label, dispatch_label) = (rocprof_markers::label(), context::current().label);
        self.put(graph, node, Note { serial, label, dispatch_label, copy, inner: None });
    }

    /// Notes a child-graph node, which holds a clone of `original`.
    pub fn add_child(&self, hip: &Getters, graph: Handle, node: Live, original: Live) {
        self.add(graph, node.handle(), Transfer::default());
        if let Some((inner, note)) = hip.child_graph(node).zip(self.of(graph, node.handle())) {
            self.put(graph, node.handle(), Note { inner: Some(inner.handle()), ..note });
            self.add_clone(hip, original, inner);
        }
    }

    /// A clone lists its nodes in the same order as its original.
    pub fn add_clone(&self, hip: &Getters, original: Live, clone: Live) {
        let mut pairs = vec![(original, clone)];
        while let Some((original, clone)) = pairs.pop() {
            for (from, to) in hip.nodes(original).into_iter().zip(hip.nodes(clone)) {
                let inner = hip.child_graph(to);
                pairs.extend(hip.child_graph(from).zip(inner));
                if let Some(note) = self.of(original.handle(), from.handle()) {
                    self.put(clone.handle(), to.handle(), Note { inner: inner.map(Live::handle), ..note });
                }
            }
        }
    }

    fn of(&self, graph: Handle, node: Handle) -> Option<Note> {
        lock(&self.notes).get(&graph)?.get(&node).cloned()
    }

    pub fn change_copy(&self, node: Handle, copy: Transfer) {
        if let Some(note) = lock(&self.notes).values_mut().find_map(|notes| notes.get_mut(&node)) {
            note.copy = copy;
        }
    }

    pub fn forget_node(&self, node: Handle) {
        let note = lock(&self.notes).values_mut().find_map(|notes| notes.remove(&node));
        note.and_then(|note| note.inner).into_iter().for_each(|inner| self.forget_graph(inner));
    }

    pub fn forget_graph(&self, graph: Handle) {
        let (mut all, mut graphs) = (lock(&self.notes), vec![graph]);
        while let Some(graph) = graphs.pop() {
            graphs.extend(all.remove(&graph).unwrap_or_default().into_values().filter_map(|note| note.inner));
        }
    }

    fn put(&self, graph: Handle, node: Handle, note: Note) {
        lock(&self.notes).entry(graph).or_default().insert(node, note);
    }

    /// A graph's nodes in the order in which they were made. One that we did not see being made stays behind the one
    /// that HIP lists before it.
    pub fn nodes(&self, hip: &Getters, graph: Live) -> Vec<(Live, Note)> {
        let mut serial = 0;
        let with_note = |node: Live| {
            let note = self.of(graph.handle(), node.handle()).unwrap_or_else(|| Note { serial, ..Note::default() });
            serial = note.serial;
            (node, note)
        };
        let mut listed: Vec<_> = hip.nodes(graph).into_iter().map(with_note).collect();
        listed.sort_by_key(|(_, note)| note.serial);
        listed
    }
}
