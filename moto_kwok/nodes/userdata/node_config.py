"""nodeadm's NodeConfig, in YAML or JSON: Amazon Linux 2023."""

from __future__ import annotations

from moto_kwok.nodes.kubelet import Family
from moto_kwok.nodes.userdata import kubelet_config
from moto_kwok.nodes.userdata.documents import as_text, list_at, load_documents, mapping_at, section
from moto_kwok.nodes.userdata.max_pods_expression import compile_expression
from moto_kwok.nodes.userdata.state import ParseError, ParseState


def matches(text: str) -> bool:
    return "NodeConfig" in text and "kind" in text


def read(text: str, state: ParseState) -> None:
    state.written_for(Family.AL2023)
    for document in load_documents(text, "NodeConfig", state):
        with state.part():
            if document is not None:
                _read_document(document, state)


def _read_document(document: object, state: ParseState) -> None:
    if not isinstance(document, dict) or document.get("kind") != "NodeConfig":
        raise ParseError("has a document for nodeadm whose kind is not NodeConfig")
    options = state.options
    with state.part():
        state.kubelet_arguments.append(" ".join(map(as_text, list_at(document, "spec", "kubelet", "flags"))))
    kubelet_config.apply(mapping_at(document, "spec", "kubelet", "config"), state)
    if expression := as_text(section(document, "spec", "kubelet", "maxPodsExpression")):
        try:
            options.max_pods_formula = compile_expression(expression)
        except ValueError as error:
            options.refuse("maxPodsExpression", expression, error)
    if strategy := as_text(section(document, "spec", "instance", "localStorage", "strategy")):
        options.set_instance_store_policy(strategy)
