"""What a machine with a GPU would give Omniperf: a BIOS version, and that GPU in the processes that it starts."""

import os
import subprocess
from pathlib import Path
from typing import Any

WITH_ROCM = [str(Path(__file__).parents[2] / "with-rocm"), os.environ["SIMULATED_MACHINE_ROCM"]]

_read_text = Path.read_text
_start = subprocess.Popen.__init__


def _read_text_or_unknown(self: Path, *args: Any, **kwargs: Any) -> str:
    """Containers often have no BIOS version, and Omniperf has no fallback."""
    if self.parent == Path("/sys/class/dmi/id") and not self.exists():
        return "unknown "
    return _read_text(self, *args, **kwargs)


def _start_on_the_machine(self: Any, args: Any, *rest: Any, **kwargs: Any) -> None:
    env = kwargs.get("env") or {}
    if "ROCP_TOOL_LIBRARIES" in env:
        # The preload back end replaces LD_PRELOAD, so the simulator has to be added after it has.
        simulator = Path(env["ROCP_TOOL_LIBRARIES"]).parents[1] / "librocprof_sim.so"
        args = [*WITH_ROCM, "env", f"LD_PRELOAD={simulator}:{env['LD_PRELOAD']}", *args]
        kwargs["env"] = {**env, "LD_PRELOAD": "", "ROCPROF_SIM_MODEL": env["ROCPROF_RS_SIMULATE"]}
    elif isinstance(args, list) and str(args[0]).endswith("rocprofv3"):
        args = [*WITH_ROCM, *args]
    _start(self, args, *rest, **kwargs)


subprocess.Popen.__init__ = _start_on_the_machine  # type: ignore[method-assign]
Path.read_text = _read_text_or_unknown  # type: ignore[method-assign]
