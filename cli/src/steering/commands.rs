//! `ctl` and `top`.

use std::io::{self, IsTerminal, Write};
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum, value_parser};
use rocprof_analysis::TableSize;
use rocprof_collector::steering::{Answer, Command, ProcessStatus};
use rocprof_settings::Nanoseconds;
use rocprof_text::terminal::escape;

use super::screen::Screen;
use super::targets::{ask, ensure_one_job, ensure_some, find};
use crate::status::{self, Status};
use crate::tools::printing::print;

/// Over how long `status` takes its rates.
const STATUS_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, Args)]
#[command(allow_missing_positional = true)]
pub struct CtlArgs {
    /// A profiled process, or an ancestor such as rocprof-rs or mpirun [default: your job on this host]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pid: Option<u32>,
    #[arg(value_enum, ignore_case = true)]
    action: Action,
    /// Print the status as JSON, with whole names and every kernel
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    size: Size,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Action {
    /// Show rates, top kernels, and kernels that have run for long
    Status,
    /// Record again, or for the first time after --start-paused
    Start,
    /// Record nothing until `start`; kernels count as filtered out
    Stop,
    /// Write a capture of what has been recorded, and print its path
    Dump,
}

#[derive(Debug, Args)]
pub struct TopArgs {
    /// A profiled process, or an ancestor such as rocprof-rs or mpirun [default: all yours on this host]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pid: Option<u32>,
    /// The time between two screens
    #[arg(long, value_name = "TIME", default_value = "1s")]
    interval: Nanoseconds,
    /// Stop after this many screens, and not only when the job ends
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<u64>,
    #[command(flatten)]
    size: Size,
}

#[derive(Debug, Args)]
struct Size {
    /// Show this many kernels
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Shorten names so that lines fit in this many columns
    #[arg(long, value_name = "COLUMNS", default_value_t = 100)]
    width: u16,
}

impl Size {
    fn of_table(&self) -> TableSize {
        TableSize { rows: self.top, width: self.width.into() }
    }
}

pub fn ctl(args: &CtlArgs) -> Result<Status> {
    let command = match args.action {
        Action::Status => return show_status(args),
        Action::Start => Command::Start,
        Action::Stop => Command::Stop,
        Action::Dump => Command::Dump,
    };
    let (targets, mut outcome) = (find(args.pid)?, Status::SUCCESS);
    if args.pid.is_none() {
        ensure_one_job(&targets)?;
    }
    let answers = ask(&targets, command);
    ensure_some(args.pid, !answers.is_empty())?;
    for (pid, answer) in answers {
        match answer {
            Answer::Switched(has_changed) => {
                let state = if command == Command::Start { "recording" } else { "stopped" };
                print(&format!("pid {pid}: {}{state}\n", if has_changed { "" } else { "already " }))?;
            }
            Answer::Dumped(path, removed) => {
                print(&format!("{}\n", escape(&path)))?;
                removed.inspect(|old| status::say(format_args!("removed the older {old}")));
            }
            Answer::Unused => status::say(format_args!("pid {pid} has not used a GPU yet, and has nothing to dump")),
            other => outcome = complain(pid, &other),
        }
    }
    Ok(outcome)
}

fn show_status(args: &CtlArgs) -> Result<Status> {
    let (earlier, outcome) = statuses(args.pid)?;
    ensure_some(args.pid, !earlier.is_empty() || outcome != Status::SUCCESS)?;
    if args.json {
        return print(&(serde_json::to_string_pretty(&earlier)? + "\n")).map(|()| outcome);
    } else if earlier.is_empty() {
        return Ok(outcome);
    }
    sleep(STATUS_INTERVAL);
    let (later, outcome) = statuses(args.pid)?;
    // If the job has just ended, the rates are those of its whole run.
    let screen = if later.is_empty() { Screen::new(&[], &earlier) } else { Screen::new(&earlier, &later) };
    print(&screen.to_text(args.size.of_table())).map(|()| outcome)
}

pub fn top(args: &TopArgs) -> Result<Status> {
    let (mut earlier, mut outcome) = statuses(args.pid)?;
    ensure_some(args.pid, !earlier.is_empty() || outcome != Status::SUCCESS)?;
    let (before, after) = if io::stdout().is_terminal() { ("\x1b[H\x1b[J", "") } else { ("", "\n") };
    for _ in 0..args.count.unwrap_or(u64::MAX) {
        sleep(Duration::from_nanos(args.interval.0));
        let later;
        (later, outcome) = statuses(args.pid)?;
        if later.is_empty() {
            (outcome == Status::SUCCESS).then(|| status::say("the job has ended"));
            break;
        }
        let text = Screen::new(&earlier, &later).to_text(args.size.of_table());
        // Whoever read our output has gone.
        if write!(io::stdout(), "{before}{text}{after}").is_err() {
            break;
        }
        earlier = later;
    }
    Ok(outcome)
}

/// In order of rank.
fn statuses(pid: Option<u32>) -> Result<(Vec<ProcessStatus>, Status)> {
    let (mut statuses, mut outcome) = (Vec::new(), Status::SUCCESS);
    for (pid, answer) in ask(&find(pid)?, Command::Status) {
        match answer {
            Answer::Status(status) => statuses.push(*status),
            other => outcome = complain(pid, &other),
        }
    }
    statuses.sort_by_key(|status| status.rank);
    Ok((statuses, outcome))
}

fn complain(pid: u32, answer: &Answer) -> Status {
    let why = if let Answer::Failed(why) = answer { why } else { "its collector is of another release" };
    status::say(format_args!("error: pid {pid}: {why}"));
    Status::INCOMPLETE
}
