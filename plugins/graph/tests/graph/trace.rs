//! Collects made-up records with the plugin, and reads back what it wrote.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use rocprof_collector::Recording;
use rocprof_graph::GraphPlugin;
use rocprof_plugin_api::{OpenPlugins, Report};
use rocprof_records::{
    Api, Body, Caveats, Completed, Graph, GraphLaunch, GraphNode, NodeKind, Submitted, TextId, Traced,
};
use rocprof_settings::Settings;
use rocprof_test_traces::Stream;
use tempfile::TempDir;

/// Each launch's first node starts this long after the call.
pub const LATENCY: u64 = 5_000;

pub struct Trace {
    stream: Stream,
    recording: Recording<'static>,
    folder: TempDir,
    launches: u32,
}

/// A node, and those that it depends on.
pub type Node = (GraphNode, Vec<u32>);

pub fn node(kind: NodeKind, dependencies: &[u32]) -> Node {
    (GraphNode { kind, size: 256, workgroup: 64, ..GraphNode::default() }, dependencies.to_vec())
}

pub fn kernels(dependencies: &[&[u32]]) -> Vec<Node> {
    dependencies.iter().map(|dependencies| node(NodeKind::KERNEL, dependencies)).collect()
}

/// When a launch's first node starts.
pub fn origin(launch: u32) -> u64 {
    u64::from(launch) * 1_000_000_000
}

impl Trace {
    /// A trace whose graph 1 has these nodes.
    pub fn of(nodes: &[Node]) -> Self {
        let mut trace = Self::empty();
        trace.instantiate(1, nodes);
        trace
    }

    pub fn empty() -> Self {
        let (folder, mut settings) =
            (tempfile::tempdir().unwrap(), Settings { job: "job".into(), ..Settings::default() });
        (settings.output.directory, settings.output.stem) = (Some(folder.path().into()), Some("run".into()));
        let open: OpenPlugins =
            |_, _, destination| vec![("graph".into(), Ok(Box::new(GraphPlugin::open(destination).unwrap())))];
        let stream = Stream::new(Traced::KERNELS | Traced::GRAPHS);
        let recording = Recording::open(Box::leak(Box::new(settings)), open, &stream.words);
        Self { stream, recording, folder, launches: 0 }
    }

    pub fn record(&mut self, record: impl Body) {
        self.stream.add(record, &[]);
    }

    pub fn text(&mut self, text: &str) -> TextId {
        self.stream.text(text)
    }

    pub fn instantiate(&mut self, graph: u32, nodes: &[Node]) {
        self.record(Graph { id: graph, nodes: nodes.len() as u32, time: 0 });
        for (id, (node, dependencies)) in (0..).zip(nodes) {
            self.stream.add(GraphNode { graph, id, ..*node }, bytemuck::cast_slice(dependencies));
        }
    }

    pub fn begin(&mut self, graph: u32) -> u32 {
        // Otherwise the benchmark would measure the memory of its own records.
        if self.stream.words.len() > 1 << 13 {
            self.recording.append(&std::mem::take(&mut self.stream.words));
            while self.recording.advance() {}
        }
        self.launches += 1;
        let id = self.launches;
        self.record(GraphLaunch { id, graph, time: origin(id) - LATENCY, ..Default::default() });
        id
    }

    /// A dispatch as `(node, start, end, queue)`, with times from the launch's origin. Its node names its kernel.
    pub fn dispatch(&mut self, launch: u32, (node, start, end, queue): (u32, u64, u64, u32), caveats: Caveats) {
        let submitted =
            Submitted { graph_launch: launch, graph_node: node, queue, kernel: 0, ..self.stream.launch("") };
        self.record(submitted);
        self.record(Completed { caveats, ..Completed::at(submitted.id, origin(launch) + start, origin(launch) + end) });
    }

    /// A copy that ran without a kernel, with times on the trace's clock.
    pub fn transfer(&mut self, launch: u32, (node, start, end, queue): (u32, u64, u64, u32)) {
        let copy = self.stream.copy(Api::NONE, "");
        self.stream.run(Submitted { graph_launch: launch, graph_node: node, queue, ..copy }, start, end);
    }

    /// A whole launch of graph 1.
    pub fn launch(&mut self, dispatches: &[(u32, u64, u64, u32)]) -> u32 {
        let launch = self.begin(1);
        dispatches.iter().for_each(|&dispatch| self.dispatch(launch, dispatch, Caveats::NONE));
        launch
    }

    pub fn finish(mut self) -> Results {
        self.recording.append(&self.stream.end());
        let outcome = self.recording.finish();
        assert_eq!(outcome.errors, [""; 0]);
        Results { report: outcome.report, folder: self.folder }
    }
}

pub struct Results {
    pub report: Report,
    folder: TempDir,
}

impl Results {
    /// `name` is without the stem.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name.replace('.', "_run."))
    }

    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn cells(&self, table: &str, column: &str) -> Vec<String> {
        let text = self.file(&format!("graph_{table}.csv"));
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        reader.deserialize().map(|row: csv::Result<HashMap<String, String>>| row.unwrap()[column].clone()).collect()
    }

    /// A column of `graph_nodes.csv`, with `-` for an empty cell.
    pub fn nodes(&self, column: &str) -> String {
        join(self.cells("nodes", column))
    }

    pub fn launches(&self, column: &str) -> String {
        join(self.cells("launches", column))
    }
}

fn join(cells: Vec<String>) -> String {
    cells.iter().map(|cell| if cell.is_empty() { "-" } else { cell }).collect::<Vec<_>>().join(" ")
}
