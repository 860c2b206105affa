"""Load balancers of both generations, and target groups, with their members."""

from moto.elb import models as classic
from moto.elb.policies import AppCookieStickinessPolicy, LbCookieStickinessPolicy, OtherPolicy, Policy
from moto.elbv2 import models as v2

from moto_kwok.aws.compat import private
from moto_kwok.aws.load_balancers import membership
from moto_kwok.aws.records import network
from moto_kwok.aws.records.fields import Fields, Json, parse_time
from moto_kwok.aws.records.kind import Kind, scope_of

_CLASSIC_LISTENER = Fields("LoadBalancerPort InstancePort Protocol SslCertificateId PolicyNames")
_BACKEND = Fields("InstancePort PolicyNames")
_HEALTH_CHECK = Fields("Timeout HealthyThreshold UnhealthyThreshold Interval Target")
_POLICY_DETAILS = ("CookieName", "CookieExpirationPeriod", "PolicyAttributeDescriptions")
_POLICY = Fields(" ".join(["PolicyName PolicyTypeName", *_POLICY_DETAILS]), optional=_POLICY_DETAILS)
_LISTENER = Fields("Arn Protocol Port SslPolicy Certificate Certificates AlpnPolicy Attributes")
_RULE = Fields("Arn Conditions Priority")


def _dump_classic(elb: classic.ELBBackend, balancer: classic.LoadBalancer) -> Json:
    return {
        "GroupInstanceIds": list(balancer.instance_autoscaling_ids),
        "Listeners": list(map(_CLASSIC_LISTENER.dump, balancer.listeners)),
        "Backends": list(map(_BACKEND.dump, balancer.backends)),
        "Policies": list(map(_POLICY.dump, balancer.policies)),
        "HealthCheck": balancer.health_check and _HEALTH_CHECK.dump(balancer.health_check),
    }


def _build_policy(stored: Json) -> Policy:
    if "CookieName" in stored:
        return _POLICY.load(AppCookieStickinessPolicy("", ""), stored)
    is_other = "PolicyAttributeDescriptions" in stored
    return _POLICY.load(OtherPolicy("", "", []) if is_other else LbCookieStickinessPolicy("", None), stored)


def _build_classic(elb: classic.ELBBackend, name: str, record: Json) -> classic.LoadBalancer:
    balancer = classic.LoadBalancer(elb.account_id, name, [], [], None, None, None, None)
    balancer.instance_autoscaling_ids = record["GroupInstanceIds"]
    for stored in record["Listeners"]:
        balancer.listeners.append(_CLASSIC_LISTENER.load(classic.FakeListener("", "", "", None), stored))
    balancer.backends = [_BACKEND.load(classic.FakeBackend(""), stored) for stored in record["Backends"]]
    balancer.policies = list(map(_build_policy, record["Policies"]))
    if stored := record["HealthCheck"]:
        balancer.health_check = _HEALTH_CHECK.load(classic.FakeHealthCheck("", "", "", "", "TCP"), stored)
    return balancer


CLASSIC = Kind[classic.ELBBackend, classic.LoadBalancer](
    membership.CLASSIC_RECORD,
    classic.elb_backends,
    table=lambda elb: elb.load_balancers,
    build=_build_classic,
    dump=_dump_classic,
    fields=Fields(
        "AvailabilityZones Scheme Attributes SecurityGroups Subnets VpcId Tags DnsName",
        InstanceIds="instance_sparse_ids",
        CreatedTime=("created_time", parse_time),
    ),
)


def _tags(elb: v2.ELBv2Backend, *arns: str) -> Json:
    return {"TagsByArn": {arn: tags for arn in arns if (tags := elb.tagging_service.tags.get(arn))}}


def _load_tags(elb: v2.ELBv2Backend, resource: object, record: Json) -> None:
    elb.tagging_service.tags.update(record["TagsByArn"])


def _dump_target_group(elb: v2.ELBv2Backend, group: v2.FakeTargetGroup) -> Json:
    return {"Due": scope_of(elb).timers.pending(group), **_tags(elb, group.arn)}


def _build_target_group(elb: v2.ELBv2Backend, arn: str, record: Json) -> v2.FakeTargetGroup:
    group = v2.FakeTargetGroup("", elb.account_id, elb.region_name, "", "TCP", "")
    group.arn = arn
    for target_id, deadline in record["Due"].items():
        scope_of(elb)[membership.LoadBalancers].drain_until(group, target_id, deadline)
    return group


TARGET_GROUPS = Kind[v2.ELBv2Backend, v2.FakeTargetGroup](
    membership.TARGET_GROUP_RECORD,
    v2.elbv2_backends,
    table=lambda elb: elb.target_groups,
    build=_build_target_group,
    dump=_dump_target_group,
    resume=_load_tags,
    fields=Fields(
        """Name VpcId Protocol ProtocolVersion Port TargetType IpAddressType Matcher Attributes
        LoadBalancerArns HealthCheckEnabled HealthCheckProtocol HealthCheckPort HealthCheckPath
        HealthCheckIntervalSeconds HealthCheckTimeoutSeconds HealthyThresholdCount UnhealthyThresholdCount
        Targets DeregisteredTargets TerminatedTargets""",
        optional=["Matcher"],  # a TCP check has none
    ),
)


def _dump_listener(listener: v2.FakeListener) -> Json:
    rules = [_RULE.dump(r) | {"Actions": [each.data for each in r.actions]} for r in listener.rules.values()]
    actions = [action.data for action in listener.default_actions]
    return _LISTENER.dump(listener) | {"DefaultActions": actions, "Rules": rules}


def _build_listener(balancer_arn: str, record: Json) -> v2.FakeListener:
    defaults = list(map(v2.FakeAction, record["DefaultActions"]))
    listener = v2.FakeListener(balancer_arn, record["Arn"], "", "", "", None, defaults, None)
    for stored in record["Rules"]:
        if stored["Priority"] == "default":
            rule = _RULE.load(private.default_rule.of(listener)[0], stored)
            rule.actions = list(map(v2.FakeAction, stored["Actions"]))
        else:
            blank = v2.FakeListenerRule(listener.arn, "", [], 0, list(map(v2.FakeAction, stored["Actions"])))
            listener.register(stored["Arn"], _RULE.load(blank, stored))
    return _LISTENER.load(listener, record)


def _dump_balancer(elb: v2.ELBv2Backend, balancer: v2.FakeLoadBalancer) -> Json:
    listeners = balancer.listeners.values()
    rule_arns = [rule.arn for listener in listeners for rule in listener.rules.values()]
    return {
        "Subnets": list(map(network.refer_to_subnet, balancer.subnets)),
        "Listeners": list(map(_dump_listener, listeners)),
        **_tags(elb, balancer.arn, *balancer.listeners, *rule_arns),
    }


def _build_balancer(elb: v2.ELBv2Backend, arn: str, record: Json) -> v2.FakeLoadBalancer:
    subnets = [network.referred_subnet(elb.ec2_backend, stored) for stored in record["Subnets"]]
    balancer = v2.FakeLoadBalancer("", [], subnets, "", arn, "", "")
    balancer.listeners.update({stored["Arn"]: _build_listener(arn, stored) for stored in record["Listeners"]})
    return balancer


BALANCERS = Kind[v2.ELBv2Backend, v2.FakeLoadBalancer](
    "LoadBalancer",
    v2.elbv2_backends,
    table=lambda elb: elb.load_balancers,
    build=_build_balancer,
    dump=_dump_balancer,
    resume=_load_tags,
    fields=Fields(
        "Name CreatedTime Scheme SecurityGroups VpcId DnsName State Type IpAddressType", Attributes="attrs"
    ),
)
