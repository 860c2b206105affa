"""Take over the groups that moto made before the plugin came, and hand all back when it goes."""

from __future__ import annotations

import datetime as dt
from typing import Any

from moto.autoscaling import models as stock
from moto.ec2.models import EC2Backend

from moto_kwok.aws.autoscaling import configuration, hooks, launch_settings, scale_out, sources
from moto_kwok.aws.autoscaling.actions import tags
from moto_kwok.aws.autoscaling.group import Group, Groups
from moto_kwok.aws.autoscaling.member import IN_SERVICE, STANDBY, Document
from moto_kwok.aws.core.scope import Scope
from moto_kwok.aws.ec2.index import InstanceIndex
from moto_kwok.aws.ec2.instance import ENDING

_ATTRIBUTES = {
    "AvailabilityZones": "availability_zones",
    "CapacityRebalance": "capacity_rebalance",
    "DefaultCooldown": "default_cooldown",
    "DesiredCapacity": "desired_capacity",
    "HealthCheckGracePeriod": "health_check_grace_period",
    "HealthCheckType": "health_check_type",
    "LaunchConfigurationName": "launch_configuration_name",
    "LoadBalancerNames": "load_balancer_names",
    "MaxSize": "max_size",
    "MinSize": "min_size",
    "MixedInstancesPolicy": "mixed_instances_policy",
    "NewInstancesProtectedFromScaleIn": "new_instances_protected_from_scale_in",
    "PlacementGroup": "placement_group",
    "ServiceLinkedRoleARN": "service_linked_role_arn",
    "TargetGroupARNs": "target_group_arns",
    "TerminationPolicies": "termination_policies",
    "VPCZoneIdentifier": "vpc_zone_identifier",
}
_POOL_ATTRIBUTES = {
    "MaxGroupPreparedCapacity": "max_group_prepared_capacity",
    "MinSize": "min_size",
    "PoolState": "pool_state",
    "InstanceReusePolicy": "instance_reuse_policy",
}
_HOOK_ATTRIBUTES = {
    "LifecycleHookName": "name",
    "LifecycleTransition": "lifecycle_transition",
    "HeartbeatTimeout": "heartbeat_timeout",
    "GlobalTimeout": "global_timeout",
    "DefaultResult": "default_result",
}


def adopt(scope: Scope, backend: Any) -> None:
    theirs = vars(backend)["autoscaling_groups"]
    for old in theirs.values():
        scope[Groups].by_name[old.name] = _adopted(scope, old)
    for hook in backend.lifecycle_hooks.values():
        group = scope[Groups].by_name.get(hook.auto_scaling_group_name)
        if group and hook.lifecycle_transition in (hooks.LAUNCHING, hooks.TERMINATING):
            group.hooks[hook.name] = _read(hook, _HOOK_ATTRIBUTES)
    theirs.clear()
    backend.lifecycle_hooks.clear()


def release(scope: Scope) -> None:
    for group in scope[Groups].by_name.values():
        if not group.is_deleting:
            backend = stock.autoscaling_backends[scope.account][scope.region]
            vars(backend)["autoscaling_groups"][group.name] = as_stock(backend, group)
            backend.lifecycle_hooks.update(stock_hooks(group))


def as_stock(backend: Any, group: Group) -> Any:
    """A copy in moto's layout. Its constructor would launch instances."""
    config, template = group.config, launch_settings.template_of(group.config) or {}
    copy = _model(stock.FakeAutoScalingGroup, config, _ATTRIBUTES)
    vars(copy).update(
        autoscaling_backend=backend,
        ec2_backend=group.scope[EC2Backend],
        name=group.name,
        _id=group.arn.split(":")[6],
        region=group.scope.region,
        account_id=group.scope.account,
        created_time=group.created.isoformat(),
        launch_config=backend.launch_configurations.get(config.get("LaunchConfigurationName")),
        ec2_launch_template=group.scope[EC2Backend].launch_templates.get(
            template.get("LaunchTemplateId", "")
        ),
        launch_template_version=template.get("Version", "$Default"),
        provided_launch_template_version=template.get("Version"),
        metrics=list(group.metrics),
        warm_pool=group.warm_pool and _model(stock.FakeWarmPool, group.warm_pool, _POOL_ATTRIBUTES),
        instance_states=[],
    )
    copy.tags, copy.suspended_processes = tags.described(group), sorted(group.suspended)
    for member in group.members.values():
        instance: Any = group.instance_of(member)
        if instance and instance.state not in ENDING and (member.is_active or member.state == STANDBY):
            instance.autoscaling_group = copy
            state, health = (
                STANDBY if member.state == STANDBY else IN_SERVICE,
                "Healthy" if member.healthy else "Unhealthy",
            )
            copy.instance_states.append(stock.InstanceState(instance, state, health, member.protected))
    return copy


def stock_hooks(group: Group) -> dict[str, Any]:
    made = {
        f"{group.name}_{name}": _model(stock.LifecycleHook, hook, _HOOK_ATTRIBUTES)
        for name, hook in group.hooks.items()
    }
    for hook in made.values():
        hook.auto_scaling_group_name = group.name
    return made


def _adopted(scope: Scope, old: Any) -> Group:
    config: Document = configuration.defaults(scope) | {"VPCZoneIdentifier": ""} | _read(old, _ATTRIBUTES)
    if policy := config.pop("MixedInstancesPolicy", None):
        config = configuration.with_launch_settings(
            config, {"MixedInstancesPolicy": launch_settings.with_defaults(policy)}
        )
    elif template := old.ec2_launch_template:
        named = {"LaunchTemplateId": template.id, "LaunchTemplateName": template.name}
        version = getattr(old, "provided_launch_template_version", None)
        named |= {"Version": str(version)} if version else {}
        config = configuration.with_launch_settings(config, {"LaunchTemplate": named})
    group = Group(scope, old.name, old.arn, dt.datetime.fromisoformat(old.created_time), config)
    tags.put(group, old.tags)
    group.suspended = {entry["ProcessName"] for entry in old.suspended_processes}
    group.metrics = list(old.metrics)
    group.warm_pool = old.warm_pool and _read(old.warm_pool, _POOL_ATTRIBUTES)
    launched_from = next(iter(sources.current_sources(group)), {})
    for state in old.instance_states:
        if instance := scope[InstanceIndex].by_id.get(state.instance.id):
            member = scale_out.new_member(group, instance, launched_from)
            member.state, member.healthy = state.lifecycle_state, state.health_status == "Healthy"
            member.protected = bool(state.protected_from_scale_in)
            group.add(member)
            group.notice(member)
    group.review()
    return group


def _read(model: object, attributes: dict[str, str]) -> Document:
    values = {name: getattr(model, attribute, None) for name, attribute in attributes.items()}
    return {name: value for name, value in values.items() if value is not None}


def _model(kind: type, values: Document, attributes: dict[str, str]) -> Any:
    model: Any = object.__new__(kind)
    vars(model).update({attribute: values.get(name) for name, attribute in attributes.items()})
    return model
