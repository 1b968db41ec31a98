//! The result of one check.

pub struct Finding {
    /// Whether tracing works. With a `fix`, something else may not.
    pub works: bool,
    pub topic: &'static str,
    pub found: String,
    pub fix: String,
}

impl Finding {
    pub fn good(topic: &'static str, found: impl ToString) -> Self {
        Self::warning(topic, found, "")
    }

    pub fn warning(topic: &'static str, found: impl ToString, fix: impl ToString) -> Self {
        Self { works: true, topic, found: found.to_string(), fix: fix.to_string() }
    }

    pub fn bad(topic: &'static str, found: impl ToString, fix: impl ToString) -> Self {
        Self { works: false, ..Self::warning(topic, found, fix) }
    }
}
