"""What every AWS request passes through: latency, throttle, fault, lock, store and log."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from moto.core.common_types import TYPE_RESPONSE
from moto.core.exceptions import ServiceException
from moto.core.responses import ActionResult, BaseResponse

from moto_kwok.aws import actions, errors
from moto_kwok.aws.records import changes
from moto_kwok.clock import real_seconds
from moto_kwok.errors import StateError
from moto_kwok.market import refusals
from moto_kwok.market.journal import Call
from moto_kwok.market.pool import Refusal
from moto_kwok.market.rules import FaultRule, LatencyRule
from moto_kwok.settings.rate_limits import UNFILTERED

if TYPE_CHECKING:
    from moto_kwok.aws.cloud import Cloud

# These share state with instances and never wait. Others may: SQS on a long poll, CloudFormation on a Lambda.
LOCKED_SERVICES = frozenset(
    {"ec2", "autoscaling", "eks", "elb", "elbv2", "iam", "ssm", "pricing", "arc-zonal-shift"}
)


def handle(cloud: Cloud, response: BaseResponse, run: Callable[[], TYPE_RESPONSE]) -> TYPE_RESPONSE:
    started = real_seconds()
    service, action = actions.named_by(response)
    account, region = response.current_account, response.region
    if latency := cloud.rules.latest(LatencyRule, account, service, action):
        cloud.closed.wait(latency.seconds)
    answer: TYPE_RESPONSE = (500, {}, "<Code>InternalError</Code>")  # what the log shows if moto raises
    try:
        if refusal := _refusal(cloud, response, service, action):
            answer = errors.error_document(errors.protocol_of(service, response.headers), *refusal)
        elif cloud.on_change:
            answer = _run_and_store(cloud, response, service, action, run)
        else:
            with cloud.transaction() if service in LOCKED_SERVICES else cloud.holding_marks():
                answer = run()
        return answer
    except ServiceException as error:  # moto's S3 turns these into answers further out
        answer = response.serialized(ActionResult(error))
        raise
    finally:
        status, code, took = int(answer[0]), errors.code_in(answer), real_seconds() - started
        call = Call(cloud.clock.timestamp(), account, sys.intern(region), service, action, status, code, took)
        with cloud.lock:
            cloud.journal.record_call(call)


def _run_and_store(
    cloud: Cloud, response: BaseResponse, service: str, action: str, run: Callable[[], TYPE_RESPONSE]
) -> TYPE_RESPONSE:
    account, region, reach = response.current_account, response.region, changes.reach_of(service, action)
    body: object = ""
    try:
        with cloud.transaction(reach is not None) if service in LOCKED_SERVICES else cloud.holding_marks():
            try:
                answer = run()
                body = answer[2]
                if service == "ec2" and int(answer[0]) < 400:
                    cloud.region(account, region)  # the caller may have seen its default VPC
            finally:
                if reach is not None:  # even a request that failed may have done half its work
                    ids = changes.ids_in(service, action, response, body)
                    with cloud.transaction():
                        if cloud.on_change:
                            cloud.on_change(changes.Change(account, region, reach, service, action, ids))
    except StateError as error:
        protocol = errors.protocol_of(service, response.headers)
        return errors.error_document(protocol, "InternalError", str(error))
    return answer


def _refusal(cloud: Cloud, response: BaseResponse, service: str, action: str) -> Refusal | None:
    if cloud.throttle.limits is None and not cloud.rules.any_of(FaultRule):
        return None
    account, region = response.current_account, response.region
    with cloud.transaction(must_store=False):
        if not _within_limits(cloud, response, service, action):
            return refusals.THROTTLED if service == "ec2" else _throttled(service, response.headers)
        if fault := cloud.rules.strike(FaultRule, account, service, action):
            return Refusal(fault.code, fault.message or f"{action} failed in {region} by a scenario rule.")
    return None


def _within_limits(cloud: Cloud, response: Any, service: str, action: str) -> bool:
    scope = (response.current_account, response.region, service)
    params = getattr(response, "params", {}) if service == "ec2" else {}
    unfiltered = action.startswith("Describe") and not params.keys() - {"DryRun"}
    requests = cloud.throttle.bucket("requests", *scope, action + UNFILTERED if unfiltered else action)
    if requests and not requests.take(1):
        return False
    if params.get("DryRun") or not params.get("InstanceIds"):
        return True  # launches draw on their bucket pool by pool, in the launch path
    instances = cloud.throttle.bucket("instances", *scope, action)
    return instances is None or instances.take(len(set(params["InstanceIds"])))


def _throttled(service: str, headers: Any) -> Refusal:
    codes = {"query": "Throttling", "rest-xml": "Throttling", "s3": "SlowDown"}
    return Refusal(codes.get(errors.protocol_of(service, headers), "ThrottlingException"), "Rate exceeded")
