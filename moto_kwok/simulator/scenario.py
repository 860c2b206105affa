"""The steps that shape what AWS does next. A rule holds for one account, unless `account` is a glob."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase
from typing import Annotated, Any

from moto_kwok.aws.control import disruptions
from moto_kwok.aws.control.bootstrap import bootstrap
from moto_kwok.aws.core import actions, catalog
from moto_kwok.aws.core.scope import Scopes
from moto_kwok.aws.core.tenant import Tenant
from moto_kwok.aws.ec2 import lifecycle
from moto_kwok.aws.ec2.images import provider
from moto_kwok.aws.ec2.instance import ACTIVE, Instance
from moto_kwok.errors import InstallError, ScenarioError
from moto_kwok.market import rules
from moto_kwok.market.pool import CAPACITY_TYPES, ON_DEMAND, SPOT
from moto_kwok.settings import Settings, values
from moto_kwok.settings.rate_limits import AWS, UNFILTERED, RateLimits, read_rate_limits
from moto_kwok.settings.values import suggest
from moto_kwok.simulator.steps import (
    Name,
    OptionalCount,
    OptionalFraction,
    OptionalNumber,
    OptionalSeconds,
    OptionalText,
    Seconds,
    Text,
    step,
)

MAX_LATENCY = 600


class Scenario:
    """The handle's steps."""

    _tenant: Tenant
    _scopes: Scopes
    _instances: dict[str, Instance]

    @step
    def set_capacity(
        self,
        instance_type: Name,
        count: OptionalCount,
        zone: Name = "*",
        capacity_type: Name = "*",
        account: OptionalText = None,
    ) -> None:
        """Allow at most `count` running instances in each matching pool; none lifts the limit."""
        pools = _pools(account, instance_type, zone, capacity_type)
        self._put_or_lift(rules.CapacityRule(count=count, **pools), lift=count is None)

    @step
    def set_price(
        self,
        instance_type: Name,
        price: OptionalNumber,
        zone: Name = "*",
        capacity_type: Name = ON_DEMAND,
        account: OptionalText = None,
    ) -> None:
        """Set the matching pools' price in dollars an hour; none restores it."""
        pools = _pools(account, instance_type, zone, capacity_type)
        self._put_or_lift(rules.PriceRule(price=price, **pools), lift=price is None)

    @step
    def set_quota(
        self,
        vcpus: OptionalCount,
        capacity_type: Name = ON_DEMAND,
        instance_type: Name = "*",
        region: Name = "*",
        account: OptionalText = None,
    ) -> None:
        """Allow at most `vcpus` over all matching types together, in each region; none lifts the quota."""
        scope = _pools(account, instance_type, "*", capacity_type)
        del scope["zone"]
        rule = rules.QuotaRule(vcpus=vcpus or 0, region=_matching(region, catalog.ZONES, "region"), **scope)
        with self._change():
            if vcpus is None:
                self._tenant.rules.lift(rules.QuotaRule, *rule.patterns)
            else:
                self._tenant.rules.put(rule)

    @step
    def fail_zone(self, zone: Name, account: OptionalText = None) -> None:
        """Take a zone down: nothing launches there, and EKS clusters shift away from it."""
        self._put_or_lift(rules.OutageRule(account=_account(account), zone=_zone(zone)), lift=False)

    @step
    def restore_zone(self, zone: Name = "*", account: OptionalText = None) -> None:
        """End a zone's outage."""
        self._put_or_lift(
            rules.OutageRule(account=_account(account), zone=_zone(zone), down=False), lift=True
        )

    @step
    def fail(
        self,
        action: Text,
        code: Text,
        times: OptionalCount = None,
        probability: OptionalFraction = None,
        message: OptionalText = None,
        account: OptionalText = None,
    ) -> None:
        """Fail the next calls of an action, such as CreateFleet or sqs:Receive*, with an error code.

        It strikes once by default, and without end if only a probability is given. `times=0` lifts it.
        """
        service, action = actions.resolve(action)
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.]{0,99}", code):
            raise ScenarioError(f"fail: code: expected an AWS error code such as InternalError, not {code!r}")
        rule = rules.FaultRule(
            account=_account(account),
            service=service,
            action=action,
            code=code,
            message=message or "",
            times=1 if times is None and probability is None else times,
            probability=1 if probability is None else probability,
        )
        with self._change():
            if times == 0:
                self._tenant.rules.lift(rules.FaultRule, *rule.patterns)
            else:
                self._tenant.rules.append(rule)

    @step
    def set_latency(self, action: Text, seconds: Seconds, account: OptionalText = None) -> None:
        """Hold each call of an action back for this long, in real time; 0 lifts it."""
        service, action = actions.resolve(action)
        if float(seconds) > MAX_LATENCY:
            raise ScenarioError(f"set_latency: seconds: expected at most {MAX_LATENCY}, not {seconds}")
        rule = rules.LatencyRule(
            account=_account(account), service=service, action=action, seconds=float(seconds)
        )
        self._put_or_lift(rule, lift=not seconds)

    @step
    def delay_registration(
        self,
        seconds: OptionalSeconds,
        instance_type: Name = "*",
        zone: Name = "*",
        capacity_type: Name = "*",
        times: OptionalCount = None,
        probability: OptionalFraction = None,
        account: OptionalText = None,
    ) -> None:
        """Make matching new instances register this late, or never if none is given; `times=0` lifts it."""
        rule = rules.RegistrationRule(
            delay=None if seconds is None else float(seconds),
            times=times,
            probability=1 if probability is None else probability,
            **_pools(account, instance_type, zone, capacity_type),
        )
        with self._change():
            if times == 0:
                self._tenant.rules.lift(rules.RegistrationRule, *rule.patterns)
            else:
                self._tenant.rules.put(rule)

    @step
    def set_rate_limits(self, limits: Annotated[Any, read_rate_limits]) -> None:
        """Throttle by `aws`, by a table of buckets, or not at all (`off`)."""
        check_actions(limits)
        with self._change():
            self._tenant.throttle.set_limits(limits)

    @step
    def lift(self, rule_id: Text) -> None:
        """Lift one rule, by the id that `rules` shows."""
        with self._change():
            rule = next((rule for rule in self._tenant.rules if rule.id == rule_id), None)
            if rule is None:
                raise ScenarioError(f"no rule {rule_id!r} is in force")
            self._tenant.rules.remove(rule)

    @step
    def clear_rules(self, rate_limits: Annotated[bool, values.flag] = False) -> None:
        """Lift every scenario rule, and with `rate_limits` those too."""
        with self._change():
            self._tenant.rules.clear(rate_limits)

    @step
    def interrupt(self, instance_id: Text) -> None:
        """Warn a spot instance, or one in an interruptible reservation, now; terminate it 120 s later."""
        with self._change():
            instance = self._active_instance(instance_id)
            if instance.lifecycle not in (SPOT, "interruptible-capacity-reservation"):
                raise ScenarioError(
                    f"{instance_id} is not a spot instance, nor in an interruptible reservation"
                )
            lifecycle.warn(instance)

    @step
    def recommend_rebalance(self, instance_id: Text) -> None:
        """Send a spot instance's rebalance recommendation."""
        with self._change():
            instance = self._active_instance(instance_id)
            if instance.lifecycle != SPOT:
                raise ScenarioError(f"{instance_id} is not a spot instance")
            lifecycle.recommend_rebalance(instance)

    @step
    def schedule_event(
        self, instance_id: Text, code: Name = "instance-retirement", after: Seconds = 3600
    ) -> None:
        """Announce a retirement, stop, reboot or maintenance, and carry it out `after` that long."""
        with self._change():
            disruptions.schedule_event(
                self._active_instance(instance_id),
                _one_of(code, disruptions.EVENT_CODES, "event code"),
                float(after),
            )

    @step
    def impair(self, instance_id: Text, check: Name = "instance", since: Seconds = 0) -> None:
        """Fail an instance's `instance` or `system` status check, as of `since` ago."""
        with self._change():
            disruptions.set_impaired(
                self._active_instance(instance_id),
                _one_of(check, disruptions.CHECKS, "check"),
                True,
                float(since),
            )

    @step
    def repair(self, instance_id: Text) -> None:
        """Let an instance pass its status checks again."""
        with self._change():
            for check in disruptions.CHECKS:
                disruptions.set_impaired(self._active_instance(instance_id), check, False)

    @step
    def publish_image(self, family: Name = "*") -> None:
        """Publish a new release of the public images, and deprecate the older ones."""
        _matching(family, provider.FAMILIES, "image family")
        with self._change():
            for name in provider.FAMILIES:
                if fnmatchcase(name, family):
                    provider.publish(self._tenant, self._scopes, name)

    @step
    def bootstrap(
        self, name: Text, region: OptionalText = None, account: OptionalText = None
    ) -> dict[str, Any]:
        """Create an EKS cluster with its VPC, subnets, security group, node role, queue and rules."""
        if not re.fullmatch(r"[0-9A-Za-z][-\w]{0,44}", name, re.ASCII):
            raise ScenarioError(
                f"bootstrap: name: expected at most 45 letters, digits, - and _, not {name!r}"
            )
        region = _one_of(region or self._tenant.settings.region, catalog.ZONES, "region")
        if not (account := _account(account)).isdigit():
            raise ScenarioError(f"bootstrap: account: expected one account id, not {account!r}")
        with self._change():
            return bootstrap(self._scopes.get(account, region), name)

    def _change(self) -> AbstractContextManager[None]:
        self._require_running()
        return self._tenant.transaction()

    def _require_running(self) -> None:
        if self._tenant.closed.is_set():
            raise InstallError("this handle's mock_kwok or install() has ended")

    def _put_or_lift(self, rule: rules.Rule, lift: bool) -> None:
        with self._change():
            if lift:
                self._tenant.rules.lift(type(rule), *rule.patterns)
            if not lift or self._tenant.rules.overlap(rule):  # then it exempts its pools from a wider rule
                self._tenant.rules.put(rule)

    def _active_instance(self, instance_id: str) -> Instance:
        instance = self._instances.get(instance_id)
        if instance is None:
            raise ScenarioError(f"there is no instance {instance_id!r}")
        if instance.state not in ACTIVE:
            raise ScenarioError(f"{instance_id} is {instance.state}")
        return instance


def check_settings(settings: Settings) -> None:
    """What the settings cannot check by themselves, since it takes moto's data."""
    _one_of(settings.region, catalog.ZONES, "region")
    check_actions(settings.rate_limits)


def check_actions(limits: RateLimits | None) -> None:
    for pattern in (*limits.requests, *limits.instances) if limits and limits is not AWS else ():
        try:
            actions.resolve(
                pattern.removesuffix(UNFILTERED)
                if ":" in pattern
                else f"ec2:{pattern.removesuffix(UNFILTERED)}"
            )
        except ScenarioError as error:
            raise ScenarioError(f"rate_limits: {error}") from None


def _pools(account: str | None, instance_type: str, zone: str, capacity_type: str) -> dict[str, Any]:
    market = re.sub(r"^on[ _]?demand$", ON_DEMAND, capacity_type)
    return {
        "account": _account(account),
        "instance_type": _matching(instance_type, catalog.TYPES, "instance type"),
        "zone": _zone(zone),
        "capacity_type": _matching(market, CAPACITY_TYPES, "capacity type"),
    }


def _zone(pattern: str) -> str:
    by_id = next((zone for zone, zone_id in catalog.ZONE_IDS.items() if zone_id == pattern), None)
    return by_id or _matching(pattern, catalog.ZONE_IDS, "zone")


def _account(account: str | None) -> str:
    if account and not re.fullmatch(r"\d{12}|[\d?]*[*?][\d*?]*", account, re.ASCII):
        raise ScenarioError(f"account: expected 12 digits or a glob such as *, not {account!r}")
    return account or catalog.default_account()


def _matching(pattern: str, names: Collection[str], what: str) -> str:
    if pattern not in names and not any(fnmatchcase(name, pattern) for name in names):
        raise ScenarioError(f"no {what} matches {pattern!r}{suggest(pattern, names)}")
    return pattern


def _one_of(name: str, names: Collection[str], what: str) -> str:
    if name not in names:
        raise ScenarioError(f"unknown {what} {name!r}{suggest(name, names)}")
    return name
