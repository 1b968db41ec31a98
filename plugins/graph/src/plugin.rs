//! The plugin that `--graph-trace` and `rocprof-rs graph` add.

use std::cmp::Reverse;
use std::io;

use rocprof_plugin_api::{Completeness, Dispatch, Plugin, ProcessInfo, Report};
use rocprof_records::Record;
use rustc_hash::FxHashMap;

use crate::history::{History, SAMPLE_BYTES};
use crate::launches::{Launch, Launches};
use crate::output::{CreateFile, Files};
use crate::timing::Timing;
use crate::topology::Topology;
use crate::verdict::Verdict;

/// How many graphs the closing summary discusses, those that took longest first.
const DISCUSSED_GRAPHS: usize = 3;

pub struct GraphPlugin {
    launches: Launches,
    analysis: Analysis,
}

struct Analysis {
    histories: FxHashMap<u32, History>,
    sample_room: usize,
    files: Files,
}

impl GraphPlugin {
    pub fn new(create: CreateFile) -> io::Result<Self> {
        let files = Files::open(create)?;
        let analysis = Analysis { histories: FxHashMap::default(), sample_room: SAMPLE_BYTES, files };
        Ok(Self { launches: Launches::default(), analysis })
    }

    #[inline]
    fn analyse_due(&mut self) -> io::Result<()> {
        while let Some((launch, graph)) = self.launches.pop_due() {
            self.analysis.add(&launch, graph)?;
        }
        Ok(())
    }
}

impl Analysis {
    fn add(&mut self, launch: &Launch, graph: &Topology) -> io::Result<()> {
        let timing = Timing::of(launch, graph);
        self.files.add_launch(launch, &timing.totals)?;
        self.histories.entry(graph.id).or_default().add(launch, timing, &mut self.sample_room);
        Ok(())
    }
}

impl Plugin for GraphPlugin {
    fn name(&self) -> &str {
        "graph"
    }

    fn record(&mut self, _process: &ProcessInfo, record: &Record<'_>) -> io::Result<()> {
        self.launches.record(record);
        self.analyse_due()
    }

    fn dispatch(&mut self, _process: &ProcessInfo, dispatch: &Dispatch<'_>) -> io::Result<()> {
        let row = dispatch.submitted;
        if row.graph_launch == 0 {
            return Ok(());
        }
        self.analysis.files.add_dispatch(row, self.launches.find(row.graph_launch).map(|(_, graph)| graph.id))?;
        self.launches.dispatch(dispatch);
        self.analyse_due()
    }

    fn flush(&mut self) -> io::Result<()> {
        self.analysis.files.flush()
    }

    fn finish(&mut self, process: &ProcessInfo, completeness: &Completeness) -> io::Result<Report> {
        while let Some((launch, graph)) = self.launches.pop() {
            self.analysis.add(&launch, graph)?;
        }
        let never_launched = History::default();
        let history = |graph: &Topology| self.analysis.histories.get(&graph.id).unwrap_or(&never_launched);
        let verdicts: Vec<_> =
            self.launches.graphs().map(|graph| Verdict::new(process, graph, history(graph))).collect();
        let mut ranked: Vec<_> = verdicts.iter().filter(|verdict| verdict.history.launches > 0).collect();
        ranked.sort_by_key(|verdict| Reverse(verdict.history.total_span));

        let losses = losses(&self.launches, completeness);
        Ok(Report {
            files: self.analysis.files.finish(process, &verdicts, &ranked, &losses)?,
            findings: findings(&ranked, verdicts.len()),
            warnings: [losses, warnings(&verdicts)].concat(),
            ..Report::default()
        })
    }
}

fn findings(ranked: &[&Verdict<'_>], graphs: usize) -> Vec<String> {
    let mut lines: Vec<_> = ranked.iter().take(DISCUSSED_GRAPHS).flat_map(|verdict| verdict.findings()).collect();
    match ranked.len() {
        0 if graphs == 0 => lines.push("no graph was instantiated".into()),
        0 => lines.push(format!("no launch was recorded; graphs instantiated: {graphs}")),
        launched if launched > DISCUSSED_GRAPHS => {
            lines.push(format!("these are the {DISCUSSED_GRAPHS} graphs that took longest, of {launched}"));
        }
        _ => {}
    }
    lines
}

fn warnings(verdicts: &[Verdict<'_>]) -> Vec<String> {
    let mut doubted =
        verdicts.iter().map(|verdict| (verdict.graph.id, verdict.warnings())).filter(|(_, all)| !all.is_empty());
    let mut lines = Vec::new();
    for (id, warnings) in doubted.by_ref().take(DISCUSSED_GRAPHS) {
        lines.extend(warnings.iter().map(|warning| format!("graph {id}: {warning}")));
    }
    match doubted.count() {
        0 => {}
        more => lines.push(format!("further graphs with missing or disturbed records: {more}")),
    }
    lines
}

/// What is missing, but cannot be laid at one graph's door.
fn losses(launches: &Launches, completeness: &Completeness) -> Vec<String> {
    let losses = [
        (launches.without_graph, "graph launches left out, since their graph's description is missing or damaged"),
        (launches.without_launch, "graph nodes' times left out, since their launch is unknown or long past"),
        (completeness.lost_events, "records lost, which may have described graphs or their launches"),
    ];
    losses.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!("{what}: {count}")).collect()
}
