//! The flags of the flight recorder.

use anyhow::{Result, ensure};
use clap::Args;
use rocprof_settings::{Mebibytes, Nanoseconds, Settings, SlowRange};

#[derive(Debug, Args)]
#[command(next_help_heading = "Flight recorder")]
pub struct FlightRecorderArgs {
    /// Keep a capture of only the recent past, such as 30s, in bounded memory and disk
    #[arg(long, value_name = "TIME")]
    flight_recorder: Option<Nanoseconds>,
    /// Keep less than that rather than let the capture pass this size [default: 256]
    #[arg(long, value_name = "MIB")]
    flight_recorder_size: Option<Mebibytes>,
    /// Dump the recent past when a kernel has run this long
    #[arg(long, value_name = "TIME")]
    hang_after: Option<Nanoseconds>,
    /// Dump it when a ROCTx or NVTX range takes longer, as in step:2s; # stands for any number; repeat for more
    #[arg(long, value_name = "NAME:TIME")]
    slow_range: Vec<SlowRange>,
}

impl FlightRecorderArgs {
    pub fn add_to(&self, settings: &mut Settings, pmc_lines: usize) -> Result<()> {
        if let Some(window) = self.flight_recorder {
            settings.flight_recorder.get_or_insert_default().window = window;
        }
        let Some(recorder) = &mut settings.flight_recorder else {
            ensure!(
                self.flight_recorder_size.is_none() && self.hang_after.is_none() && self.slow_range.is_empty(),
                "--hang-after, --slow-range and --flight-recorder-size need a flight recorder; add --flight-recorder 30s"
            );
            return Ok(());
        };
        recorder.mebibytes = self.flight_recorder_size.or(recorder.mebibytes);
        recorder.hang_after = self.hang_after.or(recorder.hang_after);
        if !self.slow_range.is_empty() {
            recorder.slow_ranges.clone_from(&self.slow_range);
        }
        ensure!(
            pmc_lines == 0 && settings.counters.is_empty(),
            "--flight-recorder takes no counters, since passes are joined from whole runs"
        );
        Ok(())
    }
}
