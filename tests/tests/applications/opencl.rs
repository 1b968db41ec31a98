//! AMD's OpenCL runtime.

use crate::harness::{MODELS, passes, program};

#[test]
fn builds_and_runs_a_kernel() {
    for model in MODELS {
        let rows = passes(model, "", |command| command.arg(program("opencl").link(["-lOpenCL"]).build()));
        assert_eq!(rows.named("multiply").len(), 1);
    }
}
