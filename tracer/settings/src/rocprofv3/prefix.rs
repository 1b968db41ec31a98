//! The start of a process's file names. Its placeholders are about the profiled process, so they expand there.

use std::ffi::{CString, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

use rustix::process::{self, Pid};

use crate::Output;

/// The name under which a process's first record carries its prefix, among its variables.
pub const PREFIX_VARIABLE: &str = "%prefix%";

const RANK_VARIABLES: [&str; 8] = [
    "SLURM_PROCID",
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "MPI_RANKID",
    "MPI_LOCALRANKID",
    "MPI_RANK",
    "PMI_RANK",
    "PBS_NODENUM",
];
const SIZE_VARIABLES: [&str; 6] =
    ["SLURM_NTASKS", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "MPI_NRANKS", "MPI_SIZE", "PMI_SIZE"];
const VARIABLE_FORMS: [(&str, &str); 5] =
    [("%env{", "}%"), ("%ENV{", "}%"), ("$env{", "}"), ("$ENV{", "}"), ("%q{", "}")];
const SHORT_KEYS: [(&str, &str); 5] =
    [("%h", "hostname"), ("%p", "pid"), ("%r", "rank"), ("%s", "size"), ("%j", "job")];

/// `<directory>/<prefix>`, for this process, whose words are `command`.
pub fn expanded_prefix(output: &Output, command: &[OsString]) -> PathBuf {
    let command: Vec<_> = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let directory = expand(&output.directory.as_deref().unwrap_or(Path::new(".")).to_string_lossy(), &command);
    Path::new(&directory).join(expand(output.stem.as_deref().unwrap_or_default(), &command))
}

fn expand(mut pattern: &str, command: &[String]) -> String {
    let mut expanded = String::new();
    while let Some(first) = pattern.chars().next() {
        let (value, rest) = placeholder_at(pattern, command).unwrap_or((first.into(), &pattern[first.len_utf8()..]));
        expanded += &value;
        pattern = rest;
    }
    expanded
}

/// The value of the placeholder that `pattern` starts with, and what follows it.
fn placeholder_at<'a>(pattern: &'a str, command: &[String]) -> Option<(String, &'a str)> {
    let inside = |(open, close): &(&str, &str)| pattern.strip_prefix(open)?.split_once(close);
    if let Some((name, rest)) = VARIABLE_FORMS.iter().find_map(inside) {
        let value = env::var_os(name).unwrap_or_default();
        return Some((value.to_string_lossy().trim_start_matches([' ', '/']).replace([' ', '/'], "_"), rest));
    }
    let long = [("%", "%"), ("{", "}")].iter().find_map(inside).and_then(|(key, rest)| {
        let index = key.strip_prefix("arg").and_then(|digits| digits.parse::<usize>().ok());
        match index.map(|index| command.get(index)) {
            Some(None) => Some((String::new(), rest.trim_start_matches(['-', '/', '_']))),
            Some(Some(word)) => Some((as_name(word), rest)),
            None => Some((value_of(key, command)?, rest)),
        }
    });
    long.or_else(|| {
        SHORT_KEYS
            .iter()
            .find_map(|(short, key)| Some((pattern.strip_prefix(short)?, key)))
            .and_then(|(rest, key)| Some((value_of(key, command)?, rest)))
    })
}

fn value_of(key: &str, command: &[String]) -> Option<String> {
    let first_set = |names: &[&str]| names.iter().find_map(|name| env::var(name).ok()?.parse::<u64>().ok());
    let words = |skipped| command.iter().skip(skipped).map(|word| as_name(word)).collect::<Vec<_>>().join("_");
    let tag = || command.first().and_then(|program| program.rsplit('/').next()).unwrap_or_default().to_owned();
    let parent = Pid::as_raw(process::getppid());
    Some(match key {
        "hostname" => rustix::system::uname().nodename().to_string_lossy().into_owned(),
        "pid" => std::process::id().to_string(),
        "ppid" => parent.to_string(),
        "pgid" => Pid::as_raw(process::getpgid(None).ok()).to_string(),
        "psid" => Pid::as_raw(process::getsid(None).ok()).to_string(),
        "psize" => {
            let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap_or_default();
            children.split_whitespace().count().to_string()
        }
        "cwd" => env::current_dir().unwrap_or_else(|_| ".".into()).to_string_lossy().into_owned(),
        "rank" => first_set(&RANK_VARIABLES).unwrap_or(0).to_string(),
        "size" => first_set(&SIZE_VARIABLES).unwrap_or(1).to_string(),
        "job" => first_set(&["SLURM_JOB_ID"]).unwrap_or(0).to_string(),
        "nid" => first_set(&RANK_VARIABLES).unwrap_or(std::process::id().into()).to_string(),
        "tag" => tag(),
        "argv" => words(0),
        "args" => words(1),
        "argt" => tag() + &words(1),
        "launch_date" => local_time(env::var("ROCPROF_DATE_FORMAT").as_deref().unwrap_or("%F")),
        "launch_time" => local_time(env::var("ROCPROF_TIME_FORMAT").as_deref().unwrap_or("%F_%H.%M")),
        _ => return None,
    })
}

fn as_name(word: &str) -> String {
    word.replace('/', "_").trim_start_matches(['.', '_']).to_owned()
}

#[allow(unsafe_code)]
fn local_time(format: &str) -> String {
    let (format, mut text) = (CString::new(format).unwrap_or_default(), [0_u8; 256]);
    // SAFETY: `tm` is plain data, the format is a C string, and the buffer is as long as its stated size.
    let length = unsafe {
        let mut parts: libc::tm = std::mem::zeroed();
        libc::localtime_r(&libc::time(std::ptr::null_mut()), &mut parts);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &parts)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}
