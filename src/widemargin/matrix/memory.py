"""How much memory this process may use."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_ASSUMED = 4000 * 2**20  # where the system does not say, as on Windows


@cache
def usable_memory(root: Path = Path("/")) -> int:
    """Give the bytes of this machine, or the least limit of its control groups if that is less."""
    if not hasattr(os, "sysconf"):
        return _ASSUMED
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for file in _limit_files(root):
        with suppress(OSError, ValueError):  # It is absent, or says "max".
            sizes.append(int(file.read_text()))
    return min(sizes)


def _limit_files(root: Path) -> list[Path]:
    """List those of this process's group and of each above it, which limit it too.

    A container may see only its own group, at the top, whatever path it is told.
    """
    files = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                name = "memory.limit_in_bytes" if controllers else "memory.max"  # version 1 or 2
                top, group = root / "sys/fs/cgroup" / controllers, Path(path.lstrip("/"))
                files += [top / folder / name for folder in (group, *group.parents)]
    return files
