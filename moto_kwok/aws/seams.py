"""Every place where the plugin attaches to moto. `attach` checks each, and its result undoes them all."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from moto.autoscaling.models import AutoScalingBackend, FakeAutoScalingGroup, autoscaling_backends
from moto.autoscaling.responses import AutoScalingResponse
from moto.core import responses as core_responses
from moto.core.base_backend import BackendDict
from moto.core.responses import BaseResponse
from moto.core.utils import method_names_from_class
from moto.ec2 import utils as ec2_utils
from moto.ec2.models import EC2Backend, ec2_backends
from moto.ec2.models import instances as stock_instances
from moto.ec2.models.elastic_block_store import Volume, VolumeAttachment
from moto.ec2.models.elastic_network_interfaces import Attachment, NetworkInterface
from moto.ec2.models.iam_instance_profile import IamInstanceProfileAssociation
from moto.ec2.models.launch_templates import LaunchTemplate
from moto.ec2.models.spot_requests import LaunchSpecification, SpotInstanceRequest
from moto.ec2.models.subnets import Subnet
from moto.ec2.responses import EC2Response
from moto.eks.models import eks_backends
from moto.eks.responses import EKSResponse
from moto.elb.models import elb_backends
from moto.elbv2.models import FakeHealthStatus, elbv2_backends
from moto.iam.responses import IamResponse
from moto.s3.responses import S3Response
from moto.sqs.models import Message
from moto.ssm.models import ssm_backends

from moto_kwok.aws import gateway, sqs
from moto_kwok.aws.attachment import Attached
from moto_kwok.aws.autoscaling import adoption as group_adoption
from moto_kwok.aws.autoscaling import groups, stacks
from moto_kwok.aws.autoscaling.backend import FORWARDED, KwokAutoScalingBackend
from moto_kwok.aws.autoscaling.response import KwokAutoScalingResponse
from moto_kwok.aws.cloud import Cloud
from moto_kwok.aws.compat import clock
from moto_kwok.aws.ec2 import addresses, adoption, builder
from moto_kwok.aws.ec2.backend import KwokEC2Backend
from moto_kwok.aws.ec2.fleet import Fleet
from moto_kwok.aws.ec2.response import KwokEC2Response
from moto_kwok.aws.ec2.run_request import launch_for_spot_request
from moto_kwok.aws.eks.backend import KwokEKSBackend
from moto_kwok.aws.eks.response import KwokEKSResponse
from moto_kwok.aws.iam import KwokIamResponse
from moto_kwok.aws.load_balancers import membership
from moto_kwok.aws.load_balancers.backends import KwokELBBackend, KwokELBv2Backend
from moto_kwok.aws.patches import Patches, require
from moto_kwok.aws.pricing import PricingResponse
from moto_kwok.aws.ssm import KwokSSMBackend
from moto_kwok.aws.wire import ids
from moto_kwok.aws.zonal_shift import ZonalShiftResponse

# moto lists every model that it ever built, for its dashboard. These come and go with instances.
_CHURNING_MODELS = (
    stock_instances.Instance,
    NetworkInterface,
    Volume,
    VolumeAttachment,
    IamInstanceProfileAssociation,
    SpotInstanceRequest,
    LaunchSpecification,
    LaunchTemplate,
    Fleet,
    Message,
    FakeHealthStatus,
)
_NEW_ID_PREFIXES = {"capacity-reservation": "cr", "placement-group": "pg"}
_method_names = functools.cache(lambda response_class: frozenset(method_names_from_class(response_class)))


def attach(cloud: Cloud) -> Patches:
    patches = Patches()
    try:
        with cloud.transaction():
            patches.add(Attached, "cloud", cloud)
            for part in (_attach_to_core, _attach_to_ec2, _attach_to_neighbours, _attach_to_groups):
                part(patches, cloud)
    except BaseException:
        patches.undo()
        raise
    return patches


def _attach_to_core(patches: Patches, cloud: Cloud) -> None:
    def through_gateway(stock: Callable[..., Any], response: BaseResponse, *args: Any) -> Any:
        return gateway.handle(cloud, response, lambda: stock(response, *args))

    def s3_through_gateway(stock: Callable[..., Any], response: S3Response, *args: Any) -> Any:
        return gateway.handle(cloud, response, lambda: response._send_response(stock(response, *args)))

    def reset(stock: Callable[[], None]) -> None:
        # Our lock first, then moto's, in the same order as every request takes them.
        with cloud.transaction():
            cloud.is_resetting = True
            try:
                stock()
            finally:
                cloud.is_resetting = False
            cloud.forget_everything()
            cloud.on_reset()

    require(BaseResponse, "setup_class", "parse_parameters", "serialized", "_enrich_response", "_get_action")
    patches.wrap(BaseResponse, "call_action", through_gateway)
    patches.wrap(S3Response, "_bucket_response", s3_through_gateway)  # S3 never calls call_action
    patches.wrap(S3Response, "_key_response", s3_through_gateway)
    patches.wrap(BackendDict, "reset", reset)
    patches.replace(core_responses, "method_names_from_class", _method_names)
    patches.replace(cloud.clock, "before_move", clock.follow(patches, lambda: cloud.clock.skipped))
    for model in _CHURNING_MODELS:
        patches.replace(model, "__new__", staticmethod(lambda cls, *args, **kwargs: object.__new__(cls)))


def _attach_to_ec2(patches: Patches, cloud: Cloud) -> None:
    def hand_back() -> None:
        for region in cloud.regions.values():
            adoption.hand_back(region)

    require(
        EC2Backend, "run_instances", "create_fleet", "terminate_instances", "_create_default_encryption_key"
    )
    require(stock_instances.Instance, "prep_nics", "attach_eni", "start", "stop", "reboot", "terminate")
    patches.substitute_backend(ec2_backends, KwokEC2Backend)
    patches.substitute_response(EC2Response, KwokEC2Response)
    patches.replace(ec2_utils, "random_resource_id", ids.random_hex)
    patches.replace(Subnet, "available_ip_address_count", property(addresses.available_count))
    patches.wrap(Attachment, "__init__", builder.describe_attachment)
    patches.replace(
        SpotInstanceRequest,
        "launch_instance",
        lambda request: launch_for_spot_request(cloud.region_of(request.ec2_backend), request),
    )
    for resource_type, prefix in _NEW_ID_PREFIXES.items():
        patches.add_item(ec2_utils.EC2_RESOURCE_TO_PREFIX, resource_type, prefix)
        patches.add_item(ec2_utils.EC2_PREFIX_TO_RESOURCE, prefix, resource_type)
    patches.on_undo(hand_back)
    for backend in _existing(ec2_backends):
        adoption.adopt(cloud.region_of(backend))


def _attach_to_neighbours(patches: Patches, cloud: Cloud) -> None:
    patches.substitute_response(IamResponse, KwokIamResponse)
    patches.substitute_backend(ssm_backends, KwokSSMBackend)
    sqs.attach(patches)
    patches.add_service("pricing", r"(api\.)?pricing", PricingResponse)
    patches.add_service("arc-zonal-shift", "arc-zonal-shift", ZonalShiftResponse)


def _attach_to_groups(patches: Patches, cloud: Cloud) -> None:
    def hand_back() -> None:
        for region in cloud.regions.values():
            group_adoption.hand_back(region)

    require(AutoScalingBackend, *FORWARDED, "set_desired_capacity", "delete_auto_scaling_group")
    patches.substitute_backend(elb_backends, KwokELBBackend)
    patches.substitute_backend(elbv2_backends, KwokELBv2Backend)
    patches.substitute_backend(autoscaling_backends, KwokAutoScalingBackend)
    patches.substitute_response(AutoScalingResponse, KwokAutoScalingResponse)
    patches.replace(FakeAutoScalingGroup, "create_from_cloudformation_json", staticmethod(stacks.create))
    patches.replace(FakeAutoScalingGroup, "update_from_cloudformation_json", staticmethod(stacks.update))
    patches.substitute_backend(eks_backends, KwokEKSBackend)
    patches.substitute_response(EKSResponse, KwokEKSResponse)
    patches.on_undo(hand_back)
    cloud.state_listeners += [groups.follow_instance, membership.follow_instance]
    for backend in _existing(autoscaling_backends):
        group_adoption.adopt(backend.here, backend)
    for backend in _existing(eks_backends):
        backend.adopt_nodegroups()


def _existing(backends: BackendDict[Any]) -> list[Any]:
    return [backend for account in list(backends.values()) for backend in list(account.values())]
