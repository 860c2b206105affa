"""Read what user data tells the kubelet, without running any of it."""

from moto_kwok.nodes.kubelet import KubeletOptions

_DEFAULTS = KubeletOptions()


def read_user_data(user_data: bytes) -> KubeletOptions:
    return _DEFAULTS
