"""The handle that tests and servers hold."""

from __future__ import annotations

import datetime as dt
import json
import logging
import uuid
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from typing import Any

from moto_kwok.aws import install
from moto_kwok.aws.compat.patches import Patches
from moto_kwok.aws.control import inventory
from moto_kwok.aws.control.views import InstanceViews, changed_instances
from moto_kwok.aws.core.tenant import Tenant
from moto_kwok.aws.core.transactions import Change
from moto_kwok.cluster.embedded import EmbeddedCluster
from moto_kwok.cluster.protocol import Cluster
from moto_kwok.cluster.real import RealCluster
from moto_kwok.cluster.reconciler import Reconciler
from moto_kwok.errors import MotoKwokError, ScenarioError
from moto_kwok.market.decisions import Decision
from moto_kwok.market.journal import Call
from moto_kwok.settings import Settings, values
from moto_kwok.settings.definition import Step
from moto_kwok.simulator.persistence import Persistence, collection_paused, store_for
from moto_kwok.simulator.scenario import Scenario, check_settings
from moto_kwok.simulator.steps import Seconds, step, steps_of
from moto_kwok.simulator.ticker import Ticker

log = logging.getLogger(__name__)


class Simulator(Scenario):
    """The handle on one run. Get it from `mock_kwok`, `install`, `current` or the `kwok` fixture."""

    def __init__(
        self, settings: Settings, embedded: EmbeddedCluster | None = None, default_owner: str | None = None
    ) -> None:
        """`default_owner` holds unless the settings or the stored state name one."""
        self._begin(settings, embedded, default_owner)

    def _begin(
        self, settings: Settings, embedded: EmbeddedCluster | None = None, default_owner: str | None = None
    ) -> None:
        """Start from nothing. After `_stop` and `_detach`, this gives the same handle a new run."""
        check_settings(settings)
        self.settings = settings
        self.owner = settings.owner or default_owner or uuid.uuid4().hex[:12]
        self._persistence: Persistence | None = None
        self._ticker = Ticker(lambda: self._tenant.run_timers())
        self._tenant = Tenant(settings, self._ticker.wake)
        self._instances = {}
        self._scopes = install.new_scopes(self._tenant, self._instances)
        self._patches = Patches()
        self._running = ExitStack()
        self._keep_nodes = True  # a start that fails must not reap the Nodes of an earlier run
        try:
            with collection_paused() if settings.state or settings.backup_namespace else nullcontext():
                self._start(embedded)
        except BaseException:
            with ExitStack() as cleanup:
                cleanup.callback(self._detach)
                cleanup.enter_context(suppress(MotoKwokError))  # the cause of the failed start matters more
                self._stop()
            raise
        self._keep_nodes = self._persistence is not None

    def nodes(self) -> list[dict[str, Any]]:
        """Our Nodes in Kubernetes' JSON form, after settling."""
        self.sync()
        return self._reconciler.nodes()

    @property
    def kubeconfig(self) -> str:
        """The path of a kubeconfig for the cluster in use."""
        self._require_running()
        return self._cluster.kubeconfig_path()

    def write_kubeconfig(self, path: str) -> None:
        """Write a kubeconfig for the cluster in use, readable by its owner only."""
        self._require_running()
        self._cluster.write_kubeconfig(path)

    @property
    def cluster_description(self) -> str:
        return self._cluster.description

    @property
    def store_description(self) -> str | None:
        """Where the state is stored, if it is."""
        return self._persistence.store.description if self._persistence else None

    @property
    def store_problem(self) -> str | None:
        """Why the stored state is behind, while it is."""
        return self._persistence.store.problem if self._persistence else None

    def api_client(self) -> Any:
        """A `kubernetes.client.ApiClient` for the cluster in use."""
        self._require_running()
        return self._cluster.api_client()

    @step
    def sync(self) -> None:
        """Settle now, and raise what stops it."""
        self._require_running()
        self._tenant.run_timers()
        self._tenant.transactions.failures.raise_unraised()
        self._reconciler.sync()

    @step
    def advance(self, seconds: Seconds) -> None:
        """Move the simulator's clock, then settle."""
        self._require_running()
        if self._tenant.clock.skipped + float(seconds) > _MAX_SKIP:
            raise ScenarioError("advance: the clock can be moved by at most 1000 years in all")
        # A real cluster keeps its own time, so there is no point in waiting for it on the way.
        self._tenant.skip(
            float(seconds), self._reconciler.flush if self._cluster.in_process else lambda: None
        )
        self._ticker.wake()
        self.sync()

    def now(self) -> dt.datetime:
        """The simulator's time, in UTC."""
        return self._tenant.clock.timestamp().replace(tzinfo=dt.timezone.utc)

    def calls(self, action: str | None = None) -> list[Call]:
        """The latest AWS calls, oldest first."""
        return inventory.calls(self._tenant, action)

    def decisions(self, requester: str | None = None) -> list[Decision]:
        """Why each pool won or lost, for the latest launches or for one fleet id or group name."""
        with self._tenant.lock:
            return self._tenant.journal.decisions(requester)

    def rules(self, rate_limits: bool = False) -> list[dict[str, Any]]:
        """The scenario rules in force, and with `rate_limits` those too."""
        with self._tenant.lock:
            return self._tenant.rules.dump(rate_limits)

    def run_step(self, name: str, arguments: Mapping[str, object]) -> Any:
        """Run a scenario step by its name, as the routes and the config file do."""
        if (key := values.key_of(name)) not in STEPS:
            raise ScenarioError(f"unknown step {name!r}{values.suggest(key, STEPS)}")
        return getattr(self, key)(**STEPS[key].read(arguments))

    def _start(self, embedded: EmbeddedCluster | None) -> None:
        tenant, settings = self._tenant, self.settings
        self._cluster: Cluster
        if settings.uses_real_cluster:
            self._cluster = RealCluster.connect(settings.kubeconfig, settings.in_cluster)
        else:
            self._cluster = embedded = embedded or EmbeddedCluster()
            embedded.before_read = self._settle_quietly
            embedded.now = self.now
        self._running.callback(self._cluster.close)
        tenant.cluster_address = lambda name: self._cluster.address()
        if store := store_for(settings, self._cluster, self._leave_the_nodes):
            self._open(Persistence(tenant, self._scopes, store))
        self._reconciler = Reconciler(
            self._cluster, InstanceViews(tenant, self._instances), settings, self.owner
        )
        self._running.callback(  # the embedded API takes its Nodes with it
            lambda: self._reconciler.stop(remove_nodes=settings.uses_real_cluster and not self._keep_nodes)
        )
        self._running.callback(self._ticker.stop)
        tenant.transactions.subscribers.insert(0, self._mark)  # before the store, which may raise
        install.attach(self._patches, tenant, self._scopes, self._after_reset)
        with tenant.transaction():  # one, so that no timer or request meets half of the restored state
            if persistence := self._persistence:
                persistence.restore()
                persistence.run.steps_taken = self._set_the_scene(persistence.run.steps_taken)
                persistence.start_recording()
            else:
                self._set_the_scene()
        self._reconciler.start()

    def _open(self, persistence: Persistence) -> None:
        self._running.callback(persistence.close)
        persistence.open()
        stored = persistence.run.owner
        if stored and self.settings.owner not in (None, stored):
            log.warning("The owner was %s before; Nodes with that label are no longer ours", stored)
        self.owner = persistence.run.owner = self.settings.owner or stored or self.owner
        self._persistence = persistence

    def _leave_the_nodes(self) -> None:
        """Another process has taken our state over, and our reaper would delete the Nodes that it makes."""
        self._reconciler.stop(remove_nodes=False)

    def _set_the_scene(self, taken: Sequence[str] = ()) -> list[str]:
        """Take the configured steps, less those whose effects were restored. Returns what names each."""
        settings, restored, names = self.settings, Counter(taken), []
        steps = list(settings.scenario)
        if settings.bootstrap:
            steps.insert(0, Step("bootstrap", {"name": settings.bootstrap, "region": settings.region}, ""))
        for configured in steps:
            names.append(json.dumps({configured.name: configured.arguments}, sort_keys=True, default=str))
            restored[names[-1]] -= 1
            if restored[names[-1]] >= 0:
                continue
            try:
                if values.key_of(configured.name) in ("sync", "advance"):
                    raise ScenarioError(f"{configured.name} needs a running simulator")
                self.run_step(configured.name, configured.arguments)
            except ScenarioError as error:
                raise ScenarioError(f"{configured.place}: {error}".removeprefix(": ")) from None
        return names

    def _mark(self, changes: Collection[Change]) -> None:
        if instance_ids := changed_instances(changes):
            self._reconciler.mark(instance_ids)

    def _after_reset(self) -> None:
        self._instances.clear()
        if self._tenant.closed.is_set():
            return
        self._reconciler.mark_all()
        self._tenant.transactions.after_unlock(self._reconciler.flush)  # a seeded moto will reuse its ids
        self._set_the_scene()
        if self._persistence:
            self._persistence.mark_all_stale()

    def _stop(self) -> None:
        """End the threads and let go of the cluster. moto stays patched until `_detach`."""
        self._tenant.closed.set()
        self._running.close()
        self._tenant.transactions.failures.raise_unraised()

    def _detach(self) -> None:
        with self._tenant.lock:
            self._patches.undo()

    def _settle_quietly(self) -> None:
        self._tenant.run_timers()
        self._reconciler.flush()


_MAX_SKIP = 1000 * 365 * 86400
STEPS = steps_of(Simulator)
