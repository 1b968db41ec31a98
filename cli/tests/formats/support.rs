use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use rocprof_collector::{Outcome, Recording};
use rocprof_settings::Settings;
use rocprof_test_traces::batches;
use serde_json::Value;
use tempfile::TempDir;

pub const ROCPROF_RS: &str = env!("CARGO_BIN_EXE_rocprof-rs");

/// A folder for outputs.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A folder with what `plugins` make of `words`.
    pub fn with(plugins: &str, words: &[u64]) -> Self {
        let folder = Self::new();
        collect(&folder.settings(plugins), words);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}; {:?}", self.names("")))
    }

    pub fn names(&self, inside: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(inside)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        // It exists only on file systems without extended attributes.
        names.retain(|name| name != ".rocprof-rs");
        names.sort();
        names
    }

    /// As `-d FOLDER -o run --plugin PLUGINS`.
    pub fn settings(&self, plugins: &str) -> Settings {
        let mut settings = Settings { job: "job".into(), ..Settings::default() };
        settings.output.directory = Some(self.0.path().into());
        settings.output.stem = Some("run".into());
        settings.output.plugins = plugins.split(',').map(|name| name.parse().unwrap()).collect();
        settings
    }

    /// Saves `words` as the capture `name`.
    pub fn capture(&self, name: &str, words: &[u64]) -> PathBuf {
        let (scratch, path) = (Self::new(), self.path(name));
        let outcome = collect(&scratch.settings("capture"), words);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::rename(&outcome.report.files[0], &path).unwrap();
        path
    }

    /// Runs the command in this folder.
    pub fn run(&self, words: &str) -> Ran {
        self.output_of(Command::new(ROCPROF_RS).args(words.split(' ')))
    }

    pub fn output_of(&self, command: &mut Command) -> Ran {
        let Output { status, stdout, stderr } = command.current_dir(self.0.path()).output().unwrap();
        Ran { code: status.code(), out: String::from_utf8(stdout).unwrap(), err: String::from_utf8(stderr).unwrap() }
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{self:?}");
        self
    }

    #[track_caller]
    pub fn fails(self, code: i32, message: &str) {
        assert!(self.code == Some(code) && self.err.contains(message), "{self:?}");
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().out).unwrap()
    }
}

/// The files of a process that has recorded `words` and still runs.
pub fn record<'a>(settings: &'a Settings, words: &[u64]) -> Recording<'a> {
    let mut recording = Recording::open(settings, rocprof_sqlite::open_with_others, words);
    recording.append(words);
    while recording.advance() {}
    recording
}

/// Collects `words` as in a live run, which reads and flushes at odd moments.
pub fn collect(settings: &Settings, words: &[u64]) -> Outcome {
    let mut recording = Recording::open(settings, rocprof_sqlite::open_with_others, words);
    for (index, batch) in batches(words, 7).enumerate() {
        recording.append(batch);
        if index < 150 && recording.advance() {
            recording.flush();
        }
    }
    let outcome = recording.finish();
    assert_eq!(outcome.errors, [""; 0]);
    outcome
}

/// The rows of a query, as a JSON array of arrays.
pub fn sql(database: &Path, query: &str) -> Value {
    use rusqlite::types::ValueRef;
    let connection = rusqlite::Connection::open(database).unwrap();
    let mut statement = connection.prepare(query).unwrap();
    let columns = statement.column_count();
    let cell = |value: ValueRef<'_>| match value {
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => str::from_utf8(text).unwrap().into(),
        _ => Value::Null,
    };
    let rows = statement.query_map([], |row| Ok((0..columns).map(|i| cell(row.get_ref_unwrap(i))).collect::<Value>()));
    rows.unwrap().map(Result::unwrap).collect()
}

/// A dispatch on a GPU with two XCCs. `SQ_WAVES` is 1 and 3, and `VALUInsts` is 10 / 1 and 50 / 3.
pub fn counted(per_xcc: bool) -> Vec<u64> {
    use rocprof_counters::{Block, Definitions, Gpu, Pass, Shape};
    use rocprof_records::{Completed, CounterLayout, CounterValues, Traced};
    let gpu = Gpu {
        architecture: "gfx942".into(),
        ordinal: 0,
        shape: Shape { xccs: 2, shader_engines: 2, compute_units: 2, simds: 8, wave_size: 64 },
        blocks: [("SQ".into(), Block { id: 6, instances: 1, registers: 8 })].into(),
    };
    let catalog = Definitions::default().catalog("gfx942").unwrap();
    let layout = Pass::new(&["VALUInsts", "SQ_WAVES"], &catalog, &gpu).unwrap().layout;
    let traced = (Traced::KERNELS | Traced::COUNTERS).with(Traced::INDIVIDUAL_XCC, per_xcc);
    let mut stream = rocprof_test_traces::Stream::new(traced);
    stream.add(CounterLayout { gpu: 1, reserved: 0 }, layout.to_json().as_bytes());
    let launch = stream.launch("k");
    stream.add(launch, &[]).add(CounterValues { id: 0 }, bytemuck::cast_slice(&[10_u64, 1, 50, 3]));
    stream.add(Completed { id: 0, start: 200, end: 300, ..Completed::default() }, &[]);
    stream.kernel("k", 400, 500).end()
}
