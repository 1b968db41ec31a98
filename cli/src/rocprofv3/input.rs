//! rocprofv3's input files: text with `pmc:` lines, or jobs in JSON or YAML.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rocprof_settings::rocprofv3::{Job, Opt, Takes};
use rocprof_settings::{InputFile, MAX_PASSES};
use serde_json::Value;

#[derive(Default)]
pub struct Input {
    /// One for each run of the program.
    pub jobs: Vec<Job>,
    pub is_text: bool,
}

impl Input {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, extension) = (path.display().to_string(), path.extension().unwrap_or_default().to_ascii_lowercase());
        let text = || InputFile::read_text(path);
        let (jobs, is_text) = match extension.to_str() {
            Some("txt" | "text") => (lines(&text()?, &name)?, true),
            Some("json") => (jobs(&serde_json::from_str(&text()?).context(name.clone())?, &name)?, false),
            Some("yaml" | "yml") => {
                let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
                (jobs(&serde_saphyr::from_str_with_options(&text()?, options).context(name.clone())?, &name)?, false)
            }
            _ => bail!("{name}: the name of an input file must end in .txt, .json, .yaml or .yml"),
        };
        ensure!(jobs.len() <= MAX_PASSES, "{name}: more than {MAX_PASSES} passes");
        Ok(Self { jobs, is_text })
    }
}

/// A job that gives counters alone.
pub fn counting(place: &str, words: Vec<String>) -> Result<Job> {
    let mut job = Job::default();
    job.set(Opt::named("pmc").context("pmc is an option")?, place, words)?;
    Ok(job)
}

fn lines(text: &str, file: &str) -> Result<Vec<Job>> {
    let InputFile { passes, warnings, .. } = InputFile::parse_passes(text).context(file.to_owned())?;
    warnings.iter().for_each(|warning| crate::status::warn(format_args!("{file}: {warning}")));
    ensure!(!passes.is_empty(), "{file} has no pmc: line");
    passes.into_iter().map(|pass| counting(&format!("{file}: line {}", pass.line), pass.counters)).collect()
}

fn jobs(root: &Value, file: &str) -> Result<Vec<Job>> {
    let listed = root.as_object().into_iter().flatten().find(|(key, _)| key.eq_ignore_ascii_case("jobs"));
    let Some((_, Value::Array(listed))) = listed else { bail!("{file} has no list called jobs") };
    ensure!(!listed.is_empty(), "{file}: the list of jobs is empty");
    listed.iter().zip(1..).map(|(keys, number)| job(keys, &format!("{file}: job {number}"))).collect()
}

fn job(keys: &Value, place: &str) -> Result<Job> {
    let mut job = Job::default();
    for (key, value) in keys.as_object().with_context(|| format!("{place} is not a map of keys"))? {
        let place = format!("{place}: {key}");
        let Some(option) = Opt::named(&key.to_ascii_lowercase().replace('_', "-")) else {
            job.warnings.push(format!("{place} is ignored: there is no such option"));
            continue;
        };
        let words = match (value, option.takes) {
            (Value::Null, _) => continue,
            (Value::Array(items), Takes::Words(_)) => items.iter().map(word).collect(),
            (Value::Array(_), _) => None,
            _ => word(value).map(|word| vec![word]),
        };
        let shape = if let Takes::Words(_) = option.takes { "a value or a list" } else { "one value" };
        // What we refuse is refused whatever its shape.
        job.set(option, &place, words.clone().unwrap_or_else(|| vec![true.to_string()]))?;
        ensure!(words.is_some(), "{place}: takes {shape}");
    }
    Ok(job)
}

/// A list within a list, such as a group of counters or `[8-12]`, is one word.
fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => Some(items.iter().map(word).collect::<Option<Vec<_>>>()?.join(" ")),
        Value::Object(_) | Value::Null => None,
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
    }
}
