//! Which dispatches get counters under rocprofv3.

use crate::{CounterFilterSpec, Error, quoted};

/// C++ adds these to ECMAScript's brackets.
const CLASSES: [(&str, &str); 7] = [
    ("[:alpha:]", "a-zA-Z"),
    ("[:digit:]", "0-9"),
    ("[:alnum:]", "a-zA-Z0-9"),
    ("[:upper:]", "A-Z"),
    ("[:lower:]", "a-z"),
    ("[:xdigit:]", "0-9a-fA-F"),
    ("[:space:]", r"\s"),
];

/// A regular expression as `std::regex` reads it, with look-ahead and back-references.
#[derive(Clone, Debug)]
pub struct Pattern(regress::Regex);

impl Pattern {
    pub fn new(text: &str) -> Result<Self, Error> {
        let plain = CLASSES.iter().fold(text.to_owned(), |text, (class, ranges)| text.replace(class, ranges));
        let refusal = |error| Error(format!("{} is not a regular expression: {error}", quoted(text)));
        regress::Regex::new(&plain).map(Self).map_err(refusal)
    }

    /// One that must match a name from its start to its end.
    pub fn whole(text: &str) -> Result<Self, Error> {
        Self::new(text).and_then(|_| Self::new(&format!("^(?:{text})$")))
    }

    pub fn is_found_in(&self, name: &str) -> bool {
        self.0.find(name).is_some()
    }
}

/// The compiled patterns of a [`CounterFilterSpec`].
#[derive(Clone, Debug)]
pub struct CounterFilter {
    include: Option<Pattern>,
    exclude: Option<Pattern>,
}

impl CounterFilter {
    pub fn new(spec: &CounterFilterSpec) -> Result<Self, Error> {
        let compile = |text: &Option<String>| text.as_deref().map(Pattern::new).transpose();
        Ok(Self { include: compile(&spec.include)?, exclude: compile(&spec.exclude)? })
    }

    pub fn selects_name(&self, name: &str) -> bool {
        self.include.as_ref().is_none_or(|it| it.is_found_in(name))
            && !self.exclude.as_ref().is_some_and(|it| it.is_found_in(name))
    }
}
