#!/usr/bin/env python3
"""Checks the NVIDIA back end on a real GPU. It needs nvcc, and a Python with PyTorch, Triton, JAX and CuPy."""

import argparse
import collections
import contextlib
import csv
import json
import os
import re
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from capture import fixed_parts, without_host

PROGRAMS = Path(__file__).resolve().parent / "programs"
STENCIL = "void demo::stencil<float, 128>(float*, int)"
ROUND = ["scale(float*, int)", STENCIL, "scale_tail(float*, int)"]
FIXTURES = {
    "image-pipeline": "--graph-trace --roctx-trace --cuda-api ./image_pipeline",
    "diamond": "--graph-trace ./shapes diamond",
    "nested": "--graph-trace ./shapes nested",
    "timeline": "--sys-trace --kernel-trace ./shapes timeline",
    "threads": "./launches threads 5",
    "roofline": "--pmc roofline --kernel-include-regex copy|gemm ./counted",
}

Row = dict[str, str]
options = argparse.Namespace()


@dataclass
class Trace:
    stdout: str
    stderr: str
    folder: Path

    def table(self, kind: str = "results") -> list[Row]:
        [path] = self.folder.rglob(f"{kind}_*.csv")
        with path.open(newline="") as file:
            return list(csv.DictReader(file))

    def column(self, name: str = "Kernel_Name", kind: str = "results") -> list[str]:
        return [row[name] for row in self.table(kind)]

    def stacks(self) -> list[list[str]]:
        """The frames of each line of the folded file, with its work last."""
        [path] = self.folder.rglob("*.folded")
        return [
            line.rpartition(" ")[0].split(";") for line in path.read_text().splitlines()
        ]

    def records(self, wanted: int, layout: str) -> list[tuple[int, ...]]:
        """The capture's records of one kind, for the fields that no table shows."""
        [path] = self.folder.rglob("*.rpcap")
        parts = fixed_parts(path.read_bytes(), wanted)
        return [struct.unpack_from(layout, part) for part in parts]


def run(*command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    environment = os.environ | variables
    return subprocess.run(
        command,
        env=environment,
        capture_output=True,
        text=True,
        timeout=240,
        check=False,
    )


def output(*command: str | Path, **variables: str) -> str:
    done = run(*command, **variables)
    assert done.returncode == 0, done
    return done.stdout


def profile(words: str, *more: str | Path, status: int = 0, **variables: str) -> Trace:
    folder = Path(tempfile.mkdtemp(dir="."))
    done = run(options.profiler, "-d", folder, *words.split(), *more, **variables)
    assert done.returncode == status, done
    return Trace(done.stdout, done.stderr, folder)


def expect(found: object, wanted: object) -> None:
    assert found == wanted, f"found {found}, wanted {wanted}"


def duration(row: Row) -> int:
    return int(row["End_Timestamp"]) - int(row["Start_Timestamp"])


def build() -> None:
    cuda = (
        Path(shutil.which("nvcc") or sys.exit("nvcc is not on the PATH"))
        .resolve()
        .parents[1]
    )
    names = ["launches", "shapes", "image_pipeline", "counted", "domains", "sparse"]
    commands = [
        ["nvcc", "-O2", "-arch=native", f"{PROGRAMS}/{name}.cu", "-o", name, "-ldl"]
        for name in names
    ]
    commands.append(
        ["nvcc", "-g", "-arch=native", f"{PROGRAMS}/leaks.cu", "-o", "leaks", "-lcuda"]
    )
    occupancy = f"{PROGRAMS.parents[3]}/tests/programs/occupancy.hip"
    commands.append(
        ["nvcc", "-O2", "-arch=native", "-x", "cu", occupancy, "-o", "occupancy"]
    )
    floor = [
        "c++",
        "-O2",
        "-shared",
        "-fPIC",
        f"{PROGRAMS}/floor.cpp",
        "-o",
        "floor.so",
        "-lcupti",
    ]
    for root in cuda, cuda / "extras/CUPTI":
        floor += [f"-I{root}/include", f"-L{root}/lib64", f"-Wl,-rpath,{root}/lib64"]
    list(ThreadPoolExecutor().map(lambda command: output(*command), [*commands, floor]))


def counts() -> str:
    """Every kernel, once and in order."""
    for mode, rounds, threads in (
        ("stream", 20000, 1),
        ("sync", 2000, 1),
        ("graph", 3000, 1),
        ("threads", 5000, 5),
    ):
        rows = profile(f"./launches {mode} {rounds}").table()
        each = 1 + rounds * {"graph": 10, "threads": 4}.get(mode, 1)
        expect(
            collections.Counter(row["Kernel_Name"] for row in rows),
            dict.fromkeys(ROUND, each),
        )
        assert [int(row["Dispatch_ID"]) for row in rows] == list(range(3 * each))
        assert threads > 1 or [row["Kernel_Name"] for row in rows] == ROUND * each
        expect(len({row["TID"] for row in rows}), threads)
    shape = ["Grid_Size", "Workgroup_Size", "LDS_Per_Workgroup", "Wave_Size"]
    expect([rows[1][column] for column in shape], ["256", "128", "512", "32"])
    expect(profile("./shapes turns").column(), ["top", "bottom"] * 3)
    expect(profile("./shapes reset").column(), ["top", "bottom"])
    return "60,003 in a stream, 6,003 synchronised, 90,003 in graphs, 60,003 from four threads"


def occupancy() -> str:
    """The same number of blocks on an SM as cudaOccupancyMaxActiveBlocksPerMultiprocessor gives."""
    trace = profile("--plugin capture ./occupancy")
    report = json.loads(output(options.profiler, "report", "--json", trace.folder))
    ours = {}
    for kernel in report["kernels"]:
        name = kernel["name"].removeprefix("void ").split("(")[0]
        for limit in kernel["limits"]:
            ours[f"{name} {limit['workgroup_size']} {limit['lds_bytes']}"] = limit
    theirs = dict(line.rsplit(" ", 1) for line in trace.stdout.splitlines())
    wrong = {
        launch: (blocks, ours[launch]["occupancy"])
        for launch, blocks in theirs.items()
        if ours[launch]["occupancy"]["workgroups_per_unit"] != int(blocks)
    }
    expect(wrong, {})
    spilled = ours["spilling 1024 0"]["scratch_bytes"]
    return f"{len(theirs)} launches agree; the kernel that spills shows {spilled} bytes"


def times() -> str:
    """Within 2% or 5 us of a known time, and between the host's clock readings."""
    trace, errors = profile("./shapes spins"), []
    for line, row in zip(trace.stdout.splitlines(), trace.table(), strict=True):
        microseconds, before, after = map(int, line.split())
        errors.append(abs(duration(row) / 1000 - microseconds))
        assert errors[-1] <= max(5, 0.02 * microseconds), (line, row)
        assert (
            before - 5000
            < int(row["Start_Timestamp"])
            < int(row["End_Timestamp"])
            < after + 5000
        ), (line, row)
    return f"spins of 10 us to 100 ms, off by at most {max(errors):.1f} us"


def diamond() -> str:
    trace = profile("--graph-trace ./shapes diamond")
    nodes = [
        (row["Kernel_Name"], row["Dependencies"], float(row["Critical_Share"]))
        for row in trace.table("graph_nodes")
    ]
    expect(
        nodes,
        [
            ("top", "", 1),
            ("fast_side", "0", 0),
            ("slow_side", "0", 1),
            ("bottom", "1 2", 1),
        ],
    )
    paths = [
        int(path) / 1000 for path in trace.column("Critical_Path_Ns", "graph_launches")
    ]
    assert len(paths) == 20 and all(abs(path - 800) <= 16 for path in paths), paths
    return f"critical path {statistics.median(paths):.1f} us of a known 800"


def graphs() -> str:
    """Child graphs, disabled nodes, copies, fills and updates."""
    trace = profile("--graph-trace ./shapes nested")
    nodes = [
        (row["Kernel_Name"], row["Launches"])
        for row in trace.table("graph_nodes")
        if row["Graph_ID"] == "1"
    ]
    kernels = {name: int(launches) for name, launches in nodes if name}
    expect(
        kernels,
        {
            "top": 3,
            "bottom": 2,
            "inner_a": 3,
            "inner_b": 3,
            "fast_side": 3,
            "slow_side": 3,
        },
    )
    for column in "Missing_Nodes", "Stray_Dispatches":
        expect(trace.column(column, "graph_launches"), ["0"] * 4)
    transfers = [row for row in trace.table("graph_nodes") if row["Bytes"]]
    assert len(transfers) == 4 and all(
        row["Bytes"] == "1048576" and row["Median_Ns"] for row in transfers
    ), transfers
    trace = profile("--graph-trace ./shapes update")
    expect(trace.column(), ["top", "fast_side", "top", "slow_side"])
    expect(trace.column("Stray_Dispatches", "graph_launches"), ["0", "0"])
    return "every record on its node"


def timeline() -> str:
    trace = profile("--sys-trace --kernel-trace ./shapes timeline")
    calls = {
        row["Correlation_ID"]: row["Function"] for row in trace.table("cuda_api_trace")
    }
    work = [
        (row["Operation"], calls[row["Correlation_ID"]])
        for row in trace.table("cuda_ops_trace")
    ]
    expect(
        work,
        [
            ("CopyHostToDevice", "cudaMemcpy"),
            ("FillBuffer", "cudaMemset"),
            ("CopyDeviceToHost", "cudaMemcpy"),
        ],
    )
    expect(
        [calls[call] for call in trace.column("Correlation_ID")],
        ["cudaLaunchKernel"] * 3,
    )
    expect(trace.column(), ["top", "axpy [spin]", "bottom"])
    expect(
        trace.column("Message", "roctx_trace"),
        ["begin", "whole", "transfer", "", "solver: step", "", ""],
    )
    expect(
        profile("--kernel-rename ./shapes timeline").column()[0], "solver: step [top]"
    )
    return "calls, copies, a fill, NVTX ranges and a Kokkos label"


def waits() -> str:
    """Calls name the streams of the operations that they cause, and their events and sizes."""
    trace = profile("--cuda-api --plugin file,capture ./shapes waits")
    operations = trace.records(15, "<16x3Q36xI16xQ")
    assert (16, 12, 8) in [operation[:3] for operation in operations], operations
    streams = {call: stream for *_, stream, call in operations}
    calls = collections.defaultdict(list)
    for name, (call, stream, event, size) in zip(
        trace.column("Function", "cuda_api_trace"),
        trace.records(20, "<16xQ12xIQQ"),
        strict=True,
    ):
        expect((name, stream), (name, streams.get(call, stream)))
        calls[name].append((stream, event, size))
    first, other, _, own, null, _ = (streams[call] for call in sorted(streams))
    expect(len({first, other, own, null}), 4)
    [(_, event, _)] = calls["cudaEventRecord"]
    assert event
    for name, wanted in {
        "cudaMalloc": (0, 0, 1 << 20),
        "cudaEventRecord": (first, event, 0),
        "cudaStreamWaitEvent": (other, event, 0),
        "cudaMemcpy2DAsync": (other, 0, 6000),
        "cudaMemsetAsync": (own, 0, 4096),
        "cudaMemcpy": (null, 0, 1000),
        "cudaEventSynchronize": (0, event, 0),
        "cudaStreamSynchronize": (other, 0, 0),
    }.items():
        expect((name, calls[name]), (name, [wanted]))
    return "four streams, an event, and the sizes of copies, a fill and an allocation"


def stacks() -> str:
    """The driver's calls have one row each, and all work leads to its line."""
    source = PROGRAMS / "driver_calls.cu"
    output("nvcc", "-O2", "-g", "-arch=native", source, "-o", "driver_calls", "-lcuda")
    trace = profile("--launch-stacks --plugin file,capture ./driver_calls")
    names = trace.column("Function", "cuda_api_trace")
    calls = trace.records(20, "<16xQ12xIQQI")
    streams = {call: stream for stream, call in trace.records(15, "<76xI16xQ")}
    rows = collections.Counter(call for call, *_ in calls)
    expect([rows[call] for call in streams], [1] * 6)
    expect({call: stream for call, stream, *_ in calls if call in streams}, streams)
    found = [
        (name, bool(event), size, bool(stack))
        for name, (_, _, event, size, stack) in zip(names, calls, strict=True)
    ]
    expect(
        [
            call
            for call in found[names.index("cudaLaunchKernel") :]
            if re.match("cu[A-Z]", call[0])
        ],
        [
            ("cuMemAlloc", False, 4096, True),
            ("cuLaunchKernel", False, 0, True),
            ("cuLaunchKernelEx", False, 0, True),
            ("cuMemsetD32Async", False, 100, True),
            ("cuMemcpyHtoDAsync", False, 500, True),
            ("cuEventRecord", True, 0, False),
            ("cuStreamSynchronize", False, 0, True),
            ("cuMemcpyDtoH", False, 1000, True),
        ],
    )
    lines = source.read_text().splitlines()
    for frames in trace.stacks():
        work = frames[-1].removeprefix("[GPU] ").removesuffix("()")
        line = 1 + [text.endswith(f"// {work}") for text in lines].index(True)
        place = f"{'step' if work == 'by_runtime' else 'main'} ({source.name}:{line})"
        assert place in frames and frames[0] == "_start", (place, frames)
    expect(len(trace.stacks()), 6)
    return (
        "six kinds of work at their lines, and the driver's streams, events and sizes"
    )


def python_stacks() -> str:
    """Every kernel of PyTorch, cuBLAS and Triton has a call and a stack."""

    def stacks_of(script: str, mode: str) -> list[list[str]]:
        trace = profile("--launch-stacks", sys.executable, PROGRAMS / script, mode)
        assert not re.search("warning: (?!timing)", trace.stderr), trace.stderr
        calls = set(trace.column("Correlation_ID", "cuda_api_trace"))
        expect(set(trace.column("Correlation_ID")) - calls, set())
        assert all(len(frames) > 3 for frames in trace.stacks()), trace.stacks()
        return trace.stacks()

    def place(script: str, function: str, text: str) -> str:
        lines = (PROGRAMS / script).read_text().splitlines()
        line = 1 + [text in line for line in lines].index(True)
        return f"{function} ({script}:{line})"

    wanted = place("compiled.py", "run_triton", "double_in_place[")
    triton = [it for it in stacks_of("compiled.py", "triton") if "double_in" in it[-1]]
    assert triton and all(wanted in frames for frames in triton), triton
    training = [";".join(frames) for frames in stacks_of("train.py", "eager")]
    forward = place("train.py", "step", "mse_loss")
    assert any(forward in it and "cublas" in it for it in training), training[:9]
    strays = [
        it for it in training if "(train.py:" not in it and "torch::autograd" not in it
    ]
    assert not strays, strays[:3]
    return f"Triton's line, and {len(training)} stacks of a training step"


def filters() -> str:
    Path("input.txt").write_text("kernel: stencil\nrange: 3:9\n")
    trace = profile("-i input.txt ./launches stream 10")
    expect((trace.column(), trace.column("Dispatch_ID")), ([STENCIL] * 2, ["4", "7"]))
    expect(
        profile("--kernel-include-regex axpy ./shapes timeline").column(),
        ["axpy [spin]"],
    )
    expect(profile("--start-paused ./shapes paused").column(), ["spin"])
    return "kernel:, range:, a label and cudaProfilerStart"


def near(found: str | float, wanted: float, percent: float = 2) -> str:
    error = 100 * (float(found) / wanted - 1)
    assert abs(error) <= percent, f"found {found}, wanted {wanted}"
    return f"{error:+.2f}%"


def counters() -> str:
    """Against arithmetic and Nsight Compute, which is told to leave clocks and caches alone as we do."""
    metrics = [
        "dram__bytes_read.sum",
        "dram__bytes_write.sum",
        "smsp__inst_executed.sum",
    ]
    Path("copy.txt").write_text(f"pmc: {' '.join(metrics)}\nkernel: copy\n")
    ncu = "ncu --csv --page raw --print-units base --clock-control none --cache-control none -k copy --metrics"
    seconds: list[list[float]] = [[], []]
    for _ in range(3):
        start = time.monotonic()
        trace = profile("-i copy.txt ./counted")
        seconds[0].append(time.monotonic() - start)
        printed = output(*ncu.split(), ",".join(metrics), "./counted")
        seconds[1].append(time.monotonic() - start - seconds[0][-1])
    expect((trace.stdout, trace.column("Dispatch_ID")), ("5\n", ["1", "4", "7"]))
    ours = trace.table()[-1]
    *_, theirs = csv.DictReader(
        line for line in printed.splitlines() if line.startswith('"')
    )
    by_ncu = [
        near(ours[name], float(theirs[name].replace(",", ""))) for name in metrics
    ]
    code = output("cuobjdump", "-sass", "-fun", "_Z4copyPK6float4PS_", "counted")
    instructions = len(
        re.findall(r"^\s+/\*\w{4}\*/", code.partition("EXIT")[0], re.MULTILINE)
    )
    known = 1 << 30, 1 << 30, instructions << 21
    by_arithmetic = [
        near(ours[name], it) for name, it in zip(metrics, known, strict=True)
    ]
    our_time, their_time = map(statistics.median, seconds)
    figures = f"off arithmetic by {by_arithmetic} and Nsight Compute by {by_ncu}, in {our_time:.2f} s against {their_time:.2f}"
    assert our_time < their_time, figures
    return figures


def passes() -> str:
    """Several lines, ranges of ids and iterations, graphs, threads, a new context and the list."""
    Path("passes.txt").write_text(
        "pmc: OPERATIONS BYTES_READ\npmc: ACHIEVED_OCCUPANCY L2_HIT_PERCENT\nrange: 2:4 9:11\n"
    )
    trace = profile("-i passes.txt ./counted")
    rows = trace.table("pmc_joined")
    expect(trace.stdout, "5\n5\n")
    expect(
        [
            (row["Dispatch_ID"], row["OPERATIONS"] and float(row["OPERATIONS"]))
            for row in rows
        ],
        [("2", 2 * 4096**3), ("3", 32), ("9", ""), ("10", 32)],
    )
    assert (
        10
        < float(rows[0]["ACHIEVED_OCCUPANCY"])
        < 50
        < float(rows[0]["L2_HIT_PERCENT"])
    ), rows
    assert "graph are timed, but not counted" in trace.stderr, trace.stderr
    warps = "smsp__warps_launched.sum"
    for words, wanted in {
        "--kernel-iteration-range 2 ./launches stream 3": [32, 8, 2],
        "--kernel-include-regex tail ./launches threads 10": [2] * 41,
        "./shapes reset": [1, 1],
    }.items():
        expect(
            list(map(float, profile(f"--pmc {warps} {words}").column(warps))), wanted
        )
    listed = run(options.profiler, "--list-counters").stdout
    assert " : BYTES_READ : " in listed and " : dram__bytes_read : " in listed, listed[
        :500
    ]
    return f"exact operations and warps; {listed.count(' : ') // 2} names listed"


def roofline() -> str:
    def bounds(trace: Trace) -> dict[str, dict[str, float]]:
        report = json.loads(output(options.profiler, "report", "--json", trace.folder))
        return {
            it["name"].split("(")[0]: it["limits"][0]["roofline"]
            for it in report["kernels"]
        }

    trace = profile(
        "--explain --pmc roofline --kernel-include-regex copy|gemm ./counted"
    )
    found = bounds(trace)
    expect(
        {name: it["bound"] for name, it in found.items()},
        {"copy": "memory", "gemm": "compute"},
    )
    expect(found["gemm"]["operations"], 2 * 4096**3)
    explained = output(options.profiler, "explain", trace.folder)
    assert re.search("(?s)gemm: compute-bound.*copy: memory-bound", explained), (
        explained
    )
    script = "import torch; x = torch.ones(8192, 8192, device='cuda').bfloat16(); (x @ x).sum().item()"
    products = bounds(
        profile(
            "--plugin capture --pmc roofline --kernel-exclude-regex at::",
            sys.executable,
            "-c",
            script,
        )
    )
    product = max(products.values(), key=lambda it: it["operations"])
    expect(product["bound"], "compute")
    return (
        f"copy at {found['copy']['memory_percent']:.0f}% of the memory's peak, gemm at {found['gemm']['compute_percent']:.0f}% "
        f"and cuBLAS at {product['compute_percent']:.0f}% of compute, its operations off by {near(product['operations'], 2 * 8192**3)}\n"
        + explained
    )


def leaks() -> str:
    said = profile("--fail-on-leak ./leaks").stderr
    assert "no leaks" in said and "device 0: 1055191 bytes" in said, said
    lines = enumerate((PROGRAMS / "leaks.cu").read_text().splitlines(), 1)
    planted = [
        [*text.partition("  // ")[2].split(), "main", str(line)]
        for line, text in lines
        if "  // " in text
    ]
    rows = profile("--fail-on-leak ./leaks planted", status=3).table("leaks")
    expect(
        [[row["API"], row["Bytes"], row["Function"], row["Line"]] for row in rows],
        planted,
    )
    return "four planted leaks at their lines, and the exact peak"


def domains() -> str:
    trace = profile(
        "--kernel-trace --roctx-trace --kernel-rename --plugin file,json ./domains"
    )
    expect(trace.column(), ["io: read [work()]", "solve [work()]", "work()"])
    [path] = trace.folder.glob("*.json")
    events = json.loads(path.read_text())["traceEvents"]
    payloads = {
        it["name"]: it["args"]["payload"]
        for it in events
        if "payload" in it.get("args", {})
    }
    expect(payloads, {"io: read": "-42", "solve": "0.25"})
    return "a stack for each domain, and payloads"


def untimed() -> str:
    """Counts and ids stay exact while CUPTI's timing goes off and on, and when a graph is timed whole."""
    trace = profile("--kernel-include-regex rare ./sparse")
    assert (
        "126004 submitted = 52 recorded + 125952 filtered out + 0 unfinished + 0 lost"
        in trace.stderr
    ), trace.stderr
    said = profile("--start-paused ./launches threads 5000").stderr
    assert "60003 submitted = 0 recorded + 60003 filtered out" in said, said
    said = profile("--start-paused ./launches graph 100").stderr
    assert "3003 submitted = 0 recorded + 3003 filtered out" in said, said
    trace = profile("--graph-timing whole ./shapes diamond")
    expect((len(trace.table()), len(set(trace.column()))), (20, 1))
    length = statistics.median(map(duration, trace.table())) / 1000
    assert "--graph-timing whole costs" in profile("./launches graph 1000").stderr
    return f"exact; the diamond's 800 us take {length:.1f} as {trace.column()[0]}, {near(length, 800)}"


def torch_profiler() -> str:
    script = "import torch; x = torch.ones(8).cuda()\nwith torch.profiler.profile(): (x + 1).cpu()"
    trace = profile("", sys.executable, "-c", script)
    assert "such as torch.profiler, will record no kernels" in trace.stderr, (
        trace.stderr
    )
    expect(len(trace.table()), 1)
    return "our trace is whole, and says that the program's is not"


def nccl() -> str:
    script = (
        "import torch, torch.distributed as d; x = torch.ones(1000).cuda()\n"
        "d.init_process_group('nccl', store=d.HashStore(), rank=0, world_size=1)\n"
        "d.all_reduce(x); print(x.sum().item()); d.destroy_process_group()"
    )
    trace = profile(
        "--nccl-trace", sys.executable, "-c", script, NCCL_SOCKET_IFNAME="lo"
    )
    expect(trace.stdout.split()[-1], "1000.0")
    # With one rank NCCL launches no kernel, so only the calls have rows.
    calls = trace.table("rccl_api_trace")
    [reduce] = (it["Arguments"] for it in calls if it["Function"] == "ncclAllReduce")
    assert "count=1000" in reduce and "nranks=1" in reduce, reduce
    return "PyTorch's calls to NCCL, for one rank"


def queries() -> str:
    script = "import torch; torch.ones(9).cuda().sum().item()"
    for flags, are_traced in ("--explain", False), ("--explain --cuda-api", True):
        trace = profile(f"{flags} --plugin file", sys.executable, "-c", script)
        calls = trace.column("Function", "cuda_api_trace")
        expect(
            ("cudaLaunchKernel" in calls, "cudaGetDevice" in calls), (True, are_traced)
        )
    return "--explain leaves them out, unless calls are asked for"


def sampled() -> str:
    trace = profile("--sample 10 --plugin capture ./launches stream 3000")
    report = json.loads(output(options.profiler, "report", "--json", trace.folder))
    expect([kernel["calls"] for kernel in report["kernels"]], [3001] * 3)
    return "each kernel's count is exact"


def endings() -> str:
    ages = []
    for mode, launched in ("killed", 20150), ("killed-beside", 20152):
        trace = profile(f"./shapes {mode}", status=-9)
        ends = [int(end) for end in trace.column("End_Timestamp")]
        ages.append((int(trace.stdout) - max(ends)) / 1e9)
        assert ages[-1] <= 1 and launched - len(ends) < 100, (ages, len(ends))
        counted = f"{launched} submitted = {len(ends)} recorded + 0 filtered out + 0 unfinished"
        assert counted in trace.stderr, trace.stderr
    trace = profile("./shapes overtaken", status=-9)
    expect(trace.column(), ["fast_side", "slow_side", "fast_side", "bottom"])
    assert "4 submitted = 4 recorded" in trace.stderr, trace.stderr
    assert "unfinished: 1 x spin" in profile("./shapes unfinished").stderr
    said = profile("./shapes persistent").stderr
    assert "kept back 128 MiB" in said, said
    assert re.search(
        r"1000002 submitted = (99\d{4}|100000\d) recorded .* 0 lost", said
    ), said
    return f"SIGKILL lost the last {ages[0]:.2f} s, or {ages[1]:.2f} s beside a long kernel"


def refusals() -> str:
    assert "NVIDIA" in profile("--pmc SQ_WAVES ./launches", status=2).stderr
    assert (
        "CUDA was not traced"
        in profile("./launches", status=74, CUDA_INJECTION64_PATH="./floor.so").stderr
    )
    said = profile("./shapes rival", status=74).stderr
    assert re.search("CUPTI takes one client, and (.*Rival|another tool)", said), said
    said = profile("--pmc dram__bytes_read ./launches", status=2).stderr
    assert "write dram__bytes_read with .sum" in said, said
    return "unknown counters, another injected tool, and another CUPTI client"


def by_hand() -> str:
    """Without the command, through either variable."""
    library = str(options.profiler.with_name("librocprof_rs.so"))
    for variable in "LD_PRELOAD", "CUDA_INJECTION64_PATH":
        folder = Path(tempfile.mkdtemp(dir=".")).resolve()
        output(
            "./launches",
            "stream",
            "9",
            **{variable: library, "OUTPUT_PATH": str(folder)},
        )
        expect(Trace("", "", folder).column(), ROUND * 10)
    return "LD_PRELOAD and CUDA_INJECTION64_PATH"


def pytorch() -> str:
    def compare(mode: str) -> str:
        command = (sys.executable, PROGRAMS / "train.py", mode)
        with ThreadPoolExecutor() as pool:
            plain, theirs = (
                pool.submit(output, *command),
                pool.submit(output, *command, f"{mode}.json"),
            )
            trace = profile("--graph-trace", *command)
        expect((trace.stdout, theirs.result()), (plain.result(), plain.result()))
        ours, wanted = (
            collections.Counter(trace.column()),
            collections.Counter(json.loads(Path(f"{mode}.json").read_text())),
        )
        assert ours == wanted, (
            f"only ours: {ours - wanted}; only torch.profiler's: {wanted - ours}"
        )
        if mode == "graph":
            for column in "Missing_Nodes", "Stray_Dispatches":
                expect(trace.column(column, "graph_launches"), ["0"] * 5)
        return f"{mode}: {ours.total()} kernels of {len(ours)} names"

    return "the same losses, and torch.profiler's counts; " + ", ".join(
        ThreadPoolExecutor().map(compare, ["eager", "graph"])
    )


def compilers() -> str:
    def count(compiler: str, kernel: str) -> None:
        trace = profile(
            "",
            sys.executable,
            PROGRAMS / "compiled.py",
            compiler,
            XLA_PYTHON_CLIENT_PREALLOCATE="false",
        )
        assert (
            trace.stdout == "128.0\n"
            and sum(kernel in name for name in trace.column()) == 7
        ), trace

    list(
        ThreadPoolExecutor().map(
            count, ["triton", "jax"], ["double_in_place", "multiply"]
        )
    )
    return "Triton and JAX"


def late_cupti() -> str:
    """CuPy starts CUDA, so we load a CUPTI. PyTorch must still get the one in its wheel."""
    script = (
        "import cupy; cupy.ones(8).sum().item(); import torch;"
        "torch.ones(8, device='cuda').cumsum(0).cpu(); print(open('/proc/self/maps').read())"
    )
    plain = output(sys.executable, "-c", script)
    trace = profile("", sys.executable, "-c", script)
    theirs, loaded = (
        set(re.findall(r"\S*libcupti\S*", maps)) for maps in (plain, trace.stdout)
    )
    assert theirs and theirs <= loaded, (theirs, loaded)
    for library in "cupy", "at::native":
        assert any(library in name for name in trace.column()), trace.column()
    return f"PyTorch after CuPy, with {len(loaded)} copies of CUPTI loaded"


def overhead() -> str:
    """Medians of interleaved runs, in nanoseconds per kernel."""
    tools = {
        "unprofiled": [],
        "floor": ["env", "CUDA_INJECTION64_PATH=./floor.so"],
        "ours": [options.profiler, "-d", "overhead", "-o", "run"],
        "nsys": [
            options.nsys,
            "profile",
            "--trace=cuda",
            "--sample=none",
            "--cpuctxsw=none",
            "-f",
            "true",
            "-o",
            "nsys",
        ],
    }
    lines, missed = [], False
    for mode, rounds in (
        ("stream", 20000),
        ("sync", 15000),
        ("graph", 10000),
        ("threads", 10000),
    ):
        samples: dict[str, list[int]] = collections.defaultdict(list)
        for _ in range(options.rounds):
            for tool, prefix in tools.items():
                if tool != "nsys" or mode in ("stream", "sync"):
                    printed = run(*prefix, "./launches", mode, str(rounds)).stdout
                    samples[tool] += map(
                        int, re.findall(r"^\d+$", printed, re.MULTILINE)
                    )
        assert all(len(values) == options.rounds for values in samples.values()), (
            samples
        )
        median = {tool: statistics.median(values) for tool, values in samples.items()}
        ratio = median["ours"] / median["floor"]
        missed |= ratio > 1.1 or median["ours"] >= median.get("nsys", float("inf"))
        figures = (
            f"{tool} {median[tool]:.0f} ({min(each)} to {max(each)})"
            for tool, each in samples.items()
        )
        lines.append(f"\n  {mode}: {ratio:.2f} of the floor; " + ", ".join(figures))
    assert not missed, "".join(lines)
    return "".join(lines)


def summary(samples: dict[str, list[float]]) -> tuple[dict[str, float], str]:
    median = {tool: statistics.median(values) for tool, values in samples.items()}
    figures = (
        f"{tool} {median[tool]:.0f} ({min(it):.0f} to {max(it):.0f})"
        for tool, it in samples.items()
    )
    return median, ", ".join(figures)


def savings() -> str:
    """Nanoseconds per launch when paused, and with every kernel filtered out."""
    floor, ours = (
        ["env", "CUDA_INJECTION64_PATH=./floor.so"],
        [options.profiler, "-d", "savings", "-o", "run"],
    )
    tools = {
        "callback": [*floor, "ONLY_CALLBACK=1"],
        "paused": [*ours, "--start-paused"],
        "floor": floor,
        "filtered": [*ours, "--kernel-exclude-regex", "."],
    }
    samples = collections.defaultdict(list)
    for _ in range(options.rounds):
        for tool, prefix in tools.items():
            done = run(*prefix, "./launches", "stream", "30000")
            assert (
                prefix[0] == "env" or "= 0 recorded + 90003 filtered out" in done.stderr
            ), done
            samples[tool].append(float(done.stdout))
    median, figures = summary(samples)
    assert (
        median["paused"] <= 1.02 * median["callback"]
        and median["filtered"] < median["floor"]
    ), figures
    return figures


def in_turns(
    program: str, tools: dict[str, list[str]], questions: list[str]
) -> dict[str, dict[str, list[float]]]:
    """Each question's answers under each tool. The programs all start at once, and then take turns."""
    samples: dict[str, dict[str, list[float]]] = {
        question: collections.defaultdict(list) for question in questions
    }
    with contextlib.ExitStack() as stack:
        pipes = {tool: [f"{program}.{tool}.{end}" for end in "qa"] for tool in tools}
        for tool, prefix in tools.items():
            list(map(os.mkfifo, pipes[tool]))
            command = [*prefix, sys.executable, f"{PROGRAMS}/{program}", *pipes[tool]]
            stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        ends = {
            tool: (
                stack.enter_context(open(ask, "w", buffering=1)),
                stack.enter_context(open(answer)),
            )
            for tool, (ask, answer) in pipes.items()
        }
        for question in questions * options.rounds:
            for tool, (ask, answer) in ends.items():
                ask.write(f"{question}\n")
                samples[question][tool].append(float(answer.readline()))
    return samples


def decoding() -> str:
    """Microseconds per token."""
    nsys = [options.nsys, "profile", "--trace=cuda", "--sample=none", "--cpuctxsw=none"]
    tools = {
        "unprofiled": [],
        "whole": [options.profiler, "-qd", "whole", "--graph-timing", "whole"],
        "nsys-whole": [*nsys, "-o", "whole"],
        "nodes": [options.profiler, "-qd", "nodes"],
        "nsys-nodes": [*nsys, "-o", "nodes", "--cuda-graph-trace=node"],
    }
    median, figures = summary(in_turns("decode.py", tools, [""])[""])
    assert (
        median["whole"] <= 1.03 * median["unprofiled"]
        and median["nodes"] <= median["nsys-nodes"]
    ), figures
    return figures


def training() -> str:
    """Microseconds per step under --explain, from a batch that launching bounds to one that keeps the GPU busy."""
    tools = {
        "unprofiled": [],
        "floor": ["env", "CUDA_INJECTION64_PATH=./floor.so"],
        "explain": [options.profiler, "-qd", "training", "--explain"],
    }
    samples = in_turns("train_steps.py", tools, ["1", "28", "33"])
    report = json.loads(output(options.profiler, "report", "--json", "training"))
    steps = 20 * options.rounds * len(samples)
    kernels = sum(kernel["calls"] for kernel in report["kernels"]) / steps
    figures = f"{kernels:.0f} kernels a step" + "".join(
        f"\n  batch {batch}: {summary(it)[1]}" for batch, it in samples.items()
    )
    busy, _ = summary(samples["33"])
    assert busy["unprofiled"] < 50 * kernels, figures
    assert busy["explain"] <= 1.03 * busy["unprofiled"], figures
    return figures


def fixtures() -> str:
    for name, words in FIXTURES.items():
        [capture] = profile(f"--plugin capture {words}").folder.rglob("*.rpcap")
        (options.fixtures / f"{name}.rpcap").write_bytes(
            without_host(capture.read_bytes())
        )
    return f"written to {options.fixtures}"


CHECKS: list[Callable[[], str]] = [
    counts,
    times,
    occupancy,
    diamond,
    graphs,
    timeline,
    waits,
    stacks,
    filters,
    endings,
    refusals,
    by_hand,
]
CHECKS += [counters, passes, roofline, leaks, domains, untimed, torch_profiler]
CHECKS += [queries, sampled, nccl, pytorch, compilers, python_stacks, late_cupti]
CHECKS += [training, decoding, savings, overhead]


def main() -> int:
    def resolved(path: str) -> Path:
        return Path(shutil.which(path) or path).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--profiler",
        type=resolved,
        default="rocprof-rs",
        help="with librocprof_rs.so beside it",
    )
    parser.add_argument(
        "--nsys", type=resolved, default="nsys", help="Nsight Systems, for the overhead"
    )
    parser.add_argument(
        "--rounds", type=int, default=7, help="runs per overhead figure"
    )
    parser.add_argument(
        "--fixtures",
        type=resolved,
        help="also write new captures for the tests to this folder",
    )
    names = [check.__name__ for check in CHECKS]
    parser.add_argument("--skip", action="append", default=[], choices=names)
    parser.add_argument("--only", nargs="+", default=names, choices=names)
    parser.parse_args(namespace=options)
    chosen = set(options.only) - set(options.skip)
    checks = [check for check in CHECKS if check.__name__ in chosen]
    checks += [fixtures] if options.fixtures else []
    print(
        output(
            "nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"
        ),
        end="",
    )
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        build()
        for check in checks:
            try:
                print(f"ok {check.__name__}: {check()}", flush=True)
            except (
                AssertionError,
                KeyError,
                OSError,
                ValueError,
                subprocess.TimeoutExpired,
            ):
                print(
                    f"FAILED {check.__name__}: {traceback.format_exc()[-1800:]}",
                    flush=True,
                )
                failures += 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
