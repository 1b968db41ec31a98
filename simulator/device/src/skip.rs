//! `ROCPROF_SIM_SKIP`: the kernels whose code does not run, and how long each takes instead.

use regex::Regex;

/// An hour.
pub const MAX_DURATION_NS: u64 = 3_600_000_000_000;
const UNITS: [(&str, f64); 5] = [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("ms", 1e6), ("s", 1e9)];

/// Patterns for kernels' names, each with a duration in nanoseconds.
pub struct SkipRules(Vec<(Regex, u64)>);

impl SkipRules {
    /// Reads rules of the form `REGEX[=DURATION]`, separated by semicolons or line ends.
    pub fn parse(text: &str) -> Result<Self, String> {
        let rules = text.split([';', '\n']).map(str::trim).filter(|rule| !rule.is_empty());
        rules.map(parse_rule).collect::<Result<_, _>>().map(Self)
    }

    /// The duration in the first rule that matches the symbol or its demangled name.
    pub fn duration_ns(&self, symbol: &str) -> Option<u64> {
        if self.0.is_empty() {
            return None;
        }
        let plain = symbol.strip_suffix(".kd").unwrap_or(symbol);
        let demangled = cpp_demangle::Symbol::new(plain).ok().filter(|_| plain.starts_with("_Z"));
        let demangled = demangled.and_then(|symbol| symbol.demangle().ok());
        let names = [symbol, plain, demangled.as_deref().unwrap_or(plain)];
        self.0.iter().find(|(pattern, _)| names.iter().any(|name| pattern.is_match(name))).map(|rule| rule.1)
    }
}

fn parse_rule(rule: &str) -> Result<(Regex, u64), String> {
    let (pattern, duration) = rule.rsplit_once('=').unwrap_or((rule, "0ns"));
    let duration = parse_duration(duration.trim())
        .ok_or_else(|| format!("{rule:?} must end in a duration of at most an hour, such as 250us or 1.5ms"))?;
    match pattern.trim() {
        "" => Err(format!("{rule:?} has no pattern")),
        pattern => Ok((Regex::new(pattern).map_err(|error| error.to_string())?, duration)),
    }
}

fn parse_duration(text: &str) -> Option<u64> {
    let text = text.to_lowercase();
    let (number, scale) = UNITS.iter().find_map(|(unit, scale)| Some((text.strip_suffix(unit)?, scale)))?;
    let ns = number.trim().parse::<f64>().ok()? * scale;
    (0.0..=MAX_DURATION_NS as f64).contains(&ns).then_some(ns.round() as u64)
}
