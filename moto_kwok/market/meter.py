"""What the running instances cost, now and so far."""

from __future__ import annotations

from moto_kwok.clock import Clock


class Meter:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._micro_dollars_an_hour = 0  # whole numbers, so that a million changes leave no residue
        self._read_at = clock.now()
        self._spent = 0.0

    @property
    def hourly(self) -> float:
        return self._micro_dollars_an_hour / 1e6

    @property
    def spent(self) -> float:
        return self._spent + self.hourly * (self._clock.now() - self._read_at) / 3600

    @spent.setter
    def spent(self, dollars: float) -> None:
        self._spent, self._read_at = dollars, self._clock.now()

    def add(self, hourly_price: float) -> None:
        """Add an instance's price, or remove it with a negative one."""
        self.spent = self.spent
        self._micro_dollars_an_hour += round(hourly_price * 1e6)
