//! What to trace and where to write it.
//!
//! The command line builds one [`Settings`] per pass, from its flags and an [`InputFile`], and hands it to the
//! program in one environment variable. The preloaded library reads it back and compiles its [`Filter`].
//!
//! ```
//! use rocprof_settings::{Filter, InputFile};
//!
//! let input = InputFile::parse("pmc: SQ_WAVES\nkernel: saxpy, reduce<float>\n")?;
//! let filter = Filter::new(&input.filter)?;
//! assert!(filter.selects_name("_Z6reduceIfEvPT_.kd", "void reduce<float>(float*) (.kd)"));
//! assert!(!filter.selects_name("_Z6reduceIiEvPT_.kd", "void reduce<int>(int*) (.kd)"));
//! # Ok::<(), rocprof_settings::Error>(())
//! ```

mod dialect;
mod domains;
mod environment;
mod filter;
mod flight_recorder;
mod input_file;
mod introduction;
mod job;
mod lists;
pub mod rocprofv3;
mod sample;
mod settings;
mod suggest;
mod suppressions;
mod terms;

pub use dialect::{AgentIndex, CallTable, CollectionPeriod, CounterFilterSpec, KernelNames, Rocprofv3, SummaryRequest};
pub use domains::{DOMAINS, Domain, Rows, is_query};
pub use environment::{SETTINGS_VARIABLE, visible_hip_devices};
pub use filter::{Filter, FilterSpec};
pub use flight_recorder::{FlightRecorder, Mebibytes, Nanoseconds, SlowRange};
pub use input_file::{InputFile, MAX_PASSES, PmcLine};
pub use introduction::{introduction, system};
pub use job::{current_job, current_rank};
pub use lists::{parse_counters, parse_iteration_ranges};
pub use sample::{MAX_SAMPLE, Schedule};
pub use settings::{Output, PluginChoice, Settings, TracePeriod};
pub use suppressions::Suppressions;
pub use terms::parse_kernel_terms;

/// The file name of the library that is preloaded into the program.
pub const LIBRARY_NAME: &str = "librocprof_rs.so";
/// The name that `link-rocprofv3` gives it.
pub const SDK_TOOL_NAME: &str = "librocprofiler-sdk-tool.so";

/// Whether a list of libraries, such as `LD_PRELOAD`, has ours.
pub fn lists_our_library(list: &str) -> bool {
    list.contains(LIBRARY_NAME) || list.contains(SDK_TOOL_NAME)
}

/// Something that the user wrote cannot be used. The text says where and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    /// Names the line, file or variable that the error is about.
    fn at(self, place: impl std::fmt::Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}

/// What to tell the user of a program in which no GPU runtime started.
pub fn why_no_runtime(is_simulated: bool) -> &'static str {
    if is_simulated
        || ["/dev/kfd", "/dev/nvidiactl", "/dev/dxg"].iter().any(|device| std::path::Path::new(device).exists())
    {
        "no GPU runtime started in the program; `rocprof-rs doctor` checks the set-up"
    } else {
        "this machine has no GPU (no /dev/kfd); --simulate runs the program on a simulated one"
    }
}

/// The start of a user's text, quoted and safe for a terminal.
fn quoted(text: &str) -> String {
    const SHOWN_CHARACTERS: usize = 160;
    format!("'{}'", rocprof_text::terminal::shorten(text, SHOWN_CHARACTERS))
}
