//! The output plugins, for both the command and the preloaded library.
//!
//! The trace formats stream: each formats a record, hands it to a sink and forgets it. Statistics, leaks and
//! graphs write their results at the end, from the run's model.

mod external;
mod json;
mod launch_cache;
mod leaks;
pub mod perfetto;
mod prometheus;
mod protobuf;
pub mod rocprofv3;
mod stacks;
mod stats;
mod tables;
mod text;
pub mod timeline;

use std::io;

pub use external::check_plugin_library;
use rocprof_graph::GraphPlugin;
use rocprof_plugin_api::{Destination, Opened, Plugin};
use rocprof_records::Traced;
use rocprof_run::ProcessInfo;
use rocprof_settings::{PluginChoice, Settings};
use tables::{Csv, Listing, Tables};

/// Opens the plugins that `settings` ask for, but for SQLite's and Parquet, and the analyses of what the process traced.
pub fn open(settings: &Settings, process: &ProcessInfo, destination: &Destination) -> Opened {
    if settings.rocprofv3.is_some() {
        return rocprofv3::open(settings, process, destination);
    }
    let (output, basenames) = (&settings.output, settings.output.basenames);
    let open = |choice: &PluginChoice| {
        Some(match choice {
            PluginChoice::File { version } => {
                named("file", Tables::open(Csv::new(*version, basenames), destination, process))
            }
            PluginChoice::Cli => named("cli", Tables::open(Listing::new(basenames), destination, process)),
            PluginChoice::Perfetto => named("perfetto", perfetto::Perfetto::open(destination, process, basenames)),
            PluginChoice::Json => named("json", json::Json::open(destination, process, output)),
            PluginChoice::External(path) => {
                named(&path.file_name()?.to_string_lossy(), external::External::open(path, destination, process))
            }
            PluginChoice::Prometheus => {
                named("prometheus", prometheus::Prometheus::open(destination, process, basenames))
            }
            PluginChoice::Sqlite | PluginChoice::Rocpd | PluginChoice::Parquet | PluginChoice::Capture => return None,
        })
    };
    let mut plugins: Opened = output.plugins.iter().filter_map(open).collect();
    plugins.extend(output.stats.then(|| named("statistics", stats::Stats::open(destination, process, basenames))));
    let (has_memory, has_graphs) = (settings.trace.has(Traced::MEMORY), settings.trace.has(Traced::GRAPHS));
    plugins.extend(has_memory.then(|| named("leaks", leaks::Leaks::open(destination, settings))));
    let has_stacks = settings.trace.has(Traced::STACKS);
    plugins.extend(has_stacks.then(|| named("stacks", stacks::StackFiles::open(destination, basenames))));
    plugins.extend(has_graphs.then(|| named("graph", GraphPlugin::open(destination))));
    plugins
}

/// Like [`open`], but writes only `pmc_joined_<N>.csv`, and only if the file plugin was chosen.
pub fn open_joined(settings: &Settings, _: &ProcessInfo, destination: &Destination) -> Opened {
    let open = |choice: &PluginChoice| {
        let PluginChoice::File { version } = *choice else { return None };
        Some(named("file", Tables::joined(Csv::new(version, settings.output.basenames), destination)))
    };
    settings.output.plugins.iter().filter_map(open).take(1).collect()
}

/// An item of [`Opened`].
pub fn named(name: &str, plugin: io::Result<impl Plugin + 'static>) -> (String, io::Result<Box<dyn Plugin>>) {
    (name.to_owned(), plugin.map(|plugin| Box::new(plugin) as _))
}
