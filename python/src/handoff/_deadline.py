"""One time limit across the several waits of a call."""

import threading
import time
from collections.abc import Callable


class Deadline:
    def __init__(self, timeout: float | None, interrupt: Callable[[], object] = bool) -> None:
        self._interrupt = interrupt  # raises if the wait has become pointless
        self._end = None if timeout is None else time.monotonic() + timeout

    def left(self) -> float | None:
        """Return the time left. It is never 0, which would make a socket non-blocking."""
        if self._end is None or self._end - time.monotonic() > threading.TIMEOUT_MAX:
            return None
        return max(self._end - time.monotonic(), 1e-6)

    def check(self, waiting_for: str) -> None:
        self._interrupt()
        if self._end is not None and time.monotonic() >= self._end:
            raise TimeoutError(f"timed out waiting for {waiting_for}")
