//! The values of rocprofv3's options.

use crate::{CollectionPeriod, Error, quoted};

pub const UNITS: [(&str, u64); 6] = [
    ("nsec", 1),
    ("usec", 1000),
    ("msec", 1_000_000),
    ("sec", 1_000_000_000),
    ("min", 60_000_000_000),
    ("hour", 3_600_000_000_000),
];

pub fn parse_switch(text: &str) -> Result<bool, Error> {
    match &*text.trim().to_ascii_lowercase() {
        "y" | "yes" | "t" | "true" | "on" | "1" => Ok(true),
        "n" | "no" | "f" | "false" | "off" | "0" => Ok(false),
        _ => Err(Error(format!("{} is neither yes nor no", quoted(text)))),
    }
}

/// The one of `choices` that `text` names, in any case.
pub fn choose<T: Clone>(text: &str, choices: &[(&'static str, T)]) -> Result<(&'static str, T), Error> {
    choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim())).cloned().ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        Error(format!("{} is not one of {}", quoted(text), names.join(", ")))
    })
}

pub fn parse_number(text: &str) -> Result<u64, Error> {
    text.trim().parse().map_err(|_| Error(format!("{} is not a whole number", quoted(text))))
}

pub fn parse_period(text: &str, unit_ns: u64) -> Result<CollectionPeriod, Error> {
    let time = |text: &str| {
        let time = text.trim().parse::<f64>().ok().filter(|time| time.is_finite() && *time >= 0.0)?;
        Some((time * unit_ns as f64).round() as u64)
    };
    let period = || {
        let &[delay, length, repeats] = &text.split(':').collect::<Vec<_>>()[..] else { return None };
        Some(CollectionPeriod {
            delay_ns: time(delay)?,
            length_ns: time(length)?,
            repeats: repeats.trim().parse().ok()?,
        })
    };
    match period() {
        Some(period) if period.length_ns > 0 => Ok(period),
        Some(_) => Err(Error(format!("{} has no length, so it would collect nothing", quoted(text)))),
        None => Err(Error(format!("{} is not DELAY:LENGTH:REPEATS, such as 0.5:2:1", quoted(text)))),
    }
}
