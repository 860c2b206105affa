"""Hand out and take back private addresses. The record of those in use is the subnet's own."""

from __future__ import annotations

import ipaddress
from typing import Any

from moto_kwok.aws.compat import private
from moto_kwok.aws.core.errors import ec2_error, invalid_value, refused
from moto_kwok.market import refusals

_FIRST_HOST = 4  # AWS keeps the first four addresses of a subnet, and the last
_KEPT_BY_AWS = 5


class Addresses:
    def __init__(self) -> None:
        self._next_offset: dict[str, int] = {}

    def take(self, subnet: Any) -> str:
        address = self._next_free(subnet)
        mark_used(subnet, address)
        return address

    def resume_after(self, subnet: Any, address: str) -> None:
        """On restore, so that freed addresses go on resting."""
        offset = int(ipaddress.ip_address(address)) - int(subnet.cidr.network_address) + 1
        if self._next_offset.get(subnet.id, _FIRST_HOST) < offset <= subnet.cidr.num_addresses:
            self._next_offset[subnet.id] = offset

    def _next_free(self, subnet: Any) -> str:
        """Goes round the subnet, so that a freed address, and the Node name built on it, rest a while."""
        if free_in(subnet) <= 0:
            raise refused(refusals.subnet_full(subnet.id))
        offset = self._next_offset.get(subnet.id, _FIRST_HOST)
        while True:
            if offset >= subnet.cidr.num_addresses - 1:
                offset = _FIRST_HOST
            candidate = subnet.cidr.network_address + offset
            offset += 1
            address = str(candidate)
            if address not in private.used_addresses.of(subnet) and not (
                private.cidr_reservations.of(subnet) and _reserved(subnet, candidate)
            ):
                self._next_offset[subnet.id] = offset
                return address


def free_in(subnet: Any) -> int:
    """How many more addresses `take` can choose by itself."""
    free: int = subnet.cidr.num_addresses - _KEPT_BY_AWS - len(private.used_addresses.of(subnet))
    for reservation in private.cidr_reservations.of(subnet):
        if reservation.cidr.version == subnet.cidr.version == 4:
            free -= sum(
                _is_host(subnet, a) and str(a) not in private.used_addresses.of(subnet)
                for a in reservation.cidr
            )
    return free


def check(subnet: Any, address: str, in_range: bool) -> None:
    """Suites for stock moto use addresses that AWS keeps, and any address if they name no subnet."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        raise invalid_value(f"Invalid value '{address}' for PrivateIpAddress.") from None
    if in_range and parsed not in subnet.cidr:
        raise invalid_value(f"Address {address} does not fall within the subnet's address range")
    if address in private.used_addresses.of(subnet):
        raise ec2_error("InvalidIPAddress.InUse", f"Address {address} is in use.")


def mark_used(subnet: Any, address: str) -> None:
    private.used_addresses.of(subnet)[address] = None
    private.freed_addresses.of(subnet).discard(address)


def mark_interface(interface: Any) -> None:
    """For interfaces that moto addressed, which it does at random and without a record."""
    for address in _addresses_of(interface):
        try:
            parsed = ipaddress.ip_address(address)
        except ValueError:
            continue
        if parsed in interface.subnet.cidr:
            mark_used(interface.subnet, address)


def release_interface(interface: Any) -> None:
    for address in _addresses_of(interface):
        release(interface.subnet, address)


def release(subnet: Any, address: str) -> None:
    private.used_addresses.of(subnet).pop(address, None)


def _addresses_of(interface: Any) -> set[str]:
    listed = {entry.get("PrivateIpAddress") for entry in interface.private_ip_addresses}
    return {address for address in (interface.private_ip_address, *listed) if address}


def _is_host(subnet: Any, address: Any) -> bool:
    return bool(
        _FIRST_HOST <= int(address) - int(subnet.cidr.network_address) < subnet.cidr.num_addresses - 1
    )


def _reserved(subnet: Any, address: Any) -> bool:
    return address.version == 4 and any(
        address in reservation.cidr for reservation in private.cidr_reservations.of(subnet)
    )
