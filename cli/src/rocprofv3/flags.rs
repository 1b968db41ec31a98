//! rocprofv3's command line.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use rocprof_settings::rocprofv3::{Job, OPTIONS, Opt, Support, Takes, parse_switch};

const AFTER_HELP: &str = "\
A switch takes an optional yes or no: `-s --hsa-trace=no`. This is rocprof-rs, in the words of AMD's rocprofv3.

Exit status: 2 for a usage error, 1 for another error before the run, else the program's. If that is 0 and the
output is incomplete through the profiler's fault, 74.";

pub struct Flags {
    /// All but `--pmc`.
    pub job: Job,
    /// The words of each `--pmc`.
    pub counter_lists: Vec<Vec<String>>,
    pub input: Option<PathBuf>,
    pub simulate: Option<String>,
    pub wants_version: bool,
    pub command: Vec<OsString>,
}

impl Flags {
    /// Exits on `--help` and usage errors.
    pub fn read(mut words: Vec<OsString>) -> Result<Self> {
        let mut parser = parser();
        if words.len() <= 1 {
            parser.error(ErrorKind::MissingRequiredArgument, "no program is given; see --help").exit();
        }
        let dashes = words.iter().position(|word| word == "--");
        let command = dashes.map(|at| words.drain(at..).skip(1).collect()).unwrap_or_default();
        let mut job = Job::default();
        take_refused(&mut words, &mut job)?;
        let matches = parser.try_get_matches_from_mut(words).unwrap_or_else(|error| {
            if dashes.is_none() && error.use_stderr() {
                eprintln!("note: the program and its arguments must follow `--`");
            }
            error.exit()
        });
        for option in accepted().filter(|option| option.name != "pmc") {
            if let Some(words) = occurrences(&matches, option.name).pop() {
                job.set(option, &format!("--{}", option.name), words)?;
            }
        }
        Ok(Self {
            job,
            counter_lists: occurrences(&matches, "pmc"),
            input: matches.get_one("input").cloned(),
            simulate: matches
                .get_one::<String>("simulate")
                .filter(|it| !it.is_empty())
                .map(|it| it.to_ascii_lowercase()),
            wants_version: matches.get_flag("version"),
            command,
        })
    }
}

fn occurrences(matches: &ArgMatches, name: &str) -> Vec<Vec<String>> {
    matches.get_occurrences::<String>(name).into_iter().flatten().map(|words| words.cloned().collect()).collect()
}

fn accepted() -> impl Iterator<Item = &'static Opt> {
    OPTIONS.iter().filter(|option| !matches!(option.support, Support::Refused(_)))
}

/// Refuses what we lack, or drops it if it is turned off. Whole families of flags are among that, which clap cannot list.
fn take_refused(words: &mut Vec<OsString>, job: &mut Job) -> Result<()> {
    let mut at = 1;
    while let Some(word) = words.get(at).map(|word| word.to_string_lossy().into_owned()) {
        let (flag, attached) = word.split_once('=').map_or((&*word, None), |(flag, value)| (flag, Some(value)));
        let by_letter =
            || OPTIONS.iter().find(|it| it.short.is_some_and(|letter| flag.starts_with(&format!("-{letter}"))));
        let option = flag.strip_prefix("--").and_then(Opt::named).or_else(by_letter);
        match option.filter(|option| matches!(option.support, Support::Refused(_))) {
            Some(option) => {
                let value =
                    attached.map(str::to_owned).or_else(|| Some(words.get(at + 1)?.to_string_lossy().into_owned()));
                job.set(option, flag, value.into_iter().collect())?;
                words.drain(at..at + 1 + usize::from(attached.is_none()));
            }
            None => at += 1,
        }
    }
    Ok(())
}

fn parser() -> Command {
    let argument = |option: &'static Opt| {
        let argument = Arg::new(option.name).long(option.name).short(option.short).action(ArgAction::Append);
        let argument = match option.takes {
            Takes::Switch => {
                let check = |text: &str| parse_switch(text).map(|_| text.to_owned());
                argument.num_args(0..=1).value_name("BOOL").value_parser(check)
            }
            Takes::Parts => argument.num_args(0..).value_name("PART"),
            Takes::Word(name) => argument.value_name(name),
            Takes::Words(name) => {
                argument.num_args(usize::from(matches!(option.support, Support::Full(_)))..).value_name(name)
            }
        };
        if let Support::Full(help) = option.support { argument.help(help) } else { argument.hide(true) }
    };
    let input = Arg::new("input").short('i').long("input").value_name("FILE").value_parser(value_parser!(PathBuf));
    let simulate = Arg::new("simulate").long("simulate").value_name("MODEL").env("ROCPROF_RS_SIMULATE");
    let simulate = simulate.value_parser(crate::args::models()).ignore_case(true).num_args(0..=1).require_equals(true);
    Command::new("rocprofv3")
        .about("Traces and profiles the GPU kernels of a HIP or HSA program")
        .override_usage("rocprofv3 [OPTIONS] -- PROGRAM [ARGUMENT]...")
        .after_help(AFTER_HELP)
        .args_override_self(true)
        .arg(input.help("Passes in a .txt, .json or .yaml file"))
        .args(accepted().map(argument))
        .arg(simulate.default_missing_value("mi210").help("Run on a simulated GPU"))
        .arg(Arg::new("version").short('v').long("version").action(ArgAction::SetTrue).help("Print the version"))
}
