"""The records of the run itself: its owner, clock, bill and scenario."""

from __future__ import annotations

from collections.abc import Mapping

from moto_kwok.aws.cloud import Cloud
from moto_kwok.settings.rate_limits import Limit, RateLimits
from moto_kwok.state.ledger import Json, Ledger

TABLE = ("Simulator", "", "")


class RunRecords:
    def __init__(self, cloud: Cloud) -> None:
        self.owner: str | None = None
        self.steps_taken: list[str] = []  # the configured ones, which a restart must not take again
        self._cloud = cloud
        self._meter: Json | None = None
        self._recorded: dict[str, object] = {}  # by record, what decides whether it has changed

    def read(self, records: Mapping[str, Json]) -> None:
        if not records:
            return
        cloud, run, scenario = self._cloud, records["run"], records["scenario"]
        self.owner, self.steps_taken = run["Owner"], list(scenario["ConfiguredSteps"])
        self._meter = {"Spent": float(run["DollarsSpent"]), "At": float(run["MeteredAt"])}
        cloud.clock.skipped = float(run["SecondsSkipped"])
        cloud.rules.load(scenario["Rules"])
        cloud.image_releases.update(scenario["ImageReleases"])
        if "RateLimits" in scenario:
            cloud.throttle.set_limits(_load_limits(scenario["RateLimits"]))

    def resume_meter(self) -> None:
        """The instances went on running while we were down."""
        if self._meter:
            meter, hours = self._cloud.meter, max(0.0, self._cloud.clock.now() - self._meter["At"]) / 3600
            meter.spent = self._meter["Spent"] + meter.hourly * hours

    def record(self, ledger: Ledger) -> None:
        cloud = self._cloud
        if self._differs("run", (cloud.clock.skipped, cloud.meter, cloud.meter.hourly)):
            run = {
                "Owner": self.owner,
                "SecondsSkipped": cloud.clock.skipped,
                "DollarsSpent": cloud.meter.spent,
                "MeteredAt": cloud.clock.now(),
            }
            ledger.put(TABLE, "run", run)
        limits = cloud.throttle.limits
        if self._differs("scenario", (cloud.rules.revision, cloud.image_releases.total(), limits)):
            scenario: Json = {
                "ConfiguredSteps": self.steps_taken,
                "Rules": cloud.rules.dump(),
                "ImageReleases": cloud.image_releases,
            }
            if (
                limits != cloud.settings.rate_limits
            ):  # a step set them; otherwise the next run's setting holds
                scenario["RateLimits"] = limits and _dump_limits(limits)
            ledger.put(TABLE, "scenario", scenario)

    def _differs(self, record_id: str, signature: object) -> bool:
        before, self._recorded[record_id] = self._recorded.get(record_id), signature
        return before != signature


def _dump_limits(limits: RateLimits) -> Json:
    tables = {"Requests": limits.requests, "Instances": limits.instances}
    return {
        name: {action: {"Size": limit.size, "Refill": limit.refill} for action, limit in table.items()}
        for name, table in tables.items()
    }


def _load_limits(stored: Json | None) -> RateLimits | None:
    if stored is None:
        return None
    requests, instances = (
        {action: Limit(limit["Size"], limit["Refill"]) for action, limit in stored[name].items()}
        for name in ("Requests", "Instances")
    )
    return RateLimits(requests, instances)
