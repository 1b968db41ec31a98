//! JAX, whose compiler makes kernels of its own and launches them as graphs.

use crate::harness::{MODELS, passes, python};

#[test]
fn trains_as_it_does_on_the_cpu() {
    for model in MODELS {
        // XLA would time each of rocBLAS's kernels for each product, which takes the interpreter minutes.
        let rows = passes(model, "", |command| {
            python(command.env("XLA_FLAGS", "--xla_gpu_autotune_level=0"), "jax", "jax_training")
        });
        // A step has two products forwards, and three backwards.
        assert_eq!([rows.named("Cijk_").len(), rows.named("tanh").len()], [3 * 5, 3], "{model}");
    }
}
