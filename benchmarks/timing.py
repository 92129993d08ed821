"""Time calls, and measure their memory."""

import time
from collections.abc import Callable
from pathlib import Path

from threadpoolctl import threadpool_info

SETTLE = 0.25  # seconds: the idle threads of BLAS, OpenMP and TBB spin for a while after a call


def best_time(call: Callable[[], object], rival: float = float("inf"), budget: float = 1) -> float:
    """Give the least of several times, or give up early when far slower than `rival`."""
    time.sleep(SETTLE)
    times: list[float] = []
    while (
        len(times) < 2
        or (len(times) < 3 and sum(times) < 10 * budget)
        or (sum(times) < budget and len(times) < 200)
    ):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
        if min(times) > 2 * rival + 0.2:
            break
    return min(times)


def added_memory(call: Callable[[], object]) -> float:
    """Give the peak resident memory of a call, less that before it, in MB. It needs Linux."""

    def status(field: str) -> float:
        return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024

    Path("/proc/self/clear_refs").write_text("5")  # Reset the peak.
    before = status("VmRSS")
    call()
    return status("VmHWM") - before


def describe_machine() -> str:
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    name = Path("/proc/cpuinfo").read_text().split("model name")[1].split("\n")[0].strip("\t: ")
    return f"{name}; BLAS kernel {', '.join(sorted(kernels))}"
