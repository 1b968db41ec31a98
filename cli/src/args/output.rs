//! The flags that say what is written, for a profiled run and for `convert`.

use std::env;
use std::path::{self, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueHint, value_parser};
use rocprof_settings::{Output, PluginChoice, Suppressions};

use crate::status::warn;

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Where files go; may hold %rank, %pid% and %q{VARIABLE}
    #[arg(short = 'd', long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output_directory: Option<PathBuf>,
    /// The N of results_<N>.csv, with the same placeholders [default: the process ID]
    #[arg(short, long, value_name = "STEM")]
    output_file_name: Option<String>,
    /// file (csv), cli, perfetto, json, sqlite, rocpd, parquet, prometheus, capture, or a library's path [default: file with -d or -o, else cli]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    plugin: Vec<PluginChoice>,
    /// The file plugin's columns: 1 for rocprof's, 2 for rocprofv2's [default: 2]
    #[arg(long, value_name = "1|2", value_parser = value_parser!(u8).range(1..=2))]
    plugin_version: Option<u8>,
    /// Also write statistics per name
    #[arg(long)]
    stats: bool,
    /// Show kernel names without scope, template arguments and parameters
    #[arg(long)]
    basenames: bool,
    /// Write buffered records out this often (also -fi)
    #[arg(long, value_name = "MS", value_parser = value_parser!(u32).range(1..))]
    flush_interval: Option<u32>,
    /// Draw no arrows from calls to kernels in the JSON trace
    #[arg(long)]
    disable_json_data_flows: bool,
    /// Leave out the leaks whose stack matches one of this file's leak:PATTERN lines; may be repeated
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    leak_suppressions: Vec<PathBuf>,
}

impl OutputArgs {
    pub fn add_to(&self, output: &mut Output) -> Result<()> {
        output.stats |= self.stats;
        output.basenames |= self.basenames;
        output.disable_json_flows |= self.disable_json_data_flows;
        output.flush_interval_ms = self.flush_interval.map(u64::from).or(output.flush_interval_ms);
        for file in &self.leak_suppressions {
            output.leak_suppressions.0.extend(Suppressions::read(file)?.0);
        }
        if let Some(directory) = &self.output_directory {
            output.directory = Some(path::absolute(directory)?);
        }
        output.stem = self.output_file_name.clone().or(output.stem.take());
        let is_a_name = |stem: &String| !stem.is_empty() && !stem.contains('/');
        ensure!(output.stem.as_ref().is_none_or(is_a_name), "-o takes part of a file's name; give the folder with -d");
        if let Some((stem, extension)) = output.stem.as_ref().and_then(|stem| stem.rsplit_once('.'))
            && ["csv", "json", "txt", "db", "pftrace", "rpcap"]
                .iter()
                .any(|known| extension.eq_ignore_ascii_case(known))
        {
            warn(format_args!("-o takes part of a file's name, and each file gets its own extension; try -o {stem}"));
        }

        if !self.plugin.is_empty() {
            output.plugins.clear();
        }
        for plugin in &self.plugin {
            if !output.plugins.contains(plugin) {
                output.plugins.push(plugin.clone());
            }
        }
        if let Some(version) = self.plugin_version {
            if output.plugins.is_empty() && (version == 1 || output.directory.is_some() || output.stem.is_some()) {
                output.plugins.push(PluginChoice::FILE);
            }
            if let Some(file) = output.plugins.iter_mut().find(|plugin| matches!(plugin, PluginChoice::File { .. })) {
                *file = PluginChoice::File { version };
            }
        }

        // The program may change its directory, so files go to ours.
        let prints =
            output.stem.is_none() && (output.plugins.is_empty() || output.plugins.contains(&PluginChoice::Cli));
        if output.directory.is_none() && !prints {
            output.directory = Some(env::current_dir()?);
        }
        Ok(())
    }
}
