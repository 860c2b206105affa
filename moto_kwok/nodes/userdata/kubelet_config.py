"""The kubelet's configuration file, as NodeConfig and eksctl embed it."""

from __future__ import annotations

from moto_kwok.nodes.userdata.documents import as_text, list_at, mapping_at
from moto_kwok.nodes.userdata.state import ParseState
from moto_kwok.nodes.view import Taint


def apply(config: dict[str, object], state: ParseState) -> None:
    """Apply a file over earlier ones: mappings merge key by key, and the list of taints is replaced."""
    options = state.options
    if config.get("maxPods") is not None:
        options.set_max_pods(as_text(config["maxPods"]))
    if config.get("podsPerCore") is not None:
        options.set_pods_per_core(as_text(config["podsPerCore"]))
    for field, apply_entry in (
        ("kubeReserved", options.reserve_for_kube),
        ("systemReserved", options.reserve_for_system),
        ("evictionHard", options.set_eviction_threshold),
    ):
        with state.part():
            for name, value in mapping_at(config, field).items():
                apply_entry(name, as_text(value))
    with state.part():
        if taints := list_at(config, "registerWithTaints"):
            options.taints.clear()
        for taint in taints:
            if isinstance(taint, dict):
                options.add_taint(Taint(*(as_text(taint.get(name)) for name in ("key", "value", "effect"))))
            else:
                options.refuse("taint", as_text(taint), "expected a mapping of key, value and effect")
