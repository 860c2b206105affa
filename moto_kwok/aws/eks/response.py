"""The EKS actions that moto lacks."""

from __future__ import annotations

import json

from moto.core.responses import ActionResult
from moto.eks.exceptions import ResourceNotFoundException

from moto_kwok.aws.eks import access_entries
from moto_kwok.aws.eks.backend import KwokEKSBackend, with_address
from moto_kwok.aws.eks.faults import invalid
from moto_kwok.aws.eks.plan import check_update_config

NEW_PATHS = (
    *access_entries.PATHS,
    "{0}/clusters/(?P<name>[^/]+)/node-groups/(?P<nodegroupName>[^/]+)/update-version$",
    "{0}/clusters/(?P<name>[^/]+)/updates$",
    "{0}/clusters/(?P<name>[^/]+)/updates/(?P<updateId>[^/]+)$",
)


class KwokEKSResponse(access_entries.AccessEntryActions):
    INVALID_CODE = MISSING_CODE = NEXT_TOKEN_CODE = CLIENT_TOKEN_CODE = "InvalidParameterException"
    eks_backend: KwokEKSBackend

    def create_cluster(self) -> ActionResult:
        super().create_cluster()
        return self.describe_cluster()

    def describe_cluster(self) -> ActionResult:
        cluster = self.eks_backend.describe_cluster(self.param("name"))
        return ActionResult({"cluster": with_address(self.tenant, cluster)})

    def create_nodegroup(self) -> ActionResult:
        """Create a node group, with the two settings that moto drops though it can later update them."""
        if not self.param("nodegroupName") or not self.param("nodeRole"):
            raise invalid("nodegroupName and nodeRole are required.")
        check_update_config(self.param("updateConfig") or {})
        answer = super().create_nodegroup()
        nodegroup = self.eks_backend.clusters[self.param("name")].nodegroups[self.param("nodegroupName")]
        nodegroup.update_config = self.param("updateConfig") or nodegroup.update_config
        nodegroup.node_repair_config = self.param("nodeRepairConfig")
        return answer

    def update_nodegroup_config(self) -> ActionResult:
        check_update_config(self.param("updateConfig") or {})
        return super().update_nodegroup_config()

    def update_nodegroup_version(self) -> ActionResult:
        names, params = (self.param("name"), self.param("nodegroupName")), json.loads(self.body or "{}")
        return ActionResult({"update": self.eks_backend.update_nodegroup_version(*names, params)})

    def update_cluster_version(self) -> ActionResult:
        update = self.eks_backend.update_cluster_version(self.param("name"), self.param("version"))
        return ActionResult({"update": update})

    def describe_update(self) -> ActionResult:
        wanted = self.param("updateId")
        for update in self.eks_backend.updates_of(self.param("name"), self.param("nodegroupName")):
            if update["id"] == wanted:
                return ActionResult({"update": update})
        raise ResourceNotFoundException(message=f"No update found for ID: {wanted}")

    def list_updates(self) -> ActionResult:
        updates = self.eks_backend.updates_of(self.param("name"), self.param("nodegroupName"))
        return ActionResult({"updateIds": [update["id"] for update in updates]})

    def untag_resource(self) -> ActionResult:
        """Remove all the keys given. moto reads only the first."""
        self.eks_backend.untag_resource(self.resource_arn, self.querystring.get("tagKeys", []))
        return ActionResult({})
