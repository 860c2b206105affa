"""The parts of `moto-kwok run` that start no program."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from moto_kwok.cluster.manifests import read_manifests
from moto_kwok.errors import SettingsError
from moto_kwok.experiment.figures import FIGURES, Sample
from moto_kwok.experiment.node_classes import provide_for
from moto_kwok.experiment.page import render_page
from moto_kwok.experiment.replica_file import read_replicas
from moto_kwok.experiment.report import TABLES, build_report
from moto_kwok.experiment.runner import check_experiment

EXPORT = Path(__file__).with_name("export.yaml")
EXAMPLES = Path(__file__).parents[2] / "examples"

# Each line that has a mistake ends with what is said of it.
WRONG = f"""\
duration: 1m
workload: {EXPORT}
repeats: 2  # unknown key 'repeats'; did you mean 'repeat'?
settings:
  registration_delay: soon  # registration_delay: expected a duration
  kubeconfig: ~/.kube/config  # starts its own cluster
timeline:
  - {{later: 5s, scale: {{deployment: apy, replicas: 2}}}}  # no Deployment 'apy'; did you mean 'api'?
  - {{later: 5s, scale: {{deployment: api}}}}  # expected either replicas or csv
  - {{later: 5s, scale: {{deployment: api, csv: none.csv}}}}  # none.csv: No such file
  - {{later: 2m, fail_zone: {{zone: us-east-1a}}}}  # the run ends after 60 s
  - {{later: 5s, fail_zone: {{zone: us-east-1q}}}}  # us-east-1q
  - {{later: 5s, fail_zon: {{zone: us-east-1a}}}}  # did you mean 'fail_zone'?
  - {{later: 5s, interrupt: {{filters: {{zone: us-east-1a}}}}}}  # zone
  - {{later: 5s, set_capacity: {{count: 1}}}}  # instance_type is missing
variants:
  empty: {{seed: 3}}  # it would have no Nodes
  bare: {{autoscaler: karpenter, autoscaler_program: {sys.executable}}}  # Karpenter needs its CRDs
  groups:
    node_groups:
      - {{name: a, instance_types: [m5.larg], max: 1}}  # m5.larg
      - {{name: b, instance_types: [m5.large], min: 2, max: 1}}  # greater than max size
      - {{name: c, instance_types: [m5.large]}}  # max is missing
at_most:
  pending_second_p95: 90  # did you mean 'pending_seconds_p95'?
"""


def test_every_mistake_is_named_with_its_line(tmp_path):
    (path := tmp_path / "wrong.yaml").write_text(WRONG)
    with pytest.raises(SettingsError) as raised:
        check_experiment(str(path))

    said = [line.removeprefix(f"{path}, line ").split(": ", 1) for line in str(raised.value).splitlines()]
    lines = enumerate(path.read_text().splitlines(), 1)
    expected = {number: line.partition("  # ")[2] for number, line in lines if "  # " in line}
    assert [int(number) for number, _ in said] == list(expected), said
    for number, mistake in said:
        assert expected[int(number)] in mistake


def test_what_cannot_run_here_is_named(tmp_path):
    group = {"name": "a", "instance_types": ["m7g.large"], "max": 1}
    variants = {
        "plain": {"node_groups": [group]},
        "ml": {"node_groups": [group | {"labels": {"team": "ml"}}]},
    }
    (path := tmp_path / "e.json").write_text(
        json.dumps({"duration": 5, "workload": str(EXPORT), "variants": variants})
    )

    experiment, warnings = check_experiment(str(path))

    assert warnings == {"plain": ["No Node will have the label team=ml, needed by Pod trainer."], "ml": []}
    assert [each.name for each in experiment.manifests] == ["api", "db", "agent", "migrate", "api", "trainer"]
    subjects = [note.rpartition(": ")[2] for note in experiment.workload.notes]
    assert subjects == [
        "HorizontalPodAutoscaler.",
        "shop/api.",
        "data/db.",
        "shop/migrate.",
        "customer-facing.",
    ]


def test_the_examples_are_valid(tmp_path, monkeypatch):
    (crds := tmp_path / "pkg/apis/crds").mkdir(parents=True)
    (crds / "a.yaml").write_text("{apiVersion: a/v1, kind: CustomResourceDefinition, metadata: {name: a}}")
    for name in ("karpenter", "cluster-autoscaler"):
        (tmp_path / name).symlink_to(sys.executable)
    monkeypatch.setenv("KARPENTER_SRC", str(tmp_path))
    monkeypatch.setenv("KUBE_BIN_DIR", str(tmp_path))
    for name in ("headroom", "bad-day"):
        _, warnings = check_experiment(str(EXAMPLES / "experiments" / f"{name}.yaml"))
        assert list(warnings.values()) == [[], []]


def test_repeats_give_a_mean_and_a_spread_and_the_worst_is_held_to_the_limit():
    def run(cost, wait):
        rest = (
            dict.fromkeys(FIGURES, 0)
            | {table: {} for table in TABLES}
            | {"seed": 1, "failure": None, "notes": []}
        )
        series = dict.fromkeys(Sample._fields, (0, 20))
        return rest | {"mean_hourly_cost": cost, "pending_seconds_p95": wait, "series": series}

    experiment, warnings = check_experiment(str(EXAMPLES / "experiments" / "headroom.yaml"))
    variants = [replace(variant, repeat=2) for variant in experiment.variants]
    experiment = replace(
        experiment, variants=variants, limits={"at_most": {"pending_seconds_p95": 45}, "at_least": {}}
    )
    runs = {"eight-nodes": [run(4, 10), run(4, 30)], "six-nodes": [run(3, 20), run(3, 50)]}

    report = build_report(experiment, runs, warnings)

    assert report["variants"]["six-nodes"]["pending_seconds_p95"] == 35
    assert report["broken_limits"] == ["six-nodes: pending_seconds_p95 is 50 s, over the limit of 45 s."]
    page = render_page(report)
    assert "35 s<small>20 s to 50 s</small>" in page
    assert "six-nodes cost 25% less an hour than eight-nodes ($3.00 against $4.00)." in page
    assert "(35 s against 20 s at the 95th percentile, but their repeats overlap)" in page


@pytest.mark.parametrize(
    "content",
    [
        "time,replicas\n0,2\n1m30s,5\n",
        "\ufeffLoad of web\r\n\r\nReplicas ; Time;\r\n4,2;0:01:30;\r\n2;0;\r\n",
        '"Time","db","web"\n2025-01-01 10:00:00,9,2\n2025-01-01 10:00:30,9,\n2025-01-01 10:01:30,9,5\n',
        "timestamp\tsum(up)\n1735725600000\t2\n1735725690000\t5.0\n",
    ],
)
def test_replica_counts_as_people_save_them(tmp_path, content):
    (path := tmp_path / "load.csv").write_bytes(content.encode())
    assert read_replicas(str(path), "web") == [(0, 2), (90, 5)]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("0,2\n5,3\n", "expected a column named time"),
        ('time,web\n0,1\n5,"1,200"\n', "line 3: expected a number"),
        ("time,web\n0,1\n5,1,200\n", "line 3: more cells than"),
    ],
)
def test_unclear_replica_counts_are_refused(tmp_path, content, problem):
    (path := tmp_path / "load.csv").write_text(content)
    with pytest.raises(ValueError, match=problem):
        read_replicas(str(path), "web")


def test_a_node_class_from_another_account_gets_its_role_and_stand_ins(kwok):
    cluster, session = kwok.bootstrap("demo"), kwok.session()
    ours, _ = read_manifests([str(EXAMPLES / "karpenter" / "nodepool.yaml")])
    assert provide_for(ours, session, cluster) == (ours, [])
    theirs = {
        "role": "production-nodes",
        "amiFamily": "AL2023",
        "amiSelectorTerms": [{"id": "ami-0123456789abcdef0"}, {"name": "golden-*", "owner": "111122223333"}],
        "subnetSelectorTerms": [{"id": "subnet-0123456789abcdef0"}],
        "securityGroupSelectorTerms": [{"tags": {"karpenter.sh/discovery": "production"}}],
    }

    adapted, missing = provide_for(ours._replace(body=ours.body | {"spec": theirs}), session, cluster)

    assert adapted.body["spec"] == ours.body["spec"] | {"role": "production-nodes", "amiFamily": "AL2023"}
    assert len(missing) == 3
    assert session.client("iam").get_role(RoleName="production-nodes")
