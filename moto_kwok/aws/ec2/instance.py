"""moto's Instance, with the fields that it lacks and with its state changes routed through `lifecycle`."""

from __future__ import annotations

import copy
import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from moto.core.model_instances import model_data
from moto.ec2.models import instances as stock

from moto_kwok.aws.ec2 import lifecycle
from moto_kwok.market.pool import Pool

if TYPE_CHECKING:
    from moto_kwok.aws.region import Region


@dataclass(slots=True)
class Simulated:
    """What the simulator knows about an instance beyond what DescribeInstances shows."""

    region: Region
    reservation: Any  # moto's Reservation, which holds the instance
    pool: Pool
    price: float
    serial: int = 0
    holds_capacity: bool = False
    fleet_id: str | None = None
    weight: float = 1.0
    default_root: bool = False  # nobody chose the root volume's size
    efa_only_on_first_card: int = 0
    boot: int = 0
    registered: bool = False  # its kubelet would have reached the cluster by now
    startup_finished: bool = False
    at_risk: bool = False  # it had a rebalance recommendation
    warned: bool = False  # it had its two-minute warning
    due: dict[str, float] = field(default_factory=dict)  # the deadline of each pending lifecycle step
    impaired: dict[str, dt.datetime] | None = None  # since when, by status check
    scheduled_events: tuple[dict[str, Any], ...] = ()


class Instance(stock.Instance):
    """Named as moto's, because its serialiser derives attribute names from the class name."""

    sim: Simulated
    spot_instance_request_id: str | None = None
    capacity_reservation_id: str | None = None
    capacity_reservation_specification: dict[str, Any] | None = None
    cpu_options: dict[str, Any] | None = None
    enclave_options: dict[str, Any] | None = None
    maintenance_options: dict[str, Any] | None = None
    private_dns_name_options: dict[str, Any] | None = None
    ena_support = True

    def __del__(self) -> None:
        """moto frees the address here, by when another instance may hold it."""

    def prep_nics(self, *args: Any, **kwargs: Any) -> None:
        """The launch path attaches the interfaces."""
        self.nics = {}

    def detach_eni(self, eni: Any) -> None:
        """moto goes by the device index, which repeats from one network card to the next."""
        eni.device_index = next((key for key, attached in self.nics.items() if attached is eni), None)
        super().detach_eni(eni)

    def terminate(self) -> stock.InstanceState:
        return self._change(lifecycle.terminate)

    def stop(self) -> stock.InstanceState:
        return self._change(lifecycle.stop)

    def start(self) -> stock.InstanceState:
        return self._change(lifecycle.start)

    def reboot(self) -> None:
        self._change(lifecycle.reboot)

    def _change(self, step: Callable[[Instance], None]) -> stock.InstanceState:
        with self.sim.region.cloud.transaction():
            previous = copy.copy(self._state)
            step(self)
            return previous

    @property
    def tags_by_key(self) -> dict[str, str]:
        return self.sim.region.tags_of(self.id)

    @property
    def tag_list(self) -> list[dict[str, str]]:
        return [{"Key": key, "Value": value} for key, value in self.tags_by_key.items()]

    # A terminated instance shows no address: another instance may have it by now.

    @property
    def network_interfaces(self) -> list[Any]:
        return [] if self._state.name == "terminated" else list(self.nics.values())

    @property
    def private_ip_address(self) -> str | None:
        return None if self._state.name == "terminated" else self.private_ip

    @property
    def private_dns_name(self) -> str:
        if self._state.name == "terminated":
            return ""
        if (self.private_dns_name_options or {}).get("HostnameType") == "resource-name" or ":" in str(
            self.private_ip
        ):
            domain = "ec2" if self.region_name == "us-east-1" else f"{self.region_name}.compute"
            return f"{self.id}.{domain}.internal"
        return super().private_dns_name

    @property
    def ipv6_address(self) -> str | None:
        primary = self.nics.get(0) if self._state.name != "terminated" else None
        return primary.ipv6_addresses[0] if primary and primary.ipv6_addresses else None

    @property
    def platform_details(self) -> str:
        return "Windows" if self.is_windows else "Linux/UNIX"

    @property
    def usage_operation(self) -> str:
        return "RunInstances:0002" if self.is_windows else "RunInstances"

    @property
    def is_windows(self) -> bool:
        return str(self.platform).lower() == "windows"

    @property
    def block_device_mappings(self) -> list[dict[str, Any]]:
        return [
            {
                "DeviceName": device,
                "Ebs": {
                    "AttachTime": block.attach_time,
                    "DeleteOnTermination": block.delete_on_termination,
                    "Status": self.get_block_device_status(block.status),
                    "VolumeId": block.volume_id,
                },
            }
            for device, block in self.block_device_mapping.items()
        ]

    @property
    def instance_status(self) -> dict[str, Any]:
        return self._status_check("instance") or super().instance_status

    @property
    def system_status(self) -> dict[str, Any]:
        return self._status_check("system") or super().system_status

    def _status_check(self, check: str) -> dict[str, Any] | None:
        since = (self.sim.impaired or {}).get(check)
        if since is None or not self.is_running():
            return None
        detail = {"Name": "reachability", "Status": "failed", "ImpairedSince": since}
        return {"Status": "impaired", "Details": [detail]}


model_data.pop("aws", None)  # moto's metaclass took this module for one of its services
