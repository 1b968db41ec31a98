//! The output plugins, for both the command and the preloaded library.
//!
//! The trace formats stream: each formats a record, hands it to a [`Sink`] and forgets it. Statistics, leaks and
//! graphs write their results at the end. A [`Destination`] decides what files are called.

pub mod capture;
mod external;
mod files;
mod graph;
mod json;
mod launch_cache;
mod leaks;
pub mod names;
mod passes;
pub mod perfetto;
mod stats;
mod tables;
mod text;
pub mod timeline;

use std::io;

use external::External;
pub use external::check_plugin_library;
pub use files::{Destination, Sink, keep_journal, mend_files, note_file};
use json::Json;
pub use passes::open_joined;
use perfetto::Perfetto;
use rocprof_plugin_api::{Plugin, ProcessInfo, terminal};
use rocprof_settings::{PluginChoice, Settings};
use stats::Stats;
use tables::{Csv, Listing, Tables, write_csv_text};

/// SQLite is large, and the program may have a copy of its own, so the preloaded library goes without.
const NO_SQLITE: &str = "the sqlite plugin runs only in the rocprof-rs command, so this process wrote a capture; \
    `rocprof-rs convert --plugin sqlite` turns it into a database";

/// Opens the plugins that `settings` ask for. Also returns a message for each that could not be opened.
pub fn open(settings: &Settings, process: &ProcessInfo) -> (Vec<Box<dyn Plugin>>, Vec<String>) {
    let destination = Destination::new(settings, process);
    let basenames = settings.output.basenames;
    let (mut plugins, mut errors) = (Vec::new(), Vec::new());
    let mut add = |name: &str, plugin: io::Result<Box<dyn Plugin>>| match plugin {
        Ok(plugin) => plugins.push(plugin),
        Err(error) => errors.push(format!("the {name} plugin cannot start: {error}")),
    };
    let warning = settings.output.plugins.contains(&PluginChoice::Sqlite).then_some(NO_SQLITE);
    let open_capture = || capture::Writer::open(&destination, warning).map(boxed);
    for choice in &settings.output.plugins {
        match choice {
            PluginChoice::File { version } => {
                add("file", Tables::open(Csv::new(*version, basenames), &destination, process).map(boxed));
            }
            PluginChoice::Cli => add("cli", Tables::open(Listing::new(basenames), &destination, process).map(boxed)),
            PluginChoice::Capture => add("capture", open_capture()),
            PluginChoice::Perfetto => add("perfetto", Perfetto::open(&destination, process, basenames).map(boxed)),
            PluginChoice::Json => add("json", Json::open(&destination, process, &settings.output).map(boxed)),
            PluginChoice::Sqlite if settings.output.plugins.contains(&PluginChoice::Capture) => {}
            PluginChoice::Sqlite => add("capture", open_capture()),
            PluginChoice::External(path) => {
                add(&terminal::escape(&path.to_string_lossy()), External::open(path, &destination, process).map(boxed));
            }
        }
    }
    if settings.output.stats {
        add("statistics", Stats::open(&destination, process, basenames).map(boxed));
    }
    if settings.trace.memory {
        add("leaks", leaks::Leaks::open(&destination, settings.fail_on_leak).map(boxed));
    }
    if settings.trace.graphs {
        add("graph", graph::open(&destination).map(boxed));
    }
    if let Some(folder) = &settings.output.spool {
        add("pass", passes::Spooled::open(folder, settings, process).map(boxed));
    }
    (plugins, errors)
}

fn boxed(plugin: impl Plugin + 'static) -> Box<dyn Plugin> {
    Box::new(plugin)
}
