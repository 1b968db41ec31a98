"""train.py eager|graph [KERNELS.json]: trains a small transformer and prints its losses.

With a second argument, torch.profiler watches the whole run and its kernel counts go to that file.
"""

import collections
import contextlib
import json
import os
import sys
import tempfile

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch

STEPS = 5


def train(in_graph: bool) -> list[float]:
    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)
    layer = torch.nn.TransformerEncoderLayer(
        256, 4, 1024, dropout=0.0, batch_first=True
    )
    model = torch.nn.TransformerEncoder(layer, 2).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), capturable=True)
    inputs, targets = torch.randn(2, 16, 128, 256).cuda()

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        with torch.cuda.nvtx.range("forward"):
            loss = torch.nn.functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimizer.step()
        return loss.detach()

    if not in_graph:
        return [step().item() for _ in range(STEPS)]
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        losses = [step().item()]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()
    for _ in range(STEPS):
        graph.replay()
        losses.append(loss.item())
    return losses


def main(mode: str, counts_path: str = "") -> None:
    activities = [torch.profiler.ProfilerActivity.CUDA]
    profiler = torch.profiler.profile(activities=activities) if counts_path else None
    with profiler or contextlib.nullcontext():
        print(*(loss.hex() for loss in train(mode == "graph")))
    if profiler:
        with tempfile.NamedTemporaryFile(suffix=".json") as trace:
            profiler.export_chrome_trace(trace.name)
            with open(trace.name) as file:
                events = json.load(file)["traceEvents"]
        with open(counts_path, "w") as file:
            json.dump(
                collections.Counter(
                    event["name"] for event in events if event.get("cat") == "kernel"
                ),
                file,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
