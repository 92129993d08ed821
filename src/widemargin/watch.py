"""The link between a running solver and whoever waits for it."""

import math
import time
from collections.abc import Callable


class Watch:
    """A deadline, a flag that cancels, and a listener for progress. Many problems may share one."""

    def __init__(self, time_limit: float | None = None, parent: "Watch | None" = None) -> None:
        """It expires with its `parent` too. Cancelling it leaves the parent running."""
        self.began, self._parent = time.perf_counter(), parent
        self.deadline = math.inf if time_limit is None else self.began + time_limit
        self.listener: Callable[[object, float], None] | None = None
        self.problems = 0  # how many are to be solved
        self.cancelled = False

    def elapsed(self) -> float:
        return time.perf_counter() - self.began

    def expired(self) -> bool:
        """Tell whether time is up. In a cancelled fit, unwind the calling thread."""
        if self.cancelled:
            raise InterruptedError("The fit was cancelled.")
        return time.perf_counter() > self.deadline or bool(self._parent and self._parent.expired())

    def report(self, problem: object, gap: float) -> None:
        """Pass on the gap that a problem has reached, or 0 when it is done."""
        if self.listener is not None:
            self.listener(problem, gap)
