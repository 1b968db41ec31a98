//! rocPRIM's algorithms give the CPU's results, with and without the profiler.

use rocprof_tests::{Run, Sandbox, hip};

use crate::execution::{models, profiled};

const ALL_RIGHT: &str = "\
reduce: right
scan: right
radix sort: right
binary search: right
radix sort in a graph: right
radix sort in a graph: right
";

#[test]
#[ignore = "needs ROCm 7.2"]
fn algorithms_give_the_cpus_results() {
    let program = hip("rocprim");
    for model in models() {
        assert_eq!(Sandbox::new().unprofiled(&program).env("ROCPROF_SIM_MODEL", model).succeed().stdout, ALL_RIGHT);
        assert_eq!(profiled(model, &program, &[]).stdout, ALL_RIGHT);
    }
}
