//! The command's plugins: those of the library, and those that would make it too large to preload.

use rocprof_parquet::Parquet;
use rocprof_plugin_api::{Destination, Opened};
use rocprof_run::ProcessInfo;
use rocprof_settings::{PluginChoice, Settings};

pub fn open(settings: &Settings, process: &ProcessInfo, destination: &Destination) -> Opened {
    let (mut plugins, output) = (rocprof_sqlite::open_with_others(settings, process, destination), &settings.output);
    let parquet = || rocprof_outputs::named("parquet", Parquet::open(destination, process, output.basenames));
    plugins.extend(output.plugins.contains(&PluginChoice::Parquet).then(parquet));
    plugins
}
