//! The plugin that `--graph-trace` and `rocprof-rs graph` add.

use std::cmp::Reverse;
use std::io;

use rocprof_plugin_api::{Destination, Plugin, Report};
use rocprof_run::{Columns, Launch, Operation, Run, Topology};
use rustc_hash::FxHashMap;

use crate::history::{History, SAMPLE_BYTES};
use crate::output::Files;
use crate::timing::Timing;
use crate::verdict::Verdict;

/// How many graphs the closing summary discusses, those that took longest first.
const DISCUSSED_GRAPHS: usize = 3;

pub struct GraphPlugin {
    histories: FxHashMap<u32, History>,
    sample_room: usize,
    files: Files,
}

impl GraphPlugin {
    pub fn open(destination: &Destination) -> io::Result<Self> {
        Ok(Self { histories: FxHashMap::default(), sample_room: SAMPLE_BYTES, files: Files::open(destination)? })
    }
}

impl Plugin for GraphPlugin {
    fn request(&self, columns: &mut Columns) {
        columns.graphs = true;
    }

    fn dispatch(&mut self, run: &Run, dispatch: &Operation<'_>) -> io::Result<()> {
        match dispatch.submitted.graph_launch {
            0 => Ok(()),
            launch => self.files.add_dispatch(dispatch.submitted, run.graphs.find(launch).map(|(_, graph)| graph.id)),
        }
    }

    fn graph_launch(&mut self, run: &Run, launch: &Launch) -> io::Result<()> {
        let timing = Timing::of(launch, run.graphs.of(launch));
        self.files.add_launch(launch, &timing.totals)?;
        self.histories.entry(launch.call.graph).or_default().add(launch, timing, &mut self.sample_room);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.files.flush()
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report> {
        let process = &run.process;
        let never_launched = History::default();
        let history = |graph: &Topology| self.histories.get(&graph.id).unwrap_or(&never_launched);
        let verdicts: Vec<_> = run.graphs.all().map(|graph| Verdict::new(process, graph, history(graph))).collect();
        let mut ranked: Vec<_> = verdicts.iter().filter(|verdict| verdict.history.launches > 0).collect();
        ranked.sort_by_key(|verdict| Reverse(verdict.history.total_span));

        let losses = losses(run);
        Ok(Report {
            files: self.files.finish(process, &verdicts, &ranked, &losses)?,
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
fn losses(run: &Run) -> Vec<String> {
    let losses = [
        (run.graphs.without_graph, "graph launches left out, since their graph's description is missing or damaged"),
        (run.graphs.without_launch, "graph nodes' times left out, since their launch is unknown or long past"),
        (run.completeness.lost_events, "records lost, which may have described graphs or their launches"),
    ];
    losses.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!("{what}: {count}")).collect()
}
