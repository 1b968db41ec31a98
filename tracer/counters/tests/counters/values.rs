//! Built-in metrics against values worked out by arithmetic.

use rocprof_counters::{Event, Meaning};

use crate::{built_in, gpu, pass, raw_values};

/// A counter's value, given the XCC and the instance. In a block that each shader engine has, the last engine reads it.
type Reading<'a> = (&'a str, &'a dyn Fn(u64, u64) -> u64);

/// Counters that are not listed read 0, and so do the other engines.
fn value(architecture: &str, metric: &str, readings: &[Reading]) -> f64 {
    let (pass, catalog, gpu) = (pass(metric, architecture).unwrap(), built_in(architecture), gpu(architecture));
    let key = |name: &str| match &catalog.iter().find(|(known, _)| *known == name).unwrap().1.meaning {
        Meaning::Hardware { block, event } => (gpu.blocks[block].id, *event, u64::from(gpu.engines_of(block) - 1)),
        Meaning::Derived { .. } => panic!("{name} is not a hardware counter"),
    };
    let raw = raw_values(&pass, &gpu, |event, [xcc, instance, engine]| {
        let reading = readings.iter().find(|(name, _)| key(name) == (event.block, event.id, engine));
        reading.map_or(0, |(_, read)| read(xcc, instance))
    });
    pass.layout.evaluate(&raw, None, 0)[0]
}

/// XCC 0 is active for 1,000 cycles, and each later one for 100 fewer.
const CLOCK: Reading = ("GRBM_GUI_ACTIVE", &|xcc, _| 1000 - 100 * xcc);

#[test]
fn a_unit_that_is_always_busy_reads_100_percent() {
    for (architecture, write_stall) in [("gfx90a", "TCC_EA_WRREQ_STALL"), ("gfx942", "TCC_EA0_WRREQ_STALL")] {
        let channel = |xcc, instance| if (xcc, instance) == (0, 5) { 1000 } else { 10 * instance + xcc };
        let cases: [(&str, Reading); 3] = [
            ("MemUnitBusy", ("TA_TA_BUSY", &channel)),
            ("MemUnitStalled", ("TCP_TCP_TA_DATA_STALL_CYCLES", &channel)),
            ("WriteUnitStalled", (write_stall, &channel)),
        ];
        for (metric, reading) in cases {
            assert_eq!(value(architecture, metric, &[CLOCK, reading]), 100.0, "{architecture} {metric}");
        }
    }
}

#[test]
fn time_is_that_of_the_xcc_that_ran_longest() {
    let readings: [Reading; 6] = [
        CLOCK,
        ("GRBM_COUNT", &|_, _| 2000),
        ("SQ_WAVES", &|_, _| 10),
        ("SQ_INSTS_VALU_ADD_F64", &|_, _| 650),
        // These count in units of 4 cycles. Each wave waits throughout, and an XCC's 152 SIMDs compute for 250 cycles.
        ("SQ_WAIT_INST_LDS", &|_, _| 10 * 250),
        ("SQ_ACTIVE_INST_VALU", &|_, _| 152 * 250 / 4),
    ];
    for (metric, expected) in [
        ("ALUStalledByLDS", 100.0),
        ("AggSysCycles", 304_000.0),
        ("GPUBusy", 50.0),
        ("VALUBusy", 25.0),
        ("ACTIVE_CYCLES", 1000.0),
        ("GRBM_GUI_ACTIVE", 5200.0),
        // AMD defines this one over the cycles of all XCCs together.
        ("FP64_ACTIVE", 64.0),
    ] {
        assert_eq!(value("gfx942", metric, &readings), expected, "{metric}");
    }
}

/// This catches a sum over XCCs or engines where a time is meant, in any metric that is added later too.
#[test]
fn a_ratio_is_the_same_on_eight_equal_xccs_as_on_one() {
    for architecture in ["gfx942", "gfx950"] {
        for (name, definition) in built_in(architecture).iter() {
            let Meaning::Derived { formula, .. } = &definition.meaning else { continue };
            if !formula.contains("reduce(") {
                continue;
            }
            let pass = pass(name, architecture).unwrap();
            let read = |event: Event, [_, instance, engine]: [u64; 3]| 100 + u64::from(event.id) + instance + engine;
            let (raw, layout) = (raw_values(&pass, &gpu(architecture), read), &pass.layout);
            let growth = layout.evaluate(&raw, None, 0)[0] / layout.evaluate(&raw, Some(0), 0)[0];
            // These two are totals for the GPU, so they grow with it.
            let expected = if matches!(name, "AggSysCycles" | "BANDWIDTH_EA") { 8.0 } else { 1.0 };
            assert!((growth - expected).abs() < 1e-9, "{architecture} {name}: {growth}");
        }
    }
}

#[test]
fn means_and_extremes_are_those_of_one_unit() {
    let readings: [Reading; 3] = [
        ("TA_TA_BUSY", &|xcc, instance| 100 + 16 * xcc + instance),
        ("TCC_BUSY", &|xcc, instance| 16 * xcc + instance),
        ("TCA_CYCLE", &|_, _| 1),
    ];
    for (metric, expected) in [
        ("TA_BUSY_min", 0.0),
        ("TA_BUSY_avr", 163.5 / 4.0),
        ("TA_BUSY_max", 227.0),
        ("TCC_BUSY_avr", 63.5),
        ("TCC_BUSY_sum", 8128.0),
        ("TCA_CYCLE_sum", 256.0),
    ] {
        assert_eq!(value("gfx942", metric, &readings), expected, "{metric}");
    }
}

#[test]
fn each_read_counts_with_its_own_size() {
    // Each of 128 channels makes 2 reads of 128 bytes, 4 of 64 and 8 of 32, and 3 writes of 64.
    let readings: [Reading; 6] = [
        CLOCK,
        ("TCC_EA0_RDREQ", &|_, _| 14),
        ("TCC_BUBBLE", &|_, _| 2),
        ("TCC_EA0_WRREQ", &|_, _| 3),
        ("TCC_EA0_WRREQ_64B", &|_, _| 3),
        ("TCC_EA0_RDREQ_32B", &|_, _| 8),
    ];
    assert_eq!(value("gfx942", "FETCH_SIZE", &readings), 128.0 * 768.0 / 1024.0);
    // No register is left for the reads of 32 bytes, so they count as 64.
    assert_eq!(value("gfx942", "BANDWIDTH_EA", &readings), 128.0 * (256.0 + 768.0 + 192.0) / 1000.0);
}

#[test]
fn the_hit_rate_covers_every_channel() {
    let readings: [Reading; 2] =
        [("TCC_HIT", &|_, channel| u64::from(channel < 8)), ("TCC_MISS", &|_, channel| u64::from(channel >= 8))];
    assert_eq!(value("gfx90a", "L2CacheHit", &readings), 25.0);
}

#[test]
fn occupancy_of_active_units_leaves_out_the_idle_ones() {
    // In each XCC, 13 CUs hold 20 waves each for 1,000 cycles.
    let readings: [Reading; 2] =
        [("SQ_ACCUM_PREV_HIRES", &|_, _| 13 * 20 * 1000), ("SQ_BUSY_CU_CYCLES", &|_, _| 13 * 1000)];
    for architecture in ["gfx90a", "gfx942"] {
        assert_eq!(value(architecture, "MeanOccupancyPerActiveCU", &readings), 20.0);
    }
}
