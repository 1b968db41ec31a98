//! Finds what the script has installed, and profiles it.

use std::path::PathBuf;
use std::process::Command;

use rocprof_tests::{Finished, Program, Run, Sandbox, Table, assert_rows_equal_log, source};

pub const MODELS: [&str; 2] = ["mi210", "mi300x"];
const PROGRAMS: &str = "tests/programs/applications";

/// Something that the script has installed.
pub fn installed(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("ROCPROF_TEST_APPLICATIONS").expect("run scripts/applications")).join(name)
}

pub fn program(name: &str) -> Program {
    Program::new(&format!("{PROGRAMS}/{name}.cpp"))
}

/// Profiles what `add_program` adds to the command, and checks every process's rows against its log.
pub fn profiled(
    sandbox: &Sandbox,
    flags: &str,
    add_program: impl FnOnce(&mut Command) -> &mut Command,
) -> (Finished, Vec<Table>) {
    let run = add_program(&mut sandbox.profiler(&format!("-d out {flags}"))).succeed();
    let folder = if flags.contains("--pmc") { "out/pmc_1" } else { "out" };
    let files = sandbox.list(folder).into_iter().filter(|name| name.starts_with("results_") && name.ends_with(".csv"));
    let tables: Vec<_> =
        files.map(|name| sandbox.csv(&format!("{folder}/{name}"))).filter(|rows| !rows.is_empty()).collect();
    assert_eq!(tables.len(), sandbox.list("device").len(), "each process that used a GPU has results: {run}");
    for rows in &tables {
        assert_rows_equal_log(rows, &sandbox.device_log_of(rows.row(0).number("PID")));
    }
    (run, tables)
}

/// The same, for one process that checks its own results. Returns its rows.
pub fn passes(model: &str, flags: &str, add_program: impl FnOnce(&mut Command) -> &mut Command) -> Table {
    let (run, mut tables) = profiled(&Sandbox::new(), &format!("--simulate={model} {flags}"), add_program);
    assert_eq!(run.stdout, "ok\n", "{run}");
    tables.remove(0)
}

pub fn python<'a>(command: &'a mut Command, packages: &str, script: &str) -> &'a mut Command {
    command.env("PYTHONPATH", installed("site-packages").join(packages)).env("LD_LIBRARY_PATH", installed("absent"));
    command.arg("/usr/bin/python3").arg(source(&format!("{PROGRAMS}/{script}.py")))
}
