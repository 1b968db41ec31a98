//! The result of one check.

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Good,
    /// Tracing works, but something else may not.
    Warning,
    Bad,
}

pub struct Finding {
    pub verdict: Verdict,
    pub topic: &'static str,
    pub found: String,
    pub fix: String,
}

impl Finding {
    pub fn good(topic: &'static str, found: impl ToString) -> Self {
        Self { verdict: Verdict::Good, topic, found: found.to_string(), fix: String::new() }
    }

    pub fn warning(topic: &'static str, found: impl ToString, fix: impl ToString) -> Self {
        Self { verdict: Verdict::Warning, topic, found: found.to_string(), fix: fix.to_string() }
    }

    pub fn bad(topic: &'static str, found: impl ToString, fix: impl ToString) -> Self {
        Self { verdict: Verdict::Bad, ..Self::warning(topic, found, fix) }
    }
}
