"""slow_loader.py [TRACE.json]: a training loop with a slow loader, and an .item() in each step.

It prints the nanoseconds that the steps took. With an argument, torch.profiler watches them and writes that trace.
"""

import contextlib
import sys
import time

import torch
from torch.cuda import nvtx

STEPS = 30
WARM_UP_STEPS = 3
SHAPE = (32, 512, 512)


class SlowData(torch.utils.data.Dataset[torch.Tensor]):
    def __init__(self) -> None:
        self.batch = torch.randn(SHAPE).pin_memory()

    def __len__(self) -> int:
        return WARM_UP_STEPS + STEPS

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.03)
        return self.batch


def main(trace_path: str = "") -> None:
    torch.backends.cuda.matmul.allow_tf32 = True
    layer = torch.nn.TransformerEncoderLayer(SHAPE[2], 8, 2048, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batches = iter(torch.utils.data.DataLoader(SlowData(), batch_size=None))
    losses = []

    def step() -> None:
        with nvtx.range("load"):  # host_bound
            batch = next(batches)
        with nvtx.range("forward"):
            batch = batch.cuda(non_blocking=True)
            loss = torch.nn.functional.mse_loss(model(batch), batch)
        with nvtx.range("backward"):
            loss.backward()
        with nvtx.range("optimize"):
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())  # frequent_sync

    for _ in range(WARM_UP_STEPS):
        with nvtx.range("warm-up"):
            step()
    profiler = torch.profiler.profile() if trace_path else None
    with profiler or contextlib.nullcontext():
        start = time.monotonic_ns()
        for _ in range(STEPS):
            with nvtx.range("step"):
                step()
        print(time.monotonic_ns() - start)
    if profiler:
        profiler.export_chrome_trace(trace_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
