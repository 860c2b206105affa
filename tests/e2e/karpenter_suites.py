"""Karpenter's own end-to-end suites: their specs, and a stack that looks like the cluster they expect."""

import functools
import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import moto_kwok
from tests.e2e.karpenter import Karpenter
from tests.e2e.programs import path_from
from tests.e2e.stack import CLUSTER
from tests.support.aws import tag_list

_ROLE = "karpenter"
_GATES = "SpotToSpotConsolidation NodeRepair ReservedCapacity NodeOverlay StaticCapacity CapacityBuffer"
_DEPLOYMENT = "/apis/apps/v1/namespaces/kube-system/deployments/karpenter"
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
_IPV6_DNS = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {"name": "kube-dns", "namespace": "kube-system"},
    "spec": {"ipFamilies": ["IPv6"], "ports": [{"port": 53}]},
}


@dataclass(frozen=True)
class Spec:
    suite: str
    text: str

    def __str__(self):
        return f"{self.suite}: {self.text}"

    def group(self):
        """The specs that run with it. One that runs alone has its own time limit, and skips no other."""
        # After the last of these, the suite checks that they have used every well-known label between them.
        shared = re.match(r"Scheduling MinValuesPolicy\w+ ", self.text)
        return (
            [each for each in specs_of(self.suite) if each.text.startswith(shared[0])] if shared else [self]
        )


def compiled_suites():
    return sorted(program.stem for program in path_from("E2E_KARPENTER_SUITES").glob("*.test"))


@functools.cache
def specs_of(suite):
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        _start(suite, report, {}, "-ginkgo.dry-run").wait()
        return [Spec(suite, text) for text, _ in _results(report)]


class SuiteCluster:
    """The suites change the variables of Karpenter's Deployment, and the real controller follows them."""

    def __init__(self, stack, network):
        self._stack, self._call = stack, stack.objects.call
        stack.kubectl("apply", "-f", Path(__file__).with_suffix(".yaml"))
        with moto_kwok.connect(stack.server.url) as kwok:
            kwok.bootstrap(CLUSTER, ipv6=network == "ipv6", local_zone=network == "localzone")
        if network == "ipv6":
            stack.objects.apply(_IPV6_DNS)
        cluster = stack.aws.eks.describe_cluster(name=CLUSTER)["cluster"]
        self._add_to_account(stack.aws, cluster["resourcesVpcConfig"]["vpcId"])
        self._environment = stack.client_environment() | {"CLUSTER_ENDPOINT": cluster["endpoint"]}
        self._karpenter = None

    def run(self, specs, folder, seconds):
        """Runs specs of one suite in one process, and returns Ginkgo's report of each."""
        spec, focus = specs[0], [f"-ginkgo.focus={re.escape(each.text)}$" for each in specs]
        # Starting with the policy that the spec is about to set saves two restarts.
        policy = "BestEffort" if "MinValuesPolicyBestEffort" in spec.text else "Strict"
        gates = ",".join(f"{gate}=true" for gate in _GATES.split())
        self._set_variables(FEATURE_GATES=gates, MIN_VALUES_POLICY=policy, DISABLE_DRY_RUN="false")
        report = folder / "report.json"
        flags = *focus, f"-ginkgo.timeout={seconds}s", "-ginkgo.grace-period=90s"
        with _start(spec.suite, report, self._environment, *flags) as process:
            try:
                self._stack.wait(lambda: self._keep_up() or process.poll() is not None, spec, seconds + 400)
            finally:
                process.kill()
        results = dict(_results(report))
        return {each: results[each.text] for each in specs}

    def _set_variables(self, **variables):
        container = {"name": "controller", "image": "none"}
        container["env"] = [{"name": name, "value": value} for name, value in variables.items()]
        patch = {"spec": {"template": {"spec": {"containers": [container]}}}}
        self._call("PATCH", _DEPLOYMENT, patch, content_type="application/merge-patch+json")
        self._keep_up()

    def _keep_up(self):
        (container,) = self._call("GET", _DEPLOYMENT)["spec"]["template"]["spec"]["containers"]
        flags = tuple(
            f"--{v['name'].lower().replace('_', '-')}={v.get('value', '')}" for v in container["env"]
        )
        if not self._karpenter:
            self._karpenter = Karpenter(self._stack, *flags, role=_ROLE)
        elif flags != self._karpenter.flags:
            self._karpenter.flags = flags
            self._karpenter.restart()
        # kwok can renew a Lease just after its Node has gone, and one without an owner fails every spec.
        for lease in self._call("GET", _LEASES)["items"]:
            if not lease["metadata"].get("ownerReferences"):
                self._call("DELETE", f"{_LEASES}?fieldSelector=metadata.name={lease['metadata']['name']}")

    @staticmethod
    def _add_to_account(aws, vpc_id):
        everything = {
            "Version": "2012-10-17",
            "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}],
        }
        for role in (_ROLE, "FISInterruptionRole"):
            aws.iam.create_role(RoleName=role, AssumeRolePolicyDocument="{}")
            aws.iam.put_role_policy(RoleName=role, PolicyName="all", PolicyDocument=json.dumps(everything))
        group = aws.ec2.create_security_group(GroupName="shared", Description="shared", VpcId=vpc_id)
        tags = tag_list({"karpenter.sh/discovery": CLUSTER, "Name": "shared"})
        aws.ec2.create_tags(Resources=[group["GroupId"]], Tags=tags)


def _start(suite, report, environment, *flags):
    program = path_from("E2E_KARPENTER_SUITES") / f"{suite}.test"
    source = path_from("E2E_KARPENTER_SOURCE") / "test" / "suites" / suite
    command = [program, "-ginkgo.v", "-ginkgo.no-color", f"-ginkgo.json-report={report}", *flags]
    with report.with_name("suite.log").open("w") as log:
        return subprocess.Popen(command, cwd=source, env=environment, stdout=log, stderr=log)


def _results(report):
    """Each spec's full text, with its part of the report."""
    for spec in json.loads(report.read_text())[0]["SpecReports"]:
        if spec["LeafNodeType"] == "It":
            yield " ".join([*(spec["ContainerHierarchyTexts"] or ()), spec["LeafNodeText"]]), spec
