"""An instance's states on the simulator's clock. Each step is idempotent, and runs under the lock."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from moto.ec2.models import instances as stock

from moto_kwok.aws import events
from moto_kwok.aws.ec2 import capacity, spot_requests
from moto_kwok.aws.errors import ec2_error
from moto_kwok.market.pool import SPOT
from moto_kwok.market.rules import RegistrationRule

if TYPE_CHECKING:
    from moto_kwok.aws.ec2.instance import Instance

VISIBLE_AFTER_TERMINATION = 3600
WARNING_TIME = 120
ACTIVE = ("pending", "running")
ENDING = ("shutting-down", "terminated")

_CODES = {"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48, "stopping": 64, "stopped": 80}
_USER = ("Client.UserInitiatedShutdown", "User initiated shutdown")
_SPOT = ("Server.SpotInstanceTermination", "Spot instance termination")
_RESERVATION = ("Server.CapacityReservationInterruption", "The capacity reservation ended")
_RETIREMENT = ("Server.ScheduledStop", "Stopped due to scheduled retirement")


def boot(instance: Instance) -> None:
    """From launch or start on. The instance holds its capacity already."""
    sim = instance.sim
    cloud = sim.region.cloud
    sim.registered = False
    set_state(instance, "pending")
    _later(instance, "run", cloud.settings.pending_delay)
    rule = cloud.rules.strike(RegistrationRule, sim.region.account, *sim.pool)
    if (delay := rule.delay if rule else cloud.settings.registration_delay) is not None:
        _later(instance, "register", max(delay, cloud.settings.pending_delay))
    if sim.pool.capacity_type == SPOT and cloud.settings.interruption_rate:
        _later(instance, "warn", 3600 * cloud.chance.expovariate(cloud.settings.interruption_rate))


def start(instance: Instance) -> None:
    check_startable(instance)
    if instance.state != "stopped":
        return
    capacity.reclaim(instance)
    stock.Instance.start(instance)
    instance.launch_time = instance.sim.region.cloud.clock.timestamp()
    instance.sim.boot += 1
    spot_requests.follow(instance, "active", "fulfilled")
    boot(instance)


def check_startable(instance: Instance) -> None:
    if instance.state in ENDING:
        message = f"The instance '{instance.id}' is not in a state from which it can be started."
        raise ec2_error("IncorrectInstanceState", message)


def check_stoppable(instance: Instance) -> None:
    if instance.state in ENDING:
        message = f"This instance '{instance.id}' is not in a state from which it can be stopped."
        raise ec2_error("IncorrectInstanceState", message)


def stop(instance: Instance, reason: tuple[str, str] = _USER) -> None:
    check_stoppable(instance)
    if instance.state not in ACTIVE:
        return
    _cancel_all(instance)
    set_state(instance, "stopping")
    stock.Instance.stop(instance)
    capacity.release(instance)
    sim = instance.sim
    sim.impaired, sim.scheduled_events, sim.at_risk, sim.warned = None, (), False, False  # a new host
    _give_reason(instance, reason)
    spot_requests.follow(instance, "disabled", "instance-stopped-by-user")
    set_state(instance, "stopped")


def reboot(instance: Instance) -> None:
    if instance.state == "running":
        instance.sim.boot += 1
        instance.sim.region.touch(instance.id)


def terminate(instance: Instance, reason: tuple[str, str] = _USER) -> None:
    if instance.state in ENDING:
        return
    _cancel_all(instance)
    _give_reason(instance, reason)
    status = "instance-terminated-no-capacity" if reason is _SPOT else "instance-terminated-by-user"
    spot_requests.follow(instance, "closed", status)
    set_state(instance, "shutting-down")
    _later(instance, "finish", instance.sim.region.cloud.settings.termination_delay)


def recommend_rebalance(instance: Instance) -> None:
    instance.sim.at_risk = True
    events.publish_about(instance.sim.region, instance.id, events.REBALANCE, {})
    notify(instance)


def warn(instance: Instance) -> None:
    """The two-minute warning, for a spot instance or one in a reservation that is being taken back."""
    sim = instance.sim
    if sim.warned or instance.state not in ACTIVE:
        return
    sim.warned = True
    if sim.pool.capacity_type == SPOT:
        recommend_rebalance(instance)
        spot_requests.follow(instance, "active", "marked-for-termination")
        events.publish_about(sim.region, instance.id, events.SPOT_WARNING, {"instance-action": "terminate"})
    else:
        detail = {"instance-action": "terminate", "instance-lifecycle": instance.lifecycle}
        events.publish_about(sim.region, instance.id, events.RESERVATION_WARNING, detail)
    _later(instance, "reclaim", WARNING_TIME)


def reclaim(instance: Instance) -> None:
    terminate(instance, _SPOT if instance.sim.pool.capacity_type == SPOT else _RESERVATION)


def erase(instance: Instance) -> None:
    """Remove a terminated instance and all that it still holds."""
    sim = instance.sim
    region, backend = sim.region, sim.region.backend
    _cancel_all(instance)
    sim.reservation.instances.remove(instance)
    if not sim.reservation.instances:
        backend.reservations.pop(sim.reservation.id, None)
        region.tokens.forget(sim.reservation.id)
    spot_requests.erase(instance)
    backend.tags.pop(instance.id, None)
    region.instances.remove(instance)
    del region.cloud.instances[instance.id]
    region.touch(instance.id)


def undo_launch(instance: Instance) -> None:
    """Leave no trace of an instance whose request failed after all."""
    instance._spot_fleet_id = None  # its Spot Fleet has not counted it yet
    if instance.state != "terminated":
        _release_holdings(instance)
    erase(instance)


def schedule(instance: Instance, step: str, deadline: float) -> None:
    """Steps go by name, so that a pending one can be stored and resumed."""
    instance.sim.due[step] = deadline
    instance.sim.region.cloud.timers.at(
        deadline, (instance.id, step), functools.partial(_take, instance, step)
    )
    instance.sim.region.touch(instance.id)


def set_state(instance: Instance, name: str) -> None:
    instance._state.name, instance._state.code = name, _CODES[name]
    region = instance.sim.region
    events.publish_about(region, instance.id, events.STATE_CHANGE, {"state": name})
    if name in ("running", "stopped", "terminated"):
        region.backend.notify_like_moto(instance)
    notify(instance)


def _run(instance: Instance) -> None:
    set_state(instance, "running")


def _register(instance: Instance) -> None:
    instance.sim.registered = True
    settings = instance.sim.region.cloud.settings
    if settings.startup_taints:
        _later(instance, "finish_startup", settings.startup_taint_delay)


def _finish_startup(instance: Instance) -> None:
    instance.sim.startup_finished = True


def _finish(instance: Instance) -> None:
    reasons = instance._reason, instance.state_reason
    _release_holdings(instance)
    instance._reason, instance.state_reason = reasons
    set_state(instance, "terminated")
    _later(instance, "erase", VISIBLE_AFTER_TERMINATION)


def _release_holdings(instance: Instance) -> None:
    backend = instance.sim.region.backend
    interfaces = list(instance.nics.values())
    for interface in interfaces:
        interface.instance = interface.attachment_id = interface.attach_time = None
        interface.status = "available"
    for address in backend.addresses:
        if address.instance is instance or (address.eni in interfaces and address.eni.delete_on_termination):
            backend.disassociate_address(address=address.public_ip)
    backend.iam_instance_profile_associations.pop(instance.id, None)  # moto would search for it
    instance.iam_instance_profile = None
    stock.Instance.terminate(instance)
    capacity.release(instance)


def _maintain(instance: Instance) -> None:
    """A scheduled event's time has come."""
    codes = {event["Code"] for event in instance.sim.scheduled_events}
    instance.sim.scheduled_events = ()
    if codes & {"instance-stop", "instance-retirement"}:
        stop(instance, _RETIREMENT)
    elif codes & {"instance-reboot", "system-reboot"}:
        reboot(instance)


_STEPS: dict[str, Callable[[Instance], None]] = {
    "run": _run,
    "register": _register,
    "finish_startup": _finish_startup,
    "warn": warn,
    "reclaim": reclaim,
    "maintain": _maintain,
    "finish": _finish,
    "erase": erase,
}


def _later(instance: Instance, step: str, delay: float) -> None:
    if delay > 0:
        schedule(instance, step, instance.sim.region.cloud.clock.now() + delay)
    else:
        _take(instance, step)


def _take(instance: Instance, step: str) -> None:
    instance.sim.due.pop(step, None)
    instance.sim.region.touch(instance.id)
    _STEPS[step](instance)


def _cancel_all(instance: Instance) -> None:
    for step in instance.sim.due:
        instance.sim.region.cloud.timers.cancel((instance.id, step))
    instance.sim.due.clear()


def _give_reason(instance: Instance, reason: tuple[str, str]) -> None:
    code, text = reason
    when = instance.sim.region.cloud.clock.timestamp().isoformat(" ")[:19]
    instance._reason = f"{'User' if reason is _USER else 'Service'} initiated ({when} UTC)"
    instance.state_reason = stock.StateReason(f"{code}: {text}", code)


def notify(instance: Instance) -> None:
    region = instance.sim.region
    region.touch(instance.id)
    if instance.sim.fleet_id:
        region.fleets.member_changed(instance)
    for listener in region.cloud.state_listeners:
        listener(instance)
