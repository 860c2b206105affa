"""Read what user data tells the kubelet, without running any of it. Each form has a module."""

from moto_kwok.nodes.userdata.forms import read_user_data

__all__ = ["read_user_data"]
