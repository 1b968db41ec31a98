//! The spellings of AMD's profilers that clap cannot parse, and their flags that we lack.

use std::ffi::{OsStr, OsString};

use anyhow::{Result, bail};
use clap::Command;

/// rocprofv2's short flags of two letters.
const RENAMED: [(&str, &str); 3] =
    [("-fi", "--flush-interval"), ("-tp", "--trace-period"), ("-ns", "--no-serialization")];

/// rocprofv3 lets these take several words, up to the next flag.
const TAKE_SEVERAL_WORDS: [&str; 2] = ["--pmc", "--kernel-iteration-range"];

const REFUSED: &[(&[&str], &str)] = &[
    (&["--roc-sys"], "rocprofv2's rocsys sessions are not supported; use --start-paused and `rocprof-rs ctl`"),
    (&["--mode", "--ports", "--att_kernel", "--trace_file", "--att"], "thread trace (att) is not supported"),
    (
        &["-t"],
        "for rocprof's folder of temporary files, set TMPDIR; for rocprofv2's self-tests, try `rocprof-rs doctor`",
    ),
    (&["--test", "-mt", "--mem-test"], "rocprofv2's self-tests are not supported; try `rocprof-rs doctor`"),
    (&["--list-basic", "--list-derived", "-L", "--list-avail"], "use --list-counters"),
    (&["--timestamp"], "rocprof's flag is not needed, as every row has its times"),
    (&["--trace-start"], "for `off`, use --start-paused; `on` is the default"),
    (&["--roctx-rename"], "use --kernel-rename"),
    (&["--parallel-kernels"], "use --no-serialization"),
    (&["--merge-traces"], "record with --plugin capture, and use `rocprof-rs merge`"),
    (&["--kfd-trace"], "calls to the driver cannot be traced"),
    (
        &["--verbose", "--heartbeat", "--obj-tracking", "--cmd-qts", "--ctx-wait", "--ctx-limit"],
        "rocprof's flag is not needed",
    ),
    (&["--flush-rate"], "use --flush-interval, in milliseconds"),
    (&["-f", "--output-format"], "use --plugin"),
    (&["-T", "--truncate-kernels"], "use --basenames"),
    (&["-P", "--collection-period"], "use --trace-period, in milliseconds"),
    (&["-E", "--extra-counters"], "use -m"),
    (&["--memory-copy-trace", "-r", "--runtime-trace"], "use --hip-trace or --hsa-trace"),
    (&["--memory-allocation-trace"], "use --memory-trace"),
    (&["--kokkos-trace"], "rocprofv3's flag is not needed, as Kokkos labels are always recorded"),
];

/// Rewrites our options, and leaves the program and its arguments as they are.
pub fn translate(words: Vec<OsString>, command: &Command) -> Result<Vec<OsString>> {
    let mut rest = words.into_iter();
    let mut translated = Vec::from_iter(rest.next());
    while let Some(word) = rest.next() {
        if word == "--" || !word.as_encoded_bytes().starts_with(b"-") {
            translated.push(word);
            break;
        }
        let text = word.to_string_lossy();
        let (flag, attached_value) = text.split_once('=').map_or((&*text, None), |(flag, value)| (flag, Some(value)));
        if let Some((_, reason)) = REFUSED.iter().find(|(flags, _)| flags.contains(&flag)) {
            bail!("{flag}: {reason}");
        }
        let long = RENAMED.iter().find(|(short, _)| *short == flag).map(|(_, long)| *long);
        let takes_next_word = attached_value.is_none() && takes_value(command, long.unwrap_or(flag));
        let value_words = if TAKE_SEVERAL_WORDS.contains(&flag) { list_length(rest.as_slice()) } else { 1 };
        // rocprof's switches take a value, which would otherwise be taken for the program.
        let value = attached_value.map(OsStr::new).or(rest.as_slice().first().map(OsString::as_os_str));
        if let Some(is_on) = value.filter(|_| is_switch(command, flag)).and_then(switch_value) {
            attached_value.is_none().then(|| rest.next());
            translated.extend(is_on.then(|| flag.into()));
            continue;
        }
        translated.push(long.map_or_else(|| word.clone(), |long| text.replacen(flag, long, 1).into()));
        if takes_next_word && !rest.as_slice().is_empty() {
            translated.push(rest.by_ref().take(value_words).collect::<Vec<_>>().join(" ".as_ref()));
        }
    }
    translated.extend(rest);
    Ok(translated)
}

fn is_switch(command: &Command, flag: &str) -> bool {
    let mut switches = command.get_arguments().filter(|arg| !arg.get_action().takes_values());
    flag.strip_prefix("--").is_some_and(|long| switches.any(|arg| arg.get_long() == Some(long)))
}

fn switch_value(word: &OsStr) -> Option<bool> {
    [("on", true), ("off", false)]
        .into_iter()
        .find(|(value, _)| word.eq_ignore_ascii_case(value))
        .map(|(_, is_on)| is_on)
}

/// Whether the next word is the flag's value. In a bundle such as `-qd`, that is so for the last letter only.
fn takes_value(command: &Command, flag: &str) -> bool {
    let valued =
        || command.get_arguments().filter(|arg| arg.get_action().takes_values() && !arg.is_require_equals_set());
    match flag.strip_prefix("--") {
        Some(long) => valued()
            .any(|arg| arg.get_long() == Some(long) || arg.get_all_aliases().unwrap_or_default().contains(&long)),
        None => flag.find(|letter| valued().any(|arg| arg.get_short() == Some(letter))) == Some(flag.len() - 1),
    }
}

/// How many words belong to a list: one, unless a later `--` marks where the program starts.
fn list_length(words: &[OsString]) -> usize {
    let before_next_flag = words.iter().take_while(|word| !word.as_encoded_bytes().starts_with(b"-"));
    let names_a_path = before_next_flag.clone().any(|word| word.as_encoded_bytes().contains(&b'/'));
    if names_a_path || !words.iter().any(|word| word == "--") { 1 } else { before_next_flag.count().max(1) }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::args::Arguments;

    fn translated(line: &str) -> String {
        let words = ["rocprof-rs"].into_iter().chain(line.split(' ')).map(OsString::from).collect();
        match translate(words, &Arguments::command()) {
            Ok(words) => words[1..].join("|".as_ref()).into_string().unwrap(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn only_our_own_flags_are_rewritten() {
        assert_eq!(
            translated("-fi 5 -o -ns -tp=1:2 --simulate app -ns -t"),
            "--flush-interval|5|-o|-ns|--trace-period=1:2|--simulate|app|-ns|-t"
        );
        assert_eq!(translated("-ns -- -t"), "--no-serialization|--|-t");
        assert_eq!(translated("-qd out -qoid -fi 5 app -fi"), "-qd|out|-qoid|--flush-interval|5|app|-fi");
    }

    #[test]
    fn a_list_of_several_words_needs_the_double_dash() {
        assert_eq!(translated("--pmc A B -d out -- app"), "--pmc|A B|-d|out|--|app");
        assert_eq!(translated("--pmc A app B"), "--pmc|A|app|B");
        assert_eq!(translated("--pmc A ./app -- B"), "--pmc|A|./app|--|B");
    }

    #[test]
    fn a_switch_may_have_a_value_as_in_rocprof() {
        assert_eq!(
            translated("--basenames on --stats OFF --hip-trace=on -o on app off"),
            "--basenames|--hip-trace|-o|on|app|off"
        );
        assert_eq!(translated("--stats -- on"), "--stats|--|on");
    }

    #[test]
    fn what_we_lack_is_refused_by_name() {
        assert!(translated("-d out --roc-sys=name app").starts_with("--roc-sys: rocprofv2's rocsys sessions"));
    }
}
