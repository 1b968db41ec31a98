use proptest::prelude::*;
use rocprof_counters::{Error, Layout, MAX_DEPTH, Pass};

use crate::{assert_error, from_file, gpu, pass, raw_values, seeded};

/// The value of metric `M` on an MI210 on which instance i of each counter reads i + 1 in its first engine, after 500 ns.
fn value_with(metrics: &str) -> Result<f64, Error> {
    let pass = Pass::new(&["M"], &from_file(format!("<global>\n{metrics}</global>"), "gfx90a")?, &gpu("gfx90a"))?;
    let raw = raw_values(&pass, &gpu("gfx90a"), |_, [_, instance, engine]| if engine == 0 { instance + 1 } else { 0 });
    Ok(Layout::from_json(pass.layout.to_json().as_bytes())?.evaluate(&raw, None, 500)[0])
}

fn value(formula: &str) -> Result<f64, Error> {
    value_with(&format!("<metric name=M expr=\"{formula}\"/>"))
}

#[test]
fn arithmetic() {
    for (formula, expected) in [
        ("10-3-2", 5.0),
        ("100/10/5", 2.0),
        ("2+3*4", 14.0),
        ("2 * (3 + 4)", 14.0),
        ("0.5*3 + .25 + 1e2 + 25e-2", 102.0),
        ("-2*-3", 6.0),
        ("sum(TCC_HIT,4)", 10.0),
        ("avr(TCC_HIT,4)", 2.5),
        ("min(TCC_HIT,4)", 1.0),
        ("max(TCC_HIT, 4)", 4.0),
        ("avr(TCC_HIT,1000)", 16.5),
        ("TCC_HIT", 528.0),
        ("reduce(TCC_HIT, max)", 32.0),
        ("reduce(TA_TA_BUSY,sum)", 136.0),
        ("reduce(TA_TA_BUSY,max)", 16.0),
        ("reduce(TA_TA_BUSY,avr)", 136.0 / 128.0),
        ("reduce(TCC_HIT*TCC_MISS,max) + select(TCC_HIT,[DIMENSION_INSTANCE=[0,1]])", 1027.0),
        ("accumulate(SQ_LEVEL_WAVES,HIGH_RES)", 1.0),
        ("TCC_HIT[6]", 7.0),
        ("CU_NUM+SIMD_NUM+SE_NUM+XCC_NUM+LDS_BANKS+MAX_WAVE_SIZE", 625.0),
        ("KERNEL_DURATION/2", 250.0),
        ("7+1/(SQ_WAVES-1)", 0.0),
        ("7+1/(1/0)", 0.0),
    ] {
        assert_eq!(value(formula).unwrap(), expected, "{formula}");
    }
}

#[test]
fn bad_formulas_name_their_metric_and_line() {
    for (formula, expected) in [
        ("1+", "m.xml:2: in the formula of `M`: expected a name or a number at the end"),
        ("(1", "expected `)`"),
        ("1 2", "expected an operator at `2`"),
        ("1.2.3", "`1.2.3` is not a number"),
        ("pow(SQ_WAVES,2)", "`pow` is not one of the functions"),
        ("sum(Wavefronts,2)", "`Wavefronts` is a derived metric"),
        ("reduce(TCC_HIT,median)", "`median` is not one of the functions"),
        ("sum(TCC_HIT,0)", "over 0 instances"),
        ("SQ_WAVS*2", "in the formula of `M`: unknown counter `SQ_WAVS` on gfx90a; did you mean SQ_WAVES"),
        ("M+1", "cycle: M -> M"),
    ] {
        assert_error(value(formula), expected);
    }
    assert_error(value_with("<metric name=M expr=A/><metric name=A expr=B/><metric name=B expr=1+A/>"), "A -> B -> A");
}

#[test]
fn size_and_nesting_are_bounded() {
    let nested = |depth| format!("{}1{}", "(".repeat(depth), ")".repeat(depth));
    assert_eq!(value(&nested(MAX_DEPTH)).unwrap(), 1.0);
    assert_error(value(&nested(100_000)), "limit of 64");
    assert_eq!(value(&["1"; 50_000].join("+")).unwrap(), 50_000.0);
    assert_error(value(&["1"; 150_000].join("+")), "limit of 200000");

    // Written out, this would have 2^60 terms.
    let doubling = |depth: u32| {
        let levels: String = (1..=depth).map(|n| format!("<metric name=D{n} expr=D{0}+D{0}/>", n - 1)).collect();
        format!("<metric name=D0 expr=1/>{levels}<metric name=M expr=D{depth}/>")
    };
    assert_eq!(value_with(&doubling(60)).unwrap(), 2f64.powi(60));
    assert_error(value_with(&doubling(5000)), "nesting of metrics in `M`");
}

#[test]
fn xccs_are_summed_or_kept_apart() {
    let layout = pass("GRBM_GUI_ACTIVE ACTIVE_CYCLES CU_NUM", "gfx942").unwrap().layout;
    let raw = [10, 20, 30, 40, 50, 60, 70, 80];
    assert_eq!(layout.evaluate(&raw, None, 0), [360.0, 80.0, 304.0]);
    assert_eq!(layout.evaluate(&raw, Some(2), 0), [30.0, 30.0, 38.0]);
    assert!(layout.evaluate(&raw[1..], None, 0).iter().all(|value| value.is_nan()));
}

#[test]
fn joined_runs_leave_blank_what_one_of_them_missed() {
    let parts = ["VALUInsts", "GRBM_COUNT"].map(|line| pass(line, "gfx942").unwrap().layout);
    let columns = [("Clocks", 1, "GRBM_COUNT"), ("VALUInsts", 0, "VALUInsts")];
    let columns = columns.map(|(name, part, source)| (name.to_owned(), part, source.to_owned()));
    let joined = Layout::join(&[&parts[0], &parts[1]], &columns).unwrap();
    let evaluate = |clocks: &[u64], xcc| {
        let raw = Layout::join_values(&[(&parts[0], &[6, 2].repeat(8)), (&parts[1], clocks)]);
        format!("{:?}", joined.evaluate(&raw, xcc, 0))
    };
    assert_eq!(evaluate(&[1, 2, 3, 4, 5, 6, 7, 8], None), "[36.0, 3.0]");
    assert_eq!(evaluate(&[1, 2, 3, 4, 5, 6, 7, 8], Some(4)), "[5.0, 3.0]");
    assert_eq!(evaluate(&[], None), "[NaN, 3.0]");
}

#[test]
fn joined_runs_keep_their_maximum_over_xccs() {
    let parts = ["SQ_WAVES", "ELAPSED_CYCLES"].map(|line| pass(line, "gfx942").unwrap().layout);
    let joined = Layout::join(&[&parts[0], &parts[1]], &[("Time".into(), 1, "ELAPSED_CYCLES".into())]).unwrap();
    let time =
        |clocks| joined.evaluate(&Layout::join_values(&[(&parts[0], &[99; 8]), (&parts[1], clocks)]), None, 0)[0];
    assert_eq!(time(&[1, 2, 3, 9, 5, 6, 7, 8]), 9.0);
    assert!(time(&[1, 2, 3, 9]).is_nan());
}

/// AMD's XML divides by `XCC_NUM` and `SE_NUM` itself, so a user's copy of one of its formulas needs the sums.
#[test]
fn rocprofv2s_functions_sum_over_xccs_first() {
    let file = "<global><metric name=A expr=GRBM_COUNT/XCC_NUM /><metric name=B expr=max(GRBM_COUNT) /></global>";
    let pass = Pass::new(&["A", "B"], &from_file(file, "gfx942").unwrap(), &gpu("gfx942")).unwrap();
    assert_eq!(pass.layout.evaluate(&[10, 20, 30, 40, 50, 60, 70, 80], None, 0), [45.0, 360.0]);
}

#[test]
fn a_layout_in_an_old_capture_keeps_its_meaning() {
    let json = r#"{"shape":{"xccs":2,"shader_engines":8,"compute_units":76,"simds":304,"wave_size":64},"inputs":2,
        "nodes":[{"Input":0},{"Input":1},{"Reduce":["Max",[0,1]]},{"Constant":"Xccs"},{"Apply":["Divide",2,3]}],
        "columns":[{"name":"M","node":4}]}"#;
    assert_eq!(Layout::from_json(json.as_bytes()).unwrap().evaluate(&[10, 1, 20, 25], None, 0), [15.0]);
}

#[test]
fn a_damaged_layout_is_refused() {
    let json = pass("VALUInsts", "gfx90a").unwrap().layout.to_json();
    assert_error(Layout::from_json(json.replace("\"inputs\":2", "\"inputs\":1").as_bytes()), "out of range");
    let maximum = pass("ACTIVE_CYCLES", "gfx942").unwrap().layout.to_json().replace("[\"Max\",0]", "[\"Max\",1]");
    assert_error(Layout::from_json(maximum.as_bytes()), "out of range");
    assert_error(Layout::from_json(&json.as_bytes()[..40]), "damaged");
}

/// A formula with no needless brackets, its precedence, and its value, which is NaN after a division by zero.
fn formulas() -> impl Strategy<Value = (String, u8, f64)> {
    let number = (0..40u32).prop_map(|quarters| f64::from(quarters) / 4.0).prop_map(|n| (n.to_string(), 2, n));
    let counter = (0..32u32).prop_map(|instance| (format!("TCC_HIT[{instance}]"), 2, f64::from(instance + 1)));
    prop_oneof![number, counter].prop_recursive(5, 32, 2, |operand| {
        (operand.clone(), 0..4usize, operand).prop_map(|((left, left_rank, a), operator, (right, right_rank, b))| {
            let rank = operator as u8 / 2;
            let bracketed = |text: String, needed: bool| if needed { format!("({text})") } else { text };
            let (left, right) = (bracketed(left, left_rank < rank), bracketed(right, right_rank <= rank));
            let value = [a + b, a - b, a * b, if b == 0.0 { f64::NAN } else { a / b }][operator];
            (format!("{left}{}{right}", ["+", "-", "*", "/"][operator]), rank, value)
        })
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn formulas_evaluate_as_rust_does((formula, _, expected) in formulas()) {
        prop_assert_eq!(value(&formula).unwrap(), if expected.is_nan() { 0.0 } else { expected });
    }

    #[test]
    fn any_text_gives_a_finite_value_or_an_error(formula in "([-+*/(),\\[\\]. é0-9eM]|sum|reduce|select|DIMENSION_XCC=|TCC_HIT){0,12}") {
        prop_assert!(value(&formula).ok().is_none_or(f64::is_finite));
    }
}
