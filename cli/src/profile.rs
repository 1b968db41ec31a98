//! A profiled run: everything is checked, and then the program runs once per pass.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rocprof_collector::ADDRESS_VARIABLE;
use rocprof_counters::Split;
use rocprof_settings::{InputFile, Output, PluginChoice, PmcLine, Settings, parse_counters};

use crate::args::ProfileArgs;
use crate::conclusion::conclude;
use crate::counters::{self, Checker, Part, Rerun, Spool};
use crate::helpers::{Assignment, Collector, Verdict};
use crate::launch::{Preloads, Program, Supervisor};
use crate::output_check::{check_outputs, has_placeholder, without_placeholders};
use crate::status::{self, Status};

/// One set of output files, and the runs of the program that it takes.
pub struct Task {
    settings: Settings,
    /// The `pmc:` line that it serves, if it has a `pmc_<k>` folder. `line` is 0 unless it is from the input file.
    source: Option<PmcLine>,
    /// How its counters are divided, if they do not fit in one pass.
    split: Option<Split>,
}

impl Task {
    /// One pass, whose settings are complete.
    pub fn of(settings: Settings) -> Self {
        Self { settings, source: None, split: None }
    }

    /// The passes of a split line write no files of their own: they are joined first.
    fn passes(&self) -> Vec<Settings> {
        let Some(split) = &self.split else { return vec![self.settings.clone()] };
        let silent = Settings { output: Output::default(), ..self.settings.clone() };
        split.passes.iter().map(|counters| Settings { counters: counters.clone(), ..silent.clone() }).collect()
    }

    /// Its line as typed, if it has a folder to note that in.
    fn pmc_line(&self) -> Option<&str> {
        self.source.as_ref().filter(|_| self.settings.output.directory.is_some()).map(|source| &*source.text)
    }
}

pub fn run(args: &ProfileArgs) -> Result<Status> {
    let input = args.input.as_deref().map(InputFile::read).transpose()?.unwrap_or_default();
    input.warnings.iter().for_each(status::warn);
    let settings = args.settings(&input)?;
    let mut preloads = Preloads::locate(settings.simulated.as_deref())?;
    if args.counters.list_counters {
        return counters::list(&settings, &preloads);
    }
    let program = Program::new(&args.command)?;
    let mut tasks = plan(&settings, pmc_lines(args, input)?);
    preloads.program = Some(program.clone());
    let mut checker = Checker::new(&settings, &preloads)?;
    for task in &mut tasks {
        preloads.profiled(&program, &task.settings)?;
        check_outputs(&task.settings)?;
        task.split = checker.check(&task.settings.counters, &place_of(task, args))?;
    }
    run_tasks(program, preloads, &tasks, Some(&settings))
}

/// Runs the program once per pass. Given the settings that they have `shared`, it also joins their results.
pub fn run_tasks(program: Program, preloads: Preloads, tasks: &[Task], shared: Option<&Settings>) -> Result<Status> {
    let total = tasks.iter().map(|task| task.passes().len()).sum();
    let rerun = Rerun::prepare(total, &program)?;
    let directory =
        |shared: &Settings| shared.output.directory.as_deref().map(without_placeholders).map(Path::to_owned);
    let spool = shared.filter(|_| total > 1).map(|shared| Spool::create(directory(shared).as_deref(), total));
    let spool = spool.transpose().context("cannot create a folder for the passes")?;
    let supervisor = Supervisor::new();
    let mut runner =
        Runner { program, preloads, supervisor, rerun, spool, total, done: Vec::new(), status: Status::SUCCESS };
    for (task, line) in tasks.iter().zip(1..) {
        if let Some(ending) = runner.run_task(task, line)? {
            if runner.done.len() < total {
                status::warn(format_args!("stopping after pass {} of {total}", runner.done.len()));
            }
            return Ok(ending);
        }
    }
    if let Some(shared) = shared.filter(|_| tasks.len() > 1) {
        runner.join_lines(shared);
    }
    Ok(runner.status)
}

struct Runner {
    program: Program,
    preloads: Preloads,
    supervisor: Supervisor,
    rerun: Rerun,
    /// If there are several passes.
    spool: Option<Spool>,
    total: usize,
    done: Vec<Part>,
    /// Our own status so far.
    status: Status,
}

impl Runner {
    /// Returns how the program ended, if that stops the run.
    fn run_task(&mut self, task: &Task, line: usize) -> Result<Option<Status>> {
        let first = self.done.len();
        let (mut library_loaded, mut stop) = (false, None);
        for mut settings in task.passes() {
            let pass = self.done.len();
            if self.total > 1 && !settings.quiet {
                status::say(format_args!("pass {} of {}: {}", pass + 1, self.total, describe(&settings)));
            }
            settings.output.spool = self.spool.as_ref().map(|spool| spool.folder_of(pass));
            if task.split.is_some() {
                // Some analyses write files whatever the plugins are.
                settings.output.directory.clone_from(&settings.output.spool);
            }
            let (ending, verdict) = self.run_pass(task, &settings)?;
            self.note(verdict.status);
            library_loaded |= verdict.library_loaded;
            self.done.push(Part { pass, line });
            let interruption = self.supervisor.interruption().filter(|_| self.done.len() < self.total);
            stop = Some(ending).filter(|&ending| ending != Status::SUCCESS).or(interruption.map(Status::Signal));
            if stop.is_some() {
                break;
            }
        }
        if let (Some(split), Some(spool)) = (&task.split, &self.spool) {
            let (mut joined, differences) =
                spool.join(&self.done[first..], Some(&split.columns), &task.settings, crate::plugins::open);
            differences.iter().for_each(status::warn);
            joined.library_loaded = library_loaded;
            self.note(conclude(joined, task.pmc_line()));
        }
        Ok(stop)
    }

    /// Returns how the program ended, once all its files are complete.
    fn run_pass(&mut self, task: &Task, settings: &Settings) -> Result<(Status, Verdict)> {
        if let Some(directory) = settings.output.directory.as_ref().filter(|directory| !has_placeholder(directory)) {
            fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
        }
        self.rerun.rewind_input().context("cannot rewind standard input")?;
        let is_part = task.split.is_some();
        let pmc_line = task.pmc_line().filter(|_| !is_part).map(str::to_owned);
        let assignment =
            Assignment { settings: settings.clone(), command: self.program.words().to_vec(), pmc_line, is_part };
        let collector = Collector::start(&assignment).context("cannot start the collector")?;
        let mut command = self.preloads.profiled(&self.program, settings)?;
        let ended = self.supervisor.run(command.env(ADDRESS_VARIABLE, &collector.address));
        let (pid, ending) = ended.with_context(|| format!("cannot run '{}'", self.program.name().display()))?;
        let (verdict, mut captures) = collector.finish(pid, &assignment);
        captures.retain(|capture| capture.exists());
        if settings.explains
            && self.done.is_empty()
            && !captures.is_empty()
            && let Err(error) = crate::tools::explain::after_run(&captures)
        {
            status::say(format_args!("error: cannot explain the run: {error:#}"));
            self.note(Status::INCOMPLETE);
        }
        Ok((ending.into(), verdict))
    }

    /// Incomplete output outranks a failed check.
    fn note(&mut self, status: Status) {
        if status == Status::INCOMPLETE || self.status == Status::SUCCESS {
            self.status = status;
        }
    }

    /// Compares all passes and, if they wrote CSV files, writes `pmc_joined_<N>.csv`.
    fn join_lines(&mut self, shared: &Settings) {
        let Some(spool) = &self.spool else { return };
        let mut settings = shared.clone();
        settings.apply_defaults();
        settings.output.plugins.retain(|plugin| matches!(plugin, PluginChoice::File { .. }));
        let (summary, differences) = spool.join(&self.done, None, &settings, rocprof_outputs::open_joined);
        for file in summary.outcomes.iter().flat_map(|outcome| &outcome.report.files).filter(|_| !settings.quiet) {
            status::say(format_args!("wrote {}", file.display()));
        }
        differences.iter().for_each(status::warn);
        for error in summary.errors.iter().chain(summary.outcomes.iter().flat_map(|outcome| &outcome.errors)) {
            status::say(format_args!("error: {error}"));
            self.status = Status::INCOMPLETE;
        }
    }
}

/// The input file's lines, then those of `--pmc`. An input file without any still gives one pass.
fn pmc_lines(args: &ProfileArgs, input: InputFile) -> Result<Vec<PmcLine>> {
    let mut lines = input.passes;
    for list in &args.counters.pmc {
        let counters = parse_counters(list).context("--pmc")?;
        lines.push(PmcLine { line: 0, text: format!("pmc: {}", counters.join(" ")), counters });
    }
    if lines.is_empty() && args.input.is_some() {
        lines.push(PmcLine { text: "pmc:".into(), ..PmcLine::default() });
    }
    Ok(lines)
}

fn plan(shared: &Settings, lines: Vec<PmcLine>) -> Vec<Task> {
    let mut tasks = Vec::new();
    for (index, line) in lines.into_iter().enumerate() {
        let mut settings = Settings { counters: line.counters.clone(), ..shared.clone() };
        settings.output.directory = shared.output.directory.as_ref().map(|d| d.join(format!("pmc_{}", index + 1)));
        tasks.push(Task { settings, source: Some(line), split: None });
    }
    if tasks.is_empty() {
        tasks.push(Task::of(shared.clone()));
    }
    tasks.iter_mut().for_each(|task| task.settings.apply_defaults());
    tasks
}

/// Where the user asked for the task's counters.
fn place_of(task: &Task, args: &ProfileArgs) -> String {
    match (&task.source, &args.input) {
        (None, _) => "ROCPROFILER_COUNTERS".into(),
        (Some(source), Some(input)) if source.line > 0 => format!("{}: line {}", input.display(), source.line),
        _ => "--pmc".into(),
    }
}

fn describe(Settings { counters, .. }: &Settings) -> String {
    const WIDTH: usize = 100;
    if counters.is_empty() { "no counters".into() } else { rocprof_text::terminal::shorten(&counters.join(" "), WIDTH) }
}
