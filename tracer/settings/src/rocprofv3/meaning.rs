//! The settings that a job stands for.

use std::path::PathBuf;

use rocprof_records::Traced;

use super::counter_filter::Pattern;
use super::job::Job;
use super::values::{UNITS, choose, parse_number, parse_period, parse_switch};
use crate::{
    AgentIndex, CallTable, CollectionPeriod, CounterFilterSpec, Error, KernelNames, Output, PluginChoice, Rocprofv3,
    Settings, SummaryRequest, parse_counters, parse_iteration_ranges, quoted,
};

/// Each switch that traces something: the flag for its whole API, whether `--runtime-trace` includes it, what it turns
/// on, and its part of that. `--sys-trace` includes them all.
const TRACES: [(&str, &str, bool, Traced, Option<CallTable>); 10] = [
    ("kernel-trace", "", true, Traced::KERNELS, None),
    ("memory-copy-trace", "", true, Traced::HSA_ACTIVITY, None),
    ("memory-allocation-trace", "", true, Traced::ALLOCATIONS, None),
    ("marker-trace", "", true, Traced::MARKERS, None),
    ("rccl-trace", "", true, Traced::RCCL_API, None),
    ("hip-runtime-trace", "hip-trace", true, Traced::HIP_API, Some(CallTable::HipRuntime)),
    ("hip-compiler-trace", "hip-trace", false, Traced::HIP_API, Some(CallTable::HipCompiler)),
    ("hsa-core-trace", "hsa-trace", false, Traced::HSA_API, Some(CallTable::HsaCore)),
    ("hsa-amd-trace", "hsa-trace", false, Traced::HSA_API, Some(CallTable::HsaAmd)),
    ("hsa-image-trace", "hsa-trace", false, Traced::HSA_API, Some(CallTable::HsaImage)),
];

/// One run of the program.
#[derive(Debug)]
pub struct Pass {
    /// Without a job.
    pub settings: Settings,
    /// Where the user asked for its counters.
    pub counters_place: String,
    pub lists_counters: bool,
    pub warnings: Vec<String>,
}

/// Checks everything that `given`, the flags and an input file's job, asks for. `variables` supply the rest.
pub fn pass(given: &Job, variables: &Job) -> Result<Pass, Error> {
    let mut job = given.clone();
    job.fill_from(variables);
    let (is_on, mut warnings) = (|name| job.switch(name) == Some(true), Vec::new());
    let (mut trace, hidden_calls) = traces(given, variables);
    trace = trace.with(Traced::OMPT, traces_openmp(&job, &mut warnings)?);
    let counter_groups = job.each("pmc-groups", parse_counters)?;
    let counters = counters(&job, &counter_groups)?;
    let dialect = Rocprofv3 {
        hides_kernels: !trace.has(Traced::KERNELS),
        hidden_calls,
        counter_filter: counter_filter(&job)?,
        counter_groups,
        group_interval: job.one("pmc-group-interval", parse_number)?.unwrap_or(1).max(1),
        extra_counters_file: given.one("extra-counters", absolute)?,
        extra_counters: variables.word("extra-counters").filter(|_| !given.has("extra-counters")).map(str::to_owned),
        periods: periods(&job, given.has("collection-period"))?,
        kokkos_ranges: is_on("kokkos-trace"),
        kernel_names: match (is_on("truncate-kernels"), is_on("mangled-kernels")) {
            (true, _) => KernelNames::Truncated,
            (_, true) => KernelNames::Mangled,
            _ => KernelNames::Demangled,
        },
        agent_index: agent_index(&job)?,
        summary: summary(&job)?,
        group_by_queue: is_on("group-by-queue"),
        minimum_bytes: job.one("minimum-output-data", parse_number)?.unwrap_or(0).saturating_mul(1024),
        preloads: job.each("preload", library)?,
        warnings: Vec::new(),
    };
    refuse_values(&job)?;
    let output = output(&job, &mut warnings)?;
    if trace == Traced::NONE && (output.stats || dialect.summary.is_wanted()) && counters.is_empty() {
        return Err(Error("statistics and summaries need something to trace, such as --kernel-trace".into()));
    } else if trace == Traced::NONE && counters.is_empty() && !is_on("list-avail") {
        warnings.push("nothing is traced; ask for --kernel-trace, --pmc or the like".into());
    } else if counters.is_empty() && dialect.counter_filter != CounterFilterSpec::default() {
        warnings.push("kernel filters choose only what is counted, so without counters they have no effect".into());
    }
    trace = trace.with(Traced::KERNELS, !counters.is_empty());
    let settings = Settings {
        trace,
        counters,
        metrics_path: std::env::var_os("ROCPROFILER_METRICS_PATH").and_then(|path| std::path::absolute(path).ok()),
        serialize: true,
        kernel_rename: job.switch("kernel-rename").unwrap_or(dialect.kokkos_ranges),
        start_paused: is_on("selected-regions"),
        quiet: is_quiet(&job)?,
        output,
        rocprofv3: Some(dialect),
        ..Settings::default()
    };
    let counters_place = job.place(if job.words("pmc").is_empty() { "pmc-groups" } else { "pmc" }).to_owned();
    Ok(Pass { settings, counters_place, lists_counters: is_on("list-avail"), warnings })
}

/// The nearest word wins: a switch's own, then its API's, then `-r` and `-s`, and last its variable.
fn traces(given: &Job, variables: &Job) -> (Traced, Vec<CallTable>) {
    let (mut trace, mut hidden) = (Traced::NONE, Vec::new());
    for (name, api, is_runtime, traced, table) in TRACES {
        let wider = [("sys-trace", true), ("runtime-trace", is_runtime), ("kokkos-trace", traced == Traced::MARKERS)];
        let is_included = wider.iter().any(|&(name, includes)| includes && given.switch(name) == Some(true));
        let is_on =
            given.switch(name).or(given.switch(api)).unwrap_or(is_included || variables.switch(name) == Some(true));
        trace = trace.with(traced, is_on);
        hidden.extend(table.filter(|_| !is_on));
    }
    (trace, hidden)
}

/// Of the parts of OpenMP that the flag can name, we have only that of the GPU.
fn traces_openmp(job: &Job, warnings: &mut Vec<String>) -> Result<bool, Error> {
    let parts = job.each("ompt-trace", |text| Ok(text.to_ascii_lowercase()))?.join(",");
    let parts: Vec<_> = parts.split([',', ' ']).filter(|part| !part.is_empty()).collect();
    let is_ours = |part: &str| parse_switch(part).ok().or(["all", "target"].contains(&part).then_some(true));
    for part in parts.iter().filter(|part| is_ours(part).is_none()) {
        warnings.push(format!("{} {} is ignored: only `target` is traced", job.place("ompt-trace"), quoted(part)));
    }
    Ok(job.has("ompt-trace") && (parts.is_empty() || parts.iter().any(|part| is_ours(part) == Some(true))))
}

fn counters(job: &Job, groups: &[Vec<String>]) -> Result<Vec<String>, Error> {
    let listed = job.each("pmc", parse_counters)?.concat();
    if !listed.is_empty() && !groups.is_empty() {
        return Err(Error(format!("{} excludes {}", job.place("pmc-groups"), job.place("pmc"))));
    }
    Ok(if groups.is_empty() { listed } else { groups.concat() })
}

fn counter_filter(job: &Job) -> Result<CounterFilterSpec, Error> {
    let pattern = |name| {
        let text = job.one(name, |text| Pattern::new(text).map(|_| text.to_owned()));
        text.map(|text| text.filter(|text| !text.is_empty()))
    };
    let ranges = job.words("kernel-iteration-range").join(" ");
    let is_blank = ranges.trim_matches(['[', ']', ' ', ',']).is_empty();
    let iterations = if is_blank { Ok(Vec::new()) } else { parse_iteration_ranges(&ranges) };
    Ok(CounterFilterSpec {
        include: pattern("kernel-include-regex")?,
        exclude: pattern("kernel-exclude-regex")?,
        iterations: iterations.map_err(|error| error.at(job.place("kernel-iteration-range")))?,
    })
}

/// The variable's times are nanoseconds.
fn periods(job: &Job, has_unit: bool) -> Result<Vec<CollectionPeriod>, Error> {
    let unit = job.one("collection-period-unit", |text| choose(text, &UNITS))?.map_or(1_000_000_000, |(_, unit)| unit);
    let periods = job.each("collection-period", |text| parse_period(text, if has_unit { unit } else { 1 }))?;
    if !periods.is_empty() && job.switch("selected-regions") == Some(true) {
        return Err(Error(format!("{} excludes {}", job.place("selected-regions"), job.place("collection-period"))));
    }
    Ok(periods)
}

fn agent_index(job: &Job) -> Result<AgentIndex, Error> {
    use AgentIndex::{Absolute, Relative, TypeRelative};
    let choices = [("absolute", Absolute), ("relative", Relative), ("type-relative", TypeRelative)];
    Ok(job.one("agent-index", |text| choose(text, &choices))?.map(|(_, index)| index).unwrap_or_default())
}

fn summary(job: &Job) -> Result<SummaryRequest, Error> {
    Ok(SummaryRequest {
        of_each_domain: job.switch("summary-per-domain") == Some(true),
        groups: job.each("summary-groups", |text| Pattern::whole(text).map(|_| text.to_owned()))?,
        of_all: job.switch("summary") == Some(true),
        output: job.word("summary-output-file").map(str::to_owned),
        unit: job.one("summary-units", |text| choose(text, &UNITS[..4]))?.map(|(name, unit)| (name.to_owned(), unit)),
    })
}

/// The loader looks for a bare name itself.
fn library(name: &str) -> Result<String, Error> {
    if !name.contains('/') {
        return Ok(name.to_owned());
    }
    match std::path::absolute(name).ok().filter(|path| path.is_file()).map(|path| path.display().to_string()) {
        Some(path) if path.contains([' ', ':']) => {
            Err(Error("LD_PRELOAD cannot hold a space or colon".into()).at(quoted(&path)))
        }
        path => path.ok_or_else(|| Error(format!("there is no {}", quoted(name)))),
    }
}

fn absolute(path: &str) -> Result<PathBuf, Error> {
    std::path::absolute(path).map_err(|error| Error(error.to_string()))
}

fn is_quiet(job: &Job) -> Result<bool, Error> {
    let levels = ["fatal", "error", "warning", "info", "trace", "env", "config"].map(|level| (level, ()));
    Ok(matches!(job.one("log-level", |text| choose(text, &levels))?, Some(("fatal" | "error", ()))))
}

/// The options of which we lack only one value.
fn refuse_values(job: &Job) -> Result<(), Error> {
    let refuse = |name, value: &str, why: &str| {
        job.one(name, |text| if text.eq_ignore_ascii_case(value) { Err(Error(why.into())) } else { Ok(()) })
    };
    refuse("perfetto-backend", "system", "the system back end is not supported; pftrace is always written to a file")?;
    refuse("replay-mode", "kernel", "kernels cannot be replayed; each pass runs the whole program").map(drop)
}

fn output(job: &Job, warnings: &mut Vec<String>) -> Result<Output, Error> {
    let formats = [
        ("csv", Some(PluginChoice::FILE)),
        ("json", Some(PluginChoice::Json)),
        ("pftrace", Some(PluginChoice::Perfetto)),
        ("rocpd", Some(PluginChoice::Rocpd)),
        ("otf2", None),
    ];
    let list = |text: &str| -> Result<Vec<_>, Error> {
        text.split([',', ' ', ';', ':']).filter(|word| !word.is_empty()).map(|word| choose(word, &formats)).collect()
    };
    let (chosen, mut plugins) = (job.each("output-format", list)?.concat(), Vec::new());
    for plugin in chosen.iter().filter_map(|(_, plugin)| plugin.clone()) {
        plugins.extend((!plugins.contains(&plugin)).then_some(plugin));
    }
    if chosen.is_empty() {
        plugins.push(PluginChoice::Rocpd);
    } else if chosen.iter().any(|(_, plugin)| plugin.is_none()) {
        let lack = format!("{}: otf2 is not supported; pftrace gives a timeline", job.place("output-format"));
        if plugins.is_empty() {
            return Err(Error(lack));
        }
        warnings.push(lack);
    }
    let stats = job.switch("stats") == Some(true);
    if stats && !plugins.contains(&PluginChoice::FILE) {
        warnings.push(format!("{} writes files only with --output-format csv", job.place("stats")));
    }
    let named = |name, default| job.word(name).filter(|word| !word.is_empty()).unwrap_or(default).to_owned();
    let directory = named("output-directory", "%cwd%");
    let starts_at_cwd = ["%cwd%", "{cwd}"].iter().any(|key| directory.starts_with(key));
    let directory = if starts_at_cwd { Ok(directory.into()) } else { absolute(&directory) };
    let directory = Some(directory.map_err(|error| error.at(job.place("output-directory")))?);
    Ok(Output { directory, stem: Some(named("output-file", "%hostname%/%pid%")), plugins, stats, ..Output::default() })
}
