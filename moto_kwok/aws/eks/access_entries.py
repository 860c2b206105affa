"""A cluster's access entries, which moto lacks. They are kept, and decide nothing."""

from __future__ import annotations

import json
from urllib.parse import unquote

from moto.core.exceptions import ServiceException
from moto.core.responses import ActionResult

from moto_kwok.aws.autoscaling.member import Document
from moto_kwok.aws.compat.responses import EKSResponse
from moto_kwok.aws.core import ids
from moto_kwok.aws.core.response import ExtendedResponse

PATHS = (
    "{0}/clusters/(?P<name>[^/]+)/access-entries$",
    "{0}/clusters/(?P<name>[^/]+)/access-entries/(?P<principalArn>.+)$",
)


class AccessEntryActions(ExtendedResponse, EKSResponse):
    def create_access_entry(self) -> ActionResult:
        asked, now = json.loads(self.body), self.tenant.clock.timestamp()
        name, principal = self._cluster_name, asked["principalArn"]
        if principal in self._entries:
            message = "The specified access entry resource is already in use on this cluster."
            raise ServiceException("ResourceInUseException", message)
        is_node = asked.get("type", "STANDARD") != "STANDARD"
        entry = self._entries[principal] = {
            "type": "STANDARD",
            "username": "system:node:{{EC2PrivateDNSName}}" if is_node else principal,
            "kubernetesGroups": ["system:nodes"] if is_node else [],
            "tags": {},
            **asked,
            "clusterName": name,
            "accessEntryArn": self.scope.arn("eks", f"access-entry/{name}/{ids.uuid()}"),
            "createdAt": now,
            "modifiedAt": now,
        }
        return ActionResult({"accessEntry": entry})

    def describe_access_entry(self) -> ActionResult:
        return ActionResult({"accessEntry": self._entries[self._principal]})

    def list_access_entries(self) -> ActionResult:
        return ActionResult({"accessEntries": list(self._entries)})

    def delete_access_entry(self) -> ActionResult:
        del self._entries[self._principal]
        return ActionResult({})

    @property
    def _cluster_name(self) -> str:
        return self.raw_path.split("/")[2]

    @property
    def _entries(self) -> dict[str, Document]:
        cluster = self.eks_backend.describe_cluster(self._cluster_name)
        entries: dict[str, Document] = vars(cluster).setdefault("entries_by_principal", {})
        return entries

    @property
    def _principal(self) -> str:
        if (principal := unquote(self.raw_path.partition("/access-entries/")[2])) not in self._entries:
            raise ServiceException(
                "ResourceNotFoundException", "The specified access entry resource is not found."
            )
        return principal
