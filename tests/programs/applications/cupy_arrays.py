"""CuPy compiles and runs elementwise kernels, a reduction, a scan and a matrix product, and NumPy checks them."""

from typing import Any

import cupy
import numpy as np


def compute(xp: Any, values: Any) -> list[Any]:
    x = xp.asarray(values)
    y = xp.exp(x) * x
    return [y, y.sum(axis=1), xp.cumsum(x.ravel()), x @ y.T]


values = np.random.default_rng(1).uniform(0.5, 1.5, (96, 200))
for on_gpu, on_cpu in zip(compute(cupy, values), compute(np, values), strict=True):
    np.testing.assert_allclose(on_gpu.get(), on_cpu, rtol=1e-12)
print("ok")
