//! SQL over a Perfetto or JSON trace.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tools/trace_sql.py");

/// Gives no rows for a sound trace. trace_processor is lenient, so this looks for what it merely notes.
pub const TRACE_PROBLEMS: &str = "SELECT name, value FROM stats WHERE value > 0 AND \
    (severity IN ('error', 'data_loss') OR name GLOB '*_errors' OR name GLOB '*misplaced*' OR name GLOB 'flow_*') \
    UNION ALL SELECT name, dur FROM slice WHERE dur < 0";

/// Each query's rows, as a JSON array of arrays. Starting takes seconds, so ask everything in one call.
pub fn trace_sql<const N: usize>(trace: &Path, queries: [&str; N]) -> [Value; N] {
    let output = Command::new("python3").arg(SCRIPT).arg(trace).args(queries).output().expect("python3 runs");
    assert!(output.status.success(), "trace_processor failed: {}", String::from_utf8_lossy(&output.stderr));
    let answers = serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap);
    answers.collect::<Vec<Value>>().try_into().expect("an answer to each query")
}
