"""Triton compiles and runs a matrix product and causal attention, and NumPy checks them. PyTorch is not needed."""

import ctypes
import os
from typing import Any

import numpy as np
import triton
import triton.language as tl
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

hip = ctypes.CDLL(os.environ["TRITON_LIBHIP_PATH"])


class Driver(HIPDriver):
    """Triton's own driver asks PyTorch for the current GPU and stream."""

    def __init__(self) -> None:
        self.utils, self.launcher_cls = HIPUtils(), HIPLauncher
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda device: 0


class Array:
    """What Triton needs of a tensor, in host memory that the GPU can reach."""

    def __init__(self, values: Any) -> None:
        self.memory = ctypes.c_void_p()
        assert hip.hipHostMalloc(ctypes.byref(self.memory), ctypes.c_size_t(values.nbytes), 0) == 0
        self.dtype = values.dtype
        raw = (ctypes.c_char * values.nbytes).from_address(self.data_ptr())
        self.values = np.frombuffer(raw, values.dtype).reshape(values.shape)
        self.values[:] = values

    def data_ptr(self) -> int:
        return self.memory.value or 0


@triton.jit
def matmul(a: tl.tensor, b: tl.tensor, c: tl.tensor, SIZE: tl.constexpr, TILE: tl.constexpr) -> None:
    steps = tl.arange(0, TILE)
    rows, columns = tl.program_id(0) * TILE + steps, tl.program_id(1) * TILE + steps
    total = tl.zeros((TILE, TILE), tl.float32)
    for first in range(0, SIZE, TILE):
        left = tl.load(a + rows[:, None] * SIZE + (first + steps)[None, :])
        right = tl.load(b + (first + steps)[:, None] * SIZE + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * SIZE + columns[None, :], total)


@triton.jit
def attention(q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, WIDTH: tl.constexpr, TILE: tl.constexpr) -> None:
    rows, features = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.arange(0, WIDTH)
    queries = tl.load(q + rows[:, None] * WIDTH + features[None, :])
    peak, mass = tl.full((TILE,), -1e30, tl.float32), tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, WIDTH), tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        seen = first + tl.arange(0, TILE)
        scores = tl.dot(queries, tl.load(k + seen[None, :] * WIDTH + features[:, None])) / WIDTH**0.5
        scores = tl.where(seen[None, :] <= rows[:, None], scores, -1e30)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        values = tl.load(v + seen[:, None] * WIDTH + features[None, :])
        total = tl.dot(weights.to(tl.float16), values, total * decay[:, None])
        peak, mass = new_peak, mass * decay + tl.sum(weights, 1)
    tl.store(out + rows[:, None] * WIDTH + features[None, :], total / mass[:, None])


def main() -> None:
    triton.runtime.driver.set_active(Driver())
    random = np.random.default_rng(1)
    a, b = (Array(random.integers(-7, 8, (256, 256)).astype(np.float16)) for _ in range(2))
    q, k, v = (Array(random.normal(size=(256, 64)).astype(np.float16)) for _ in range(3))
    product, attended = Array(np.zeros((256, 256), np.float32)), Array(np.zeros((256, 64), np.float32))
    matmul[(4, 4)](a, b, product, 256, 64)
    attention[(4,)](q, k, v, attended, 64, 64)
    assert hip.hipDeviceSynchronize() == 0

    np.testing.assert_array_equal(product.values, a.values.astype(float) @ b.values)
    weights = np.tril(np.exp(q.values.astype(float) @ k.values.T / 8))
    np.testing.assert_allclose(attended.values, weights @ v.values / weights.sum(1, keepdims=True), atol=2e-3)
    print("ok")


main()
