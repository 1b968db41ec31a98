//! The simulated GPU's matrix instructions, under the compiler's builtins. `scripts/applications` adds rocBLAS.

use rocprof_tests::{Run, Sandbox, hip};

use crate::execution::{models, profiled};

#[test]
fn each_instruction_agrees_with_the_cpu() {
    for (model, checks) in models().iter().zip([34, 41]) {
        assert_eq!(profiled(model, &hip("matrix"), &[]).stdout, format!("{checks} of {checks} checks passed\n"));
    }
}

#[test]
fn instructions_operations_and_cycles_are_counted_by_type() {
    // A kernel, its type, 2 × M × N × K × blocks, and its cycles on each model.
    let kernels = [
        ("f64_16x16x4f64_0_0_0", "F64", 2 * 16 * 16 * 4, [32, 32]),
        ("f32_4x4x1f32_0_0_0", "F32", 2 * 4 * 4 * 16, [8, 8]),
        ("f32_32x32x8f16_0_0_0", "F16", 2 * 32 * 32 * 8, [64, 32]),
        ("f32_16x16x4bf16_1k_0_0_0", "BF16", 2 * 16 * 16 * 4 * 4, [32, 32]),
        ("i32_32x32x4i8_0_0_0", "I8", 2 * 32 * 32 * 4 * 2, [64, 64]),
    ];
    for (index, model) in models().iter().enumerate() {
        for (prefix, total) in
            [("SQ_INSTS_VALU_MFMA_", "SQ_INSTS_MFMA"), ("SQ_INSTS_VALU_MFMA_MOPS_", "SQ_VALU_MFMA_BUSY_CYCLES")]
        {
            let sandbox = Sandbox::new();
            let counters = kernels.map(|kernel| format!("{prefix}{}", kernel.1));
            let flags = format!("--simulate={model} -d out -o run --pmc {total},{}", counters.join(","));
            sandbox.profiler(&flags).arg(hip("matrix")).succeed();
            let results = sandbox.csv("out/pmc_1/results_run.csv");
            for (own, (kernel, _, operations, cycles)) in kernels.into_iter().enumerate() {
                let rows = results.named(kernel);
                let (count, all) = if total == "SQ_INSTS_MFMA" { (1, 1) } else { (operations / 512, cycles[index]) };
                let expected = std::array::from_fn(|other| if other == own { f64::from(count) } else { 0.0 });
                assert_eq!(counters.each_ref().map(|name| rows.row(0).float(name)), expected, "{kernel} on {model}");
                assert_eq!(rows.row(0).float(total), f64::from(all), "{total} of {kernel} on {model}");
            }
        }
    }
}
