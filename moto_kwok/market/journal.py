"""Bounded logs of calls and launch decisions, and running totals that outlast them."""

from __future__ import annotations

import datetime as dt
from collections import Counter, deque
from typing import Any, NamedTuple

from moto_kwok.market.allocator import Allocation, Demand
from moto_kwok.market.decisions import Decision, explain

MAX_CALLS = 10_000
MAX_DECISIONS = 200
MAX_POOLS = 40_000  # over all decisions, since one fleet can have thousands


class Call(NamedTuple):
    """One AWS call and its outcome."""

    time: dt.datetime
    account: str
    region: str
    service: str
    action: str
    status: int
    error: str | None  # AWS's code
    seconds: float
    notes: tuple[str, ...] = ()  # why AWS would have refused it


class Round(NamedTuple):
    time: dt.datetime
    account: str
    region: str
    requester: str
    demand: Demand
    allocation: Allocation[Any]


class Journal:
    def __init__(self) -> None:
        self.calls: deque[Call] = deque(maxlen=MAX_CALLS)
        self.totals: Counter[tuple[str, str, str | None]] = Counter()  # by service, action and error
        self.rounds: deque[Round] = deque()
        self._pools = 0

    def record_call(self, call: Call) -> None:
        self.calls.append(call)
        self.totals[call.service, call.action, call.error] += 1

    def record_decision(
        self,
        time: dt.datetime,
        account: str,
        region: str,
        requester: str,
        demand: Demand,
        allocation: Allocation[Any],
    ) -> None:
        """Log one allocation. It is put into words on reading, because most are never read."""
        self.rounds.append(Round(time, account, region, requester, demand, allocation))
        self._pools += len(allocation.ranked)
        while len(self.rounds) > MAX_DECISIONS or (self._pools > MAX_POOLS and len(self.rounds) > 1):
            self._pools -= len(self.rounds.popleft().allocation.ranked)

    def decisions(self, requester: str | None = None, last: int = MAX_DECISIONS) -> list[Decision]:
        rounds = [r for r in self.rounds if requester in (None, r.requester)]
        return [
            Decision(
                r.time,
                r.account,
                r.region,
                r.requester,
                r.demand.strategy,
                r.demand.target,
                r.allocation.fulfilled,
                explain(r.allocation, r.demand),
            )
            for r in rounds[max(0, len(rounds) - last) :]
        ]

    def clear(self) -> None:
        self.calls.clear()
        self.totals.clear()
        self.rounds.clear()
        self._pools = 0
