"""Persistent spot requests, which open again when their instance ends."""

from __future__ import annotations

from moto.core.exceptions import ServiceException
from moto.ec2.models.spot_requests import SpotInstanceRequest

from moto_kwok.aws.ec2 import lifecycle, spot_requests
from moto_kwok.aws.ec2.instance import Instance
from moto_kwok.aws.ec2.run_request import launch_for_spot_request

RETRY_SECONDS = 30


def follow_instance(instance: Instance) -> None:
    """Reopen a terminated instance's request. A Spot Fleet's requests are the fleet's business."""
    if instance.state != "terminated":
        return
    request = instance.ec2_backend.spot_instance_requests.get(instance.spot_instance_request_id)
    if request and request.type == "persistent" and request.state == "closed" and not request.spot_fleet_id:
        request.state = "open"
        retry(request)


def retry(request: SpotInstanceRequest) -> None:
    if request.state == "open":
        request.ec2_backend.scope.timers.retry(request, "launch", RETRY_SECONDS, _launch)


def _launch(request: SpotInstanceRequest, step: str) -> None:
    scope, ended = request.ec2_backend.scope, request.ec2_backend.get_instance_by_id(request.instance.id)
    if ended is None or request.state != "open":
        return
    scope.report(request.id)
    if request.valid_until and request.valid_until <= scope.clock.timestamp():
        spot_requests.follow(ended, "closed", "schedule-expired")
        return
    request.user_data = ended.user_data
    try:
        launched: Instance = launch_for_spot_request(scope, request)
        request.instance = launched
    except ServiceException as error:
        is_price = error.code == "SpotMaxPriceTooLow"
        spot_requests.follow(ended, "open", "price-too-low" if is_price else "capacity-not-available")
        # The request launches from this instance's data, and would vanish with it.
        lifecycle.schedule(ended, "erase", scope.clock.now() + 24 * lifecycle.VISIBLE_AFTER_TERMINATION)
        retry(request)
    else:
        ended.spot_instance_request_id = None
        lifecycle.schedule(ended, "erase", scope.clock.now() + lifecycle.VISIBLE_AFTER_TERMINATION)
        spot_requests.follow(launched, "active", "fulfilled")
