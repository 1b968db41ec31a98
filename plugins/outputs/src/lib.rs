//! The output plugins, for both the command and the preloaded library.
//!
//! Every plugin streams: it formats a record, hands it to a [`Sink`] and forgets it. A [`Destination`] decides
//! what files are called.

pub mod capture;
mod files;
mod launch_cache;
pub mod names;
mod tables;
mod text;

use std::io;

pub use files::{Destination, Sink};
use rocprof_plugin_api::{Plugin, ProcessInfo};
use rocprof_settings::{PluginChoice, Settings};
pub use tables::write_csv_text;
use tables::{Csv, Listing, Tables};

/// Opens the plugins that `settings` ask for. Also returns a message for each that could not be opened.
pub fn open(settings: &Settings, process: &ProcessInfo) -> (Vec<Box<dyn Plugin>>, Vec<String>) {
    let destination = Destination::new(settings, process);
    let basenames = settings.output.basenames;
    let (mut plugins, mut errors) = (Vec::new(), Vec::new());
    let mut add = |name: &str, plugin: io::Result<Box<dyn Plugin>>| match plugin {
        Ok(plugin) => plugins.push(plugin),
        Err(error) => errors.push(format!("the {name} plugin cannot start: {error}")),
    };
    for choice in &settings.output.plugins {
        match choice {
            PluginChoice::File { version } => {
                add("file", Tables::open(Csv::new(*version, basenames), &destination, process).map(boxed));
            }
            PluginChoice::Cli => add("cli", Tables::open(Listing::new(basenames), &destination, process).map(boxed)),
            PluginChoice::Capture => add("capture", capture::Writer::open(&destination).map(boxed)),
            other => add(&format!("{other:?}"), Err(io::ErrorKind::Unsupported.into())),
        }
    }
    (plugins, errors)
}

fn boxed(plugin: impl Plugin + 'static) -> Box<dyn Plugin> {
    Box::new(plugin)
}
