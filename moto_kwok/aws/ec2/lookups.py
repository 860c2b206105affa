"""Lookups by id, where moto searches. Each gives moto's own result."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from moto.ec2.exceptions import InvalidInstanceIdError, InvalidNetworkInterfaceIdError
from moto.ec2.models import EC2Backend

from moto_kwok.aws.core.scope import Scoped
from moto_kwok.aws.ec2.index import InstanceIndex


class Narrowed:
    """A backend that holds only some entries of one table, for moto's own search to run on."""

    def __init__(self, backend: object, table: str, keys: Iterable[str]) -> None:
        self._backend = backend
        entries = getattr(backend, table)
        setattr(self, table, {key: entries[key] for key in keys if key in entries})

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)


class IndexedEC2Backend(EC2Backend, Scoped):
    """moto's backend, without its searches."""

    def get_instance(self, instance_id: str) -> Any:
        if (instance := self.scope[InstanceIndex].by_id.get(instance_id)) is None:
            raise InvalidInstanceIdError(str(instance_id))
        return instance

    def get_instance_by_id(self, instance_id: str) -> Any:
        return self.scope[InstanceIndex].by_id.get(instance_id)

    def get_multi_instances_by_id(self, instance_ids: list[str], filters: Any = None) -> list[Any]:
        by_id, wanted = self.scope[InstanceIndex].by_id, dict.fromkeys(instance_ids)
        if unknown := [instance_id for instance_id in wanted if instance_id not in by_id]:
            raise InvalidInstanceIdError(unknown)
        return [by_id[instance_id] for instance_id in wanted if by_id[instance_id].applies(filters)]

    def all_instances(self, filters: Any = None) -> list[Any]:
        return [instance for instance in self.scope[InstanceIndex] if instance.applies(filters)]

    def describe_tags(self, filters: dict[str, list[str]] | None = None) -> list[dict[str, str]]:
        if not filters or (wanted := _plain_ids(filters.get("resource-id"))) is None:
            return super().describe_tags(filters)
        others = {
            name: values for name, values in filters.items() if name != "resource-id" or type(name) is not str
        }
        narrowed: Any = Narrowed(self, "tags", wanted)
        return EC2Backend.describe_tags(narrowed, others or None)

    def describe_images(
        self,
        ami_ids: list[str] | None = None,
        filters: Any = None,
        exec_users: Any = None,
        owners: Any = None,
    ) -> list[Any]:
        wanted = ami_ids or _plain_ids((filters or {}).get("image-id"))
        if (
            isinstance((filters or {}).get("image-id"), str) and wanted
        ):  # moto's Instance asks so, for each instance
            return [self.amis[image_id] for image_id in wanted if image_id in self.amis]
        source: Any = self if wanted is None else Narrowed(self, "amis", wanted)
        return EC2Backend.describe_images(source, ami_ids, filters, exec_users, owners)

    def describe_volumes(self, volume_ids: list[str] | None = None, filters: Any = None) -> list[Any]:
        source: Any = Narrowed(self, "volumes", volume_ids) if volume_ids else self
        return EC2Backend.describe_volumes(source, volume_ids and list(dict.fromkeys(volume_ids)), filters)

    def get_all_network_interfaces(self, eni_ids: list[str] | None = None, filters: Any = None) -> list[Any]:
        source: Any = Narrowed(self, "enis", eni_ids) if eni_ids else self
        return EC2Backend.get_all_network_interfaces(
            source, eni_ids and list(dict.fromkeys(eni_ids)), filters
        )

    def describe_spot_instance_requests(
        self, filters: Any = None, spot_instance_ids: list[str] | None = None
    ) -> list[Any]:
        source: Any = (
            Narrowed(self, "spot_instance_requests", spot_instance_ids) if spot_instance_ids else self
        )
        return EC2Backend.describe_spot_instance_requests(source, filters, spot_instance_ids)

    def get_network_interface(self, eni_id: str) -> Any:
        if eni_id not in self.enis:
            raise InvalidNetworkInterfaceIdError(eni_id)
        return self.enis[eni_id]

    def get_security_group_from_id(self, group_id: Any) -> Any:
        if isinstance(group_id, dict):  # as moto's Spot Fleets pass it
            group_id = group_id.get("GroupId")
        for groups in list(self.groups.values()):
            if group_id in groups:
                return groups[group_id]
        return None


def _plain_ids(values: Any) -> list[str] | None:
    """A filter's values, if none of them is a pattern."""
    values = [values] if isinstance(values, str) else values
    if not values or any(mark in value for value in values for mark in "*?[\\"):
        return None
    return list(values)
