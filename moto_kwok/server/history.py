"""The charts' samples: fine ones for a quarter of an hour, and coarse ones for a day."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from moto_kwok.simulator.status import Gauges

_FINE_SECONDS, _FINE_KEPT = 2, 450
_COARSE_SECONDS, _COARSE_KEPT = 60, 1440


class Sample(NamedTuple):
    """One point of the charts."""

    time: float  # real seconds since the epoch: `advance` leaves no gap in a chart
    nodes: int
    hourly_cost: float


class History:
    """The samples, and the thread that takes them."""

    def __init__(self, measure: Callable[[], Gauges]) -> None:
        self._measure = measure
        self._fine: deque[Sample] = deque(maxlen=_FINE_KEPT)
        self._coarse: deque[Sample] = deque(maxlen=_COARSE_KEPT)
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="moto-kwok-history", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def record(self, now: float) -> None:
        sample = self._sample(now)
        with self._lock:
            self._fine.append(sample)
            if not self._coarse or now - self._coarse[-1].time >= _COARSE_SECONDS:
                self._coarse.append(sample)

    def last(self, seconds: float, now: float) -> list[Sample]:
        """The latest samples, oldest first, and ending with the present."""
        with self._lock:
            fine, coarse = list(self._fine), list(self._coarse)
        older = [sample for sample in coarse if sample.time < fine[0].time]
        return [*(sample for sample in (*older, *fine) if sample.time >= now - seconds), self._sample(now)]

    def _sample(self, now: float) -> Sample:
        gauges = self._measure()
        return Sample(round(now, 1), gauges.sync.nodes, gauges.hourly_cost)

    def _run(self) -> None:
        self.record(time.time())
        while not self._stopping.wait(_FINE_SECONDS):
            self.record(time.time())
