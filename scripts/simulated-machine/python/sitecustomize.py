"""Omniperf reads the BIOS version with no fallback, and containers often have none."""

from pathlib import Path
from typing import Any

_read_text = Path.read_text


def _read_text_or_unknown(self: Path, *args: Any, **kwargs: Any) -> str:
    if self.parent == Path("/sys/class/dmi/id") and not self.exists():
        return "unknown "
    return _read_text(self, *args, **kwargs)


Path.read_text = _read_text_or_unknown  # type: ignore[method-assign]
