//! The command line.

mod dialects;
mod domains;
mod flight_recorder;
mod output;
mod profile;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

pub use output::OutputArgs;
pub use profile::{ProfileArgs, models};

use crate::tools::captures;

const EXAMPLES: &str = "\
Examples:
  rocprof-rs --explain -d out ./app              why it took this long, and what to change
  rocprof-rs -d out ./app                        every kernel, in out/results_<pid>.csv
  rocprof-rs -i input.txt -d out ./app           counters and filters from a file
  rocprof-rs --sys-trace --plugin perfetto ./app a timeline for Perfetto's viewer

Exit status: the program's, if not 0. Otherwise 74 if the output is incomplete through the profiler's fault,
3 for a failed check, else 0. A set-up error is 2.";

/// Traces and profiles the GPU kernels of a HIP, HSA or CUDA program.
#[derive(Debug, Parser)]
#[command(
    name = "rocprof-rs",
    version,
    after_help = EXAMPLES,
    override_usage = "rocprof-rs [OPTIONS] [--] PROGRAM [ARGUMENT]...\n       rocprof-rs COMMAND ...",
    args_conflicts_with_subcommands = true,
    args_override_self = true,
    disable_help_subcommand = true
)]
pub struct Arguments {
    #[command(subcommand)]
    pub tool: Option<Tool>,
    #[command(flatten)]
    pub profile: ProfileArgs,
}

/// Only the first word can name one; `rocprof-rs -- diff` profiles a program called `diff`.
#[derive(Debug, Subcommand)]
pub enum Tool {
    /// Say why a captured run took this long, what to change, and what that would gain
    Explain(crate::tools::explain::ExplainArgs),
    /// Print captures' statistics per kernel, GPU busy time and the largest gaps
    Report(captures::ReportArgs),
    /// Write any plugin's output from captures, as the live run would have
    Convert(captures::ConvertArgs),
    /// Compare two runs' captures, kernel by kernel
    Diff(crate::tools::diff::DiffArgs),
    /// Join captures into one timeline with a process per rank, and print each kernel's imbalance
    Merge(captures::MergeArgs),
    /// Find what decides the run time of the kernel graphs in captures made with --graph-trace
    Graph(crate::tools::graph::GraphArgs),
    /// Show a running job's state, start or stop its recording, or make it write a capture now
    Ctl(crate::steering::CtlArgs),
    /// Show a running job's rates, top kernels and long kernels, live
    Top(crate::steering::TopArgs),
    /// Check what profiling needs on this machine, and say how to fix what is wrong
    Doctor,
    /// Make a link named rocprofv2 to this program, for Omniperf, and print its path
    LinkRocprofv2 {
        /// Where to put the link [default: beside this program]
        directory: Option<PathBuf>,
    },
    /// Make a ROCm-style folder with this program as bin/rocprofv3, and print that path
    LinkRocprofv3 {
        /// A new or empty folder, or one that this command made
        directory: PathBuf,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    Man,
    #[command(name = crate::counters::SURVEY_COMMAND, hide = true)]
    SurveyCounters { runtime: Option<PathBuf> },
    #[command(name = crate::counters::NVIDIA_SURVEY_COMMAND, hide = true)]
    SurveyNvidia {
        #[arg(long)]
        gpu: Vec<u32>,
        names: Vec<String>,
    },
}

impl Arguments {
    /// Exits on `--help`, `--version` and usage errors.
    pub fn read(words: Vec<OsString>) -> Result<Self> {
        let mut command = Self::command();
        if words.len() <= 1 {
            eprint!("{}", command.render_help());
            crate::status::Status::SETUP_ERROR.exit();
        }
        Ok(Self::parse_from(dialects::translate(words, &command)?))
    }
}
