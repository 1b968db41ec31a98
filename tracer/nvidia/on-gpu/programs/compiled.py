"""compiled.py triton|jax: runs one compiled kernel seven times, and prints the result."""

import sys

RUNS = 7


def run_triton() -> float:
    import torch
    import triton
    import triton.language as tl

    globals()["tl"] = tl  # Triton looks names up in the module.

    @triton.jit
    def double_in_place(values: "tl.tensor") -> None:
        places = values + tl.program_id(0) * 256 + tl.arange(0, 256)
        tl.store(places, 2 * tl.load(places))

    values = torch.ones(1024, device="cuda")
    for _ in range(RUNS):
        double_in_place[(4,)](values)
    return float(values[0])


def run_jax() -> float:
    import jax

    double = jax.jit(lambda values: 2 * values)
    values = jax.numpy.ones(1024)
    for _ in range(RUNS):
        values = double(values)
    return float(values[0])


if __name__ == "__main__":
    print({"triton": run_triton, "jax": run_jax}[sys.argv[1]]())
