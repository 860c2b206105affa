import gzip
import json
import re
import string

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.nodes.support import (
    added_labels,
    bootstrap,
    capacity,
    labels,
    multipart,
    node,
    node_config,
    powershell,
    taints,
)
from tests.nodes.test_user_data_forms import FORMS


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
names = st.one_of(
    st.text(string.ascii_letters + string.digits + "-_.", max_size=12).map(
        lambda name: name.strip("-_.") or "a"
    ),
    st.sampled_from(["true", "no", "null", "1.30", "007", "1e3", "x" * 63]),
)
keys = st.builds(str.__add__, st.sampled_from(["", "example.com/", "a-b.c/"]), names)
values = st.one_of(st.just(""), names)
label_sets = st.dictionaries(keys, values, max_size=4)
taint_lists = st.lists(
    st.tuples(keys, values, st.sampled_from(EFFECTS)), max_size=3, unique_by=lambda t: t[0]
)


def label_list(wanted):
    return ",".join(f"{key}={value}" for key, value in wanted.items())


def taint_list(wanted):
    return ",".join(
        f"{key}={value}:{effect}" if value else f"{key}:{effect}" for key, value, effect in wanted
    )


def as_flags(wanted_labels, wanted_taints, pods):
    return (
        f'--node-labels="{label_list(wanted_labels)}" --register-with-taints="{taint_list(wanted_taints)}" '
        f"--max-pods={pods}"
    )


def as_node_config(wanted_labels, wanted_taints, pods):
    objects = [{"key": key, "value": value, "effect": effect} for key, value, effect in wanted_taints]
    config = {"maxPods": pods, "registerWithTaints": objects}
    return node_config(config=config, flags=[f"--node-labels={label_list(wanted_labels)}"])


def as_toml(wanted_labels, wanted_taints, pods):
    lines = ["[settings.kubernetes]", f"max-pods = {pods}"]
    lines += [f'node-labels."{key}" = "{value}"' for key, value in wanted_labels.items()]
    lines += [f'node-taints."{key}" = ["{value}:{effect}"]' for key, value, effect in wanted_taints]
    return "\n".join(lines)


def as_eksctl(wanted_labels, wanted_taints, pods):
    content = (
        f"NODE_LABELS={label_list(wanted_labels)}\nNODE_TAINTS={taint_list(wanted_taints)}\nMAX_PODS={pods}"
    )
    files = {"write_files": [{"path": "/etc/eksctl/kubelet.env", "content": content}]}
    return gzip.compress(("#cloud-config\n" + yaml.safe_dump(files)).encode())


WRITERS = {
    "NodeConfig in JSON": as_node_config,
    "NodeConfig in MIME": lambda *wanted: multipart(
        ("application/node.eks.aws", yaml.safe_dump(json.loads(as_node_config(*wanted))))
    ),
    "bootstrap.sh": lambda *wanted: bootstrap(as_flags(*wanted)),
    "eksctl": as_eksctl,
    "Bottlerocket": as_toml,
    "Windows": lambda *wanted: powershell(as_flags(*wanted)),
}


@pytest.mark.parametrize("form", WRITERS)
@seeded(40)
@given(label_sets, taint_lists, st.integers(1, 999))
def test_round_trip(form, wanted_labels, wanted_taints, pods):
    built = node(user_data=WRITERS[form](wanted_labels, wanted_taints, pods))
    assert (added_labels(built), taints(built), capacity(built)["pods"]) == (
        wanted_labels,
        wanted_taints,
        str(pods),
    )


def assert_valid(built):
    name = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
    for key, value, effect in [*((*label, "NoSchedule") for label in labels(built).items()), *taints(built)]:
        assert re.fullmatch(rf"([-a-z0-9.]+/)?{name}", key, re.ASCII)
        assert re.fullmatch(f"({name})?", value, re.ASCII)
        assert effect in EFFECTS
    assert int(capacity(built)["pods"]) > 0


OPENINGS = [
    b"",
    b"\x1f\x8b",
    b"\xff\xfe",
    b"#!/bin/sh\n/etc/eks/bootstrap.sh ",
    b"#cloud-config\n",
    b"kind: NodeConfig\n",
    b"[settings.kubernetes]\n",
    b"<powershell>-KubeletExtraArgs ",
    b"Content-Type: multipart/mixed; boundary=",
]
punctuation = st.text("\"'`$(){}[]<>\\\n\t #:=,&*!-;|a1", max_size=12).map(str.encode)


@seeded(300)
@given(st.sampled_from(OPENINGS), st.one_of(st.binary(max_size=200), punctuation))
def test_any_bytes_give_a_valid_node(opening, rest):
    assert_valid(node(user_data=opening + rest))


@seeded(500)
@given(st.sampled_from(sorted(FORMS)), st.integers(0, 2000), st.integers(0, 20), punctuation)
def test_damage_to_any_form_gives_a_valid_node(form, position, removed, inserted):
    original = FORMS[form].encode()
    position %= len(original)
    assert_valid(node(user_data=original[:position] + inserted + original[position + removed :]))
