//! The plugin that `--graph-trace` and `rocprof-rs graph` add.

use std::io::{self, Write};

use rocprof_page::Page;
use rocprof_plugin_api::{Destination, Plugin, Report, Sink};
use rocprof_run::{Columns, Launch, Operation, Run};

use crate::analysis::{Analysis, DRAWN_GRAPHS, losses, ranked};
use crate::output::{dot, page, tables};
use crate::timing::Timing;
use crate::verdict::Verdict;

/// How many graphs the closing summary discusses, those that took longest first.
const DISCUSSED_GRAPHS: usize = 3;

pub struct GraphPlugin {
    analysis: Analysis,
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
        Ok(Self { analysis: Analysis::default(), destination: destination.clone(), launches, dispatches })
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
        self.analysis.add(launch, timing);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.launches.flush()?;
        self.dispatches.flush()
    }

    fn finish(&mut self, run: &Run) -> io::Result<Report> {
        let verdicts = self.analysis.verdicts(run);
        let ranked = ranked(&verdicts);
        let (losses, drawn, mut html) = (losses(run), &ranked[..ranked.len().min(DRAWN_GRAPHS)], Page::default());
        html.introduce(&run.process);
        html.add("graphs", &page::describe_all(true, ranked.len(), &losses, "the CSV files have them all"));
        drawn.iter().for_each(|verdict| html.add("graph", &page::describe(verdict)));

        let write = |kind, extension, contents: &dyn Fn(&mut Sink) -> io::Result<()>| {
            let mut file = self.destination.table(kind, extension)?;
            contents(&mut file).and_then(|()| file.finish())
        };
        let files = [
            self.dispatches.finish()?,
            self.launches.finish()?,
            write("graph_nodes", "csv", &|out| tables::write_nodes(out, &verdicts))?,
            write("graph", "dot", &|out| dot::write(out, drawn))?,
            write("graph", "html", &|out| html.write(out))?,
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
