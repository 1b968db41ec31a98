"""Training steps of a small Llama-like model, in turns as in decode.py.

`train_steps.py ASK ANSWER` reads a batch size from each line of the first pipe, and writes the mean microseconds of 20
steps to the second.
"""

import sys
import time

import torch
from torch.nn import functional

STEPS, WIDTH, LAYERS, CONTEXT, WORDS = 20, 768, 6, 512, 2048
torch.set_default_device("cuda")
torch.set_default_dtype(torch.bfloat16)
parameters: list[torch.Tensor] = []


def weights(*shape: int) -> torch.Tensor:
    parameters.append((torch.randn(shape) / 50).requires_grad_())
    return parameters[-1]


SIZES = (3, 1), (1, 1), (4, 1), (4, 1), (1, 4)
layers = [[weights(o * WIDTH, i * WIDTH) for o, i in SIZES] for _ in range(LAYERS)]
words, gain = weights(WORDS, WIDTH), weights(WIDTH)
optimizer = torch.optim.AdamW(parameters, fused=True)
tokens, angles = torch.randint(WORDS, (64, CONTEXT)), torch.randn(2, CONTEXT, 64)


def norm(x: torch.Tensor) -> torch.Tensor:
    wide = x.float()
    scale = torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)
    return (wide * scale).to(x.dtype) * gain


def rotate(x: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, -1)
    return x * angles[0] + torch.cat((-second, first), -1) * angles[1]


def step(batch: int) -> None:
    optimizer.zero_grad()
    x = functional.embedding(tokens[:batch], words)
    for qkv, out, gate, up, down in layers:
        heads = (norm(x) @ qkv.T).view(batch, CONTEXT, 3, -1, 64)
        q, k, v = heads.permute(2, 0, 3, 1, 4)
        y = functional.scaled_dot_product_attention(
            rotate(q), rotate(k), v, is_causal=True
        )
        x = x + y.transpose(1, 2).reshape(x.shape) @ out.T
        h = norm(x)
        x = x + (functional.silu(h @ gate.T) * (h @ up.T)) @ down.T
    (norm(x) @ words.T).square().mean().backward()
    optimizer.step()


def microseconds(batch: int) -> float:
    start = time.perf_counter()
    for _ in range(STEPS):
        step(batch)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6 / STEPS


with open(sys.argv[1]) as questions, open(sys.argv[2], "w", buffering=1) as answers:
    for line in questions:
        print(microseconds(int(line)), file=answers)
