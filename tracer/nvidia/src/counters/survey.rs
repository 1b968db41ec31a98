//! What the command wants to know before the program starts. It runs in a short-lived process of its own.

use serde::{Deserialize, Serialize};

use super::line::{self, KINDS, PORTABLE};
use crate::cuda::{Chip, Driver, NOT_FOUND, Profiler, find_cupti};

#[derive(Debug, Serialize, Deserialize)]
pub enum Survey {
    NoGpu,
    /// The program may yet bring its own.
    NoCupti(String),
    Refused(String),
    /// Empty unless a list was asked for.
    Gpus(Vec<Listed>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listed {
    /// Its chip and ordinal, such as `GH100:0`.
    pub gpu: String,
    pub name: String,
    pub description: String,
    /// Its formula, or the endings that it takes.
    pub usage: String,
}

impl Survey {
    /// Tries `names` on `gpus`, where none means all. Given no names, it lists them.
    pub fn take(gpus: &[u32], names: &[String]) -> Self {
        let Some(driver) = Driver::start() else { return Self::NoGpu };
        let Some(cupti) = find_cupti(driver.version().0) else { return Self::NoCupti(NOT_FOUND.into()) };
        let count = driver.device_count();
        let devices: Vec<u32> = (0..count).filter(|device| gpus.is_empty() || gpus.contains(device)).collect();
        if devices.is_empty() {
            return Self::Refused(format!(
                "gpu: selects no GPU; those here are numbered 0 to {}",
                count.saturating_sub(1)
            ));
        }
        let survey = |profiler: Profiler| {
            let mut listed = Vec::new();
            for &device in &devices {
                let mut chip = profiler.chip(device)?;
                if names.is_empty() {
                    listed.extend(list(&chip, device)?);
                    continue;
                }
                line::choose(&mut chip, names, |_| {})?;
                // Otherwise only an attempt shows whether we have permission. That is the driver's, so one GPU will do.
                if let Some(context) =
                    (device == devices[0] && !is_open_to_all()).then(|| driver.enter(device)).flatten()
                {
                    let mut session = chip.open(context)?;
                    chip.begin(&mut session)?;
                    let _ = chip.end(&mut session);
                    chip.close(session);
                }
            }
            Ok(listed)
        };
        Profiler::start(&cupti).and_then(survey).map_or_else(Self::Refused, Self::Gpus)
    }
}

fn is_open_to_all() -> bool {
    std::fs::read_to_string("/proc/driver/nvidia/params").is_ok_and(|all| all.contains("RmProfilingAdminOnly: 0"))
}

fn list(chip: &Chip, device: u32) -> Result<Vec<Listed>, String> {
    let entry = |name, description, usage| Listed { gpu: format!("{}:{device}", chip.name), name, description, usage };
    let portable = PORTABLE.iter().filter(|it| it.is_on(chip));
    let mut listed: Vec<_> = portable
        .map(|it| entry(it.name.into(), it.description.into(), format!("{} = {}", it.name, it.formula())))
        .collect();
    for (kind, endings) in KINDS {
        for name in chip.metrics(kind)? {
            let description = chip.description(&name).unwrap_or_default();
            listed.push(entry(name, description, format!("add {endings}")));
        }
    }
    Ok(listed)
}
