//! "Did you mean": the names nearest to one that was not found.

/// Only this much of a name is compared, since comparing is quadratic and templates run to kilobytes.
const COMPARED_CHARACTERS: usize = 128;

/// Up to `count` of `candidates`, the nearest to `wanted` first.
///
/// A candidate is as near as its nearest word, so `saxpi` finds `void blas::saxpy<float>(float*)`.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>, count: usize) -> Vec<&'a str> {
    let wanted = comparable(wanted);
    let similarity = |candidate: &str| {
        let candidate = comparable(candidate);
        let whole = strsim::normalized_damerau_levenshtein(&wanted, &candidate);
        let words = candidate.split(|c: char| !c.is_alphanumeric() && c != '_');
        let best_word = words.map(|word| strsim::normalized_damerau_levenshtein(&wanted, word)).fold(whole, f64::max);
        best_word + f64::from(candidate.contains(&wanted))
    };
    let mut scored: Vec<(f64, &str)> = candidates.into_iter().map(|name| (similarity(name), name)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    scored.into_iter().take(count).map(|(_, name)| name).collect()
}

fn comparable(name: &str) -> String {
    name.chars().take(COMPARED_CHARACTERS).flat_map(char::to_lowercase).collect()
}
