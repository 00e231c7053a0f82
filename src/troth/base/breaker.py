"""A circuit breaker: after failures it refuses at once, and now and then lets one probe through."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from troth.base.errors import TrothError

T = TypeVar("T")

_FIRST_PAUSE = 5
_LONGEST_PAUSE = 600


class Unavailable(TrothError):
    """The guarded part failed, now or recently."""


class Breaker:
    def __init__(self, part: str, tolerance: int = 1) -> None:
        self._part = part
        self._tolerance = tolerance
        self._lock = threading.Lock()
        self._failures = 0
        self._probe_at = 0.0
        self._problem = ""

    def call(self, work: Callable[[], T]) -> T:
        with self._lock:
            if self._failures >= self._tolerance:
                if time.monotonic() < self._probe_at:
                    raise Unavailable(self._problem)
                self._probe_at = time.monotonic() + self._pause()  # others wait for this probe
        try:
            result = work()
        except Exception as error:  # native libraries raise types of their own
            with self._lock:
                self._failures += 1
                self._probe_at = time.monotonic() + self._pause()
                self._problem = f"{self._part} is unavailable: {str(error).strip().rstrip('.')}."
                raise Unavailable(self._problem) from error
        with self._lock:
            self._failures = 0
        return result

    def _pause(self) -> float:
        return float(min(_FIRST_PAUSE * 2 ** min(self._failures - self._tolerance, 10), _LONGEST_PAUSE))
