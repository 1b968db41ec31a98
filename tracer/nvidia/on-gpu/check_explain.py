#!/usr/bin/env python3
"""Checks `rocprof-rs explain` on a real NVIDIA GPU. It needs nvcc, and a Python with PyTorch.

Everything that it makes stays in the folder that it is given. Comparing idle time needs HolisticTraceAnalysis but no
GPU, so `--only idle_share` can do that later, on another machine.
"""

import argparse
import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PLANTED = HERE.parents[2] / "tests/programs/planted.hip"
TRAINING = HERE / "programs/slow_loader.py"
RULES = [
    "host_bound",
    "launch_bound",
    "frequent_sync",
    "pageable_copy",
    "allocation_in_loop",
    "slow_kernel",
]
BARE = [f"{rule}_bare" for rule in RULES[1:]]
TOLERANCE = 0.15

options = argparse.Namespace()


def output(*command: str | Path) -> str:
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=240, check=False
    )
    assert done.returncode == 0, done
    return done.stdout


def explain(folder: str, *flags: str) -> Any:
    return json.loads(output(options.profiler, "explain", folder, "--json", *flags))


def record(folder: str, *command: str | Path) -> Any:
    shutil.rmtree(folder, ignore_errors=True)
    output(options.profiler, "--explain", "-d", folder, *command)
    Path(folder, "verdict.txt").write_text(output(options.profiler, "explain", folder))
    return explain(folder)


def expect_place(finding: Any, source: Path, mark: str) -> None:
    """The finding must name the line of `source` whose closing comment holds `mark`."""
    text = source.read_text().splitlines()[(finding["line"] or 1) - 1]
    comment = text.replace("  #", "  //").partition("  //")[2]
    assert Path(finding["file"] or "").name == source.name, finding
    assert mark in comment.split(), finding


def planted(case: str) -> str:
    """The measured saving is that between the two programs with no profiler."""
    if not Path("planted").exists():
        flags = ["-x", "cu", "-std=c++17", "-O2", "-g", "-arch=native", "-ldl"]
        output("nvcc", *flags, PLANTED, "-o", "planted")
    times: dict[str, list[int]] = {"fault": [], "fixed": []}
    for _ in range(options.rounds):
        for twin, seen in times.items():
            seen.append(int(output("./planted", case, twin)))
    Path(f"{case}.json").write_text(json.dumps(times))
    measured = statistics.median(times["fault"]) - statistics.median(times["fixed"])
    fault, fixed = (record(f"{case}-{twin}", "./planted", case, twin) for twin in times)

    rule, first = case.removesuffix("_bare"), fault["findings"][0]
    assert first["rule"] == rule, fault["findings"]
    expect_place(first, PLANTED, case)
    assert all(it["rule"] != rule for it in fixed["findings"]), fixed["findings"]
    error = first["saving"] / measured - 1
    figures = f"predicted {first['saving'] / 1e6:.1f} ms, measured {measured / 1e6:.1f} ms ({error:+.1%})"
    assert abs(error) <= TOLERANCE, figures
    return f"{first['place']}: {figures}"


def training() -> str:
    Path("torch-trace").mkdir(exist_ok=True)
    output(sys.executable, TRAINING, "torch-trace/trace.json.gz")
    explanation = record("training", sys.executable, TRAINING)
    places = []
    for rule in "host_bound", "frequent_sync":
        # PyTorch's one-off set-up, which is in no range, is a finding too.
        in_steps = (it for it in explanation["findings"] if it["range"])
        finding = next(it for it in in_steps if it["rule"] == rule)
        expect_place(finding, TRAINING, rule)
        places.append(finding["place"])
    [gpu] = explanation["gpus"]
    assert gpu["kernels_in_ranges"] > 0.95 * gpu["kernels"], gpu
    return f"{' and '.join(places)}; {gpu['kernels_in_ranges']} of {gpu['kernels']} kernels in a range"


def idle_share() -> str:
    """Within 3 points of what Holistic Trace Analysis finds in torch.profiler's trace of the same steps."""
    if not importlib.util.find_spec("hta"):
        return "skipped, since HolisticTraceAnalysis is not installed"
    analysis = importlib.import_module("hta.trace_analysis").TraceAnalysis(
        trace_files={0: "trace.json.gz"}, trace_dir=str(Path("torch-trace").resolve())
    )
    theirs = analysis.get_temporal_breakdown(visualize=False)["idle_time_pctg"][0]
    [gpu] = explain("training", "--range", "step")["gpus"]
    busy = sum(gpu["causes"].get(it, 0) for it in ("compute", "collective", "copy"))
    ours = 100 * (1 - busy / gpu["span"])
    figures = f"idle for {ours:.1f}%, and for {theirs:.1f}% by Holistic Trace Analysis"
    assert abs(ours - theirs) <= 3, figures
    return figures


CHECKS: dict[str, Callable[[], str]] = {
    **{case: partial(planted, case) for case in RULES + BARE},
    "training": training,
    "idle_share": idle_share,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--profiler",
        type=lambda path: Path(shutil.which(path) or path).resolve(),
        default="rocprof-rs",
    )
    parser.add_argument("--rounds", type=int, default=3, help="runs per measured time")
    parser.add_argument("--only", action="append", choices=CHECKS)
    parser.parse_args(namespace=options)
    options.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(options.folder)
    failures = 0
    for name in options.only or CHECKS:
        try:
            print(f"ok {name}: {CHECKS[name]()}", flush=True)
        except (AssertionError, LookupError, StopIteration, subprocess.TimeoutExpired):
            print(f"FAILED {name}: {traceback.format_exc()[-700:]}", flush=True)
            failures += 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
