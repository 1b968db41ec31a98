"""The counters of this machine's GPUs, in the form in which rocprof-compute asks rocprofv3 for them."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

ROCPROFV3 = Path(__file__).resolve().parent.parent / "rocprofv3"
ATTRIBUTES = {"Description": "description", "Block": "block", "Expression": "expression"}

# Callers set `libname` to a library of AMD's, which is not needed here.
loadLibrary = SimpleNamespace(libname=None)


def get_counters() -> "dict[int, list[SimpleNamespace]]":
    """Each GPU's counters. One has a `name` and a `description`, and a `block` or an `expression`."""
    listing = subprocess.check_output([str(ROCPROFV3), "--list-avail"], universal_newlines=True)
    gpus: dict[int, list[SimpleNamespace]] = {}
    counters: list[SimpleNamespace] = []
    for line in listing.splitlines():
        key, _, value = (part.strip() for part in line.partition(":"))
        if key == "GPU":
            counters = gpus.setdefault(int(value), [])
        elif key == "Counter_Name":
            counters.append(SimpleNamespace(name=value))
        elif key in ATTRIBUTES:
            setattr(counters[-1], ATTRIBUTES[key], value)
    return gpus
