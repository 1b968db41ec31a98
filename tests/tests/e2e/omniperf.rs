//! What Omniperf relies on: its command lines and input files, our file names and columns.

use std::process::Command;

use rocprof_tests::{Run, Sandbox, Table, hip};

use crate::counters::{FIXED_COLUMNS, by_hand};

/// One pass of the kinds that Omniperf writes: full blocks, sums, single channels and an accumulator.
fn counters(channels: u32) -> Vec<String> {
    let blocks = "SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES SQ_WAVES SQ_INSTS_VALU SQ_CYCLES SQ_BUSY_CYCLES SQ_WAVE_CYCLES \
        SQC_DCACHE_REQ TA_TA_BUSY_sum TA_BUFFER_WAVEFRONTS_sum TD_TD_BUSY_sum TD_TC_STALL_sum TCP_GATE_EN1_sum \
        TCP_GATE_EN2_sum TCP_TOTAL_READ_sum TCP_TOTAL_WRITE_sum TCC_REQ_sum TCC_READ_sum CPC_CPC_STAT_BUSY \
        CPC_CPC_STAT_IDLE CPF_CPF_STAT_BUSY CPF_CPF_STAT_STALL SPI_CSN_WAVE SPI_CSN_BUSY GRBM_COUNT GRBM_GUI_ACTIVE";
    let channels = (0..channels).flat_map(|channel| [format!("TCC_HIT[{channel}]"), format!("TCC_MISS[{channel}]")]);
    blocks.split(' ').map(str::to_owned).chain(channels).collect()
}

struct Workload {
    sandbox: Sandbox,
    link: String,
    model: &'static str,
}

impl Workload {
    fn new(model: &'static str) -> Self {
        let sandbox = Sandbox::new();
        let link = sandbox.cli().args(["link-rocprofv2", "bin"]).succeed().stdout.trim_end().to_owned();
        assert!(link.ends_with("rocprofv2"), "{link}");
        Self { sandbox, link, model }
    }

    fn rocprofv2(&self) -> Command {
        let mut command = self.sandbox.command(&self.link);
        command.env("ROCPROF_RS_SIMULATE", self.model);
        command
    }

    /// As Omniperf 6.3 and later run a pass.
    fn pass(&self, counters: &[String], range: &str, kernel: &str, variables: &[(&str, &str)]) -> Table {
        self.sandbox
            .write("pass.txt", format!("pmc: {}\n\ngpu:\nrange:{range}\nkernel:{kernel}\n", counters.join(" ")));
        let mut command = self.rocprofv2();
        command.args(["-i", "pass.txt", "-d", "out"]).arg(hip("counted")).args(["each", "8"]);
        command.envs(variables.iter().copied()).succeed();
        let files = self.sandbox.list("out/pmc_1");
        let table = self.sandbox.csv(&format!("out/pmc_1/{}", files[1]));
        assert_eq!(files, ["pmc.txt".to_owned(), format!("results_{}.csv", table.row(0).text("PID"))]);
        std::fs::remove_dir_all(self.sandbox.path("out")).unwrap();

        assert!(table.header.join(",").starts_with(FIXED_COLUMNS));
        assert!(table.rows().all(|row| table.header.iter().chain(counters).all(|column| !row.text(column).is_empty())));
        table
    }
}

#[test]
fn counter_and_timestamp_passes_have_the_same_rows_with_and_without_filters() {
    let workload = Workload::new("mi210");
    for (range, kernel, ids) in [
        ("", "", vec![0, 1, 2, 3, 4, 5, 6, 7]),
        ("", " valu<100>,valu<31>", vec![0, 2, 4, 6]),
        (" 0:2 5", "", vec![0, 1, 5]),
        (" 2:8", " \"void,valu<7>()\"", vec![5]),
    ] {
        let (counted, timestamps) =
            (workload.pass(&counters(32), range, kernel, &[]), workload.pass(&[], range, kernel, &[]));
        assert_eq!((counted.numbers("Dispatch_ID"), timestamps.numbers("Dispatch_ID")), (ids.clone(), ids));
        assert_eq!(timestamps.header.join(","), FIXED_COLUMNS);
        for row in counted.rows() {
            let (waves, instructions) = by_hand(row.kernel());
            assert_eq!([row.float("SPI_CSN_WAVE"), row.float("SQ_INSTS_VALU")], [waves, waves * instructions]);
        }
    }
}

#[test]
fn versions_up_to_6_2_name_the_file_and_pass_the_program_as_one_word() {
    let workload = Workload::new("mi210");
    workload.sandbox.write("pmc_perf_0.txt", "pmc:  SQ_WAVES SQ_INSTS_VALU\n\ngpu:\nrange:\nkernel:\n");
    let mut command = workload.rocprofv2();
    command.args(["-i", "pmc_perf_0.txt", "-d", "out", "-o", "pmc_perf_0"]);
    command.arg(format!("{} each 2", hip("counted").display())).succeed();
    assert_eq!(workload.sandbox.csv("out/pmc_1/results_pmc_perf_0.csv").texts("SQ_WAVES"), ["32.000000", "6.000000"]);
}

#[test]
fn the_list_of_counters_exits_with_1_and_has_each_name_in_its_third_field() {
    let run = Workload::new("mi210").rocprofv2().arg("--list-counters").run();
    assert_eq!(run.status.code(), Some(1), "{run}");
    let lines = run.stdout.lines().chain(run.stderr.lines()).filter(|line| line.contains("gfx"));
    let listed: Vec<&str> = lines.map(|line| line.split(':').nth(2).unwrap().trim()).collect();
    for name in counters(1) {
        assert!(listed.contains(&name.trim_end_matches("[0]")), "{name}");
    }
    let hardware = "\n  gfx90a:0 : TCC_HIT : L2 cache hits\n[0-31] : L2 cache hits\n      \
        block TCC can only handle 4 counters at a time\n";
    assert!(run.stdout.contains(hardware) && run.stdout.contains("\n      TCC_HIT_sum = sum(TCC_HIT,32)\n"));
}

#[test]
#[ignore = "needs ROCm 7.2"]
fn an_mi300x_gives_eight_adjacent_rows_per_dispatch_even_without_counters() {
    let (workload, mode) = (Workload::new("mi300x"), [("ROCPROFILER_INDIVIDUAL_XCC_MODE", "1")]);
    let (counted, timestamps) =
        (workload.pass(&counters(16), " 0:2", "", &mode), workload.pass(&[], " 0:2", "", &mode));
    let ids = [[0; 8], [1; 8]].concat();
    assert_eq!((counted.numbers("Dispatch_ID"), timestamps.numbers("Dispatch_ID")), (ids.clone(), ids));
    assert_eq!(timestamps.header.join(","), FIXED_COLUMNS);
    assert_eq!(counted.numbers("XCC_Index"), [0, 1, 2, 3, 4, 5, 6, 7].repeat(2));
    // Workgroups go round the XCCs: eight of four waves, and then three of two.
    let waves: Vec<f64> = counted.rows().map(|row| row.float("SQ_WAVES")).collect();
    assert_eq!(waves, [4.0, 4.0, 4.0, 4.0, 4.0, 4.0, 4.0, 4.0, 2.0, 2.0, 2.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
    assert_eq!(workload.pass(&counters(16), " 0:2", "", &[]).texts("SQ_WAVES"), ["32.000000", "6.000000"]);
}
