//! Which dispatches and calls are recorded.

use std::ops::Range;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::suggest::nearest;
use crate::terms::{Term, without_suffix};
use crate::{Error, quoted};

/// How many names a warning suggests.
const SUGGESTIONS: usize = 3;

/// A filter as the user gave it. A dispatch must pass every part; an empty part passes everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FilterSpec {
    /// Substrings or signatures, of which one must match.
    pub kernels: Vec<String>,
    pub include_regex: Option<String>,
    pub exclude_regex: Option<String>,
    /// Ordinals among the GPUs that the runtime shows, from 0.
    pub gpus: Vec<u32>,
    /// Dispatch IDs, from 0.
    pub dispatches: Vec<Range<u64>>,
    /// Launches of each kernel, from 1.
    pub iterations: Vec<Range<u64>>,
    /// These two choose calls by their function's name, and leave dispatches alone.
    pub call_include_regex: Option<String>,
    pub call_exclude_regex: Option<String>,
}

/// A compiled [`FilterSpec`]. The default selects everything.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    terms: Vec<Term>,
    include: Option<Regex>,
    exclude: Option<Regex>,
    gpus: Vec<u32>,
    dispatches: NumberSet,
    iterations: NumberSet,
    call_include: Option<Regex>,
    call_exclude: Option<Regex>,
}

impl Filter {
    /// Fails on a bad regular expression.
    pub fn new(spec: &FilterSpec) -> Result<Self, Error> {
        let compile = |flag: &str, pattern: &Option<String>| {
            let pattern = pattern.as_deref().filter(|pattern| !pattern.is_empty());
            pattern.map(Regex::new).transpose().map_err(|error| Error(error.to_string()).at(flag))
        };
        Ok(Self {
            terms: spec.kernels.iter().map(|term| Term::new(term)).collect(),
            include: compile("--kernel-include-regex", &spec.include_regex)?,
            exclude: compile("--kernel-exclude-regex", &spec.exclude_regex)?,
            gpus: spec.gpus.clone(),
            dispatches: NumberSet::new(&spec.dispatches),
            iterations: NumberSet::new(&spec.iterations),
            call_include: compile("--call-include-regex", &spec.call_include_regex)?,
            call_exclude: compile("--call-exclude-regex", &spec.call_exclude_regex)?,
        })
    }

    /// Whether names matter at all; if not, nobody needs to demangle one for the filter.
    pub fn tests_names(&self) -> bool {
        !self.terms.is_empty() || self.include.is_some() || self.exclude.is_some()
    }

    /// Meant to be called once per kernel. Either name may have its `.kd` suffix.
    pub fn selects_name(&self, mangled: &str, demangled: &str) -> bool {
        self.selects_names(mangled, &[demangled])
    }

    /// A Kokkos or ROCTx label counts as a further name. Meant to be called once per kernel and label.
    pub fn selects_with_label(&self, mangled: &str, demangled: &str, label: &str) -> bool {
        self.selects_names(mangled, &[demangled, label])
    }

    fn selects_names(&self, mangled: &str, readable: &[&str]) -> bool {
        let has_term = |term: &Term| term.matches(mangled) || readable.iter().any(|name| term.matches(name));
        let has_match = |regex: &Regex| readable.iter().any(|name| regex.is_match(without_suffix(name)));
        (self.terms.is_empty() || self.terms.iter().any(has_term))
            && self.include.as_ref().is_none_or(has_match)
            && !self.exclude.as_ref().is_some_and(has_match)
    }

    pub fn selects_call(&self, function: &str) -> bool {
        self.call_include.as_ref().is_none_or(|regex| regex.is_match(function))
            && !self.call_exclude.as_ref().is_some_and(|regex| regex.is_match(function))
    }

    pub fn selects_gpu(&self, ordinal: u32) -> bool {
        self.gpus.is_empty() || self.gpus.contains(&ordinal)
    }

    #[inline]
    pub fn selects_dispatch(&self, id: u64) -> bool {
        self.dispatches.admits(id)
    }

    /// `launch` counts one kernel's dispatches from 1.
    #[inline]
    pub fn selects_iteration(&self, launch: u64) -> bool {
        self.iterations.admits(launch)
    }

    /// Whether launches must be counted per kernel.
    pub fn has_iteration_range(&self) -> bool {
        !self.iterations.0.is_empty()
    }

    /// A warning for each term, and for an include pattern, that matches none of `seen`.
    ///
    /// `seen` holds the mangled names, demangled names and labels of everything dispatched, selected or not.
    pub fn unmatched_warnings<S: AsRef<str>>(&self, seen: impl IntoIterator<Item = S>) -> Vec<String> {
        const TERMS_WITH_SUGGESTIONS: usize = 20;
        let seen: Vec<S> = seen.into_iter().collect();
        let names = || seen.iter().map(AsRef::as_ref);
        let terms = self.terms.iter().filter(|term| !names().any(|name| term.matches(name)));
        let include = self.include.iter().filter(|regex| !names().any(|name| regex.is_match(without_suffix(name))));
        let unmatched = terms
            .map(|term| ("the kernel filter", term.text.as_str()))
            .chain(include.map(|regex| ("--kernel-include-regex", regex.as_str())));

        let warning = |(index, (source, text)): (usize, (&str, &str))| {
            let mut warning = format!("{source} {} matched no kernel", quoted(text));
            if index < TERMS_WITH_SUGGESTIONS {
                let readable = names().filter(|name| !name.starts_with("_Z")).map(without_suffix);
                let suggestions: Vec<String> = nearest(text, readable, SUGGESTIONS).into_iter().map(quoted).collect();
                if !suggestions.is_empty() {
                    warning += &format!("; nearest names seen: {}", suggestions.join(", "));
                }
            }
            warning
        };
        unmatched.enumerate().map(warning).collect()
    }
}

/// Sorted, disjoint ranges, so that a test per dispatch stays cheap however many the user gave.
#[derive(Clone, Debug, Default)]
struct NumberSet(Vec<Range<u64>>);

impl NumberSet {
    fn new(ranges: &[Range<u64>]) -> Self {
        let mut ranges = ranges.to_vec();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let overlaps = next.start <= kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        Self(ranges)
    }

    /// No ranges means no restriction.
    #[inline]
    fn admits(&self, number: u64) -> bool {
        self.0.is_empty()
            || self.0[..self.0.partition_point(|r| r.start <= number)].last().is_some_and(|r| number < r.end)
    }
}
