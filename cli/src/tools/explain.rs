//! `rocprof-rs explain`, and the last step of a run with `--explain`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, ValueHint};
use rocprof_analysis::find_captures;
use rocprof_explain::{Explanation, Options, SpeedUp};

use super::printing::print;
use crate::status::{self, Status};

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
}

pub fn run(args: &ExplainArgs) -> Result<Status> {
    let options = Options { range: args.range.clone(), what_if: args.what_if.clone() };
    let explanation = explain(&find_captures(&args.paths)?, &options)?;
    print(&if args.json { serde_json::to_string_pretty(&explanation)? + "\n" } else { explanation.to_text() })?;
    Ok(Status::SUCCESS)
}

/// Prints the verdict on a run that has just ended. Standard output is the program's.
pub fn after_run(captures: &[PathBuf]) -> Result<()> {
    let verdict = explain(captures, &Options::default())?.to_text();
    Ok(io::stderr().write_all(format!("\n{verdict}").as_bytes())?)
}

fn explain(captures: &[PathBuf], options: &Options) -> io::Result<Explanation> {
    let mut progress = Progress { since: Instant::now(), is_terminal: io::stderr().is_terminal(), is_shown: false };
    rocprof_explain::read(captures, options, rocprof_explain::columns(), |_| {}, |done| progress.show(done))
}

/// One line that is rewritten on a terminal, and a line now and then in a log. A quick analysis shows nothing.
struct Progress {
    since: Instant,
    is_terminal: bool,
    is_shown: bool,
}

impl Progress {
    fn show(&mut self, done: f64) {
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
