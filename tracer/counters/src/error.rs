use std::path::PathBuf;

/// Why counters cannot be collected as asked. The caller adds the input file's line.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("unknown counter `{name}` on {gpu}{}", suggestion(nearest))]
    Unknown { name: String, gpu: String, nearest: Vec<String> },
    #[error("there are no counter definitions for {0}; give a file of them with -m")]
    UnsupportedGpu(String),
    #[error("`{0}` is not a counter name; write NAME, NAME[instance] or BLOCK:event")]
    Malformed(String),
    #[error("`{name}` does not exist: block {block} of {gpu} has instances 0 to {last}")]
    NoSuchInstance { name: String, block: String, gpu: String, last: u32 },
    #[error("`{name}` needs block {block}, which {gpu} does not have")]
    NoSuchBlock { name: String, block: String, gpu: String },
    #[error("`{0}` is a derived metric, so it has no instances to index; reduce() and select() take one")]
    NotHardware(String),
    #[error("{0}")]
    Units(String),
    #[error("`{0}` sums the SQ counter named just before it, and there is none")]
    NothingToAccumulate(String),
    #[error(
        "`{0}` is asked for after two different counters, which would give two columns one name; put them on separate lines"
    )]
    AmbiguousAccumulator(String),
    #[error("two different accumulators cannot both come right after `{0}`; put them on separate lines")]
    TwoAccumulators(String),
    #[error("metrics are defined in a cycle: {}", .0.join(" -> "))]
    Cycle(Vec<String>),
    #[error("{place}: in the formula of `{name}`: {cause}")]
    Formula { name: String, place: String, cause: String },
    #[error("{} {needed} {block} counters at once, but block {block} of {gpu} holds {limit}", subject(names))]
    Overfull { names: Vec<String>, block: String, gpu: String, needed: usize, limit: u32 },
    #[error("{what} exceeds the limit of {limit}")]
    Limit { what: String, limit: u64 },
    #[error("{}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{place}: {cause}")]
    Syntax { place: String, cause: String },
    #[error("damaged counter layout: {0}")]
    DamagedLayout(String),
}

fn suggestion(nearest: &[String]) -> String {
    match nearest {
        [] => "; --list-counters shows the names".into(),
        names => format!("; did you mean {}?", names.join(", ")),
    }
}

fn subject(names: &[String]) -> String {
    match names {
        [name] => format!("`{name}` needs"),
        names => format!("`{}` need", names.join(" ")),
    }
}
