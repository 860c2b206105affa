"""`AWS::IAM::ManagedPolicy`. moto takes no document as text, and never updates or deletes a policy."""

from __future__ import annotations

import json
from collections.abc import Iterator

from moto.iam.models import IAMBackend, iam_backends

from moto_kwok.aws.ec2.launch_data import Data
from moto_kwok.aws.stacks.resource import Resource

_HOLDERS = {"Roles": "role", "Users": "user", "Groups": "group"}


class ManagedPolicy(Resource):
    NAME_PROPERTY = "ManagedPolicyName"
    ATTRIBUTES = ("PolicyArn", "PolicyId")
    REPLACED_BY = ("Path", "Description")

    def create(self) -> None:
        given = self.properties
        policy = self._iam.create_policy(
            given.get("Description", ""), given.get("Path", "/"), _document(given), self.name, []
        )
        self.physical_resource_id = policy.arn
        self.attributes = {"PolicyArn": policy.arn, "PolicyId": policy.id}
        self._attach(given)

    def update(self, properties: Data) -> None:
        if self.changes(properties, "PolicyDocument"):
            self._drop_old_versions()
            self._iam.create_policy_version(self.physical_resource_id, _document(properties), True)
        self._detach()
        self._attach(properties)

    def remove(self) -> None:
        if self.physical_resource_id in self._iam.managed_policies:
            self._detach()
            self._drop_old_versions()
            self._iam.delete_policy(self.physical_resource_id)

    @property
    def _iam(self) -> IAMBackend:
        return iam_backends[self.scope.account][self.scope.partition]

    def _attach(self, properties: Data) -> None:
        for kind, name in _holders(properties):
            getattr(self._iam, f"attach_{kind}_policy")(self.physical_resource_id, name)

    def _detach(self) -> None:
        for kind, name in _holders(self.properties):
            if self.physical_resource_id in getattr(self._iam, f"get_{kind}")(name).managed_policies:
                getattr(self._iam, f"detach_{kind}_policy")(self.physical_resource_id, name)

    def _drop_old_versions(self) -> None:
        policy = self._iam.get_policy(self.physical_resource_id)
        policy.versions = [each for each in policy.versions if each.version_id == policy.default_version_id]


def _document(properties: Data) -> str:
    document = properties.get("PolicyDocument")
    return document if isinstance(document, str) else json.dumps(document)


def _holders(properties: Data) -> Iterator[tuple[str, str]]:
    return ((kind, name) for key, kind in _HOLDERS.items() for name in properties.get(key, ()))
