"""How much memory this process may use. Running out of shared memory ends in the OOM killer, not in an error."""

import re
from collections.abc import Iterator
from pathlib import Path

from ._errors import NoSpaceError

_MARGIN = 8 << 20


def _read(path: Path | str) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""  # an unknown bound refuses nothing


def _field(text: str, key: str) -> int:
    found = re.search(rf"^{key}:?\s+(\d+)", text, re.MULTILINE)
    return int(found[1]) if found else 0


def _bounds() -> Iterator[tuple[str, int, int]]:
    """Yield the name, size and free part of each ceiling."""
    info = _read("/proc/meminfo")
    if total := _field(info, "MemTotal"):
        yield "the machine", total << 10, (_field(info, "MemAvailable") + _field(info, "SwapFree")) << 10
    for controllers, group in re.findall(r"^\d+:(|[^:\n]*\bmemory\b[^:\n]*):/(.*)$", _read("/proc/self/cgroup"), re.M):
        mount, limit_file, usage_file, prefix = (
            ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
            if controllers
            else ("/sys/fs/cgroup", "memory.max", "memory.current", "")
        )
        for level in (Path(group), *Path(group).parents):  # an ancestor's limit binds too
            limit, usage = (_read(Path(mount, level, name)).strip() for name in (limit_file, usage_file))
            if limit.isdigit() and usage.isdigit():
                stat = _read(Path(mount, level, "memory.stat"))
                cache = _field(stat, prefix + "active_file") + _field(stat, prefix + "inactive_file")
                yield "the cgroup", int(limit), int(limit) - int(usage) + cache


def limit() -> int:
    return min((size for _, size, _ in _bounds()), default=4 << 30)


def admit(size: int) -> None:
    for name, _, free in _bounds():
        if size > free - _MARGIN:
            raise NoSpaceError(f"{name} has only {max(free, 0)} bytes of memory free, and {size} are needed")
