//! The `ROCPROF_*` variables.

use super::job::Job;
use super::options::{OPTIONS, Takes};
use super::values::{parse_number, parse_switch};
use crate::Error;

/// What the variables say, or `None` if none of rocprofv3's is set. A blank one counts as unset.
pub fn job_from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Result<Option<Job>, Error> {
    let ours = |(name, value): &(String, String)| name.starts_with("ROCPROF_") && !value.trim().is_empty();
    let variables: Vec<_> = variables.into_iter().filter(ours).collect();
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
