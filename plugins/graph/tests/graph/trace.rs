//! Feeds the plugin made-up records, and reads back what it wrote.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use rocprof_graph::{GraphPlugin, OutputFile};
use rocprof_plugin_api::{Completeness, Dispatch, Plugin, ProcessInfo, Report};
use rocprof_records::{Caveats, Graph, GraphLaunch, GraphNode, NodeKind, Record, Submitted, Text, TextId};
use tempfile::TempDir;

/// Each launch's first node starts this long after the call.
pub const LATENCY: u64 = 5_000;

pub struct Trace {
    plugin: GraphPlugin,
    process: ProcessInfo,
    folder: TempDir,
    texts: u32,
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
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().to_owned();
        let plugin = GraphPlugin::new(Box::new(move |kind, extension| {
            let path = root.join(format!("{kind}.{extension}"));
            Ok(Box::new(PlainFile(BufWriter::new(File::create(&path)?), path)))
        }));
        Self { plugin: plugin.unwrap(), process: ProcessInfo::default(), folder, texts: 0, launches: 0 }
    }

    pub fn record(&mut self, record: Record<'_>) {
        self.process.learn(&record);
        self.plugin.record(&self.process, &record).unwrap();
    }

    pub fn text(&mut self, text: &str) -> TextId {
        self.texts += 1;
        self.record(Record::Text(Text { id: TextId(self.texts), reserved: 0 }, text.as_bytes()));
        TextId(self.texts)
    }

    pub fn instantiate(&mut self, graph: u32, nodes: &[Node]) {
        self.record(Record::Graph(Graph { id: graph, nodes: nodes.len() as u32, time: 0 }));
        for (id, (node, dependencies)) in (0..).zip(nodes) {
            self.record(Record::GraphNode(GraphNode { graph, id, ..*node }, bytemuck::cast_slice(dependencies)));
        }
    }

    pub fn begin(&mut self, graph: u32) -> u32 {
        self.launches += 1;
        let id = self.launches;
        self.record(Record::GraphLaunch(GraphLaunch { id, graph, time: origin(id) - LATENCY, ..Default::default() }));
        id
    }

    /// A dispatch as `(node, start, end, queue)`, with times from the launch's origin.
    pub fn dispatch(&mut self, launch: u32, (node, start, end, queue): (u32, u64, u64, u32), caveats: Caveats) {
        let submitted = &Submitted { graph_launch: launch, graph_node: node, queue, ..Submitted::default() };
        let (start, end, kernel) = (origin(launch) + start, origin(launch) + end, self.process.kernel(0));
        let dispatch = Dispatch { submitted, kernel, start, end, caveats, rows: 1, counters: &[] };
        self.plugin.dispatch(&self.process, &dispatch).unwrap();
    }

    /// A whole launch of graph 1.
    pub fn launch(&mut self, dispatches: &[(u32, u64, u64, u32)]) -> u32 {
        let launch = self.begin(1);
        dispatches.iter().for_each(|&dispatch| self.dispatch(launch, dispatch, Caveats::NONE));
        launch
    }

    pub fn finish(mut self) -> Results {
        Results { report: self.plugin.finish(&self.process, &Completeness::default()).unwrap(), folder: self.folder }
    }
}

pub struct Results {
    pub report: Report,
    pub folder: TempDir,
}

impl Results {
    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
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

struct PlainFile(BufWriter<File>, PathBuf);

impl Write for PlainFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl OutputFile for PlainFile {
    fn finish(&mut self) -> io::Result<Option<PathBuf>> {
        self.flush().map(|()| Some(self.1.clone()))
    }
}
