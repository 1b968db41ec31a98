//! rocprofv3's options, as jobs and as variables.

use rocprof_records::Traced;
use rocprof_settings::rocprofv3::{Job, Opt, Pattern, expanded_prefix, job_from_variables, pass};
use rocprof_settings::{CallTable, CollectionPeriod, KernelNames, Output, Settings};

/// `flags` and `variables` are `name=value` words, with `+` between the words of a list.
fn settings(flags: &str, variables: &str) -> Result<Settings, String> {
    let mut job = Job::default();
    for (name, value) in flags.split_whitespace().map(|flag| flag.split_once('=').unwrap_or((flag, ""))) {
        let words = value.split_terminator('+').map(str::to_owned).collect();
        job.set(Opt::named(name).unwrap(), name, words).map_err(|error| error.to_string())?;
    }
    let variables = variables.split_whitespace().map(|word| word.split_once('=').unwrap());
    let variables = job_from_variables(variables.map(|(name, value)| (format!("ROCPROF_{name}").into(), value.into())));
    let pass = variables.and_then(|variables| pass(&job, &variables.unwrap_or_default()));
    pass.map(|pass| pass.settings).map_err(|error| error.to_string())
}

#[test]
fn the_nearest_switch_wins() {
    let trace = |flags, variables| settings(flags, variables).unwrap().trace;
    let runtime = Traced::KERNELS
        | Traced::HSA_ACTIVITY
        | Traced::ALLOCATIONS
        | Traced::MARKERS
        | Traced::HIP_API
        | Traced::RCCL_API;
    assert_eq!([trace("runtime-trace", ""), trace("sys-trace hsa-trace=no", "")], [runtime; 2]);
    assert_eq!(trace("kernel-trace=No", "KERNEL_TRACE=1 MARKER_API_TRACE=on HIP_RUNTIME_API_TRACE=F"), Traced::MARKERS);
    let hidden = settings("sys-trace hsa-trace=0 hsa-core-trace", "").unwrap().rocprofv3.unwrap().hidden_calls;
    assert_eq!(hidden, [CallTable::HsaAmd, CallTable::HsaImage]);
    let kokkos = settings("kokkos-trace", "").unwrap();
    assert_eq!((kokkos.trace, kokkos.kernel_rename), (Traced::MARKERS, true));
}

#[test]
fn variables_have_spellings_of_their_own() {
    let variables =
        "KERNEL_TRACE=1 DEMANGLE_KERNELS=0 STATS_SUMMARY_GROUPS=A|B##@@##C COUNTERS=SQ_WAVES ATT_LIBRARY_PATH=/lib";
    let settings_of = settings("", variables).unwrap();
    let dialect = settings_of.rocprofv3.unwrap();
    assert_eq!((dialect.kernel_names, settings_of.counters.len()), (KernelNames::Mangled, 0));
    assert_eq!(dialect.summary.groups, ["A|B", "C"]);
    assert_eq!(
        settings("", "PC_SAMPLING_UNIT=time").unwrap_err(),
        "ROCPROF_PC_SAMPLING_UNIT: PC sampling is not supported"
    );
    assert!(job_from_variables([("ROCPROF_RS_JOB".into(), "1".into())]).unwrap().is_none());
}

#[test]
fn periods_run_in_sequence() {
    let periods = |flags, variables| settings(flags, variables).unwrap().rocprofv3.unwrap().periods;
    let given = periods("collection-period=0.001:0.002:2+0.003:0.001:0 collection-period-unit=USEC", "");
    assert_eq!(given, periods("", "COLLECTION_PERIOD=1:2:2;3:1:0"));
    let covered = |periods| (0..15).filter(|&time| CollectionPeriod::cover(periods, time)).collect::<Vec<_>>();
    assert_eq!([covered(&given), covered(&given[..1])], [vec![1, 2, 4, 5, 9, 13], vec![1, 2, 4, 5]]);
    assert!(settings("collection-period=1:1:1 selected-regions", "").unwrap_err().contains("excludes"));
}

#[test]
fn iteration_ranges_may_be_one_word_or_many() {
    let ranges = |flags| settings(flags, "").unwrap().rocprofv3.unwrap().counter_filter.iterations;
    for flags in ["kernel-iteration-range=[1,3,[8-12]]", "kernel-iteration-range=1+3+8-12"] {
        assert_eq!(ranges(flags), [1..2, 3..4, 8..13]);
    }
}

#[test]
fn patterns_are_those_of_cpp() {
    let finds = |pattern, name| Pattern::new(pattern).unwrap().is_found_in(name);
    assert!(finds(r"^(?!gemm)(a)\1", "aab") && finds(r"f\<float\>", "f<float>(int)") && finds("k[[:digit:]]+$", "k12"));
    assert!(!finds("GEMM", "gemm") && !Pattern::whole("A|B_API").unwrap().is_found_in("A_API"));
    assert!(Pattern::new("*gemm*").is_err());
}

#[test]
fn placeholders_take_the_programs_words() {
    let prefix = |directory: &str, stem: &str| {
        let output = Output { directory: Some(directory.into()), stem: Some(stem.into()), ..Output::default() };
        expanded_prefix(&output, &["./bin/app".into(), "../in/a.txt".into(), "2".into()]).display().to_string()
    };
    assert_eq!(
        prefix("/%tag%/{argt}", "%argv%+%args%+%arg9%_-%arg2%"),
        "/app/appin_a.txt_2/bin_app_in_a.txt_2+in_a.txt_2+2"
    );
    assert_eq!(prefix("/d", "/e/100%{x}%p.csv"), format!("/e/100%{{x}}{}.csv", std::process::id()));
    assert_eq!(prefix("/d", "a$ENV{NOT_SET}%q{NOT_SET}b"), "/d/ab");
    assert_eq!(prefix("/", "%launch_date%").len(), "/2026-01-31".len());
}
