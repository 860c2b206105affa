"""The real kops command on a stack, with its state store in the server's S3."""

import json
import subprocess
from pathlib import Path

import yaml

from tests.e2e.programs import path_from, require_isolation

NAME = "example.k8s.local"

_ASSETS = (
    "linux/{}/nodeup",
    "linux/{}/protokube",
    "images/kops-utils-cp-{}.tar.gz",
    "images/kops-controller-{}.tar.gz",
    "images/kops-channels-{}.tar.gz",
    "images/dns-controller-{}.tar.gz",
    "images/kube-apiserver-healthcheck-{}.tar.gz",
)
_STATIC_PODS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")


def find_kops():
    return path_from("E2E_KOPS")


class Kops:
    """`kops("get", "clusters")` returns what it printed. Its log goes to `kops.log`."""

    def __init__(self, stack):
        self._binary, self._stack = find_kops(), stack
        stack.aws.s3.create_bucket(Bucket="kops-state")
        self._environment = stack.client_environment() | {
            "KOPS_CLUSTER_NAME": NAME,
            "KOPS_STATE_STORE": "s3://kops-state",
            "KUBECONFIG": str(self._kubeconfig_with_the_clusters_name()),
            "S3_ENDPOINT": stack.server.url,
            "S3_ACCESS_KEY_ID": "testing",
            "S3_SECRET_ACCESS_KEY": "testing",
        }
        self._environment["KOPS_BASE_URL"] = self._made_up_checksums(self("version", "--short").strip())

    def __call__(self, *arguments, stdin="", seconds=300):
        require_isolation()
        log_path = self._stack.directory / "kops.log"
        with log_path.open("a") as log:
            finished = subprocess.run(
                [self._binary, *arguments],
                input=stdin,
                stdout=subprocess.PIPE,
                stderr=log,
                env=self._environment,
                text=True,
                timeout=seconds,
            )
        assert finished.returncode == 0, f"kops {arguments}:\n{finished.stdout}{log_path.read_text()[-3000:]}"
        return finished.stdout

    def apply(self):
        self("update", "cluster", "--yes", "--create-kube-config=false")

    def put_group(self, name, **spec):
        """Create or replace an InstanceGroup of nodes, in the state store only."""
        group = {
            "apiVersion": "kops.k8s.io/v1alpha2",
            "kind": "InstanceGroup",
            "metadata": {"name": name, "labels": {"kops.k8s.io/cluster": NAME}},
            "spec": {"role": "Node", "subnets": ["us-east-1a"], **spec},
        }
        self("replace", "--force", "--filename=-", stdin=yaml.safe_dump(group))

    def instances(self):
        return json.loads(self("get", "instances", "--use-kubeconfig", "--output=json"))

    def stand_in_for_static_pods(self):
        """Validation wants these on each control plane Node, where no kubelet runs to create them."""
        for name in _STATIC_PODS:
            pod = {
                "containers": [{"name": name, "image": "fake"}],
                "nodeSelector": {"node-role.kubernetes.io/control-plane": ""},
                "tolerations": [{"operator": "Exists"}],
            }
            daemon_set = {
                "apiVersion": "apps/v1",
                "kind": "DaemonSet",
                "metadata": {"name": name, "namespace": "kube-system"},
                "spec": {
                    "selector": {"matchLabels": {"k8s-app": name}},
                    "template": {"metadata": {"labels": {"k8s-app": name}}, "spec": pod},
                },
            }
            self._stack.kubectl("create", "--filename=-", stdin=json.dumps(daemon_set))

    def _kubeconfig_with_the_clusters_name(self):
        path = self._stack.directory / "kops.kubeconfig"
        config = yaml.safe_load(Path(self._stack.kubeconfig).read_text())
        config["current-context"] = config["contexts"][0]["name"] = NAME
        path.write_text(yaml.safe_dump(config))
        return path

    def _made_up_checksums(self, version):
        """kops would download these, to write them into user data that never runs."""
        base = self._stack.directory / "kops-assets" / version
        for architecture in ("amd64", "arm64"):
            for asset in _ASSETS:
                path = base / f"{asset.format(architecture)}.sha256"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text("0" * 64)
        return base.as_uri()
