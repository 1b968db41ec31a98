//! What the end-to-end tests share: building programs, running the profiler and reading its files.
//!
//! The tests run what `cargo build --workspace` built, on the ROCm release that `ROCPROF_TEST_ROCM` names:
//! `system` (the default), `6.3` or `7.2`. A test that needs 7.2 is marked `#[ignore = "needs ROCm 7.2"]`,
//! and runs there with `--include-ignored`.

mod oracle;
mod process;
mod program;
mod release;
mod sandbox;
mod table;

use std::path::{Path, PathBuf};

pub use oracle::assert_rows_equal_log;
pub use process::Process;
pub use program::{Program, cached, hip};
pub use release::Release;
pub use rocprof_test_traces::{TRACE_PROBLEMS, trace_sql};
pub use sandbox::{Finished, Run, Running, Sandbox, wait_until};
pub use table::{Row, Table};

/// A file of the repository.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// A file that Cargo built, such as `rocprof-rs` or `librocprof_rs.so`.
pub fn built(name: &str) -> PathBuf {
    let path = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name);
    assert!(path.exists(), "{} is missing: run `cargo build --workspace` first", path.display());
    path
}
