//! `rocprof-rs doctor`: checks what profiling needs on this machine, and says how to fix what is wrong.

mod access;
mod finding;
mod runtimes;

use std::env;
use std::io::{self, Write};

use anyhow::Result;
use rocprof_settings::LIBRARY_NAME;
use rocprof_text::terminal::escape;

use self::finding::Finding;
use crate::install::Library;
use crate::status::Status;

/// Variables by which other profilers are loaded. Only these names in `LD_PRELOAD` count as one.
const TOOL_VARIABLES: [&str; 5] =
    ["HSA_TOOLS_LIB", "ROCP_TOOL_LIB", "ROCP_TOOL_LIBRARIES", "CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"];
const PRELOADED_TOOLS: [&str; 7] =
    ["rocprofiler", "roctracer", "rocprof-sys", "omnitrace", "libTAU", "libhpcrun", "ToolsInjection"];

pub fn run() -> Result<Status> {
    let mut amd = access::check();
    amd.extend(runtimes::check_amd()?);
    let (ours, nvidia) = (vec![check_library(), check_other_tools()], runtimes::check_nvidia());

    let works = |findings: &[Finding]| findings.iter().all(|finding| finding.works);
    let (status, conclusion) = match (works(&ours), works(&amd), works(&nvidia)) {
        (false, ..) => (Status::FAILED_CHECK, "This installation is incomplete."),
        (_, true, true) => (Status::SUCCESS, "AMD and NVIDIA GPUs can be traced."),
        (_, true, false) => (Status::SUCCESS, "AMD GPUs can be traced."),
        (_, false, true) => (Status::SUCCESS, "NVIDIA GPUs can be traced."),
        (_, false, false) => (Status::FAILED_CHECK, "No GPU can be traced. --simulate runs HIP programs without one."),
    };

    let mut out = io::stdout().lock();
    for (heading, findings) in [("rocprof-rs", ours), ("AMD", amd), ("NVIDIA", nvidia)] {
        writeln!(out, "{heading}")?;
        for Finding { works, topic, found, fix } in findings {
            let verdict = match (works, fix.is_empty()) {
                (true, true) => "ok",
                (true, false) => "warning",
                (false, _) => "no",
            };
            writeln!(out, "  {verdict:<8}{topic:<14}{}", escape(&found))?;
            if !fix.is_empty() {
                writeln!(out, "{:24}fix: {}", "", escape(&fix))?;
            }
        }
    }
    writeln!(out, "\n{conclusion}")?;
    Ok(status)
}

fn check_library() -> Finding {
    match Library::PROFILER.locate() {
        Ok(path) => Finding::good("library", path.display()),
        Err(error) => Finding::bad("library", format!("{error:#}"), "install rocprof-rs again"),
    }
}

fn check_other_tools() -> Finding {
    let names_one = |variable: &&str| {
        let list = env::var(variable).unwrap_or_default();
        let mut others = list.split([':', ' ']).filter(|entry| !entry.is_empty() && !entry.ends_with(LIBRARY_NAME));
        others.any(|entry| *variable != "LD_PRELOAD" || PRELOADED_TOOLS.iter().any(|tool| entry.contains(tool)))
    };
    let variables: Vec<&str> = TOOL_VARIABLES.into_iter().chain(["LD_PRELOAD"]).filter(names_one).collect();
    if variables.is_empty() {
        return Finding::good("other tools", "none in the environment");
    }
    let found = format!("another tool is in {}, and may take the runtime's callbacks", variables.join(", "));
    Finding::warning("other tools", found, "take it out, or unload its module")
}
