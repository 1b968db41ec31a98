//! rocprofv3's definitions: their file, and formulas with a value for each unit.

use rocprof_counters::{Catalog, Definitions, Error, Layout, Pass, split};

use crate::{assert_error, gpu, raw_values};

fn entry(name: &str, body: &str) -> String {
    format!("  - name: {name}\n    definitions:\n    - architectures: [gfx90a, gfx942]\n      {body}\n")
}

fn document(entries: &str) -> String {
    format!("rocprofiler-sdk:\n  counters-schema-version: 1\n  counters:\n{entries}")
}

fn catalog(metrics: &[(&str, &str)]) -> Result<Catalog, Error> {
    let entries: String = metrics.iter().map(|(name, text)| entry(name, &format!("expression: {text}"))).collect();
    Definitions::default().with_yaml(&document(&entries), "d.yaml")?.catalog("gfx942")
}

/// On an MI300X on which each unit reads 1000 × its XCC + 10 × its instance + its engine.
fn values(names: &[&str], catalog: &Catalog) -> Result<Vec<f64>, Error> {
    let (gpu, read) = (gpu("gfx942"), |_, [xcc, instance, engine]: [u64; 3]| 1000 * xcc + 10 * instance + engine);
    let pass = Pass::new(names, catalog, &gpu)?;
    Ok(Layout::from_json(pass.layout.to_json().as_bytes())?.evaluate(&raw_values(&pass, &gpu, read), None, 0))
}

fn value(formula: &str) -> Result<f64, Error> {
    Ok(values(&["M"], &catalog(&[("M", formula)])?)?[0])
}

#[test]
fn formulas_are_evaluated_for_each_unit_and_then_summed() {
    for (formula, expected) in [
        ("GRBM_COUNT", 28_000.0),
        ("GRBM_COUNT + 1", 28_008.0),
        ("GRBM_COUNT * GRBM_GUI_ACTIVE", 140_000_000.0),
        ("1 - GRBM_COUNT", -27_992.0),
        // XCC 0 divides by zero, which costs only its own term.
        ("GRBM_COUNT / GRBM_GUI_ACTIVE", 7.0),
        ("reduce(TA_TA_BUSY,max)", 7153.0),
        ("reduce(TA_TA_BUSY,avr)", 3576.5),
        ("reduce(TA_TA_BUSY + 5, min)", 5.0),
        ("reduce(2 * TCC_HIT - TCC_MISS, max)", 7150.0),
        ("reduce(SQ_WAVES, max, [DIMENSION_SHADER_ENGINE])", 28_024.0),
        ("reduce(reduce(SQ_WAVES, sum, [DIMENSION_XCC]), min)", 28_000.0),
        ("reduce(TA_BUSY_max, sum)", 7153.0),
        ("select(TCC_HIT,[DIMENSION_XCC=[3], DIMENSION_INSTANCE=[9]])", 3090.0),
        ("select(SQ_WAVES,[DIMENSION_XCC=[1,2],DIMENSION_SHADER_ENGINE=[3]])", 3006.0),
        ("select(SQ_WAVES,[DIMENSION_XCC=[2]]) - select(SQ_WAVES,[DIMENSION_XCC=[1]])", 4000.0),
        ("reduce(accumulate(SQ_LEVEL_WAVES, HIGH_RES), max)", 7003.0),
        ("simd_count/simd_per_cu + array_count/simd_arrays_per_engine + wave_front_size", 400.0),
    ] {
        assert_eq!(value(formula).unwrap(), expected, "{formula}");
    }
}

#[test]
fn bad_formulas_name_their_metric_and_line() {
    for (formula, expected) in [
        ("TCC_HIT + SQ_WAVES", "d.yaml:4: in the formula of `M`: one operand has 128 units and the other 32"),
        ("select(TCC_HIT,[DIMENSION_XCC=[8]])", "DIMENSION_XCC goes from 0 to 7, not to 8"),
        ("select(TCC_HIT,[DIMENSION_XCC=[1],DIMENSION_XCC=[2]])", "leaves no unit"),
        ("select(TCC_HIT,[DIMENSION_WGP=[0]])", "`DIMENSION_WGP` is not one of DIMENSION_XCC"),
        ("select(TCC_HIT,[DIMENSION_XCC=[0:3]])", "expected `]`"),
        ("accumulate(TCC_HIT,HIGH_RES)", "block SQ, not `TCC_HIT`"),
        ("accumulate(SQ_WAVES,FAST)", "`FAST` is not one of HIGH_RES"),
    ] {
        assert_error(value(formula), expected);
    }
    assert_error(value(&format!("{}1{}", "reduce(".repeat(9999), ",sum)".repeat(9999))), "limit of 64");
    assert_error(value(&["TA_TA_BUSY"; 1000].join("+")), "limit of 200000");
}

#[test]
fn a_defined_name_with_brackets_is_not_an_instance() {
    let catalog = catalog(&[("TCC_HIT[17]", "select(TCC_HIT,[DIMENSION_XCC=[1], DIMENSION_INSTANCE=[1]])")]).unwrap();
    assert_eq!(values(&["TCC_HIT[17]", "TCC_HIT[1]"], &catalog).unwrap(), [28_080.0, 1010.0]);
}

#[test]
fn accumulate_puts_each_accumulator_behind_its_counter() {
    let metrics = [
        ("Fine", "accumulate(SQ_LEVEL_WAVES, HIGH_RES)"),
        ("Coarse", "accumulate(SQ_LEVEL_WAVES, LOW_RES)"),
        ("Fetches", "accumulate(SQ_IFETCH_LEVEL, HIGH_RES)"),
    ];
    let (catalog, gpu) = (catalog(&metrics).unwrap(), gpu("gfx942"));
    let ids = |names: &[&str]| -> Vec<u32> {
        Pass::new(names, &catalog, &gpu).unwrap().events.iter().map(|event| event.id).collect()
    };
    assert_eq!(ids(&["SQ_LEVEL_WAVES", "SQ_WAVES", "Fine"]), [5, 184, 4]);
    assert_eq!(ids(&["Fine", "Coarse"]), [5, 184, 5, 1]);
    let five = ["Fine", "Coarse", "Fetches", "VmemLatency", "LdsLatency"];
    assert_eq!(split(&five, &[(&catalog, &gpu)]).unwrap().passes.len(), 2);
}

#[test]
fn a_file_or_its_folder_is_read_however_it_was_saved_and_later_definitions_win() {
    let text = document(&(entry("MINE", "block: sq\n      event: 4") + &entry("Wavefronts", "expression: 7")));
    let windows = format!("\u{feff}# A comment\r\n\r\n{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, content) in [("counter_defs.yaml", text.as_bytes()), ("config.yaml", windows.as_bytes())]
        .into_iter()
        .chain([("counter_defs.yaml", &utf16[..])])
    {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(name), content).unwrap();
        for path in [folder.path(), &folder.path().join(name)] {
            let definitions = Definitions::load(Some(path)).unwrap();
            let both = |it: &Definitions| values(&["MINE", "Wavefronts"], &it.catalog("gfx942").unwrap()).unwrap();
            assert_eq!(both(&definitions), [112_048.0, 7.0]);
            assert_error(definitions.catalog("gfx908").unwrap().check_name("MINE"), "unknown counter");
            let extra = document(&entry("Wavefronts", "expression: 8"));
            assert_eq!(both(&definitions.with_yaml(&extra, "extra").unwrap())[1], 8.0);
        }
    }
}

#[test]
fn a_bad_file_names_its_line() {
    let twice = entry("A", "expression: 1") + &entry("A", "expression: 2");
    for (text, expected) in [
        (document(&entry("A", "block: SQ")), "d.yaml:4: `A` needs either an expression, or a block and an event"),
        (document(&entry("A B", "expression: 1")), "d.yaml:4: a counter needs a name"),
        (document(&entry("A", "event: four")), "line 7"),
        (document(&twice), "d.yaml:8: `A` was defined differently for gfx90a at d.yaml:4"),
        ("A:\n  architectures: {}\n".into(), "rocprofiler-sdk"),
    ] {
        assert_error(Definitions::default().with_yaml(&text, "d.yaml"), expected);
    }
    assert_error(Definitions::load(Some(tempfile::tempdir().unwrap().path())), "counter_defs.yaml: No such file");
}
