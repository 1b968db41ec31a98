//! rocprofv3's files. [`Translator`] turns events into that tool's [`Row`]s, and each [`Format`] spells those.

mod agents;
mod csv;
mod json;
mod numbers;
mod perfetto;
mod row;
mod statistics;
mod summary;
mod translator;

pub use agents::{Agent, Agents};
pub use json::{code_object_json, symbol_json};
use rocprof_plugin_api::{Destination, Opened};
use rocprof_run::ProcessInfo;
use rocprof_settings::{PluginChoice, Settings};
pub use row::{Context, Counted, DIMENSIONS, Detail, Dispatch, Domain, Format, Kind, Row};
pub use translator::Translator;

/// The plugins that `settings`, which are rocprofv3's, ask for, but for the database.
pub(crate) fn open(settings: &Settings, process: &ProcessInfo, destination: &Destination) -> Opened {
    fn plugin(name: &str, format: impl Format + 'static, settings: &Settings, process: &ProcessInfo) -> Opened {
        vec![(name.to_owned(), Ok(Box::new(Translator::new(format, settings, process))))]
    }
    let has_summary = settings.rocprofv3.as_ref().is_some_and(|dialect| dialect.summary.is_wanted());
    let open = |choice: &PluginChoice| match choice {
        PluginChoice::File { .. } => {
            plugin("csv", csv::Csv::new(destination, settings.output.stats), settings, process)
        }
        PluginChoice::Json => plugin("json", json::Json::new(destination, settings), settings, process),
        PluginChoice::Perfetto => plugin("pftrace", perfetto::Perfetto::new(destination, process), settings, process),
        _ => Vec::new(),
    };
    let summary = has_summary.then(|| plugin("summary", summary::Summary::new(destination), settings, process));
    settings.output.plugins.iter().map(open).chain(summary).flatten().collect()
}
