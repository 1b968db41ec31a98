//! The placeholders in `-d` and `-o`.

use std::env;

use rocprof_run::ProcessInfo;

/// Replaces `%q{VAR}`, `%rank`, `%rank%`, `%pid%` and `%hostname%`. Anything else stays as it is.
pub fn expand(mut pattern: &[u8], process: &ProcessInfo) -> Vec<u8> {
    let rank = process.rank.unwrap_or(0).to_string();
    let fixed =
        [("%rank%", rank.clone()), ("%rank", rank), ("%pid%", process.pid.to_string()), ("%hostname%", host(process))];
    let mut expanded = Vec::new();
    while let Some((&first, rest)) = pattern.split_first() {
        if let Some((name, rest)) = variable_at(pattern) {
            expanded.extend(variable(name, process));
            pattern = rest;
        } else if let Some((name, value)) = fixed.iter().find(|(name, _)| starts_with_placeholder(pattern, name)) {
            expanded.extend(value.as_bytes());
            pattern = &pattern[name.len()..];
        } else {
            expanded.push(first);
            pattern = rest;
        }
    }
    expanded
}

/// The host's name, fit to be part of a file name whatever a capture holds.
pub fn host(process: &ProcessInfo) -> String {
    let keep = |character: char| if character.is_alphanumeric() || character == '.' { character } else { '-' };
    process.host.trim_start_matches('.').chars().take(64).map(keep).collect()
}

/// The process's own value. A capture made with other output names lacks it, and then ours serves.
fn variable(name: &str, process: &ProcessInfo) -> Vec<u8> {
    match process.variables.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')) {
        Some(value) => value.into(),
        None => env::var_os(name).unwrap_or_default().into_encoded_bytes(),
    }
}

/// In `%rank%pid%`, the middle sign belongs to the second placeholder.
fn starts_with_placeholder(pattern: &[u8], name: &str) -> bool {
    let starts_another = |rest: &[u8]| ["q{", "pid%", "hostname%"].iter().any(|next| rest.starts_with(next.as_bytes()));
    pattern.strip_prefix(name.as_bytes()).is_some_and(|rest| name != "%rank%" || !starts_another(rest))
}

/// The variable that `pattern` starts with, and what follows it.
fn variable_at(pattern: &[u8]) -> Option<(&str, &[u8])> {
    let inside = pattern.strip_prefix(b"%q{")?;
    let end = inside.iter().position(|&byte| byte == b'}')?;
    Some((str::from_utf8(&inside[..end]).ok()?, &inside[end + 1..]))
}
