//! What a filter selects.

use rocprof_settings::{Filter, FilterSpec, parse_iteration_ranges, parse_kernel_terms};

const MANGLED: &str = "_ZN4blas5saxpyIfEEvPT_i.kd";
const DEMANGLED: &str = "void blas::saxpy<float>(float*, int) (.kd)";

fn of_terms(value: &str) -> Filter {
    Filter::new(&FilterSpec { kernels: parse_kernel_terms(value), ..FilterSpec::default() }).unwrap()
}

fn of_patterns(include: &str, exclude: &str) -> Filter {
    let (include_regex, exclude_regex) = (Some(include.into()), Some(exclude.into()));
    Filter::new(&FilterSpec { include_regex, exclude_regex, ..FilterSpec::default() }).unwrap()
}

#[test]
fn a_term_is_a_substring_of_either_name() {
    for value in ["", "axp", "5saxpyIf", "blas::saxpy", "saxpy<float>(float*,", "kernel:saxpy", "none, saxpy", MANGLED]
    {
        assert!(of_terms(value).selects_name(MANGLED, DEMANGLED), "{value}");
    }
    for value in ["Saxpy", "saxpy<int>", "void other(float*, int)", " z  z,, q", "kernel::saxpy"] {
        assert!(!of_terms(value).selects_name(MANGLED, DEMANGLED), "{value}");
    }
}

#[test]
fn a_term_with_the_suffix_matches_a_name_without() {
    assert!(of_terms("fill.kd").selects_name("fill", "fill"));
    assert!(!of_terms("fill.kd").selects_name("fill_rows", "fill_rows"));
}

#[test]
fn patterns_test_the_readable_name_and_exclusion_wins() {
    assert!(of_patterns(r"^void .*int\)$", "").selects_name(MANGLED, DEMANGLED));
    assert!(of_patterns("", "_ZN").selects_name(MANGLED, DEMANGLED));
    assert!(!of_patterns("saxpy", "float").selects_name(MANGLED, DEMANGLED));
    assert!(!of_patterns("", "").tests_names());
}

#[test]
fn a_bad_pattern_names_its_flag() {
    let error = Filter::new(&FilterSpec { exclude_regex: Some("(".into()), ..FilterSpec::default() }).unwrap_err();
    assert!(error.to_string().starts_with("--kernel-exclude-regex: "));
}

#[test]
fn a_label_is_a_further_name() {
    assert!(of_terms("halo").selects_with_label(MANGLED, DEMANGLED, "halo exchange"));
    assert!(of_terms("saxpy").selects_with_label(MANGLED, DEMANGLED, "halo exchange"));
    assert!(!of_patterns("saxpy", "^halo").selects_with_label(MANGLED, DEMANGLED, "halo exchange"));
}

#[test]
fn iterations_count_from_one_and_include_their_end() {
    let iterations = parse_iteration_ranges("[1, 3 - 5], [8-]").unwrap();
    let filter = Filter::new(&FilterSpec { iterations, ..FilterSpec::default() }).unwrap();
    assert_eq!((1..10).filter(|&launch| filter.selects_iteration(launch)).collect::<Vec<_>>(), [1, 3, 4, 5, 8, 9]);
    for bad in ["0-2", "5-3", "1:3", "[]", "-2"] {
        assert!(parse_iteration_ranges(bad).is_err(), "{bad}");
    }
}

#[test]
fn an_unmatched_term_gets_the_nearest_names() {
    let seen = ["fill(int*) (.kd)", MANGLED, DEMANGLED, "copy.kd", "reduce_rows.kd"];
    let warnings = of_terms("fill saxpi").unmatched_warnings(seen);
    assert_eq!(warnings.len(), 1);
    let expected =
        "the kernel filter 'saxpi' matched no kernel; nearest names seen: 'void blas::saxpy<float>(float*, int)', ";
    assert!(warnings[0].starts_with(expected), "{warnings:?}");
}
