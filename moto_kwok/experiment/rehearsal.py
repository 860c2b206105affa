"""Try a variant against a mock in this process, which finds in a moment what a run would find in minutes."""

from __future__ import annotations

from collections import defaultdict
from contextlib import ExitStack

from moto_kwok.cluster.protocol import Json
from moto_kwok.experiment.file import Experiment, Variant
from moto_kwok.experiment.reading import Reader
from moto_kwok.experiment.workload import pod_spec, required_labels, some_of
from moto_kwok.handle.members import STEPS
from moto_kwok.simulator.installation import INSTALLATION

_ZONE = "topology.kubernetes.io/zone"
_SET_BY_KUBELETS = ("kubernetes.io/", "beta.kubernetes.io/", "node.kubernetes.io/", "topology.")


def rehearse(experiment: Experiment, variant: Variant, reader: Reader) -> list[str]:
    """Note the mistakes that only a simulator can see. Returns warnings of what will stay Pending."""
    with reader.at(variant.place, variant.name), ExitStack() as cleanup:
        kwok = INSTALLATION.enter_mock(variant.server_settings)
        cleanup.callback(INSTALLATION.leave_mock)
        cluster = kwok.bootstrap(str(variant.settings.bootstrap))
        for group in variant.node_groups:
            with reader.at(group.place, f"node group {group.name}"):
                group.create(kwok, cluster)
        for event in experiment.timeline:
            if event.action in STEPS:
                # Which instances there will be is not known yet. A step that is put off is only checked.
                put_off = {"later": "1000d"} if "instance_id" in STEPS[event.action].parameters else {}
                with reader.at(event.place):
                    kwok.run_step(event.action, {**event.arguments, **put_off})
        return _unmet_selectors(experiment, variant, cluster)
    return []


def _unmet_selectors(experiment: Experiment, variant: Variant, cluster: Json) -> list[str]:
    offered: dict[str, set[str]] = defaultdict(set, {_ZONE: set(cluster["zones"])})
    any_value = _SET_BY_KUBELETS + (("karpenter.",) if variant.settings.autoscaler == "karpenter" else ())
    for group in variant.node_groups:
        any_value += ("eks.amazonaws.com/",)
        for key, value in {**group.labels, "eks.amazonaws.com/nodegroup": group.name}.items():
            offered[key].add(value)
    needs = []
    for manifest in (*variant.manifests, *experiment.workload.objects):
        if manifest.kind == "NodePool" and variant.settings.autoscaler == "karpenter":
            template = manifest.body.get("spec", {}).get("template", {})
            labels = template.get("metadata", {}).get("labels") or {}
            for key, value in {**labels, "karpenter.sh/nodepool": manifest.name}.items():
                offered[key].add(value)
            for each in template.get("spec", {}).get("requirements") or ():
                if each.get("key") != _ZONE:
                    any_value += (str(each.get("key")),)
                elif each.get("operator") == "In":
                    needs.append((manifest, _ZONE, each.get("values", [])))
        elif manifest.kind != "DaemonSet":  # which just has no pods there
            needs += [(manifest, *label) for label in required_labels(pod_spec(manifest) or {})]
    unmet = defaultdict(list)
    for manifest, key, wanted in needs:
        if offered[key].isdisjoint(wanted) and (offered[key] or not key.startswith(any_value)):
            unmet[f"{key}={'|'.join(map(str, wanted))}"].append(f"{manifest.kind} {manifest.name}")
    return [f"No Node will have the label {label}, needed by {some_of(who)}." for label, who in unmet.items()]
