"""The simulator's one clock, and the timers that run on it."""

from __future__ import annotations

import datetime as dt
import heapq
import itertools
import logging
import time
from collections.abc import Callable, Hashable

log = logging.getLogger(__name__)


def real_seconds() -> float:
    """Monotonic seconds that neither freezegun nor time-machine can stop."""
    if hasattr(time, "CLOCK_MONOTONIC"):
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    return time.perf_counter()


class Clock:
    """Real time plus everything skipped by `advance`."""

    def __init__(self) -> None:
        self._epoch = time.time() - real_seconds()
        self.skipped = 0.0
        self.before_move: Callable[[], None] = lambda: None

    def now(self) -> float:
        """Seconds since the epoch, for deadlines. Never goes back."""
        return self._epoch + real_seconds() + self.skipped

    def timestamp(self) -> dt.datetime:
        """Naive UTC, as moto keeps it, for answers. It follows a test that freezes time."""
        return dt.datetime.now(dt.timezone.utc).replace(tzinfo=None) + dt.timedelta(seconds=self.skipped)

    def deadline_at(self, moment: dt.datetime) -> float:
        """The value of `now` at which `timestamp` reaches the naive UTC `moment`."""
        return self.now() + (moment - self.timestamp()).total_seconds()


class Timers:
    """A cancellable delay queue. Not thread-safe: its owner holds the lock."""

    def __init__(self, clock: Clock, on_earlier_deadline: Callable[[], None] = lambda: None) -> None:
        self._clock = clock
        self._on_earlier_deadline = on_earlier_deadline
        self._heap: list[tuple[float, int, Hashable]] = []
        self._pending: dict[Hashable, tuple[int, Callable[[], None]]] = {}
        self._serials = itertools.count()
        self._horizon = 0.0  # where the latest `advance` ends

    def at(self, deadline: float, key: Hashable, action: Callable[[], None]) -> None:
        """Run `action` at `deadline`, in place of any timer with the same key."""
        serial = next(self._serials)
        self._pending[key] = (serial, action)
        heapq.heappush(self._heap, (deadline, serial, key))
        if self._heap[0][1] == serial:
            self._on_earlier_deadline()
        if len(self._heap) > 2 * len(self._pending) + 1024:
            self._heap = [entry for entry in self._heap if self._is_live(entry)]
            heapq.heapify(self._heap)

    def after(self, seconds: float, key: Hashable, action: Callable[[], None]) -> None:
        self.at(self._clock.now() + seconds, key, action)

    def retry_deadline(self, seconds: float) -> float:
        """When to try again. Tries thin out inside a long `advance`, or a year would take a million."""
        now = self._clock.now()
        return now + max(seconds, (self._horizon - now) / 50)

    def cancel(self, key: Hashable) -> None:
        self._pending.pop(key, None)

    def cancel_all(self) -> None:
        self._pending.clear()
        self._heap.clear()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._pending

    def next_deadline(self) -> float | None:
        while self._heap and not self._is_live(self._heap[0]):
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def run_due(self) -> None:
        while (deadline := self.next_deadline()) is not None and deadline <= self._clock.now():
            self._run_next()

    def advance(self, seconds: float, after_each: Callable[[], None]) -> None:
        """Skip ahead, stopping at each timer so that the timers it sets count from its own time."""
        clock = self._clock
        clock.before_move()
        skipped_at_end = clock.skipped + seconds
        horizon = self._horizon = clock.now() + seconds
        while (deadline := self.next_deadline()) is not None and deadline <= horizon:
            clock.skipped = min(skipped_at_end, clock.skipped + max(0.0, deadline - clock.now()))
            self._run_next()
            after_each()
        clock.skipped = skipped_at_end
        self.run_due()
        self._on_earlier_deadline()

    def _run_next(self) -> None:
        _, _, key = heapq.heappop(self._heap)
        try:
            self._pending.pop(key)[1]()
        except Exception:  # one bad timer must not stop the others, or fail the request that ran it
            log.exception("Timer %r failed", key)

    def _is_live(self, entry: tuple[float, int, Hashable]) -> bool:
        pending = self._pending.get(entry[2])
        return pending is not None and pending[0] == entry[1]
