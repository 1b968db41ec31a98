//! Captures, through the collector into the plugins and analyses.

use std::hint::black_box;

use rocprof_analysis::{ComparedRun, Diff, Metric, RunReport, TableSize, check, find_captures, load, merge};
use rocprof_collector::Recording;
use rocprof_records::Traced;
use rocprof_settings::{PluginChoice, Settings};

const SIZE: TableSize = TableSize { rows: usize::MAX, width: 100 };

/// A whole file, which tests the reader: few changed records get past the checksums.
pub fn file(bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input.rpcap");
    std::fs::write(&path, bytes).unwrap();
    assert_eq!(check(&path).is_ok(), load(&path, Default::default()).is_ok());
}

/// Bare records. The collector gives them checksums, with which they reach the commands that read files.
pub fn records(bytes: &[u8]) {
    let words: Vec<u64> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    let folder = tempfile::tempdir().unwrap();
    let mut settings = Settings { job: "fuzz".into(), ..Settings::default() };
    (settings.trace, settings.output.stats) = (Traced::GRAPHS | Traced::MEMORY, true);
    settings.output.directory = Some(folder.path().into());
    settings.output.basenames = bytes.len() % 2 == 1;
    settings.output.plugins =
        vec![PluginChoice::FILE, PluginChoice::Cli, PluginChoice::Perfetto, PluginChoice::Json, PluginChoice::Capture];
    black_box(Recording::of(&settings, rocprof_outputs::open, &words).run.completeness.to_string());

    let Ok(captures) = find_captures(&[folder.path().into()]) else { return };
    let Ok(report) = RunReport::read(&captures, settings.output.basenames, 5) else { return };
    black_box(report.to_text(SIZE));
    let sides = [vec![ComparedRun { report, ..ComparedRun::default() }], vec![ComparedRun::default()]];
    black_box(Diff::new(&sides, Metric::Mean).to_text(SIZE));
    black_box(merge(&captures, &folder.path().join("merged"), false).map(|merged| merged.to_text(SIZE)).ok());
}
