//! rocBLAS's matrix products, and its own benchmark.

use std::path::PathBuf;

use rocprof_tests::{Sandbox, Table};

use crate::harness::{MODELS, passes, profiled, program};

fn gemm() -> PathBuf {
    program("gemm").link(["-lrocblas", "-lamdhip64"]).build()
}

#[test]
fn multiplies_every_type_and_ragged_sizes() {
    let shapes = ["NN 256 256 256", "NT 130 70 100", "TN 255 257 129", "TT 33 17 1001"];
    let cases = ["f64", "f32", "f16", "bf16", "i8"].map(|kind| shapes.map(|shape| format!("{kind} {shape}")).join(" "));
    for model in MODELS {
        let rows = passes(model, "", |command| command.arg(gemm()).args(cases.join(" ").split(' ')));
        assert!(rows.named("Cijk_").len() >= 20);
    }
}

#[test]
fn makes_two_operations_for_each_term() {
    let kinds = ["f64", "f32", "f16", "bf16", "i8"];
    let counters = kinds.map(|kind| format!("SQ_INSTS_VALU_MFMA_MOPS_{}", kind.to_uppercase()));
    let cases = kinds.into_iter().flat_map(|kind| [kind, "TN", "512", "256", "256"]);
    for model in MODELS {
        let rows =
            passes(model, &format!("--pmc {}", counters.join(",")), |command| command.arg(gemm()).args(cases.clone()));
        let operations = counters.each_ref().map(|name| 512.0 * rows.rows().map(|row| row.float(name)).sum::<f64>());
        assert_eq!(operations, [2.0 * 512.0 * 256.0 * 256.0; 5], "{model}");
    }
}

#[test]
fn pads_a_ragged_product_to_no_more_than_whole_tiles() {
    let (counter, sizes) = ("SQ_INSTS_VALU_MFMA_MOPS_F64", [130_u64, 70, 100]);
    for model in MODELS {
        let rows = passes(model, &format!("--pmc {counter}"), |command| {
            command.arg(gemm()).args(["f64", "NN"]).args(sizes.map(|size| size.to_string()))
        });
        let product = rows.named("_MT");
        // The name holds the tile, as in `_MT32x16x16_`.
        let tile = product.row(0).kernel().split('_').find_map(|part| part.strip_prefix("MT")).unwrap().split('x');
        let padded = sizes.iter().zip(tile).map(|(size, tile)| size.next_multiple_of(tile.parse().unwrap()));
        let terms = sizes.iter().product::<u64>()..=padded.product();
        assert!(terms.contains(&(512 * product.row(0).float(counter) as u64 / 2)), "{terms:?}: {:?}", product.row(0));
    }
}

#[test]
fn its_benchmark_finds_its_gpu_and_a_small_error() {
    let arguments = "-f gemm -r f32_r -m 256 -n 256 -k 256 --verify 1 --iters 1 --cold_iters 0".split(' ');
    let bench = "/usr/libexec/rocm/librocblas5-bench/rocblas-bench";
    let (run, _) = profiled(&Sandbox::new(), "", |command| command.arg(bench).args(arguments));
    let report = &run.stdout[run.stdout.find("transA,").expect("a report")..];
    let error: f64 =
        Table::parse(&format!("{}\n", report.trim()), b',').row(0).text("norm_error_1").trim().parse().unwrap();
    assert!(error < 1e-5, "{run}");
}
