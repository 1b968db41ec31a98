//! A test's own folder, and commands that run in it on the simulated GPU.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::process::kill;
use crate::{Process, Release, Table, built};

/// Far above what any test needs on a busy machine; only a hang gets here.
const TIME_LIMIT: Duration = Duration::from_secs(240);

pub struct Sandbox(TempDir);

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::Builder::new().prefix("rocprof-test-").tempdir().unwrap());
        fs::create_dir(sandbox.path("device")).unwrap();
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap_or_else(|error| panic!("{folder}: {error}"));
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The first file in `folder` whose name ends so.
    pub fn file_ending_in(&self, folder: &str, ending: &str) -> String {
        let names = self.list(folder);
        format!("{folder}/{}", names.iter().find(|name| name.ends_with(ending)).unwrap_or_else(|| panic!("{names:?}")))
    }

    pub fn csv(&self, name: &str) -> Table {
        Table::parse(&self.read(name), b',')
    }

    /// The records of the first capture in `folder`, for facts that no output shows.
    pub fn captured(&self, folder: &str) -> Vec<u64> {
        let mut reader = rocprof_capture::Reader::open(&self.path(self.file_ending_in(folder, ".rpcap"))).unwrap();
        std::iter::from_fn(|| reader.next_records().unwrap().map(<[u64]>::to_vec)).flatten().collect()
    }

    /// The rows of a query, as Python's own SQLite reads them.
    pub fn query(&self, database: &str, query: &str) -> serde_json::Value {
        let script =
            "import json, sqlite3, sys; print(json.dumps(list(sqlite3.connect(sys.argv[1]).execute(sys.argv[2]))))";
        let run = Command::new("python3").args(["-c", script]).arg(self.path(database)).arg(query).succeed();
        serde_json::from_str(&run.stdout).unwrap()
    }

    /// The dispatches of the one process that used the GPU, as the device saw them.
    pub fn device_log(&self) -> Table {
        let logs = self.list("device");
        assert_eq!(logs.len(), 1, "one process should have used the GPU: {logs:?}");
        self.log(&logs[0])
    }

    pub fn device_log_of(&self, pid: u64) -> Table {
        self.log(&format!("device_{pid}.tsv"))
    }

    /// Any command, on the release under test, with nothing preloaded.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Release::current().command(program);
        command.current_dir(self.0.path()).env("ROCPROF_SIM_LOG", self.path("device")).stdin(Stdio::null());
        command
    }

    /// `rocprof-rs`, without `--simulate`.
    pub fn cli(&self) -> Command {
        self.command(built("rocprof-rs"))
    }

    /// `rocprof-rs --simulate` and `flags`, which are split at spaces.
    pub fn profiler(&self, flags: &str) -> Command {
        let mut command = self.cli();
        command.arg("--simulate").args(flags.split_whitespace());
        command
    }

    /// `rocprofv3 --simulate`, `flags` and `--`.
    pub fn rocprofv3(&self, flags: &str) -> Command {
        let link = self.path("rocprofv3");
        let _ = std::os::unix::fs::symlink(built("rocprof-rs"), &link);
        let mut command = self.command(link);
        command.arg("--simulate").args(flags.split_whitespace()).arg("--");
        command
    }

    /// `program` on the simulated GPU, with no profiler.
    pub fn unprofiled(&self, program: impl AsRef<OsStr>) -> Command {
        self.preloading(&["librocprof_sim.so"], program)
    }

    /// `program` on the simulated GPU, with the library preloaded by hand.
    pub fn by_hand(&self, program: impl AsRef<OsStr>) -> Command {
        self.preloading(&["librocprof_sim.so", "librocprof_rs.so"], program)
    }

    fn preloading(&self, libraries: &[&str], program: impl AsRef<OsStr>) -> Command {
        let paths = std::env::join_paths(libraries.iter().map(|name| built(name))).unwrap();
        let mut command = self.command("env");
        command.arg(format!("LD_PRELOAD={}", paths.display())).arg(program);
        command
    }

    /// Leaves out the runtime's own queues, which no tool sees.
    fn log(&self, name: &str) -> Table {
        let text = self.read(&format!("device/{name}"));
        let whole_lines = &text[..text.rfind('\n').map_or(0, |end| end + 1)];
        Table::parse(whole_lines, b'\t').filter(|row| row.text("internal") == "0")
    }
}

/// Ways to run a command. Its output goes to files, so that children who outlive it hold nothing up.
pub trait Run {
    fn start(&mut self) -> Running;

    fn run(&mut self) -> Finished {
        self.start().finish()
    }

    /// Runs it, and checks that it succeeds.
    #[track_caller]
    fn succeed(&mut self) -> Finished {
        let finished = self.run();
        assert!(finished.status.success(), "{finished}");
        finished
    }
}

impl Run for Command {
    fn start(&mut self) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let appending = |file: &tempfile::NamedTempFile| File::options().append(true).open(file.path()).unwrap();
        let child = self.stdout(appending(&stdout)).stderr(appending(&stderr)).process_group(0).spawn();
        let child = child.unwrap_or_else(|error| panic!("{self:?}: {error}"));
        Running { child, stdout: stdout.into_file(), stderr: stderr.into_file() }
    }
}

pub struct Running {
    pub child: Child,
    stdout: File,
    stderr: File,
}

impl Running {
    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        contents(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        contents(&self.stderr)
    }

    /// Sends a signal to the process, or with `to_group` to its children too.
    pub fn signal(&self, signal: i32, to_group: bool) {
        let pid = self.child.id() as i32;
        kill(if to_group { -pid } else { pid }, signal);
    }

    /// The collector that `rocprof-rs` has started.
    pub fn collector(&self) -> Process {
        Process(self.child.id()).child_named("trace-collector").expect("a collector is running")
    }

    pub fn finish(&mut self) -> Finished {
        let ended = within_limit(|| self.child.try_wait().unwrap().is_some());
        assert!(ended, "it hangs\n--- stdout\n{}--- stderr\n{}", self.stdout(), self.stderr());
        Finished { status: self.child.wait().unwrap(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.signal(libc::SIGKILL, true);
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Checks that standard error holds `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "expected {text:?} in {self}");
        self
    }

    /// The summary's submitted, recorded, filtered out, unfinished and lost dispatches, for each process.
    pub fn counts(&self) -> Vec<[u64; 5]> {
        let lines = self.stderr.lines().filter(|line| line.contains(" submitted = "));
        let numbers = |line: &str| line.split(' ').filter_map(|word| word.parse().ok()).take(5).collect::<Vec<_>>();
        lines.map(|line| numbers(line).try_into().unwrap()).collect()
    }
}

impl std::fmt::Display for Finished {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}\n--- stdout\n{}--- stderr\n{}", self.status, self.stdout, self.stderr)
    }
}

/// Waits for something that another process does.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(within_limit(condition), "timed out waiting until {what}");
}

fn within_limit(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + TIME_LIMIT;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

fn contents(mut file: &File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}
