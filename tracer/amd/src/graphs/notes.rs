//! What can be known of a node only while it is being added or captured.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

use rocprof_recorder::context;
use rocprof_recorder::guest::lock;
use rocprof_records::TextId;
use rustc_hash::FxHashMap;

use super::getters::{Getters, Handle, Live};
use super::work::Transfer;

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

impl Note {
    /// For a node that no watched call made.
    pub fn unseen(serial: u64) -> Self {
        Self { serial, ..Self::default() }
    }
}

/// By graph, then by node.
static NOTES: LazyLock<Mutex<FxHashMap<Handle, FxHashMap<Handle, Note>>>> = LazyLock::new(Mutex::default);

/// Notes a node that the calling thread has just made.
pub fn add(graph: Handle, node: Handle, copy: Transfer) {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    let (label, dispatch_label) = (rocprof_markers::label(), context::current().label);
    put(graph, node, Note { serial: SERIAL.fetch_add(1, Relaxed), label, dispatch_label, copy, inner: None });
}

/// Notes a child-graph node, which holds a clone of `original`.
pub fn add_child(hip: &Getters, graph: Handle, node: Live, original: Live) {
    add(graph, node.handle(), Transfer::default());
    if let Some((inner, note)) = hip.child_graph(node).zip(of(graph, node.handle())) {
        put(graph, node.handle(), Note { inner: Some(inner.handle()), ..note });
        clone(hip, original, inner);
    }
}

/// A clone lists its nodes in the same order as its original.
pub fn clone(hip: &Getters, original: Live, clone: Live) {
    let mut pairs = vec![(original, clone)];
    while let Some((original, clone)) = pairs.pop() {
        for (from, to) in hip.nodes(original).into_iter().zip(hip.nodes(clone)) {
            let inner = hip.child_graph(to);
            pairs.extend(hip.child_graph(from).zip(inner));
            if let Some(note) = of(original.handle(), from.handle()) {
                put(clone.handle(), to.handle(), Note { inner: inner.map(Live::handle), ..note });
            }
        }
    }
}

pub fn of(graph: Handle, node: Handle) -> Option<Note> {
    lock(&NOTES).get(&graph)?.get(&node).cloned()
}

pub fn change_copy(node: Handle, copy: Transfer) {
    if let Some(note) = lock(&NOTES).values_mut().find_map(|notes| notes.get_mut(&node)) {
        note.copy = copy;
    }
}

pub fn forget_node(node: Handle) {
    let note = lock(&NOTES).values_mut().find_map(|notes| notes.remove(&node));
    note.and_then(|note| note.inner).into_iter().for_each(forget_graph);
}

pub fn forget_graph(graph: Handle) {
    let (mut all, mut graphs) = (lock(&NOTES), vec![graph]);
    while let Some(graph) = graphs.pop() {
        graphs.extend(all.remove(&graph).unwrap_or_default().into_values().filter_map(|note| note.inner));
    }
}

fn put(graph: Handle, node: Handle, note: Note) {
    lock(&NOTES).entry(graph).or_default().insert(node, note);
}
