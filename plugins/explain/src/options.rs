//! What the user asks of an explanation.

use std::str::FromStr;

use regex::Regex;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Explain only the instances of the range with this name.
    pub range: Option<String>,
    /// The first that matches a kernel applies to it.
    pub what_if: Vec<SpeedUp>,
}

/// `REGEX=2x`: the kernels whose name or label matches, that much faster.
#[derive(Clone, Debug)]
pub struct SpeedUp {
    pub kernels: Regex,
    pub factor: f64,
}

impl FromStr for SpeedUp {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (pattern, factor) = text.rsplit_once('=').ok_or("give kernels and a speed-up, such as 'gemm=2x'")?;
        let factor = factor.trim().trim_end_matches(['x', 'X', '×']).trim_end().parse().ok();
        let factor = factor.filter(|factor| (1e-3..=1e9).contains(factor));
        Ok(Self {
            factor: factor.ok_or("the speed-up after '=' must be a number from 0.001 to 1e9, such as 2x")?,
            kernels: Regex::new(pattern.trim()).map_err(|error| error.to_string())?,
        })
    }
}
