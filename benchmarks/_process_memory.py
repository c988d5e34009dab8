"""A process's memory, as Linux reports it."""

import re
from pathlib import Path


def memory_bytes(pid: int, field: str) -> int:
    """`field` names a line of /proc/PID/status, such as VmRSS."""
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kibibytes) * 1024
