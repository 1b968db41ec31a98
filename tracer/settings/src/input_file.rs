//! The input file: `pmc:`, `kernel:`, `range:` and `gpu:` lines.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::lists::{parse_counters, parse_dispatch_ranges, parse_gpus};
use crate::terms::split_terms;
use crate::{Error, FilterSpec, quoted};

/// Omniperf's largest files are 4 kB, and a pasted template 20 kB.
const MAX_BYTES: u64 = 1 << 20;
/// Each pass is a run of the program. All of a GPU's counters take about 100.
pub const MAX_PASSES: usize = 1000;

/// Keys of rocprofv2's thread-trace input.
const THREAD_TRACE_KEYS: [&str; 6] = ["att", "target_cu", "simd_select", "se_mask", "buffer_size", "isa_capture_mode"];

/// What an input file asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InputFile {
    /// Empty if the file has no `pmc:` line.
    pub passes: Vec<PmcLine>,
    /// Covers all passes.
    pub filter: FilterSpec,
    pub warnings: Vec<String>,
}

/// One `pmc:` line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PmcLine {
    /// From 1.
    pub line: usize,
    /// The line as written, without the space around it.
    pub text: String,
    /// As typed. None means a kernel trace.
    pub counters: Vec<String>,
}

impl InputFile {
    /// Reads UTF-8 or, with a byte-order mark, UTF-16. Errors and warnings name the file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut input = Self::parse(&Self::read_text(path)?).map_err(|error| error.at(path.display()))?;
        for warning in &mut input.warnings {
            *warning = format!("{}: {warning}", path.display());
        }
        Ok(input)
    }

    /// The text of an input file in any format. Errors name the file.
    pub fn read_text(path: &Path) -> Result<String, Error> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| Error(error.to_string()))
            .and_then(|_| decode(&bytes))
            .map_err(|error| error.at(path.display()))
    }

    /// Decodes and parses a file's contents.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::parse(&decode(bytes)?)
    }

    pub fn parse(text: &str) -> Result<Self, Error> {
        Parser::default().parse(text)
    }

    /// As rocprofv3 reads it: only `pmc:` lines count.
    pub fn parse_passes(text: &str) -> Result<Self, Error> {
        Parser { takes_only_passes: true, ..Parser::default() }.parse(text)
    }
}

fn decode(bytes: &[u8]) -> Result<String, Error> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error(format!("larger than {} MiB, so not an input file", MAX_BYTES >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(bytes).0.into_owned())
}

#[derive(Default)]
struct Parser {
    input: InputFile,
    line: usize,
    takes_only_passes: bool,
}

impl Parser {
    fn parse(mut self, text: &str) -> Result<InputFile, Error> {
        for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
            // Files joined with `cat` have byte-order marks in the middle.
            let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            if !line.is_empty() && !line.starts_with('#') {
                self.line = index + 1;
                self.parse_line(line).map_err(|error| error.at(format_args!("line {}", self.line)))?;
            }
        }
        Ok(self.input)
    }

    fn parse_line(&mut self, line: &str) -> Result<(), Error> {
        if line.contains('\0') {
            return Err(Error("holds NUL bytes; save the file as UTF-8 text".into()));
        }
        let (key, rest) =
            line.split_at(line.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(line.len()));
        let key = key.to_ascii_lowercase();
        // rocprofv2 takes any line with `pmc` in it, so `pmc1: A` and `pmc A` are in use.
        let is_pass = key.strip_prefix("pmc").is_some_and(|tail| tail.chars().all(|c| c.is_ascii_digit() || c == '_'));
        match (key.as_str(), rest.trim_start().strip_prefix(':')) {
            (_, value) if is_pass => self.add_pass(line, value.unwrap_or(rest))?,
            // rocprof-compute writes these for rocprofv3 too, and relies on their having no effect.
            ("kernel" | "gpu" | "range", Some(_)) if self.takes_only_passes => {}
            _ if self.takes_only_passes && !line.to_ascii_lowercase().contains("pmc:") => {
                self.warn(&format!("{} is ignored, as it does not start with pmc:", quoted(line)));
            }
            ("kernel", Some(value)) => {
                let terms = split_terms(value);
                if terms.iter().any(|term| term.contains(char::REPLACEMENT_CHARACTER)) {
                    return Err(Error("a kernel name is not UTF-8; save the file as UTF-8 text".into()));
                }
                self.set("kernel", |filter| &mut filter.kernels, terms);
            }
            ("gpu", Some(value)) => self.set("gpu", |filter| &mut filter.gpus, parse_gpus(value)?),
            ("range", Some(value)) => {
                let ranges = parse_dispatch_ranges(value).map_err(|error| error.at("range"))?;
                if let Some(empty) = ranges.iter().find(|range| range.is_empty()) {
                    let (start, next) = (empty.start, empty.start.saturating_add(1));
                    self.warn(&format!(
                        "the range {start}:{start} is empty, as a range excludes its end; {start}:{next} selects dispatch {start}"
                    ));
                }
                self.set("range", |filter| &mut filter.dispatches, ranges);
            }
            ("hip" | "hsa", Some(_)) => {
                self.warn(&format!("'{key}:' is ignored, as in rocprofv2; --{key}-api traces every call"));
            }
            _ => return Err(refusal(&key, line)),
        }
        Ok(())
    }

    fn add_pass(&mut self, line: &str, value: &str) -> Result<(), Error> {
        if self.input.passes.len() == MAX_PASSES {
            return Err(Error(format!("more than {MAX_PASSES} pmc: lines")));
        }
        self.input.passes.push(PmcLine { line: self.line, text: line.to_owned(), counters: parse_counters(value)? });
        Ok(())
    }

    /// The last line that has a value wins.
    fn set<T: PartialEq>(&mut self, key: &str, part: fn(&mut FilterSpec) -> &mut Vec<T>, values: Vec<T>) {
        let part = part(&mut self.input.filter);
        if !values.is_empty() && *part != values && !std::mem::replace(part, values).is_empty() {
            self.warn(&format!("this '{key}:' replaces the earlier one, for all passes; to keep both, use one line"));
        }
    }

    fn warn(&mut self, message: &str) {
        self.input.warnings.push(format!("line {}: {message}", self.line));
    }
}

/// Names the format that an unknown line belongs to.
fn refusal(key: &str, line: &str) -> Error {
    const USE_TEXT: &str = "input is not supported; write pmc:, kernel:, range: and gpu: lines";
    Error(match key {
        _ if line.starts_with('<') => format!("XML {USE_TEXT}"),
        _ if line.starts_with(['{', '[']) => format!("JSON {USE_TEXT}"),
        _ if key == "jobs" || line.starts_with("---") || line.starts_with("%YAML") => format!("YAML {USE_TEXT}"),
        _ if THREAD_TRACE_KEYS.contains(&key) => "thread trace (att) is not supported".into(),
        "kernel" | "range" | "gpu" => format!("a colon must follow '{key}'"),
        _ => format!("{} does not start with pmc:, kernel:, range:, gpu: or #", quoted(line)),
    })
}
