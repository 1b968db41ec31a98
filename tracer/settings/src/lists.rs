//! Lists of counters, GPUs, dispatches and iterations, as people type them.

use std::ops::Range;

use crate::{Error, quoted};

/// What the word `roofline` stands for: the metrics that place a kernel under the roofline.
const ROOFLINE: [&str; 6] =
    ["BYTES_READ", "BYTES_WRITTEN", "OPERATIONS", "MATRIX_OPERATIONS", "VECTOR_BUSY", "MATRIX_BUSY"];

/// The names of a `pmc:` line, which may still have its key and a comment.
pub fn parse_counters(line: &str) -> Result<Vec<String>, Error> {
    let is_name = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "_[]:=.".contains(c));
    words(without_key(without_comment(line), "pmc"))
        .map(|word| word.trim_matches(['"', '\'']))
        .filter(|word| !word.is_empty())
        .flat_map(|word| if word.eq_ignore_ascii_case("roofline") { ROOFLINE.to_vec() } else { vec![word] })
        .map(|word| match word {
            _ if word.ends_with(':') => Err(Error(format!("{} must start a line of its own", quoted(word)))),
            _ if is_name(word) => Ok(word.to_owned()),
            _ => Err(Error(format!("{} is not a counter name", quoted(word)))),
        })
        .collect()
}

/// GPU ordinals, from 0.
pub(crate) fn parse_gpus(value: &str) -> Result<Vec<u32>, Error> {
    let ordinal =
        |word: &str| word.parse().map_err(|_| Error(format!("{} is not a GPU number (0, 1, ...)", quoted(word))));
    words(without_comment(value)).map(ordinal).collect()
}

/// Dispatch numbers, from 0: `a:b` is a ≤ n < b, `a:` is from a, `:b` is below b and `a` is only a.
pub fn parse_dispatch_ranges(value: &str) -> Result<Vec<Range<u64>>, Error> {
    let range = |word: &str| {
        let bounds = match word.split_once(':') {
            None => word.parse::<u64>().ok().map(|only| only..only.saturating_add(1)),
            Some((start, end)) => bound(start, 0).zip(bound(end, u64::MAX)).map(|(start, end)| start..end),
        };
        match bounds {
            Some(bounds) if bounds.start <= bounds.end => Ok(bounds),
            Some(_) => Err(Error(format!("the range {} ends before it starts", quoted(word)))),
            None => Err(Error(format!("{} is not a dispatch range; write 3:9 (3 to 8), 3: or 3", quoted(word)))),
        }
    };
    words(&without_spaces_around(':', without_comment(value))).map(range).collect()
}

/// Launches of each kernel, from 1 and inclusive, as rocprofv3 writes them: `[1,3-5]`. `3-` has no end.
pub fn parse_iteration_ranges(value: &str) -> Result<Vec<Range<u64>>, Error> {
    let range = |word: &str| {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        match first.parse::<u64>().ok().zip(bound(last, u64::MAX)) {
            Some((0, _)) => Err(Error("iterations count from 1".into())),
            Some((first, last)) if first <= last => Ok(first..last.saturating_add(1)),
            _ => Err(Error(format!("{} is not an iteration range; write 3-5 (3, 4 and 5), 3- or 3", quoted(word)))),
        }
    };
    let ranges: Vec<_> = words(&without_spaces_around('-', &value.replace(['[', ']'], " "))).map(range).collect();
    if ranges.is_empty() { Err(Error("no iteration is given".into())) } else { ranges.into_iter().collect() }
}

/// Drops a leading `key:`, but not the `key::` of a C++ scope.
pub(crate) fn without_key<'a>(text: &'a str, key: &str) -> &'a str {
    match text.split_once(':') {
        Some((start, rest)) if start.trim().eq_ignore_ascii_case(key) && !rest.starts_with(':') => rest,
        _ => text,
    }
}

fn without_comment(text: &str) -> &str {
    text.split_once('#').map_or(text, |(before, _)| before)
}

fn without_spaces_around(mark: char, text: &str) -> String {
    text.split(mark).map(str::trim).collect::<Vec<_>>().join(&mark.to_string())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || c == ',' || c == ';').filter(|word| !word.is_empty())
}

fn bound(text: &str, if_absent: u64) -> Option<u64> {
    if text.is_empty() { Some(if_absent) } else { text.parse().ok() }
}
