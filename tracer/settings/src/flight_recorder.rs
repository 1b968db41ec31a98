//! What a flight recorder keeps, and what makes it write a dump.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, quoted};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FlightRecorder {
    /// How much of the past the capture holds at least.
    pub window: Nanoseconds,
    /// The size that it may reach for that.
    pub mebibytes: Option<Mebibytes>,
    pub hang_after: Option<Nanoseconds>,
    pub slow_ranges: Vec<SlowRange>,
}

impl FlightRecorder {
    pub fn most_bytes(&self) -> u64 {
        u64::from(self.mebibytes.map_or(256, |size| size.0)) << 20
    }
}

/// A duration above 0, written as `30s` or `1.5ms`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Nanoseconds(pub u64);

impl FromStr for Nanoseconds {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        const UNITS: [(&str, f64); 6] =
            [("us", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 6e10), ("min", 6e10), ("h", 36e11)];
        const YEAR: f64 = 365.0 * 86_400e9;
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = UNITS.iter().find(|(name, _)| unit.trim().eq_ignore_ascii_case(name));
        match number.trim().parse::<f64>().ok().zip(unit).map(|(number, (_, scale))| (number * scale).round()) {
            Some(nanoseconds @ 1.0..=YEAR) => Ok(Self(nanoseconds as u64)),
            Some(_) => Err(Error(format!("{} is not above 0 and within a year", quoted(text)))),
            None => Err(Error(format!("{} is not a number with us, ms, s, m or h, such as 30s", quoted(text)))),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mebibytes(u32);

impl FromStr for Mebibytes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let size = text.trim().parse().ok().filter(|&size| size > 0);
        size.map(Self).ok_or_else(|| Error(format!("{} is not a whole number of MiB above 0", quoted(text))))
    }
}

/// How long the ranges of one name may take, written as `step:200ms`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlowRange {
    pub name: String,
    pub limit: Nanoseconds,
}

impl SlowRange {
    /// A `#` in the name stands for any number, as it does in what `explain` prints.
    pub fn matches(&self, message: &str) -> bool {
        let after = |rest: &'_ str, wanted: char| -> Option<usize> {
            let digits = rest.bytes().take_while(|byte| wanted == '#' && byte.is_ascii_digit()).count();
            if digits > 0 { Some(digits) } else { rest.starts_with(wanted).then(|| wanted.len_utf8()) }
        };
        self.name.chars().try_fold(message, |rest, wanted| Some(&rest[after(rest, wanted)?..])) == Some("")
    }
}

impl FromStr for SlowRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = text.rsplit_once(':').filter(|(name, _)| !name.is_empty());
        let (name, limit) =
            parts.ok_or_else(|| Error(format!("{} is not NAME:TIME, such as step:2s", quoted(text))))?;
        Ok(Self { name: name.to_owned(), limit: limit.parse()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_needs_its_unit() {
        let read = |text: &str| text.parse::<Nanoseconds>().ok().map(|time| time.0);
        let good = ["30s", " 1.5 MS\r", "2min", "1h", "7us"].map(read);
        assert_eq!(good, [30_000_000_000, 1_500_000, 120_000_000_000, 3_600_000_000_000, 7000].map(Some));
        assert_eq!(["30", "", "s", "0s", "-1s", "1e3s", "nans", "9000h", "3 days"].map(read), [None; 9]);
    }

    #[test]
    fn a_range_is_named_whole_and_any_number_may_stand_for_a_hash() {
        let range: SlowRange = "net::stép #:2s".parse().unwrap();
        assert_eq!(range.limit, Nanoseconds(2_000_000_000));
        let names = ["net::stép 120", "net::stép #", "net::stép ", "net::stép 1a", "stép 1"];
        assert_eq!(names.map(|name| range.matches(name)), [true, true, false, false, false]);
        assert!(["step", ":2s", "step:2"].iter().all(|text| text.parse::<SlowRange>().is_err()));
    }
}
