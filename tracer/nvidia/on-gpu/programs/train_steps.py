"""Training steps of a six-layer transformer, in turns as in decode.py.

`train_steps.py ASK ANSWER` reads a batch size from each line of the first pipe, and writes the mean microseconds of 20
steps to the second.
"""

import sys
import time

import torch

STEPS = 20
torch.set_default_device("cuda")
torch.set_default_dtype(torch.bfloat16)
layer = torch.nn.TransformerEncoderLayer(768, 12, 3072, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6)
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
inputs = torch.randn(64, 512, 768)


def microseconds(batch: int) -> float:
    start = time.perf_counter()
    for _ in range(STEPS):
        optimizer.zero_grad()
        model(inputs[:batch]).square().mean().backward()
        optimizer.step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6 / STEPS


with open(sys.argv[1]) as questions, open(sys.argv[2], "w", buffering=1) as answers:
    for line in questions:
        print(microseconds(int(line)), file=answers)
