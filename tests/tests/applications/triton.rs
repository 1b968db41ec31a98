//! Kernels that Triton compiles.

use crate::harness::{MODELS, installed, passes, python};

#[test]
fn multiplies_and_attends() {
    for model in MODELS {
        let rows = passes(model, "", |command| {
            command.env("TRITON_LIBHIP_PATH", "/usr/lib/x86_64-linux-gnu/libamdhip64.so");
            python(command.env("TRITON_CACHE_DIR", installed("triton-cache")), "triton", "triton_kernels")
        });
        assert_eq!([rows.named("matmul").len(), rows.named("attention").len()], [1, 1]);
    }
}
