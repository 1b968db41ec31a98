//! Input files as people write them.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rocprof_settings::{Filter, FilterSpec, InputFile};

const CLEAN: &str = "pmc: SQ_WAVES TCC_HIT[0]\npmc: FETCH_SIZE\ngpu: 0 2\nrange: 1:4 9\nkernel: saxpy fill<int, 4>\n";

/// What a file means, without its line numbers and spelling.
fn meaning(input: &InputFile) -> impl PartialEq + std::fmt::Debug + use<> {
    (input.passes.iter().map(|pass| pass.counters.clone()).collect::<Vec<_>>(), input.filter.clone())
}

fn terms(value: &str) -> Vec<String> {
    InputFile::parse(&format!("kernel: {value}")).unwrap().filter.kernels
}

fn ranges(value: &str) -> Vec<Range<u64>> {
    InputFile::parse(&format!("range: {value}")).unwrap().filter.dispatches
}

fn error(text: &str) -> String {
    InputFile::parse(text).unwrap_err().to_string()
}

#[test]
fn a_clean_file_gives_its_passes_and_filters() {
    let input = InputFile::parse(CLEAN).unwrap();
    let passes: Vec<_> = input.passes.iter().map(|pass| (pass.line, &*pass.text, pass.counters.join("|"))).collect();
    assert_eq!(
        passes,
        [(1, "pmc: SQ_WAVES TCC_HIT[0]", "SQ_WAVES|TCC_HIT[0]".into()), (2, "pmc: FETCH_SIZE", "FETCH_SIZE".into())]
    );
    assert_eq!(input.filter.gpus, [0, 2]);
    assert_eq!(input.filter.dispatches, [1..4, 9..10]);
    assert_eq!(input.filter.kernels, ["saxpy", "fill<int, 4>"]);
    assert_eq!(input.warnings, [""; 0]);
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect();
    let by_hand = "  # it's pmc: A\n\n\tPMC :SQ_WAVES,\tTCC_HIT[0], # B\n#pmc: C\npmc2: FETCH_SIZE;\n\
                   Gpu:0,2,\nRANGE : 1 : 4, 9\n#kernel: x\nkernel:saxpy,,  fill<int, 4> # y\nkernel:\nrange:";
    let variants: [Vec<u8>; 8] = [
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        format!("\u{feff}{}", CLEAN.trim_end()).into(),
        CLEAN.replace(": ", ":\u{a0}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        [b"# 5 \xb5s, in Latin-1\n", CLEAN.as_bytes()].concat(),
        by_hand.into(),
    ];
    for variant in variants {
        let input = InputFile::from_bytes(&variant).unwrap();
        assert_eq!(meaning(&input), meaning(&InputFile::parse(CLEAN).unwrap()), "{}", variant.escape_ascii());
        assert_eq!(input.warnings, [""; 0]);
    }
}

#[test]
fn a_keyword_elsewhere_in_a_line_means_nothing() {
    let input = InputFile::parse("kernel: my_pmc my_kernel::run").unwrap();
    assert_eq!(input.passes, []);
    assert_eq!(input.filter.kernels, ["my_pmc", "my_kernel::run"]);
}

#[test]
fn an_empty_pmc_line_is_a_pass_without_counters() {
    let input = InputFile::parse("pmc:\n\ngpu:\nrange:\nkernel:\n").unwrap();
    assert_eq!(input.passes.len(), 1);
    assert_eq!(input.passes[0].counters, [""; 0]);
    assert_eq!(input.filter, FilterSpec::default());
}

#[test]
fn quotes_and_brackets_hold_a_term_together() {
    assert_eq!(terms("a,b c"), ["a", "b", "c"]);
    assert_eq!(terms(r#""a b, c" d 'e f' “g h”"#), ["a b, c", "d", "e f", "g h"]);
    assert_eq!(terms("f<g<1, 2>, 3> h"), ["f<g<1, 2>, 3>", "h"]);
    assert_eq!(terms("a f<int, b c"), ["a", "f<int, b c"]);
    assert_eq!(terms("(anonymous namespace)::f g"), ["(anonymous namespace)::f", "g"]);
    assert_eq!(terms("f<main::{lambda(int)#1}> # a comment"), ["f<main::{lambda(int)#1}>"]);
    assert_eq!(terms("f<(1<2)> g"), ["f<(1<2)>", "g"]);
}

#[test]
fn a_pasted_signature_is_one_term() {
    for signature in [
        "void solve<double, double*>(int, double*, unsigned long)",
        "copy(float const*, float*) [clone .kd]",
        "void run<main::'lambda'(int)>(main::'lambda'(int)) (.kd)",
        "scale(double*, unsigned",
    ] {
        assert_eq!(terms(signature), [signature]);
    }
    assert_eq!(terms("void f(int, int), void g(), a b"), ["void f(int, int)", "void g()", "a", "b"]);
}

#[test]
fn neither_the_return_type_nor_the_suffix_becomes_a_term() {
    assert_eq!(terms("void f<int>"), ["void f<int>"]);
    assert_eq!(terms("void,f<int>(int,,int),[clone,.kd]"), ["void f<int>(int,,int)"]);
    assert_eq!(terms("f (.kd)"), ["f"]);
}

#[test]
fn ranges_exclude_their_end() {
    assert_eq!(ranges("3:9, 12 20:"), [3..9, 12..13, 20..u64::MAX]);
    assert_eq!(ranges(":2, 5:, 7 : 8"), [0..2, 5..u64::MAX, 7..8]);
}

#[test]
fn an_empty_range_warns_and_selects_nothing() {
    let input = InputFile::parse("\nrange: 0 : 0").unwrap();
    assert!(input.warnings[0].starts_with("line 2: the range 0:0 is empty"), "{:?}", input.warnings);
    assert!(!Filter::new(&input.filter).unwrap().selects_dispatch(0));
}

#[test]
fn the_last_filter_line_wins_and_warns_if_it_differs() {
    assert_eq!(InputFile::parse("kernel: a\nkernel: a").unwrap().warnings, [""; 0]);
    let input = InputFile::parse("kernel: a\nkernel: b").unwrap();
    assert_eq!(input.filter.kernels, ["b"]);
    assert!(input.warnings[0].starts_with("line 2: this 'kernel:' replaces"));
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (text, expected) in [
        ("pmc:\r\n\r\nrange: invalid", "line 3: range: 'invalid' is not a dispatch range"),
        ("range: 1-4", "line 1: range: '1-4' is not a dispatch range"),
        ("range: 1:2:3", "line 1: range: '1:2:3' is not"),
        ("range: 9:3", "line 1: range: the range '9:3' ends before"),
        ("gpu: -1", "line 1: '-1' is not a GPU number"),
        ("kernels: a", "line 1: 'kernels: a' does not start with"),
        ("kernel a", "line 1: a colon must follow 'kernel'"),
        ("pmc: A \\\n B", "line 1: '\\' is not a counter name"),
        ("pmc: A kernel: b", "line 1: 'kernel:' must start a line"),
        ("# c\n<metric\n name=A>", "line 2: XML input is not supported"),
        ("{\n \"jobs\": []}", "line 1: JSON input is not supported"),
        ("jobs:\n - pmc: [A]", "line 1: YAML input is not supported"),
        ("att: TARGET_CU=1", "line 1: thread trace (att) is not supported"),
        ("p\0m\0c\0", "line 1: holds NUL bytes"),
        ("\x1b[2J", "line 1: '\\u{1b}[2J' does not"),
    ] {
        assert!(error(text).starts_with(expected), "{text:?} gave {}", error(text));
    }
}

#[test]
fn limits_are_stated() {
    assert!(error(&"pmc: A\n".repeat(1001)).contains("more than 1000 pmc: lines"));
    assert_eq!(
        InputFile::read("/dev/zero".as_ref()).unwrap_err().to_string(),
        "/dev/zero: larger than 1 MiB, so not an input file"
    );
    assert_eq!(terms(&"<(".repeat(200_000)).len(), 1);
}

/// C++ type names, nested a few levels deep.
fn type_name() -> impl Strategy<Value = String> {
    prop::sample::select(&["int", "unsigned long", "float const*", "ns::T"][..]).prop_map(String::from).prop_recursive(
        3,
        12,
        3,
        |inner| prop::collection::vec(inner, 1..3).prop_map(|arguments| format!("S<{}>", arguments.join(", "))),
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_text_panics(lines in prop::collection::vec(
        r#"(pmc|kernel|range|gpu|)[ :]{0,2}([ -~]|[<>(){}'"“”#,:0-9é\t\r]|\.kd|void ){0,30}"#, 0..4,
    )) {
        if let Ok(input) = InputFile::parse(&lines.join("\n")) {
            prop_assert!(input.filter.kernels.iter().all(|term| !term.trim().is_empty()));
            Filter::new(&input.filter).unwrap().unmatched_warnings(["f(int) (.kd)"]);
        }
    }

    #[test]
    fn any_separators_give_the_same_words(words in prop::collection::vec(("[a-u_][a-z_0-9]{0,8}", "[ ,\t]{1,3}"), 1..6)) {
        let line: String = words.iter().flat_map(|(word, separator)| [word.as_str(), separator]).collect();
        let expected: Vec<String> = words.into_iter().map(|(word, _)| word).collect();
        prop_assert_eq!(&terms(&line), &expected);
        prop_assert_eq!(&InputFile::parse(&format!("pmc: {line}")).unwrap().passes[0].counters, &expected);
    }

    #[test]
    fn a_signature_selects_its_own_kernel_however_it_was_pasted(
        argument in type_name(),
        parameters in prop::collection::vec(type_name(), 0..4),
        suffix in prop::sample::select(&["", ".kd", " (.kd)", " [clone .kd]"][..]),
        spelling in 0..4,
    ) {
        let signature = |name: &str| format!("void {name}<{argument}>({})", parameters.join(", "));
        let pasted = signature("f") + suffix;
        let pasted = match spelling {
            0 => pasted,
            1 => pasted.replace(", ", ",").replace(">>", "> >"),
            2 => pasted.replace(' ', ","),
            _ => format!("\"{}\"", pasted.replace(' ', ",")),
        };
        let filter = Filter::new(&InputFile::parse(&format!("kernel: {pasted}")).unwrap().filter).unwrap();
        prop_assert!(filter.selects_name("_Z", &(signature("f") + " (.kd)")), "{}", pasted);
        prop_assert!(!filter.selects_name("_Z", &(signature("g") + " (.kd)")), "{}", pasted);
    }

    #[test]
    fn ranges_select_their_union(bounds in prop::collection::vec((0..30u64, 0..6u64), 1..6)) {
        let line: Vec<String> = bounds.iter().map(|(start, length)| format!("{start} : {}", start + length)).collect();
        let filter = Filter::new(&InputFile::parse(&format!("range: {}", line.join(" "))).unwrap().filter).unwrap();
        for id in 0..40 {
            let expected = bounds.iter().any(|&(start, length)| start <= id && id < start + length);
            prop_assert_eq!(filter.selects_dispatch(id), expected);
        }
    }
}
