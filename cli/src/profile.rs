//! A profiled run: everything is checked, and then the program runs once per pass.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rocprof_collector::{Server, Summary};
use rocprof_settings::{InputFile, PluginChoice, PmcLine, Settings, parse_counters};
use rustix::fs::{Access, access};

use crate::args::ProfileArgs;
use crate::launch::{Preloads, Program, Supervisor};
use crate::status::{self, Status};

/// One run of the program.
pub struct Pass {
    pub settings: Settings,
    /// The `pmc:` line that it serves, if it has a `pmc_<k>` folder. `line` is 0 unless it is from the input file.
    pub source: Option<PmcLine>,
}

pub fn run(args: &ProfileArgs) -> Result<Status> {
    let input = args.input.as_deref().map(InputFile::read).transpose()?.unwrap_or_default();
    input.warnings.iter().for_each(status::warn);
    let settings = args.settings(&input)?;
    let preloads = Preloads::locate(settings.simulated.as_deref())?;
    let program = Program::new(&args.command)?;
    let passes = plan(&settings, pmc_lines(args, input)?);
    for pass in &passes {
        preloads.profiled(&program, &pass.settings)?;
        check_outputs(&pass.settings)?;
    }

    let mut supervisor = Supervisor::new();
    let mut status = Status::SUCCESS;
    for (index, pass) in passes.iter().enumerate() {
        if passes.len() > 1 && !settings.quiet {
            status::say(format_args!("pass {} of {}: {}", index + 1, passes.len(), describe(pass)));
        }
        let (ending, summary) = run_pass(pass, &program, &preloads, &mut supervisor)?;
        summary.print();
        if summary.is_our_failure() {
            status = Status::INCOMPLETE;
        } else if summary.failed_check() && status == Status::SUCCESS {
            status = Status::FAILED_CHECK;
        }

        let passes_left = passes.len() - index - 1;
        let interruption = supervisor.interruption().filter(|_| passes_left > 0).map(Status::Signal);
        if let Some(ending) = Some(ending).filter(|&ending| ending != Status::SUCCESS).or(interruption) {
            if passes_left > 0 {
                status::warn(format_args!("stopping after pass {} of {}", index + 1, passes.len()));
            }
            return Ok(ending);
        }
    }
    Ok(status)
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

fn plan(shared: &Settings, lines: Vec<PmcLine>) -> Vec<Pass> {
    let mut passes = Vec::new();
    for (index, line) in lines.into_iter().enumerate() {
        let mut settings = Settings { counters: line.counters.clone(), ..shared.clone() };
        settings.output.directory = shared.output.directory.as_ref().map(|d| d.join(format!("pmc_{}", index + 1)));
        passes.push(Pass { settings, source: Some(line) });
    }
    if passes.is_empty() {
        passes.push(Pass { settings: shared.clone(), source: None });
    }
    passes.iter_mut().for_each(|pass| pass.settings.apply_defaults());
    passes
}

fn describe(pass: &Pass) -> String {
    const WIDTH: usize = 100;
    match &pass.settings.counters[..] {
        [] => "no counters".into(),
        counters => rocprof_plugin_api::terminal::shorten(&counters.join(" "), WIDTH),
    }
}

/// Creates nothing, so that a refused run leaves nothing behind.
fn check_outputs(settings: &Settings) -> Result<()> {
    if let Some(directory) = &settings.output.directory {
        let existing = directory.ancestors().find(|folder| folder.symlink_metadata().is_ok()).unwrap_or(directory);
        let cannot_write = || format!("cannot write to {}", directory.display());
        ensure!(existing.is_dir(), "{}: {} is not a folder", cannot_write(), existing.display());
        // Below a placeholder, the real folder may already exist.
        if !has_placeholder(directory) {
            access(existing, Access::WRITE_OK | Access::EXEC_OK).with_context(cannot_write)?;
        }
    }
    for plugin in &settings.output.plugins {
        if let PluginChoice::External(path) = plugin {
            ensure!(path.is_file(), "there is no plugin {}", path.display());
        }
    }
    Ok(())
}

fn has_placeholder(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().contains(&b'%')
}

/// Returns how the program ended, once all its files are complete.
fn run_pass(
    pass: &Pass,
    program: &Program,
    preloads: &Preloads,
    supervisor: &mut Supervisor,
) -> Result<(Status, Summary)> {
    if let Some(directory) = pass.settings.output.directory.as_ref().filter(|directory| !has_placeholder(directory)) {
        fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
    }
    let server = Server::start(pass.settings.clone(), rocprof_outputs::open).context("cannot start the collector")?;
    let (variable, address) = server.variable();
    let (pid, ending) = supervisor
        .run(preloads.profiled(program, &pass.settings)?.env(variable, address))
        .with_context(|| format!("cannot run '{}'", program.name().display()))?;
    let mut summary = server.finish(pid, program.words());
    write_pmc_notes(pass, &mut summary);
    Ok((ending.into(), summary))
}

/// Like rocprofv2, leaves the pass's line in `pmc.txt` beside its files.
fn write_pmc_notes(pass: &Pass, summary: &mut Summary) {
    let (Some(line), Some(_)) = (&pass.source, &pass.settings.output.directory) else { return };
    let files = summary.outcomes.iter().flat_map(|outcome| &outcome.report.files);
    for note in files.map(|file| file.with_file_name("pmc.txt")).collect::<BTreeSet<PathBuf>>() {
        if let Err(error) = fs::write(&note, format!("{}\n", line.text)) {
            summary.errors.push(format!("cannot write {}: {error}", note.display()));
        }
    }
}
