//! OpenMP's target regions.

use crate::harness::{passes, program};

#[test]
fn offloads_a_stencil_and_a_reduction() {
    let flags = ["-fopenmp", "-foffload=amdgcn-amdhsa", "-foffload-options=-march=gfx90a"];
    let rows = passes("mi210", "", |command| command.arg(program("openmp").compile(flags).link(flags).build()));
    assert_eq!(rows.named("main").len(), 6);
}
