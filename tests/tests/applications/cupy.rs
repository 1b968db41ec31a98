//! CuPy's arrays.

use crate::harness::{installed, passes, python};

#[test]
fn agrees_with_numpy() {
    let rows = passes("mi210", "", |command| {
        python(command.env("ROCM_HOME", "/usr").env("CUPY_CACHE_DIR", installed("cupy-cache")), "cupy", "cupy_arrays")
    });
    assert!(!rows.named("cupy_exp").is_empty() && !rows.named("Cijk_").is_empty());
}
