"""Roles, the account's own managed policies, and instance profiles."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from moto.iam.models import InstanceProfile, ManagedPolicy, PolicyVersion, Role, iam_backends

from moto_kwok.aws.compat import private
from moto_kwok.aws.records.kind import Fields, Json, Kind, Records, moment

_POLICY = Fields(
    PolicyId="id",
    Description="description",
    DefaultVersionId="default_version_id",
    NextVersionNumber="next_version_num",
    CreateDate=("create_date", moment),
    UpdateDate=("update_date", moment),
)
_POLICY_VERSION = Fields(
    VersionId="version_id",
    Document="document",
    IsDefaultVersion="is_default",
    CreateDate=("create_date", moment),
)
_ROLE = Fields(
    RoleName="name",
    Path="path",
    AssumeRolePolicyDocument="assume_role_policy_document",
    Description="description",
    PermissionsBoundaryArn="permissions_boundary_arn",
    MaxSessionDuration="max_session_duration",
    AWSServiceName=private.linked_service.name,
    CreateDate=("create_date", moment),
    RolePolicies="policies",
    Tags="tags",
)
_PROFILE = Fields(InstanceProfileId="id", Path="path", CreateDate=("create_date", moment), Tags="tags")


class _IamKind(Kind):
    service, backends = "iam", iam_backends


class PolicyKind(_IamKind):
    name = "Policy"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        policies = list(backend.managed_policies.items())
        return {arn: policy for arn, policy in policies if ":iam::aws:" not in arn}

    def dump(self, backend: Any, policy: Any) -> Json:
        return {
            "PolicyName": policy.name,
            "Path": policy.path,
            **_POLICY.dump(policy),
            "Versions": [_POLICY_VERSION.dump(version) for version in policy.versions],
            "Tags": list(policy.tags.values()),
        }

    def load(self, backend: Any, records: Records) -> None:
        for arn, record in records.items():
            policy = ManagedPolicy(
                record["PolicyName"], backend.account_id, backend.region_name, path=record["Path"]
            )
            _POLICY.load(policy, record)
            policy.tags = {tag["Key"]: tag for tag in record["Tags"]}
            policy.versions = [PolicyVersion(arn, None) for _ in record["Versions"]]
            for version, stored in zip(policy.versions, record["Versions"], strict=True):
                _POLICY_VERSION.load(version, stored)
            backend.managed_policies[arn] = policy


class RoleKind(_IamKind):
    name = "Role"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return dict(backend.roles)

    def dump(self, backend: Any, role: Any) -> Json:
        return {**_ROLE.dump(role), "AttachedPolicyArns": list(role.managed_policies)}

    def load(self, backend: Any, records: Records) -> None:
        names = {record["RoleName"] for record in records.values()}
        for role_id in [role.id for role in backend.roles.values() if role.name in names]:
            del backend.roles[role_id]
        for role_id, record in records.items():
            role = Role(backend.account_id, backend.partition, role_id, "", "", "/", None, "", [], "3600")
            _ROLE.load(role, record)
            for arn in record["AttachedPolicyArns"]:
                if policy := backend.managed_policies.get(arn):  # moto loads AWS's own only on request
                    policy.attach_to(role)
            backend.roles[role_id] = role


class InstanceProfileKind(_IamKind):
    name = "InstanceProfile"

    def resources(self, backend: Any) -> Mapping[str, Any]:
        return dict(backend.instance_profiles)

    def dump(self, backend: Any, profile: Any) -> Json:
        return {**_PROFILE.dump(profile), "RoleIds": [role.id for role in profile.roles]}

    def load(self, backend: Any, records: Records) -> None:
        for name, record in records.items():
            roles = [backend.roles[role_id] for role_id in record["RoleIds"] if role_id in backend.roles]
            profile = InstanceProfile(backend.account_id, backend.region_name, "", name, "/", roles)
            _PROFILE.load(profile, record)
            backend.instance_profiles[name] = profile


KINDS = (PolicyKind(), RoleKind(), InstanceProfileKind())
