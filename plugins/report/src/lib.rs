//! A run's `report.html`: its explanation, and what each analysis finds in it, as the parts of one [`Page`].
//!
//! Runs are added one at a time. Each part has its own room, and keeps what matters most when that is full, so the
//! page stays small enough to mail however long the run was.

mod flame;
mod kernels;
mod memory;
mod step;
mod verdict;

use std::io;
use std::path::PathBuf;

use rocprof_analysis::{KernelTable, introduction};
use rocprof_explain::{Explanation, Options, ProcessExplanation};
use rocprof_graph::{GraphListener, GraphSection};
use rocprof_page::Page;
use rocprof_run::{Columns, NO_ROW, Run};
use rocprof_text::terminal::error_at;

/// In bytes. The page's other parts take less than 1.5 MB together.
const GRAPHS_ROOM: usize = 3_000_000;
const STEPS_ROOM: usize = 2_500_000;
const KERNELS_ROOM: usize = 1_200_000;
const FLAME_ROOM: usize = 1_000_000;
const RANKS_ROOM: usize = 700_000;

/// The processes whose typical step is shown.
const MOST_STEPS: usize = 16;

const SAMPLED: &str = "it was made with --sample, so its untimed kernels would pass for idle time; \
    `rocprof-rs report` gives its totals, and --explain records what is needed";

/// Explains the captures of one job, and makes its page. `progress` is told what share of the work is done.
pub fn read(
    captures: &[PathBuf],
    options: &Options,
    progress: impl FnMut(f64) + Send,
) -> io::Result<(Explanation, Page)> {
    for capture in captures {
        if introduction(capture)?.sample.is_some() {
            return Err(error_at(capture, SAMPLED));
        }
    }
    let mut report = Report { graphs_room: GRAPHS_ROOM, steps_room: STEPS_ROOM, ..Report::default() };
    let columns = Columns { memory: true, ..rocprof_explain::columns() };
    let open = || {
        let listener = GraphListener::default();
        (vec![("graph".to_owned(), Ok(Box::new(listener.clone()) as _))], listener)
    };
    let visit = |run: &mut Run, process: &ProcessExplanation, listener| report.add(run, process, &listener);
    let explanation = rocprof_explain::read_with(captures, options, columns, open, visit, progress)?;
    let page = report.finish(&explanation);
    Ok((explanation, page))
}

#[derive(Default)]
struct Report {
    page: Page,
    /// The first process that used a GPU, or else the first of all.
    about: Option<(bool, rocprof_run::ProcessInfo)>,
    kernels: KernelTable,
    flame: flame::Flame,
    memory: memory::MemorySection,
    graphs: GraphSection,
    graphs_room: usize,
    steps: usize,
    steps_room: usize,
}

impl Report {
    fn add(&mut self, run: &Run, process: &ProcessExplanation, listener: &GraphListener) {
        let timeline = &run.timeline;
        let uses_gpu = !timeline.operations.is_empty();
        if self.about.as_ref().is_none_or(|(used_gpu, _)| uses_gpu && !used_gpu) {
            self.about = Some((uses_gpu, run.process.clone()));
        }
        let times = timeline.operations.iter().map(|it| (timeline.work(it).kernel, it.span.length()));
        self.kernels.add(run, times.filter(|&(kernel, _)| kernel != NO_ROW), false);
        self.flame.add(run);
        self.memory.add(run);
        self.graphs.add(run, listener, &mut self.page, &mut self.graphs_room);
        if let Some(typical) = process.step.as_ref().filter(|_| self.steps < MOST_STEPS) {
            let mut parts = step::LETTERS.into_iter().map(|letters| step::describe(typical, &run.process, letters));
            self.steps += usize::from(parts.any(|part| self.page.add_within("step", &part, &mut self.steps_room)));
        }
    }

    fn finish(self, explanation: &Explanation) -> Page {
        let mut page = self.page;
        page.introduce(&self.about.unwrap_or_default().1);
        page.add("verdict", &verdict::describe(explanation));
        page.add("kernels", &kernels::describe(self.kernels, KERNELS_ROOM));
        if explanation.gpus.len() > 1 {
            page.add("ranks", &verdict::describe_gpus(explanation, RANKS_ROOM));
        }
        self.flame.finish(&mut page, FLAME_ROOM);
        page.add("memory", &self.memory.finish());
        self.graphs.finish(&mut page);
        page
    }
}
