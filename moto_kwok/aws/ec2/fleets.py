"""Create fleets, and keep those of type `maintain` at their target."""

from __future__ import annotations

import datetime as dt
import functools
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from moto.core.exceptions import ServiceException
from moto.ec2.exceptions import DryRunClientError
from moto.ec2.models import EC2Backend

from moto_kwok.aws.core import ids
from moto_kwok.aws.core.errors import ec2_error
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2 import lifecycle, tokens
from moto_kwok.aws.ec2.choices import Choice
from moto_kwok.aws.ec2.fleet import Fleet
from moto_kwok.aws.ec2.fleet_request import INSTANT, MAINTAIN, FleetRequest
from moto_kwok.aws.ec2.instance import ACTIVE, ENDING, Instance
from moto_kwok.aws.ec2.launch_data import Data
from moto_kwok.aws.ec2.launcher import Launch, Origin, all_or_nothing
from moto_kwok.aws.ec2.tags import set_tags
from moto_kwok.aws.ec2.tokens import ClientTokens
from moto_kwok.market.pool import ON_DEMAND

RETRY_SECONDS = 30
VISIBLE_AFTER_END = 3600


class Fleets:
    """One scope's fleets."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def get(self, fleet_id: str) -> Fleet:
        fleet = self._scope[EC2Backend].fleets.get(fleet_id)
        if not isinstance(fleet, Fleet):
            raise ec2_error("InvalidFleetId.NotFound", f"The fleet ID '{fleet_id}' does not exist")
        return fleet

    def create(self, params: Data) -> Fleet:
        scope = self._scope
        encoded = tokens.canonical(params)
        digest = tokens.digest(encoded)
        earlier = scope[ClientTokens].earlier_result("CreateFleet", params.get("ClientToken"), digest)
        if earlier and not params.get("DryRun"):
            return self.get(earlier)
        fleet_id = f"fleet-{ids.uuid()}"
        request = FleetRequest(scope, params)
        choices = self._choices(request, fleet_id)
        if params.get("DryRun"):
            raise DryRunClientError()
        fleet = Fleet(scope[EC2Backend], fleet_id, request.type, encoded, scope.clock.timestamp())
        scope[EC2Backend].fleets[fleet_id] = fleet
        try:
            with all_or_nothing(scope):
                self._open(fleet, params, request, choices)
        except BaseException:
            del scope[EC2Backend].fleets[fleet_id]
            raise
        set_tags(scope, fleet_id, request.tags.get("fleet"))
        scope[ClientTokens].remember("CreateFleet", params.get("ClientToken"), digest, fleet_id)
        return fleet

    def modify(self, params: Data) -> None:
        fleet = self.get(params["FleetId"])
        if fleet.fleet_type != MAINTAIN:
            message = (
                f"Fleet {fleet.id} is of type {fleet.fleet_type}. Only a maintain fleet can be modified."
            )
            raise ec2_error("UnsupportedOperation", message)
        if fleet.state != "active":
            raise ec2_error("FleetNotInModifiableState", f"Fleet {fleet.id} is in state {fleet.state}.")
        changed = fleet.request
        changed["TargetCapacitySpecification"] |= params.get("TargetCapacitySpecification", {})
        replaced = ("LaunchTemplateConfigs", "ExcessCapacityTerminationPolicy", "Context")
        changed |= {name: params[name] for name in replaced if name in params}
        request = FleetRequest(self._scope, changed)
        self._choices(request, fleet.id)
        if params.get("DryRun"):
            raise DryRunClientError()
        fleet.packed_request = zlib.compress(tokens.canonical(changed), 1)
        if changed.get("ExcessCapacityTerminationPolicy") != "no-termination":
            self._shed_excess(fleet, request)
        self._converge(fleet)

    def delete(self, fleet: Fleet, terminate: bool) -> None:
        fleet.state = "deleted_terminating" if terminate else "deleted_running"
        self._scope.timers.cancel_all(fleet)
        for member in list(fleet.members.values()) if terminate else ():
            member.terminate()
        self._expire_if_empty(fleet)
        self._scope.report(fleet.id)

    def follow_instance(self, instance: Instance) -> None:
        fleet = self._scope[EC2Backend].fleets.get(instance.sim.fleet_id or "")
        if not isinstance(fleet, Fleet):
            return
        if instance.state in ENDING:
            fleet.members.pop(instance.id, None)
            self._expire_if_empty(fleet)
        else:
            fleet.members[instance.id] = instance
        is_loss = instance.state not in ACTIVE or instance.sim.at_risk or instance.sim.impaired
        if is_loss and fleet.fleet_type == MAINTAIN:
            self._scope.transactions.soon(fleet.id, functools.partial(self._converge, fleet))

    def schedule(self, fleet: Fleet, step: str, deadline: float) -> None:
        self._scope.timers.set(fleet, step, deadline, self._take)
        self._scope.report(fleet.id)

    def _choices(self, request: FleetRequest, fleet_id: str) -> dict[str, list[Choice]]:
        markets = [market for market, target in request.targets.items() if target] or [ON_DEMAND]
        return {market: request.choices(market, fleet_id) for market in markets}

    def _open(
        self, fleet: Fleet, params: Data, request: FleetRequest, choices: dict[str, list[Choice]]
    ) -> None:
        clock = self._scope.clock
        start, end = params.get("ValidFrom"), params.get("ValidUntil")
        if fleet.fleet_type != INSTANT and isinstance(end, dt.datetime) and end > clock.timestamp():
            self.schedule(fleet, "end", clock.deadline_at(end))
        if fleet.fleet_type != INSTANT and isinstance(start, dt.datetime) and start > clock.timestamp():
            fleet.state = "submitted"
            self.schedule(fleet, "begin", clock.deadline_at(start))
            return
        outcome = self._fill(fleet, request, choices, list(fleet.members.values()))
        if fleet.fleet_type == INSTANT:
            fleet.outcome = outcome
            self._expire_if_empty(fleet)

    def _converge(self, fleet: Fleet) -> None:
        if fleet.state != "active":
            return
        params = fleet.request
        rebalances = (params.get("SpotOptions", {}).get("MaintenanceStrategies") or {}).get(
            "CapacityRebalance"
        )
        for member in list(fleet.members.values()):
            if member.sim.impaired and params.get("ReplaceUnhealthyInstances"):
                member.terminate()
        counted = [member for member in fleet.active_members if not (rebalances and member.sim.at_risk)]
        try:
            request = FleetRequest(self._scope, params)
            self._fill(fleet, request, self._choices(request, fleet.id), counted)
        except ServiceException:  # its template was deleted
            self._record_progress(fleet, fulfilled=False)
        replaced = fleet.activity_status == "fulfilled"
        if replaced and rebalances and rebalances.get("ReplacementStrategy") == "launch-before-terminate":
            deadline = self._scope.clock.now() + rebalances.get("TerminationDelay", lifecycle.WARNING_TIME)
            for member in fleet.members.values():
                if member.sim.at_risk and "reclaim" not in self._scope.timers.pending(member):
                    lifecycle.schedule(member, "reclaim", deadline)

    def _fill(
        self, fleet: Fleet, request: FleetRequest, choices: dict[str, list[Choice]], counted: list[Instance]
    ) -> dict[str, Any]:
        outcome: dict[str, Any] = {
            "Instances": [],
            "Errors": [],
            "FulfilledCapacity": 0,
            "FulfilledOnDemandCapacity": 0,
        }
        fulfilled = True
        for market, offered in choices.items():
            held = [member for member in counted if member.sim.pool.capacity_type == market]
            demand = request.demands[market]
            demand = replace(
                demand,
                target=demand.target - sum(member.sim.weight for member in held),
                budget=demand.budget - sum(member.sim.price for member in held),
            )
            origin = Origin(fleet.id, fleet.id, throttled=fleet.fleet_type == INSTANT)
            allocation, launched = Launch(self._scope, origin).run(offered, demand)
            for choice, instances in launched.items():
                entry = _entry(choice) | {"InstanceIds": [instance.id for instance in instances]}
                platform = {"Platform": "Windows"} if instances[0].is_windows else {}
                outcome["Instances"].append(entry | {"InstanceType": choice.pool.instance_type} | platform)
            for choice, (code, message) in allocation.refusals.items():
                outcome["Errors"].append(_entry(choice) | {"ErrorCode": code, "ErrorMessage": message})
            outcome["FulfilledCapacity"] += allocation.fulfilled
            outcome["FulfilledOnDemandCapacity"] += allocation.fulfilled if market == ON_DEMAND else 0
            fulfilled &= allocation.fulfilled >= demand.target - 1e-9
        self._record_progress(fleet, fulfilled)
        return outcome

    def _record_progress(self, fleet: Fleet, fulfilled: bool) -> None:
        fleet.activity_status = "fulfilled" if fulfilled else "error"
        self._scope.report(fleet.id)
        if fulfilled:
            self._scope.timers.cancel(fleet, "retry")
        elif fleet.fleet_type == MAINTAIN:
            self._scope.timers.retry(fleet, "retry", RETRY_SECONDS, self._take)

    def _shed_excess(self, fleet: Fleet, request: FleetRequest) -> None:
        """The dearest go first, and never so many that the fleet falls below its target."""
        for market, target in request.targets.items():
            members = [member for member in fleet.members.values() if member.sim.pool.capacity_type == market]
            excess = sum(member.sim.weight for member in members) - target
            for member in sorted(members, key=lambda m: -m.sim.price / m.sim.weight):
                if member.sim.weight <= excess:
                    excess -= member.sim.weight
                    member.terminate()

    def _expire_if_empty(self, fleet: Fleet) -> None:
        if not fleet.members and (fleet.fleet_type == INSTANT or fleet.state.startswith("deleted")):
            ended = self._scope.clock.now() + self._scope.settings.termination_delay
            self.schedule(fleet, "erase", ended + VISIBLE_AFTER_END)
            if fleet.state.startswith("deleted"):
                self.schedule(fleet, "close", ended + RETRY_SECONDS)

    def _begin(self, fleet: Fleet) -> None:
        fleet.state = "active"
        self._converge(fleet)

    def _end(self, fleet: Fleet) -> None:
        self.delete(fleet, terminate=fleet.request.get("TerminateInstancesWithExpiration", False))

    def _close(self, fleet: Fleet) -> None:
        fleet.state = "deleted"

    def _erase(self, fleet: Fleet) -> None:
        self._scope[EC2Backend].fleets.pop(fleet.id, None)
        self._scope[EC2Backend].tags.pop(fleet.id, None)
        self._scope[ClientTokens].forget(fleet.id)

    def _take(self, fleet: Fleet, step: str) -> None:
        steps: dict[str, Callable[[Fleet], None]] = {
            "begin": self._begin,
            "retry": self._converge,
            "end": self._end,
            "close": self._close,
            "erase": self._erase,
        }
        self._scope.report(fleet.id)
        steps[step](fleet)


def _entry(choice: Choice) -> dict[str, Any]:
    """What an entry of Instances and one of Errors have in common."""
    source, pool = choice.source, choice.pool
    override = dict(choice.override or {})
    if not override or "InstanceRequirements" in override:
        override |= {"InstanceType": pool.instance_type, "AvailabilityZone": pool.zone}
    override.setdefault("InstanceType", pool.instance_type)
    template = {
        "LaunchTemplateId": source.template_id,
        "LaunchTemplateName": source.template_name,
        "Version": source.version,
    }
    return {
        "LaunchTemplateAndOverrides": {"LaunchTemplateSpecification": template, "Overrides": override},
        "Lifecycle": (choice.reservation and choice.reservation.instance_lifecycle) or pool.capacity_type,
    }
