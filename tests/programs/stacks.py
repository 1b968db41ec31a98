"""stacks.py LIBRARY: launches kernels from several places, and prints Python's own view of each stack."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from types import FrameType

library = ctypes.CDLL(sys.argv[1])
libc = ctypes.CDLL(None)


def print_callers() -> int:
    frame: FrameType | None = sys._getframe(1)
    frames = []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.append(f"{name} ({os.path.basename(code.co_filename)}:{frame.f_lineno})")
        frame = frame.f_back
    print(";".join(reversed(frames)))
    return 1


def launch() -> None:
    library.launch(print_callers())


class Model:
    def __init__(self) -> None:
        launch()

    def größe(self) -> Iterator[int]:
        yield library.launch(print_callers())


def compare(_left: int, _right: int) -> int:
    """Python, called by C, called by Python."""
    launch()
    return 0


# Enough rounds for the interpreter to specialise the calls.
for _ in range(20):
    model = Model()
list(model.größe())
comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
libc.qsort((ctypes.c_int * 2)(), 2, 4, comparison(compare))
thread = threading.Thread(target=launch)
thread.start()
thread.join()
# Each code object is likely to get the address of the one before.
for source, file in ("launch()", "a"), ("launch()", "模型"), ("\nlaunch()", "模型"):
    eval(compile(source, file, "exec"))
