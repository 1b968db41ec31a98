"""Greedy decoding with a small Llama-like model under one CUDA graph of about 700 nodes.

`decode.py ASK ANSWER` takes two named pipes. For each line on the first it decodes 50 tokens, and writes their median
microseconds to the second. Several of these can so take turns on one GPU.
"""

import statistics
import sys
import time

import torch
from torch.nn import functional

WIDTH, LAYERS, CONTEXT, WORDS = 2048, 16, 1024, 32000
torch.set_default_device("cuda")
torch.set_default_dtype(torch.bfloat16)


def weights(*shape: int) -> torch.Tensor:
    return torch.randn(shape) / 50


SIZES = (3, 1), (1, 1), (4, 1), (4, 1), (1, 4)
layers = [[weights(o * WIDTH, i * WIDTH) for o, i in SIZES] for _ in range(LAYERS)]
caches = [[weights(1, WIDTH // 64, CONTEXT, 64) for _ in "kv"] for _ in layers]
words, gain, angles = weights(WORDS, WIDTH), weights(WIDTH), weights(2, CONTEXT, 64)
token, place = torch.zeros(1, 1).long(), torch.zeros(1).long()
places = torch.arange(CONTEXT)


def norm(x: torch.Tensor) -> torch.Tensor:
    wide = x.float()
    scale = torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)
    return (wide * scale).to(x.dtype) * gain


def rotate(x: torch.Tensor, angle: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, -1)
    return x * angle[0] + torch.cat((-second, first), -1) * angle[1]


def step() -> None:
    x, angle, mask = words[token], angles[:, place], (places <= place).view(1, 1, 1, -1)
    for (qkv, out, gate, up, down), (keys, values) in zip(layers, caches, strict=True):
        q, k, v = (norm(x) @ qkv.T).view(1, 1, 3, -1, 64).permute(2, 0, 3, 1, 4)
        keys.index_copy_(2, place, rotate(k, angle))
        values.index_copy_(2, place, v)
        y = functional.scaled_dot_product_attention(
            rotate(q, angle), keys, values, mask
        )
        x = x + y.reshape(1, 1, WIDTH) @ out.T
        h = norm(x)
        x = x + (functional.silu(h @ gate.T) * (h @ up.T)) @ down.T
    token.copy_((norm(x) @ words.T).argmax(-1))
    place.add_(1).remainder_(CONTEXT)


def microseconds() -> float:
    start = time.perf_counter()
    graph.replay()
    token.tolist()
    return (time.perf_counter() - start) * 1e6


with torch.cuda.stream(torch.cuda.Stream()):
    torch.cuda.synchronize()
    step()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    step()
with open(sys.argv[1]) as questions, open(sys.argv[2], "w", buffering=1) as answers:
    for _ in questions:
        print(statistics.median(microseconds() for _ in range(50)), file=answers)
