"""nodeadm's NodeConfig, in YAML or JSON: Amazon Linux 2023."""

from __future__ import annotations

from typing import Any

from moto_kwok.nodes.kubelet import Family
from moto_kwok.nodes.userdata import kubelet_config
from moto_kwok.nodes.userdata.documents import as_text, list_at, load_documents, mapping_at, section
from moto_kwok.nodes.userdata.max_pods_expression import compile_expression
from moto_kwok.nodes.userdata.reading import Reading, Unreadable


def recognises(text: str) -> bool:
    return "NodeConfig" in text and "kind" in text


def read(text: str, reading: Reading) -> None:
    reading.written_for(Family.AL2023)
    for document in load_documents(text, "NodeConfig", reading):
        with reading.part():
            if document is not None:
                _read_document(document, reading)


def _read_document(document: Any, reading: Reading) -> None:
    if not isinstance(document, dict) or document.get("kind") != "NodeConfig":
        raise Unreadable("has a document for nodeadm whose kind is not NodeConfig")
    options = reading.options
    with reading.part():
        reading.kubelet_arguments.append(
            " ".join(map(as_text, list_at(document, "spec", "kubelet", "flags")))
        )
    kubelet_config.apply(mapping_at(document, "spec", "kubelet", "config"), reading)
    if expression := as_text(section(document, "spec", "kubelet", "maxPodsExpression")):
        try:
            options.max_pods_formula = compile_expression(expression)
        except ValueError as error:
            options.refuse("maxPodsExpression", expression, error)
    if strategy := as_text(section(document, "spec", "instance", "localStorage", "strategy")):
        options.set_instance_store_policy(strategy)
