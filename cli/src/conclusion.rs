//! The last step for one set of output files.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use rocprof_collector::Summary;

use crate::status::Status;

/// Prints the summary and returns the status that it calls for. Like rocprofv2, it leaves `pmc_line` in `pmc.txt`.
pub fn conclude(mut summary: Summary, pmc_line: Option<&str>) -> Status {
    if let Some(line) = pmc_line {
        let files = summary.outcomes.iter().flat_map(|outcome| &outcome.report.files);
        for note in files.map(|file| file.with_file_name("pmc.txt")).collect::<BTreeSet<PathBuf>>() {
            if let Err(error) = fs::write(&note, format!("{line}\n")) {
                summary.errors.push(format!("cannot write {}: {error}", note.display()));
            }
        }
    }
    summary.print();
    if summary.is_our_failure() {
        Status::INCOMPLETE
    } else if summary.failed_check() {
        Status::FAILED_CHECK
    } else {
        Status::SUCCESS
    }
}
