use proptest::prelude::*;
use rocprof_counters::{Error, MAX_NAMES_PER_LINE, Meaning, Pass, Split, split};

use crate::{assert_error, built_in, from_file, gpu, pass, seeded, words};

fn split_on_mi210(line: &str) -> Result<Split, Error> {
    split(&words(line), &[(&built_in("gfx90a"), &gpu("gfx90a"))])
}

fn event_ids(line: &str) -> Vec<u32> {
    pass(line, "gfx90a").unwrap().events.iter().map(|event| event.id).collect()
}

#[test]
fn a_line_that_fits_is_left_alone() {
    let line = "L2CacheHit SQ_INSTS_VALU FETCH_SIZE TCC_HIT[0] KERNEL_DURATION";
    let split = split_on_mi210(line).unwrap();
    assert_eq!(split.passes, [words(line)]);
    assert!(split.overfull.is_empty());
}

#[test]
fn an_overfull_line_is_split_or_refused() {
    let line = "FETCH_SIZE WRITE_SIZE L2CacheHit SQ_WAVES";
    assert_error(pass(line, "gfx90a"), "6 TCC counters at once, but block TCC of gfx90a holds 4");
    let split = split_on_mi210(line).unwrap();
    assert_eq!(split.passes, [words("FETCH_SIZE WRITE_SIZE SQ_WAVES"), words("L2CacheHit")]);
    assert_eq!(split.columns, words("SQ_WAVES FETCH_SIZE L2CacheHit WRITE_SIZE"));
    assert_eq!(split.overfull, [("TCC".to_owned(), 4)].into());
}

#[test]
fn a_metric_too_large_for_one_run_is_refused() {
    let catalog = from_file("<global><metric name=M expr=GRBM_COUNT+GRBM_GUI_ACTIVE+GRBM_CP_BUSY/></global>", "gfx90a");
    let result = split(&["M"], &[(&catalog.unwrap(), &gpu("gfx90a"))]);
    assert_error(result, "`M` needs 3 GRBM counters at once, but block GRBM of gfx90a holds 2");
    assert_error(split_on_mi210(&"SQ_WAVES ".repeat(MAX_NAMES_PER_LINE + 1)), "limit of 2048");
}

#[test]
fn an_accumulator_takes_the_register_after_its_counter() {
    const WAVES: u32 = 4;
    const LEVEL_WAVES: u32 = 5;
    const ACCUMULATOR: u32 = 185;
    assert_eq!(
        event_ids("SQ_LEVEL_WAVES SQ_WAVES SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES"),
        [LEVEL_WAVES, ACCUMULATOR, WAVES]
    );
    assert_eq!(event_ids("VmemLatency LdsLatency").iter().filter(|&&id| id == ACCUMULATOR).count(), 2);
    let layout = pass("SQ_LEVEL_WAVES SQ_WAVES SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES", "gfx90a").unwrap().layout;
    assert_eq!(layout.evaluate(&[1, 2, 3], None, 0), [1.0, 3.0, 2.0]);
    assert_error(
        pass("SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES SQ_IFETCH_LEVEL SQ_ACCUM_PREV_HIRES", "gfx90a"),
        "two columns",
    );

    let seven = "SQ_WAVES SQ_INSTS SQ_INSTS_VALU SQ_INSTS_SALU SQ_INSTS_SMEM SQ_INSTS_LDS SQ_INSTS_FLAT";
    let split = split_on_mi210(&format!("{seven} SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES")).unwrap();
    assert_eq!(split.passes.len(), 2);
    assert!(split.passes.iter().any(|pass| pass.join(" ").contains("SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES")));
}

#[test]
fn passes_fit_every_gpu() {
    let (catalog, roomy, mut tight) = (built_in("gfx90a"), gpu("gfx90a"), gpu("gfx90a"));
    tight.blocks.get_mut("GRBM").unwrap().registers = 1;
    let split = split(&["GRBM_COUNT", "GRBM_GUI_ACTIVE"], &[(&catalog, &roomy), (&catalog, &tight)]).unwrap();
    assert_eq!(split.passes.len(), 2);
}

#[test]
fn every_hardware_counter_at_once_takes_as_many_passes_as_its_fullest_block() {
    let (catalog, gpu) = (built_in("gfx942"), gpu("gfx942"));
    let hardware = catalog.iter().filter_map(|(name, definition)| match &definition.meaning {
        Meaning::Hardware { block, event } if !name.contains("ACCUM") => Some((name, block.as_str(), *event)),
        _ => None,
    });
    let hardware: Vec<_> = hardware.collect();
    let passes_for = |wanted: &str, registers: u32| {
        let events = hardware.iter().filter(|(_, block, _)| *block == wanted).map(|(_, _, event)| event);
        events.collect::<std::collections::HashSet<_>>().len().div_ceil(registers as usize)
    };
    let fewest = gpu.blocks.iter().map(|(name, block)| passes_for(name, block.registers)).max().unwrap();
    let names: Vec<&str> = hardware.iter().map(|(name, ..)| *name).collect();
    assert_eq!(split(&names, &[(&catalog, &gpu)]).unwrap().passes.len(), fewest);
}

/// By trying every assignment of sets to passes of four registers.
fn fewest_passes(sets: &[u16], passes: &mut Vec<u16>) -> usize {
    let Some((&set, rest)) = sets.split_first() else { return passes.len() };
    passes.push(set);
    let mut fewest = fewest_passes(rest, passes);
    passes.pop();
    for index in 0..passes.len() {
        let before = passes[index];
        if (before | set).count_ones() <= 4 {
            passes[index] |= set;
            fewest = fewest.min(fewest_passes(rest, passes));
            passes[index] = before;
        }
    }
    fewest
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn splits_are_complete_and_fewest(metrics in prop::collection::vec(prop::collection::vec(0..10u16, 1..4), 1..9)) {
        let counters: String = (0..10).map(|n| format!("<metric name=C{n} block=TCC event={n}/>")).collect();
        let formula = |inputs: &[u16]| inputs.iter().map(|n| format!("C{n}[0]")).collect::<Vec<_>>().join("+");
        let derived: String = metrics.iter().enumerate().map(|(n, m)| format!("<metric name=M{n} expr={}/>", formula(m))).collect();
        let (catalog, gpu) = (from_file(format!("<global>{counters}{derived}</global>"), "gfx90a").unwrap(), gpu("gfx90a"));
        let names: Vec<String> = (0..metrics.len()).map(|n| format!("M{n}")).collect();

        let passes = split(&names, &[(&catalog, &gpu)]).unwrap().passes;
        let sets: Vec<u16> = metrics.iter().map(|inputs| inputs.iter().fold(0, |set, n| set | 1 << n)).collect();
        prop_assert_eq!(passes.len(), fewest_passes(&sets, &mut Vec::new()));
        prop_assert!(passes.iter().all(|pass| Pass::new(pass, &catalog, &gpu).is_ok()));
        let mut placed = passes.concat();
        placed.sort();
        prop_assert_eq!(placed, names);
    }
}

#[test]
fn samples_are_kept_apart_by_xcc_and_register_and_summed_over_the_parts_of_an_engine() {
    let mut gpu = gpu("gfx90a");
    (gpu.shape.xccs, gpu.shape.shader_engines) = (2, 4);
    let file = "<global><metric name=A expr=accumulate(SQ_WAVES,HIGH_RES) />
        <metric name=B expr=reduce(accumulate(SQ_INSTS,HIGH_RES),max) /></global>";
    let pass = Pass::new(&["A", "B", "GRBM_COUNT", "CPC:0"], &from_file(file, "gfx90a").unwrap(), &gpu).unwrap();
    let [_, twice, _, _, outside, _absent] = pass.events[..] else { panic!("{:?}", pass.events) };
    // Each of two engines has two parts.
    let xcc = |scale: u64| [1, 2, 3, 4, 5, 6, 7, 8].map(|count| (twice, count * scale));
    let raw = pass.raw_values(&[&[(outside, 9)][..], &xcc(1), &xcc(100)].concat());
    assert_eq!(format!("{:?}", pass.layout.evaluate(&raw, None, 0)), "[9.0, NaN, 1010.0, 1500.0]");
}
