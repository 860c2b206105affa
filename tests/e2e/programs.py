"""Find other projects' programs, and make sure that they can reach nothing but each other."""

import os
import socket
from pathlib import Path

import pytest

# A kernel with these modules loaded puts their devices, down and without addresses, into every namespace.
_FALLBACK_TUNNELS = {
    "tunl0",
    "sit0",
    "gre0",
    "gretap0",
    "erspan0",
    "ip_vti0",
    "ip6_vti0",
    "ip6tnl0",
    "ip6gre0",
}


def path_from(variable):
    """Skips the test if the variable is not set, in CI too. A wrong path is a failure."""
    if not (value := os.environ.get(variable)):
        pytest.skip(f"{variable} is not set")
    if not os.path.exists(value):
        pytest.fail(f"{variable} names {value}, which does not exist", pytrace=False)
    return Path(value).absolute()


def require_isolation():
    """Some of the programs listen on every interface, and some fall back on real AWS."""
    if others := {name for _, name in socket.if_nameindex()} - {"lo"} - _FALLBACK_TUNNELS:
        reason = f"found the network interfaces {sorted(others)}; run this under tests/e2e/isolated"
        pytest.fail(reason, pytrace=False)
