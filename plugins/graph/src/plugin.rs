//! The plugin that `--graph-trace` and `rocprof-rs graph` add.

use std::cmp::Reverse;
use std::io::{self, Write};

use rocprof_plugin_api::{Destination, Plugin, Report, Sink};
use rocprof_run::{Columns, Launch, Operation, Run, Topology};
use rustc_hash::FxHashMap;

use crate::history::{History, SAMPLE_BYTES};
use crate::output::{dot, page, tables};
use crate::timing::Timing;
use crate::verdict::Verdict;

/// How many graphs the closing summary discusses, those that took longest first.
const DISCUSSED_GRAPHS: usize = 3;
/// How many the page and the DOT file draw. The tables hold them all.
const DRAWN_GRAPHS: usize = 100;

pub struct GraphPlugin {
    histories: FxHashMap<u32, History>,
    sample_room: usize,
    destination: Destination,
    launches: Sink,
    dispatches: Sink,
}

impl GraphPlugin {
    pub fn open(destination: &Destination) -> io::Result<Self> {
        let mut launches = destination.table("graph_launches", "csv")?;
        launches.write_all(tables::LAUNCH_HEADER.as_bytes())?;
        let mut dispatches = destination.table("graph_dispatches", "csv")?;
        dispatches.write_all(tables::DISPATCH_HEADER.as_bytes())?;
        let (histories, destination) = (FxHashMap::default(), destination.clone());
        Ok(Self { histories, sample_room: SAMPLE_BYTES, destination, launches, dispatches })
    }
}

impl Plugin for GraphPlugin {
    fn request(&self, columns: &mut Columns) {
        columns.graphs = true;
    }

    fn dispatch(&mut self, run: &Run, dispatch: &Operation<'_>) -> io::Result<()> {
        if dispatch.submitted.graph_launch == 0 {
            return Ok(());
        }
        let graph = run.graphs.find(dispatch.submitted.graph_launch).map(|(_, graph)| graph.id);
        self.dispatches.record(|out| tables::write_dispatch(out, dispatch.submitted, graph))
    }

    fn graph_launch(&mut self, run: &Run, launch: &Launch) -> io::Result<()> {
        let timing = Timing::of(launch, run.graphs.of(launch));
        self.launches.write_all(&tables::launch_row(launch, &timing.totals)?)?;
        self.histories.entry(launch.call.graph).or_default().add(launch, timing, &mut self.sample_room);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.launches.flush()?;
        self.dispatches.flush()
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report> {
        let process = &run.process;
        let never_launched = History::default();
        let history = |graph: &Topology| self.histories.get(&graph.id).unwrap_or(&never_launched);
        let verdicts: Vec<_> = run.graphs.all().map(|graph| Verdict::new(process, graph, history(graph))).collect();
        let mut ranked: Vec<_> = verdicts.iter().filter(|verdict| verdict.history.launches > 0).collect();
        ranked.sort_by_key(|verdict| Reverse(verdict.history.total_span));

        let (losses, drawn) = (losses(run), &ranked[..ranked.len().min(DRAWN_GRAPHS)]);
        let write = |kind, extension, contents: &dyn Fn(&mut Sink) -> io::Result<()>| {
            let mut file = self.destination.table(kind, extension)?;
            contents(&mut file).and_then(|()| file.finish())
        };
        let files = [
            self.dispatches.finish()?,
            self.launches.finish()?,
            write("graph_nodes", "csv", &|out| tables::write_nodes(out, &verdicts))?,
            write("graph", "dot", &|out| dot::write(out, drawn))?,
            write("graph", "html", &|out| page::write(out, process, drawn, ranked.len(), &losses))?,
        ];
        Ok(Report {
            files: files.into_iter().flatten().collect(),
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

/// Losses that belong to no one graph.
fn losses(run: &Run) -> Vec<String> {
    let losses = [
        (run.graphs.without_graph, "graph launches left out, since their graph's description is missing or damaged"),
        (run.graphs.without_launch, "graph nodes' times left out, since their launch is unknown or long past"),
        (run.completeness.lost_events, "records lost, which may have described graphs or their launches"),
    ];
    losses.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!("{what}: {count}")).collect()
}
