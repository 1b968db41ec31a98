//! The command's manners: arguments, status, signals, passes, and errors before the program starts.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;

use libc::{SIGALRM, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGSEGV, SIGTERM, SIGUSR1, SIGUSR2};
use rocprof_tests::{Program, Run, Sandbox, built, hip, wait_until};

use crate::filters::vectors;

#[test]
fn arguments_arrive_byte_for_byte() {
    let sandbox = Sandbox::new();
    let arguments: [&[u8]; 10] =
        [b"", b"a  b", b"--", b"-d", b"-ns", b"--help", b"$(id) *", b"'\"\\", b"\xff\xfe", b"\n"];
    let script = ["sh", "-c", r#"printf '%s\0' "$@" >arguments"#, "sh"];
    sandbox.profiler("-d out").args(script).args(arguments.map(OsStr::from_bytes)).succeed();
    assert_eq!(fs::read(sandbox.path("arguments")).unwrap(), arguments.map(|word| [word, b"\0"].concat()).concat());
}

#[test]
fn a_command_line_in_one_word_is_split_unless_it_is_a_file() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.profiler("-d out").arg("echo a  b").succeed().stdout, "a b\n");
    std::os::unix::fs::symlink("/bin/sh", sandbox.path("my shell")).unwrap();
    sandbox.profiler("-d out").arg("./my shell").succeed();
}

#[test]
fn a_program_may_have_the_name_of_a_subcommand() {
    let sandbox = Sandbox::new();
    for flags in ["-d out", "--"] {
        sandbox.cli().args(flags.split(' ')).args(["diff", "/dev/null", "/dev/null"]).succeed();
    }
}

#[test]
fn the_programs_status_and_fatal_signal_pass_through() {
    let sandbox = Sandbox::new();
    let status = |script: &str| sandbox.profiler("-d out").args(["sh", "-c", script]).run().status;
    assert_eq!(status("exit 42").code(), Some(42));
    for signal in [SIGKILL, SIGSEGV, SIGTERM, libc::SIGPIPE] {
        let status = status(&format!("ulimit -c 0; kill -{signal} $$"));
        assert_eq!((status.signal(), status.core_dumped()), (Some(signal), false));
    }
}

#[test]
fn a_crash_leaves_the_finished_kernels() {
    let sandbox = Sandbox::new();
    let run = sandbox.profiler("-d out -o a").arg(hip("launches")).args(["abort", "2"]).run();
    assert_eq!(run.status.signal(), Some(libc::SIGABRT), "{run}");
    assert_eq!(sandbox.csv("out/results_a.csv").program_kernels().len(), 9);
}

#[test]
fn the_program_inherits_our_signal_mask_and_ignored_signals() {
    let sandbox = Sandbox::new();
    for setup in [&["--default-signal"][..], &["--ignore-signal=PIPE,CHLD,HUP,XFSZ", "--block-signal=USR1,WINCH"]] {
        let state = |profiler: &[&OsStr]| {
            // The first 32 signals: glibc keeps the next for itself.
            let report = ["sed", "-nE", r"s/^(SigBlk|SigIgn):.*(.{8})$/\1 \2/p", "/proc/self/status"];
            sandbox.command("env").args(setup).args(profiler).args(report).succeed().stdout
        };
        let unprofiled = state(&[]);
        assert_eq!(unprofiled.lines().count(), 2);
        assert_eq!(state(&[built("rocprof-rs").as_ref(), "-dout".as_ref()]), unprofiled);
    }
}

#[test]
fn the_program_gets_no_descriptor_of_ours() {
    let sandbox = Sandbox::new();
    let list = ["ls", "/proc/self/fd"];
    let unprofiled = sandbox.command("env").args(list).succeed().stdout;
    assert_eq!(sandbox.cli().args(["-d", "out"]).args(list).succeed().stdout, unprofiled);
}

#[test]
fn a_signal_reaches_the_program_once_whether_sent_to_us_or_to_the_group() {
    let program = Program::new("tests/programs/count_signals.cpp").build();
    let batch_systems = [libc::SIGXCPU, libc::SIGPWR, libc::SIGABRT, libc::SIGPROF, libc::SIGRTMIN(), libc::SIGRTMAX()];
    for to_group in [false, true] {
        let sandbox = Sandbox::new();
        let mut running = sandbox.profiler("-d out").arg(&program).start();
        let mut expected = String::from("ready");
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTERM].into_iter().chain(batch_systems) {
            wait_until(&expected, || running.stdout().len() >= expected.len());
            running.signal(signal, to_group);
            expected += &format!(" {signal}");
        }
        wait_until(&expected, || running.stdout().len() >= expected.len());
        running.signal(SIGALRM, false);
        let finished = running.finish();
        assert_eq!((finished.status.code(), finished.stdout), (Some(0), expected));
    }
}

#[test]
fn files_are_complete_when_we_are_told_to_stop() {
    let sandbox = Sandbox::new();
    let script = ["sh", "-c", r#""$0" && echo waiting && exec sleep 200"#];
    let mut running = sandbox.profiler("-d out -o a").args(script).arg(vectors()).start();
    wait_until("the kernels have run", || running.stdout().contains("waiting"));
    running.signal(SIGTERM, false);
    assert_eq!(running.finish().status.signal(), Some(SIGTERM));
    assert_eq!(sandbox.csv("out/results_a.csv").len(), 7);
}

#[test]
fn a_child_that_outlives_the_program_is_not_waited_for() {
    let sandbox = Sandbox::new();
    let script = ["sh", "-c", r#"mkfifo go; { read -r _ <go; "$0"; touch done; } &"#];
    sandbox.profiler("-d out").args(script).arg(vectors()).succeed();
    sandbox.write("go", "\n");
    wait_until("the child has ended", || sandbox.path("done").exists());
    let mut rows: Vec<_> = sandbox.list("out").iter().map(|name| sandbox.csv(&format!("out/{name}")).len()).collect();
    rows.sort();
    assert_eq!(rows, [0, 7], "the program's empty file, and the child's own");
}

#[test]
fn what_was_preloaded_stays_first() {
    let sandbox = Sandbox::new();
    let run = sandbox.cli().env("LD_PRELOAD", "libm.so.6").args(["-d", "out", "printenv", "LD_PRELOAD"]).succeed();
    assert_eq!(run.stdout, format!("libm.so.6:{}\n", built("librocprof_rs.so").display()));
}

#[test]
fn a_program_with_address_sanitizer_runs_and_keeps_its_options() {
    let sandbox = Sandbox::new();
    // LeakSanitizer fails the program for any block of ours that nothing points to.
    let program = Program::new("tests/programs/empty.cpp").compile(["-DMAIN"]).link(["-fsanitize=address"]).build();
    sandbox.cli().args(["-d", "out", "--roctx-trace"]).arg(&program).succeed();
    let options =
        sandbox.cli().env("ASAN_OPTIONS", "detect_leaks=0").args(["-d", "out", "printenv", "ASAN_OPTIONS"]).succeed();
    assert!(options.stdout.ends_with(":detect_leaks=0\n"));
}

#[test]
fn a_stem_with_an_extension_gets_advice() {
    Sandbox::new().profiler("--hip-trace -o run.CSV true").succeed().says("try -o run");
}

#[test]
fn an_installation_may_have_a_space_in_its_path() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("my tools")).unwrap();
    for library in ["librocprof_rs.so", "librocprof_sim.so"] {
        std::os::unix::fs::symlink(built(library), sandbox.path("my tools").join(library)).unwrap();
    }
    let mut command = sandbox.profiler("-d out -o a");
    command.env("ROCPROF_RS_LIBRARY_DIR", "my tools").env("XDG_CACHE_HOME", sandbox.path("cache"));
    command.arg(vectors()).succeed();
    assert_eq!(sandbox.csv("out/results_a.csv").len(), 7);
}

#[test]
fn each_pmc_line_is_a_run_with_a_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("input.txt", "pmc:\n# pmc: SQ_WAVES\n  pmc :  \n");
    let run = sandbox.profiler("-i input.txt -d out -o a echo run").succeed();
    assert_eq!(run.says("pass 2 of 2").stdout, "run\nrun\n");
    assert_eq!(sandbox.list("out/pmc_2"), ["pmc.txt", "results_a.csv"]);
    assert_eq!(sandbox.read("out/pmc_2/pmc.txt"), "pmc :\n");
}

#[test]
fn a_failing_or_interrupted_pass_cancels_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.write("input.txt", "pmc:\npmc:\n");
    let run = |script: &str| sandbox.profiler("-i input.txt -d out").args(["sh", "-c", script]).run();
    let failed = run("echo run; exit 7");
    assert_eq!((failed.status.code(), &*failed.says("stopping after pass 1 of 2").stdout), (Some(7), "run\n"));
    let interrupted = run("trap '' TERM; echo run; kill $PPID");
    assert_eq!((interrupted.status.signal(), &*interrupted.stdout), (Some(SIGTERM), "run\n"));
}

#[test]
fn a_bad_setup_fails_before_the_program_starts() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.txt", "pmc:\nrange: invalid\n");
    for (flags, message) in [
        ("-i absent.txt", "absent.txt: No such file"),
        ("-i bad.txt", "bad.txt: line 2: range: 'invalid'"),
        ("-d bad.txt/out", "bad.txt is not a folder"),
        ("-o a/b", "give the folder with -d"),
        ("--kernel-include-regex (", "--kernel-include-regex: regex parse error"),
        ("--kernel-iteration-range 0-2", "iterations count from 1"),
        ("-tp 5", "is not DELAY:LENGTH[:INTERVAL]"),
        ("-fi 0", "--flush-interval"),
        ("--plugin att", "att plugin (thread trace) is not supported"),
        ("--plugin file,ctf", "ctf plugin is not supported"),
        ("--plugin ./absent.so", "absent.so"),
        ("--roc-sys name", "rocsys sessions are not supported"),
        ("-t /tmp", "set TMPDIR"),
        ("--trace-start off", "use --start-paused"),
        ("--simulate=mi1", "possible values: mi210, mi300x"),
        ("--kernel-trac", "--kernel-trace"),
        ("./absent", "cannot run './absent': no such file"),
        ("./bad.txt", "not an executable file"),
        ("bad.txt", "write ./bad.txt"),
    ] {
        let run = sandbox.cli().args(["-d", "out"]).args(flags.split(' ')).args(["touch", "ran"]).run();
        assert_eq!((run.status.code(), &*run.says(message).stdout), (Some(2), ""), "{flags}");
        assert_eq!(sandbox.list("."), ["bad.txt", "device"], "{flags}");
    }
}

#[test]
fn output_that_cannot_be_written_is_status_74_unless_the_program_failed() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("out/results_a.csv")).unwrap();
    for (script, code) in [(r#""$0""#, 74), (r#""$0"; exit 9"#, 9)] {
        let run = sandbox.profiler("-d out -o a").args(["sh", "-c", script]).arg(vectors()).run();
        assert_eq!(run.says("results_a.csv").status.code(), Some(code));
        assert_eq!(run.stdout, "vectors: 1024 of 1024 sums are right\n");
    }
}

#[test]
fn standard_output_is_the_programs_unless_no_file_is_named() {
    let sandbox = Sandbox::new();
    let quiet = sandbox.profiler("--quiet -o a").arg(vectors()).succeed();
    assert_eq!(quiet.stdout, "vectors: 1024 of 1024 sums are right\n");
    assert!(!quiet.stderr.contains("rocprof-rs"), "{quiet}");
    assert_eq!(sandbox.csv("results_a.csv").len(), 7);

    let printed = sandbox.profiler("").arg(vectors()).succeed();
    assert_eq!(printed.stdout.lines().filter(|line| line.starts_with("Dispatch_ID(")).count(), 7);
}

#[test]
fn doctor_finds_the_gpu_and_names_a_rival() {
    let sandbox = Sandbox::new();
    let mut doctor = sandbox.unprofiled(built("rocprof-rs"));
    let report = doctor.arg("doctor").env("ROCP_TOOL_LIB", "libother.so").succeed().stdout;
    for expected in ["ok      /dev/kfd", "ok      HSA runtime   1.", "another tool is in ROCP_TOOL_LIB", "AMD "] {
        assert!(report.contains(expected), "{expected} is not in\n{report}");
    }
}

#[test]
fn the_manual_and_completions_cover_the_flags() {
    let sandbox = Sandbox::new();
    let output = |arguments: &[&str]| sandbox.cli().args(arguments).succeed().stdout;
    assert!(output(&["man"]).contains(r"\-\-kernel\-include\-regex"));
    assert!(output(&["completions", "bash"]).contains("--kernel-include-regex"));

    let pages = fs::read_dir(rocprof_tests::source("docs")).unwrap().flatten();
    let manual: String = pages.filter_map(|page| fs::read_to_string(page.path()).ok()).collect();
    let help = output(&["--help"]);
    let flags = help.split([' ', ',', '[', ']', '\n']).filter(|word| word.starts_with("--") && word.len() > 2);
    assert_eq!(
        flags.filter(|flag| !manual.contains(flag)).collect::<Vec<_>>(),
        [""; 0],
        "flags without a manual entry"
    );
}

#[test]
fn the_rocprofv2_link_works_and_replaces_nothing() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        let link = sandbox.cli().args(["link-rocprofv2", "bin"]).succeed().stdout;
        sandbox.command(link.trim_end()).args(["-d", "out", "true"]).succeed();
    }
    sandbox.write("rocprofv2", "AMD's");
    assert_eq!(sandbox.cli().args(["link-rocprofv2", "."]).run().status.code(), Some(2));
    assert_eq!(sandbox.read("rocprofv2"), "AMD's");
}
