//! The `ROCPROF_SIM_*` environment variables.

use crate::model::{MODELS, Model};
use crate::skip::{MAX_DURATION_NS, SkipRules};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::OnceLock;

const MAX_GPUS: u64 = 16;
const MAX_DRIFT_PPM: u64 = 100_000;

/// Whose aqlprofile library a program gets.
pub enum Aqlprofile {
    /// AMD's if it is installed, and ours otherwise.
    Auto,
    Builtin,
    Installed,
}

pub struct Settings {
    pub model: &'static Model,
    pub gpus: usize,
    /// Whether kernel code runs.
    pub execute: bool,
    pub skip: SkipRules,
    /// The least time that a dispatch takes.
    pub lag_ns: u64,
    /// How long a queue's read index stays behind its finished packets.
    pub read_lag_ns: u64,
    /// How far the GPU clock's rate wanders.
    pub drift_ppm: u64,
    pub aqlprofile: Aqlprofile,
    pub log_directory: Option<PathBuf>,
}

impl Settings {
    /// This process's settings. A bad one is reported once, and leaves the process without a simulated GPU.
    pub fn get() -> Option<&'static Settings> {
        static SETTINGS: OnceLock<Option<Settings>> = OnceLock::new();
        SETTINGS.get_or_init(|| Self::read().map_err(|why| warn!("{why}; there is no simulated GPU")).ok()).as_ref()
    }

    fn read() -> Result<Self, String> {
        let model = match text("ROCPROF_SIM_MODEL") {
            None => &MODELS[0],
            Some(name) => MODELS
                .iter()
                .find(|model| model.name.eq_ignore_ascii_case(&name))
                .ok_or_else(|| format!("ROCPROF_SIM_MODEL is {name:?}, but must be mi210 or mi300x"))?,
        };
        let aqlprofile = match text("ROCPROF_SIM_AQLPROFILE").map(|name| name.to_lowercase()).as_deref() {
            None | Some("auto") => Aqlprofile::Auto,
            Some("builtin") => Aqlprofile::Builtin,
            Some("installed") => Aqlprofile::Installed,
            Some(name) => Err(format!("ROCPROF_SIM_AQLPROFILE is {name:?}, but must be auto, builtin or installed"))?,
        };
        let skip = SkipRules::parse(&text("ROCPROF_SIM_SKIP").unwrap_or_default());
        Ok(Self {
            skip: skip.map_err(|why| format!("in ROCPROF_SIM_SKIP, {why}"))?,
            aqlprofile,
            model,
            gpus: number("ROCPROF_SIM_GPUS", 1, 1..=MAX_GPUS)? as usize,
            execute: number("ROCPROF_SIM_EXECUTE", 1, 0..=1)? == 1,
            lag_ns: number("ROCPROF_SIM_LAG_NS", 0, 0..=MAX_DURATION_NS)?,
            read_lag_ns: number("ROCPROF_SIM_READ_LAG_NS", 0, 0..=MAX_DURATION_NS)?,
            drift_ppm: number("ROCPROF_SIM_DRIFT_PPM", 0, 0..=MAX_DRIFT_PPM)?,
            log_directory: std::env::var_os("ROCPROF_SIM_LOG").filter(|path| !path.is_empty()).map(PathBuf::from),
        })
    }
}

fn text(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

fn number(name: &str, default: u64, range: RangeInclusive<u64>) -> Result<u64, String> {
    let Some(value) = text(name) else { return Ok(default) };
    let (least, most) = (range.start(), range.end());
    let number = value.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("{name} is {value:?}, but must be a whole number from {least} to {most}"))
}
