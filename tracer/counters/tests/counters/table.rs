use rocprof_counters::{Definitions, Event, Pass};

use crate::{assert_error, built_in, gpu, pass};

#[test]
fn every_built_in_name_resolves_and_is_described() {
    for architecture in ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1101", "gfx1201"] {
        let (catalog, mut gpu) = (built_in(architecture), gpu(architecture));
        gpu.blocks.values_mut().for_each(|block| block.registers = 100);
        assert!(catalog.iter().count() > 50, "{architecture}");
        for (name, definition) in catalog.iter() {
            let result = Pass::new(&["SQ_WAVES", name], &catalog, &gpu);
            assert!(result.is_ok(), "{architecture} {name}: {result:?}");
            let text = definition.description.as_deref().unwrap_or_default();
            assert!(text.len() > 10 && !text.contains('*'), "{architecture} {name} is described as `{text}`");
        }
    }
}

#[test]
fn a_column_says_what_it_holds() {
    let layout = pass("SQ_INSTS_VALU_MUL_F32 TCC_EA0_RDREQ_32B_sum", "gfx942").unwrap().layout;
    let texts: Vec<_> = layout.columns().iter().map(|it| [&it.description, &it.block, &it.formula]).collect();
    let reads = "Reads of 32 bytes from the L2 cache to memory (sum over instances)";
    assert_eq!(
        texts,
        [["Vector instructions that multiply F32 numbers", "SQ", ""], [reads, "", "sum(TCC_EA0_RDREQ_32B,16)"]]
    );
}

#[test]
fn event_numbers_differ_by_family() {
    for (architecture, id) in [("gfx90a", 26), ("gfx941", 26), ("gfx1036", 64), ("gfx1151", 62), ("gfx1200", 50)] {
        assert_eq!(pass("SQ_INSTS_VALU", architecture).unwrap().events, [Event { block: 6, instance: 0, id }]);
    }
}

#[test]
fn names_that_only_omniperf_defines_are_known() {
    let ids =
        |line, architecture| pass(line, architecture).unwrap().events.iter().map(|event| event.id).collect::<Vec<_>>();
    assert_eq!(ids("SQC_DCACHE_INFLIGHT_LEVEL SQ_VMEM_TA_CMD_FIFO_FULL", "gfx942"), [337, 139]);
    assert_eq!(ids("TCC_EA0_WRREQ_sum TCC_EA_WRREQ_sum", "gfx90a"), [26; 32]);
}

#[test]
fn columns_are_in_rocprofv2_order() {
    let columns = |line| pass(line, "gfx90a").unwrap().layout.column_names().collect::<Vec<_>>().join(",");
    // The first two are headers that rocprofv2 wrote.
    assert_eq!(
        columns("SQ_WAVES GRBM_COUNT TCC_HIT_sum TCC_HIT[0] Wavefronts"),
        "SQ_WAVES,GRBM_COUNT,TCC_HIT[0],TCC_HIT_sum,Wavefronts"
    );
    assert_eq!(columns("L2CacheHit SQ_INSTS_VALU FETCH_SIZE"), "SQ_INSTS_VALU,FETCH_SIZE,L2CacheHit");
    assert_eq!(
        columns("Wavefronts KERNEL_DURATION GRBM_COUNT SQ_WAVES GRBM_COUNT"),
        "SQ_WAVES,GRBM_COUNT,KERNEL_DURATION,Wavefronts"
    );
}

#[test]
fn bad_names_say_what_is_wrong() {
    for (line, expected) in [
        ("SQ_WAVE", "unknown counter `SQ_WAVE` on gfx942; did you mean SQ_WAVES"),
        ("fetch_size", "did you mean FETCH_SIZE"),
        ("TCC_EA_RDREQ_sum", "did you mean TCC_EA0_RDREQ_sum"),
        ("zzzzzzzzzzzz", "--list-counters"),
        ("TCC_HIT[16]", "`TCC_HIT[16]` does not exist: block TCC of gfx942 has instances 0 to 15"),
        ("TCC_HIT[x]", "not a counter name"),
        ("FETCH_SIZE[0]", "derived metric"),
        ("GRBM_COUNT SQ_ACCUM_PREV_HIRES", "there is none"),
        ("XYZ:4", "needs block XYZ"),
    ] {
        assert_error(pass(line, "gfx942"), expected);
    }
    assert_error(Definitions::default().catalog("gfx803"), "no counter definitions for gfx803");
}

#[test]
fn names_can_be_checked_without_a_gpu() {
    let catalog = Definitions::default().catalog_of_any_gpu();
    for name in ["GL2C_HIT[3]", "TCC_HIT_sum", "KERNEL_DURATION", "SQ:4"] {
        catalog.check_name(name).unwrap();
    }
    assert_error(catalog.check_name("SQ_WAVS"), "did you mean SQ_WAVES");
}

#[test]
fn raw_events_and_device_suffixes() {
    let pass = pass("TCC[3]:17 SQ_WAVES:device=1 GRBM_COUNT:device=1 GRBM_COUNT:device=0", "gfx90a").unwrap();
    assert_eq!(pass.events, [Event { block: 12, instance: 3, id: 17 }, Event { block: 3, instance: 0, id: 0 }]);
    assert_eq!(pass.layout.column_names().collect::<Vec<_>>(), ["TCC[3]:17", "GRBM_COUNT", "SQ_WAVES"]);
    assert_eq!(format!("{:?}", pass.layout.evaluate(&[5, 6], None, 0)), "[5.0, 6.0, NaN]");
}
