//! The `ROCPROF_*` variables.

use std::ffi::OsString;

use super::job::Job;
use super::options::{OPTIONS, Takes};
use super::values::{parse_number, parse_switch};
use crate::Error;

/// What the variables say, or `None` if none of rocprofv3's is set. A blank one counts as unset.
pub fn job_from_variables(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Result<Option<Job>, Error> {
    let text = |word: OsString| word.to_string_lossy().into_owned();
    // ROCm's container images say where the decoder of thread traces is, which asks for no trace.
    let ours = |(name, value): &(String, String)| {
        name.starts_with("ROCPROF_") && name != "ROCPROF_ATT_LIBRARY_PATH" && !value.trim().is_empty()
    };
    let variables: Vec<_> = variables.into_iter().map(|(name, value)| (text(name), text(value))).filter(ours).collect();
    let is_off = |value: &str| parse_switch(value) == Ok(false);
    let counts = variables.iter().any(|(name, value)| name == "ROCPROF_COUNTER_COLLECTION" && !is_off(value));
    let mut found: Option<Job> = None;
    for (place, value) in &variables {
        let name = &place["ROCPROF_".len()..];
        let mut named = OPTIONS.iter().filter(|option| !option.variable.is_empty());
        let Some(option) = named.find(|it| it.variable == name || it.is_family() && name.starts_with(it.variable))
        else {
            continue;
        };
        let job = found.get_or_insert_default();
        let split = |mark: &str| value.split(mark).filter(|word| !word.trim().is_empty()).map(str::to_owned).collect();
        let words = match name {
            "COUNTERS" | "COUNTER_GROUPS" if !counts => {
                job.warnings.push(format!("{place} is ignored without ROCPROF_COUNTER_COLLECTION=1"));
                continue;
            }
            "DEMANGLE_KERNELS" => vec![is_off(value).to_string()],
            "COUNTER_GROUPS" => split("\n"),
            "COLLECTION_PERIOD" => split(";"),
            "STATS_SUMMARY_GROUPS" => split("##@@##"),
            "PRELOAD" => split(":"),
            "MINIMUM_OUTPUT_BYTES" => vec![parse_number(value).map_err(|e| e.at(place))?.div_ceil(1024).to_string()],
            _ if option.takes == Takes::Switch => vec![(!is_off(value)).to_string()],
            _ => vec![value.clone()],
        };
        job.set(option, place, words)?;
    }
    Ok(found)
}
