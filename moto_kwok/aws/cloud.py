"""All plugin state on the AWS side, and the one lock that guards it and moto's registry."""

from __future__ import annotations

import logging
import random
import threading
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from moto.ec2.models import ec2_backends
from moto.events.models import events_backends

from moto_kwok.aws import catalog
from moto_kwok.aws.ec2 import lifecycle
from moto_kwok.aws.records.changes import Change, Reach
from moto_kwok.aws.region import Region
from moto_kwok.clock import Clock, Timers
from moto_kwok.errors import StateError
from moto_kwok.market import prices
from moto_kwok.market.journal import Journal
from moto_kwok.market.meter import Meter
from moto_kwok.market.pool import SPOT, Pool
from moto_kwok.market.price_file import read_price_file
from moto_kwok.market.rules import PriceRule, Rules
from moto_kwok.market.throttle import Throttle
from moto_kwok.settings import Settings

if TYPE_CHECKING:
    from moto_kwok.aws.ec2.instance import Instance

log = logging.getLogger(__name__)


class Cloud:
    def __init__(self, settings: Settings, clock: Clock, timers: Timers) -> None:
        self.settings = settings
        self.clock = clock
        self.timers = timers
        self.lock = threading.RLock()
        self.closed = threading.Event()
        self.chance = random.Random(settings.seed)
        self.rules = Rules(self.chance)
        self.throttle = Throttle(clock, settings.rate_limits)
        self.journal = Journal()
        self.meter = Meter(clock)
        self.price_file = None
        if settings.price_file:
            self.price_file = read_price_file(settings.price_file, catalog.TYPES, catalog.ZONE_IDS)
        self.image_releases: Counter[str] = Counter()  # how many a scenario has published, by family
        self.regions: dict[tuple[str, str], Region] = {}
        self.instances: dict[str, Instance] = {}  # an index over every account's and region's registry

        # Set by the simulator, and all called under the lock.
        self.on_instances_changed: Callable[[Collection[str]], None] = lambda ids: None
        self.on_commit: Callable[[dict[str, Region]], None] = lambda touched: None
        self.on_change: Callable[[Change], None] | None = None  # None while no state is stored
        self.on_record_touched: Callable[[tuple[str, str, str], str], None] = lambda table, record_id: None
        self.on_reset: Callable[[], None] = lambda: None
        # Parts of the AWS side that follow instances. They run inside the change, so they defer their work.
        self.state_listeners: list[Callable[[Instance], None]] = []

        self.is_resetting = False
        self._depth = 0
        self._touched: dict[str, Region] = {}
        self._follow_ups: dict[Hashable, Callable[[], None]] = {}
        self._outbox: list[Callable[[], None]] = []
        self._held = threading.local()

    def region(self, account: str, name: str) -> Region:
        return self.regions.get((account, name)) or self.region_of(ec2_backends[account][name])

    def region_of(self, backend: Any) -> Region:
        key = (backend.account_id, backend.region_name)
        if (region := self.regions.get(key)) is None:
            with self.lock:
                region = self.regions.get(key) or self.regions.setdefault(key, Region(self, backend))
        return region

    def price(self, account: str, region: str, pool: Pool) -> float:
        """Dollars an hour: by scenario rule, else the price file, else our table."""
        if (rule := self.rules.latest(PriceRule, account, *pool)) and rule.price is not None:
            return rule.price
        name, zone, capacity_type = pool
        if (
            self.price_file
            and (price := self.price_file.lookup(name, region, zone, capacity_type)) is not None
        ):
            return price
        instance_type = catalog.instance_type(name)
        if capacity_type == SPOT:
            return prices.spot_price(instance_type, zone)
        return prices.on_demand_price(instance_type)

    @contextmanager
    def transaction(self, must_store: bool = True) -> Iterator[None]:
        """Hold the lock. The outermost one settles follow-ups, commits, and then sends what waited.

        A store that cannot be written raises `StateError`, unless the caller only came to read.
        """
        outbox: list[Callable[[], None]] = []
        try:
            with self.lock:
                self._depth += 1
                try:
                    if self._depth == 1:
                        self.timers.run_due()
                        self.settle()
                    yield
                finally:
                    try:
                        if self._depth == 1:
                            self._commit()
                    except StateError:
                        if must_store:
                            raise
                    finally:
                        if self._depth == 1:
                            outbox, self._outbox = self._outbox, []
                        self._depth -= 1
        finally:
            for send in outbox:
                _run_apart(send)

    @contextmanager
    def holding_marks(self) -> Iterator[None]:
        """For requests that run unlocked: CloudFormation tags an instance only after launching it."""
        if hasattr(self._held, "ids"):
            yield
            return
        held: list[str] = []
        self._held.ids = held
        try:
            yield
        finally:
            del self._held.ids
            if held:
                with self.lock:
                    self.on_instances_changed(held)

    def touch(self, region: Region, resource_id: str) -> None:
        """Note that a resource changed or is gone."""
        self._touched[resource_id] = region

    def touch_record(self, region: Region, kind: str, record_id: str) -> None:
        """The same, for a stored resource that has no EC2 id."""
        self.on_record_touched((kind, region.account, region.name), record_id)

    def touch_all(self, region: Region) -> None:
        """For work outside any request that makes VPCs, roles, queues and the like."""
        if self.on_change:
            self.on_change(Change(region.account, region.name, Reach.ALL_SERVICES))

    def soon(self, key: Hashable, action: Callable[[], None]) -> None:
        """Run `action` once before the transaction ends, when the current change is whole."""
        self._follow_ups[key] = action

    def after_unlock(self, action: Callable[[], None]) -> None:
        """For work that may call back in from another thread, such as a Lambda target of an event."""
        self._outbox.append(action)

    @contextmanager
    def unsent_on_failure(self) -> Iterator[None]:
        """For a change that is undone if it fails: nobody may hear of it then."""
        waiting = len(self._outbox)
        try:
            yield
        except BaseException:
            del self._outbox[waiting:]
            raise

    def settle(self) -> None:
        while self._follow_ups:
            _run_apart(self._follow_ups.pop(next(iter(self._follow_ups))))

    def has_event_rules(self) -> bool:
        backends = [
            backend for account in list(events_backends.values()) for backend in list(account.values())
        ]
        return any(bus.rules for backend in backends for bus in list(backend.event_buses.values()))

    def forget_region(self, account: str, name: str) -> None:
        """One EC2 backend was reset by itself."""
        if region := self.regions.get((account, name)):
            for instance in region.instances:
                lifecycle.undo_launch(instance)
            for reservation in region.reservations.by_id.values():
                region.reservations.close(reservation, "cancelled")
            for fleet in list(region.backend.fleets.values()):
                fleet.state = "deleted"
            del self.regions[account, name]

    def forget_everything(self) -> None:
        """moto was reset."""
        for holder in (self.regions, self.instances, self._touched, self._follow_ups, self._outbox):
            holder.clear()
        self.image_releases.clear()
        self.timers.cancel_all()
        self.rules.clear()
        self.journal.clear()
        self.throttle.set_limits(self.settings.rate_limits)
        self.chance.seed(self.settings.seed)
        self.meter = Meter(self.clock)

    def _commit(self) -> None:
        self.settle()
        touched, self._touched = self._touched, {}
        if instance_ids := [resource_id for resource_id in touched if resource_id.startswith("i-")]:
            held = getattr(self._held, "ids", None)
            (self.on_instances_changed if held is None else held.extend)(instance_ids)
        self.on_commit(touched)


def _run_apart(action: Callable[[], None]) -> None:
    """A fault in background work must not fail whichever request happened to carry it."""
    try:
        action()
    except Exception:
        log.exception("Background work failed")
