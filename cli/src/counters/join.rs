//! Makes one record stream of several passes.
//!
//! Each pass also saves its captures in a temporary folder. The first pass's stream is then replayed with the
//! counters of all of them, so every plugin sees what one run with enough registers would have given.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use rocprof_capture::Reader;
use rocprof_collector::{Recording, SAVED_EXTENSION, Summary};
use rocprof_counters::Layout;
use rocprof_plugin_api::OpenPlugins;
use rocprof_records::{Body, CounterLayout, CounterValues, Process, Record, Traced, frames};
use rocprof_run::ProcessInfo;
use rocprof_settings::Settings;
use tempfile::TempDir;

use super::saved::{DispatchKey, SavedPass};

/// The captures of a run's passes. They are deleted with it.
pub struct Spool {
    folder: TempDir,
}

/// A pass to be joined with others.
#[derive(Clone, Copy)]
pub struct Part {
    /// From 0, among all passes.
    pub pass: usize,
    /// The `k` of the `pmc_<k>` that it serves.
    pub line: usize,
}

/// A process is the same in another pass if it is the n-th to start with this rank and program.
type Identity = (Option<u32>, Option<String>, usize);

impl Spool {
    /// In `directory` if there is one, since a job's other nodes can write there.
    pub fn create(directory: Option<&Path>, passes: usize) -> io::Result<Self> {
        let parent = directory.map_or_else(env::temp_dir, Path::to_owned);
        fs::create_dir_all(&parent)?;
        let spool = Self { folder: tempfile::Builder::new().prefix(".rocprof-rs-passes-").tempdir_in(parent)? };
        (0..passes).try_for_each(|pass| fs::create_dir(spool.folder_of(pass))).map(|()| spool)
    }

    pub fn folder_of(&self, pass: usize) -> PathBuf {
        self.folder.path().join(pass.to_string())
    }

    /// Feeds each process's joined stream to the plugins that `open` gives, and returns their outcomes and what
    /// differs between the passes. Without `columns`, it has every column of every part.
    pub fn join(
        &self,
        parts: &[Part],
        columns: Option<&[String]>,
        settings: &Settings,
        open: OpenPlugins,
    ) -> (Summary, Vec<String>) {
        let (mut summary, mut differences) = (Summary::of(settings, Vec::new()), Vec::new());
        let joined = self.captures(parts).and_then(|processes| {
            for captures in processes.values() {
                let passes = captures.iter().map(|(part, path)| Ok((*part, SavedPass::open(path)?)));
                let (mut joiner, mut recording) = (Joiner { passes: passes.collect::<io::Result<_>>()? }, None);
                joiner.replay(&captures[0].1, columns, |records| {
                    let recording = recording.get_or_insert_with(|| Recording::open(settings, open, records));
                    recording.append(records);
                    while recording.advance() {}
                    recording.trim();
                })?;
                summary.outcomes.extend(recording.map(Recording::finish));
                differences.extend(joiner.differences(parts)?);
            }
            Ok(())
        });
        summary.errors.extend(joined.err().map(|error| format!("cannot join the passes: {error}")));
        (summary, differences)
    }

    fn captures(&self, parts: &[Part]) -> io::Result<BTreeMap<Identity, Vec<(Part, PathBuf)>>> {
        let mut processes: BTreeMap<Identity, Vec<_>> = BTreeMap::new();
        for &part in parts {
            let mut found = Vec::new();
            for entry in fs::read_dir(self.folder_of(part.pass))? {
                let path = entry?.path();
                if path.extension().is_some_and(|extension| extension == SAVED_EXTENSION) {
                    let process = SavedPass::open(&path)?.process;
                    found.push((process.started_wall, process.rank, process.command.into_iter().next(), path));
                }
            }
            found.sort();
            let mut earlier = HashMap::new();
            for (_, rank, program, path) in found {
                let nth = *earlier.entry((rank, program.clone())).and_modify(|nth| *nth += 1).or_insert(0);
                processes.entry((rank, program, nth)).or_default().push((part, path));
            }
        }
        Ok(processes)
    }
}

/// One process in each pass that had it.
struct Joiner {
    passes: Vec<(Part, SavedPass)>,
}

impl Joiner {
    fn replay(&mut self, first: &Path, columns: Option<&[String]>, mut take: impl FnMut(&[u64])) -> io::Result<()> {
        let (mut reader, mut process) = (Reader::open(first)?, ProcessInfo::default());
        let (mut running, mut words) = (HashMap::new(), Vec::new());
        while let Some(block) = reader.next_records()? {
            words.clear();
            for frame in frames(block) {
                let record = frame.decode();
                record.iter().for_each(|record| process.learn(record));
                match record {
                    Some(Record::Process(introduction, tail)) => {
                        self.introduce(introduction, tail, columns, &mut words);
                        continue;
                    }
                    Some(Record::CounterLayout(..) | Record::CounterValues(..)) => continue,
                    Some(Record::Submitted(submitted)) if submitted.is_dispatch() => {
                        running.insert(submitted.id, self.take(&DispatchKey::of(&submitted, &process), submitted.gpu)?);
                    }
                    Some(Record::Completed(completed)) => {
                        if let Some(values) = running.remove(&completed.id) {
                            CounterValues { id: completed.id }.encode(bytemuck::cast_slice(&values), &mut words);
                        }
                    }
                    _ => {}
                }
                words.extend(frame.words());
            }
            take(&words);
        }
        Ok(())
    }

    fn introduce(&self, process: Process, tail: &[u8], columns: Option<&[String]>, words: &mut Vec<u64>) {
        let gpus: BTreeSet<u32> = self.passes.iter().flat_map(|(_, pass)| pass.layouts.keys().copied()).collect();
        Process { traced: process.traced.with(Traced::COUNTERS, !gpus.is_empty()), ..process }.encode(tail, words);
        for gpu in gpus {
            let layouts = self.passes.iter().filter_map(|(part, pass)| Some((part.line, pass.layouts.get(&gpu)?)));
            if let Some(layout) = join_layouts(&layouts.collect::<Vec<_>>(), columns) {
                CounterLayout { gpu, reserved: 0 }.encode(layout.to_json().as_bytes(), words);
            }
        }
    }

    fn take(&mut self, key: &DispatchKey, gpu: u32) -> io::Result<Vec<u64>> {
        let values: Vec<Vec<u64>> =
            self.passes.iter_mut().map(|(_, pass)| pass.take(key)).collect::<io::Result<_>>()?;
        let parts =
            self.passes.iter().zip(&values).filter_map(|((_, pass), raw)| Some((pass.layouts.get(&gpu)?, &raw[..])));
        Ok(Layout::join_values(&parts.collect::<Vec<_>>()))
    }

    fn differences(self, parts: &[Part]) -> io::Result<Vec<String>> {
        let (first, process) = (self.passes[0].0.pass + 1, &self.passes[0].1.process);
        let who = process.rank.map_or_else(|| format!("process {}", process.pid), |rank| format!("rank {rank}"));
        let absent = parts.iter().filter(|part| self.passes.iter().all(|(present, _)| present.pass != part.pass));
        let mut messages: Vec<String> =
            absent.map(|part| format!("{who} of pass {first} has no counterpart in pass {}", part.pass + 1)).collect();
        for (part, pass) in self.passes {
            let (lacked, extra) = pass.differences()?;
            if lacked + extra > 0 {
                messages.push(format!(
                    "passes {first} and {0} ran different kernels in {who}: {lacked} only in pass {first}, which get \
                     blank values when joined, and {extra} only in pass {0}, which are left out",
                    part.pass + 1
                ));
            }
        }
        Ok(messages)
    }
}

/// Each layout comes with its line's number, which tells apart the columns that several lines ask for.
fn join_layouts(parts: &[(usize, &Layout)], wanted: Option<&[String]>) -> Option<Layout> {
    let (mut columns, mut taken) = (Vec::new(), HashSet::new());
    for (index, (line, layout)) in parts.iter().enumerate() {
        for name in layout.column_names() {
            let shown = if taken.insert(name) { name.to_owned() } else { format!("{name}_pmc_{line}") };
            columns.push((shown, index, name.to_owned()));
        }
    }
    if let Some(wanted) = wanted {
        // A column whose pass never ran belongs to no part, and stays blank.
        let part_of =
            |name: &String| columns.iter().find(|column| column.0 == *name).map_or(parts.len(), |column| column.1);
        columns = wanted.iter().map(|name| (name.clone(), part_of(name), name.clone())).collect();
    }
    Layout::join(&parts.iter().map(|(_, layout)| *layout).collect::<Vec<_>>(), &columns)
}
