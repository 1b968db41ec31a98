#!/usr/bin/env python3
"""Checks `ctl` and the flight recorder on a real NVIDIA GPU. It needs nvcc, and a Python with PyTorch."""

import argparse
import contextlib
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from check import PROGRAMS, Trace, expect, options, output, run

SERVER = PROGRAMS / "server.cu"
STUCK_IN_PYTORCH = """import torch
x = torch.ones(8).cuda()
for _ in range(30): (x + 1).sum().item()
torch.cuda._sleep(8_000_000_000)
print((x + 1).sum().item())
"""


@dataclass
class Job:
    process: subprocess.Popen[bytes]
    folder: Path

    def text(self, name: str) -> str:
        return (self.folder / name).read_text()

    def wait_for(self, name: str, pattern: str, seconds: float = 8) -> re.Match[str]:
        deadline = time.monotonic() + seconds
        while not (found := re.search(pattern, self.text(name))):
            assert time.monotonic() < deadline, f"no {pattern}: {self.text('stderr')}"
            time.sleep(0.02)
        return found

    def ctl(self, *words: str) -> str:
        return output(options.profiler, "ctl", str(self.process.pid), *words)

    def status(self) -> Any:
        return json.loads(self.ctl("status", "--json"))[0]

    def meet_event(self) -> int:
        """Returns how many steps it took, whose result must be that of arithmetic."""
        (self.folder / "enough").touch()
        steps, result = self.wait_for("stdout", r"(\d+) steps give (\d+)\n").groups()
        number = 0
        for _ in range(2 * int(steps)):
            number = (3 * number + 1) % 2**32
            number ^= number >> 7
        expect(int(result), number)
        return int(steps)

    def dump(self, seconds: float = 8) -> Path:
        return self.folder / self.wait_for("stderr", "; wrote (.*)\n", seconds)[1]

    def finish(self, status: int = 0) -> str:
        (self.folder / "end").touch()
        assert self.process.wait(timeout=20) == status, self.text("stderr")
        return self.text("stderr")


@contextlib.contextmanager
def start(flags: str, *command: str | Path) -> Iterator[Job]:
    folder = Path(tempfile.mkdtemp(dir=".")).resolve()
    with (folder / "stdout").open("w") as out, (folder / "stderr").open("w") as err:
        words = [options.profiler, "-d", folder / "out", *flags.split(), *command]
        process = subprocess.Popen(words, cwd=folder, stdout=out, stderr=err)
    try:
        yield Job(process, folder)
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def server(flags: str, event: str) -> Iterator[Job]:
    with start(flags, Path("server").resolve(), event) as job:
        job.wait_for("stdout", "pid", 30)
        time.sleep(1)
        yield job


def convert(capture: Path) -> Trace:
    folder = Path(tempfile.mkdtemp(dir="."))
    done = run(options.profiler, "convert", capture, "--plugin", "file", "-d", folder)
    return Trace(done.stdout, done.stderr, folder)


def counts(said: str) -> list[int]:
    [line] = (line for line in said.splitlines() if " submitted = " in line)
    return [int(word) for word in line.split() if word.isdigit()][:5]


def expect_last_steps(trace: Trace, steps: int, after: int = 0) -> None:
    """Its rows are the last kernels of those steps and so many flips more or kernels fewer, and the run's beginning is gone."""
    kernels = []
    for step in range(steps):
        kernels += [("triple", 1 + step % 5), ("flip", 1), ("triple", 1), ("flip", 1)]
    kernels = (kernels + [("flip", 1)] * after)[: 4 * steps + after]
    rows = [(row["Kernel_Name"], int(row["Grid_Size"])) for row in trace.table()]
    assert 100 < len(rows) < len(kernels), (len(rows), len(kernels), trace.stderr)
    assert rows == kernels[-len(rows) :], (rows[-36:], trace.stderr[-200:])


def commands() -> str:
    with server("--flight-recorder 200ms", "plain") as job:
        for word in random.Random(1).choices(
            ["start", "stop", "dump"], [9, 9, 1], k=200
        ):
            job.ctl(word)
        launched = 4 * job.meet_event() + 1
        submitted, recorded, filtered, *missing = counts(job.finish())
    expect([submitted, recorded + filtered, *missing], [launched, launched, 0, 0])
    assert recorded and filtered
    return f"200 at random; {launched} kernels = {recorded} recorded + {filtered} filtered out"


def request() -> str:
    with server("--flight-recorder 200ms", "plain") as job:
        steps = job.meet_event()
        expect_last_steps(convert(Path(job.ctl("dump").strip())), steps)
        os.kill(int(job.wait_for("stdout", r"pid (\d+)")[1]), signal.SIGKILL)
        job.finish(-signal.SIGKILL)
        expect_last_steps(convert(*job.folder.glob("out/*.rpcap")), steps)
    return "a dump, and the capture after SIGKILL, hold the last kernels"


def slow() -> str:
    with server("--flight-recorder 200ms --slow-range checkpoint:20ms", "slow") as job:
        steps = job.meet_event()
        expect_last_steps(convert(job.dump()), steps)
        job.finish()
    return "the dump holds the last kernels"


def fault() -> str:
    with server("--flight-recorder 200ms", "fault") as job:
        steps = job.meet_event()
        said = job.finish(1)
    submitted, _, _, unfinished, lost = counts(said)
    assert (submitted, lost) == (4 * steps + 1, 0) and "1 x fail" in said, said
    [capture] = job.folder.glob("out/*.rpcap")
    expect_last_steps(convert(capture), steps, after=1 - unfinished)
    return f"the capture names it, and holds all before the last {unfinished} kernels"


def healthy(event: str) -> str:
    with server("--flight-recorder 1s --hang-after 1s", event) as job:
        time.sleep(1)
        job.meet_event()
        time.sleep(2.5)
        expect(job.status()["long_kernels"], [])
        assert "; wrote" not in job.finish(), job.text("stderr")
    return "no long kernel and no dump"


def hang(event: str) -> str:
    with server(
        "--launch-stacks --flight-recorder 200ms --hang-after 1s", event
    ) as job:
        steps = job.meet_event()
        dump, long, said = job.dump(), job.status()["long_kernels"], job.finish()
    verdict = output(options.profiler, "explain", dump)
    assert "  hold had not finished" in verdict, (long, said, verdict[:500])
    expect([kernel["name"] for kernel in long], ["hold"])
    assert "hold has not finished" in said and said.count("; wrote ") == 1, said
    assert counts(said)[3:] == [0, 0], said
    if event != "hang-beside":
        expect_last_steps(convert(dump), steps, after=30)
    call = "cudaGraphLaunch(stuck" if event == "hang-graph" else "hold<<<"
    line = SERVER.read_text().split(call)[0].count("\n") + 1
    place = f"server.cu:{line})"
    assert place in long[0]["place"] and place in verdict, (long, verdict)
    return f"one dump; {long[0]['behind']} kernels wait behind {long[0]['place']}"


def locked_out(event: str) -> str:
    """The driver holds a lock while these calls wait, so that CUPTI cannot answer."""
    with server("--flight-recorder 200ms --hang-after 1s", event) as job:
        job.meet_event()
        dump, said = job.dump(), job.finish()
    assert "CUPTI has not named" in said and "no times" not in said, said
    assert counts(said)[3:] == [0, 0] and len(convert(dump).table()) > 100, said
    return "a dump without the name, and no times lost"


def asked() -> str:
    with server("--launch-stacks", "hang") as job:
        job.meet_event()
        time.sleep(1.5)
        before = job.ctl("status")
        assert "a kernel that CUPTI has not named" in before, before
        job.ctl("dump")
        after = job.ctl("status")
        assert re.search("Unfinished for .*: hold", after), after
        job.finish()
    return "`status` names the kernel once `dump` has asked"


def pytorch() -> str:
    script = Path("stuck.py").resolve()
    script.write_text(STUCK_IN_PYTORCH)
    flags = "--explain --flight-recorder 5s --hang-after 1s"
    with start(flags, sys.executable, script) as job:
        dump, [long] = job.dump(40), job.status()["long_kernels"]
        assert "spin_kernel" in long["name"] and "stuck.py:4" in long["place"], long
        verdict = output(options.profiler, "explain", dump)
        assert re.search(r"(?s)spin_kernel.*stuck.py:4.*The GPU was", verdict), verdict
        job.finish()
        expect(job.text("stdout").split()[0], "16.0")
    return f"launched at {long['place']}"


HANGS = ["hang", "hang-beside", "hang-full", "hang-graph", "hang-copy"]
CHECKS: dict[str, Callable[[], str]] = {
    **{it.__name__: it for it in (commands, request, slow, fault, asked, pytorch)},
    **{it: partial(healthy, it) for it in ("plain", "long-queue")},
    **{it: partial(hang, it) for it in HANGS},
    **{it: partial(locked_out, it) for it in ("hang-free", "hang-load")},
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiler", type=lambda path: Path(path).resolve())
    parser.add_argument("--only", nargs="+", default=CHECKS, choices=CHECKS)
    parser.parse_args(namespace=options)
    print(output("nvidia-smi", "--query-gpu=name", "--format=csv,noheader"), end="")
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        output("nvcc", "-g", "-arch=native", SERVER, "-o", "server", "-ldl")
        for name in options.only:
            try:
                print(f"ok {name}: {CHECKS[name]()}", flush=True)
            except (
                AssertionError,
                OSError,
                TypeError,
                ValueError,
                subprocess.TimeoutExpired,
            ):
                print(f"FAILED {name}: {traceback.format_exc()[-1800:]}", flush=True)
                failures += 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
