//! `rocprof-rs explain`, and the last step of a run with `--explain`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, ValueHint};
use rocprof_analysis::find_captures;
use rocprof_explain::{Explanation, Options, SpeedUp};
use rocprof_page::Page;
use rocprof_text::terminal::escape;

use super::page;
use super::printing::print;
use crate::status::{self, Status};

const PAGE_NAME: &str = "report.html";

#[derive(Debug, Args)]
pub struct ExplainArgs {
    /// The captures of one run, or folders of them
    #[arg(value_name = "CAPTURE", required = true, value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    /// Print JSON, with every GPU, cause and finding
    #[arg(long)]
    json: bool,
    /// Explain only the time in this ROCTx or NVTX range, such as a training step
    #[arg(long, value_name = "NAME")]
    range: Option<String>,
    /// Predict the time with the matching kernels this much faster; may be repeated
    #[arg(long, value_name = "REGEX=2x")]
    what_if: Vec<SpeedUp>,
    /// Where the HTML report goes [default: report.html beside the captures]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    html: Option<PathBuf>,
}

pub fn run(args: &ExplainArgs) -> Result<Status> {
    let options = Options { range: args.range.clone(), what_if: args.what_if.clone() };
    let (explanation, page) = explain(&find_captures(&args.paths)?, &options)?;
    print(&if args.json { serde_json::to_string_pretty(&explanation)? + "\n" } else { explanation.to_text() })?;
    let first = &args.paths[0];
    let beside = if first.is_dir() { first.join(PAGE_NAME) } else { first.with_file_name(PAGE_NAME) };
    match save(&page, args.html.as_ref().unwrap_or(&beside)) {
        // Captures may be read-only, and the verdict stands without the page.
        Err(error) if args.html.is_none() => status::warn(format_args!("{error}; --html FILE puts the page elsewhere")),
        saved => saved?,
    }
    Ok(Status::SUCCESS)
}

/// Prints the verdict on a run that has just ended. Standard output is the program's.
pub fn after_run(captures: &[PathBuf]) -> Result<()> {
    let (explanation, page) = explain(captures, &Options::default())?;
    io::stderr().write_all(format!("\n{}\n", explanation.to_text()).as_bytes())?;
    // When each rank is started under a profiler of its own, each has a page of its own.
    let name = match explanation.gpus.first().and_then(|gpu| gpu.rank) {
        Some(rank) if explanation.gpus.iter().all(|gpu| gpu.rank == Some(rank)) => format!("report_rank{rank}.html"),
        _ => PAGE_NAME.to_owned(),
    };
    Ok(save(&page, &captures[0].with_file_name(name))?)
}

fn explain(captures: &[PathBuf], options: &Options) -> io::Result<(Explanation, Page)> {
    let mut progress = Progress::new();
    rocprof_report::read(captures, options, |done| progress.show(done))
}

fn save(page: &Page, path: &Path) -> io::Result<()> {
    page::save(page, path).inspect(|()| status::say(format_args!("wrote {}", escape(&path.to_string_lossy()))))
}

/// One line that is rewritten on a terminal, and a line now and then in a log. A quick analysis shows nothing.
pub(super) struct Progress {
    since: Instant,
    is_terminal: bool,
    is_shown: bool,
}

impl Progress {
    pub fn new() -> Self {
        Self { since: Instant::now(), is_terminal: io::stderr().is_terminal(), is_shown: false }
    }

    pub fn show(&mut self, done: f64) {
        let interval = if self.is_terminal { Duration::from_millis(500) } else { Duration::from_secs(3) };
        if self.since.elapsed() < interval {
            return;
        }
        let message = format!("explaining the run: {:.0}%", 100.0 * done);
        if self.is_terminal {
            let _ = write!(io::stderr(), "\rrocprof-rs: {message}");
        } else {
            status::say(message);
        }
        (self.since, self.is_shown) = (Instant::now(), true);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown && self.is_terminal {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
