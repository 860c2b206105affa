"""User data as Karpenter, eksctl, Terraform and people write it. All of it describes the same Node."""

import base64
import gzip

import pytest
import yaml

from tests.nodes.support import (
    added_labels,
    allocatable,
    bootstrap,
    capacity,
    info,
    multipart,
    node,
    node_config,
    powershell,
    taints,
)

LABELS = "team=ml,example.com/tier=1.30"
TAINTS = "gpu=true:NoSchedule,example.com/cni:NoExecute"
ARGUMENTS = (
    f'--node-labels="{LABELS}" --register-with-taints="{TAINTS}" --max-pods=42 --kube-reserved="cpu=250m"'
)
PLAIN_ARGUMENTS = ARGUMENTS.replace('"', "")
NODE_EKS = "application/node.eks.aws"
SHELL = 'text/x-shellscript; charset="us-ascii"'

NODE_CONFIG = f"""\
# Generated
apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
metadata: {{}}
spec:
  cluster:
    name: demo
  instance:
    localStorage: {{}}
  kubelet:
    config:
      maxPods: 42
      kubeReserved:
        cpu: 250m
      registerWithTaints:
      - {{effect: NoSchedule, key: gpu, value: true}}
      - effect: NoExecute
        key: example.com/cni
    flags:
    - --node-labels="{LABELS}"
"""


def packed(text):
    return base64.b64encode(gzip.compress(text.encode())).decode()


def cloud_config(**content):
    return "#cloud-config\n" + yaml.safe_dump(content)


EKSCTL_FILES = [
    {"path": "/etc/eksctl/kubelet-extra.json", "content": '{"kubeReserved": {"cpu": "250m"}}'},
    {
        "path": "/etc/eksctl/kubelet.env",
        "content": f"CLUSTER_NAME=demo\nNODE_LABELS={LABELS}\nNODE_TAINTS={TAINTS}\nMAX_PODS=42",
    },
    {
        "path": "/var/lib/cloud/scripts/eksctl/bootstrap.al2.sh",
        "content": '#!/bin/bash\nsource ./helper.sh\n/etc/eks/bootstrap.sh "$A" --kubelet-extra-args "$B"',
    },
]

FORMS = {
    "Karpenter AL2023": multipart((SHELL, "#!/bin/bash\necho it's me"), (NODE_EKS, NODE_CONFIG)),
    "bare NodeConfig": "---\n" + NODE_CONFIG + "---\n",
    "NodeConfig in JSON with tabs": node_config(flags=ARGUMENTS.split()).replace(": {", ":\n\t{"),
    "NodeConfig with anchors": "x: &d {maxPods: 42}\n" + NODE_CONFIG.replace("maxPods: 42", "<<: *d"),
    "NodeConfig in a here-document": "#!/bin/bash\nN=42\ncat <<EOF >/tmp/c.yaml\n"
    + NODE_CONFIG.replace("42", "$N")
    + "EOF\nnodeadm init -c file:///tmp/c.yaml",
    "NodeConfig in a cloud-config file": cloud_config(
        write_files=[
            {"path": "/etc/eks/nodeadm.d/a.yaml", "encoding": "gz+b64", "content": packed(NODE_CONFIG)}
        ]
    ),
    "eksctl AL2023": multipart(
        ("text/cloud-boothook", "cloud-init-per once x true"),
        (f"{NODE_EKS}\nContent-Type: charset=us-ascii", node_config(flags=PLAIN_ARGUMENTS.split())),
    ).replace("\n", "\r\n"),
    "Terraform AL2023": "\n"
    + multipart(
        (
            NODE_EKS,
            node_config(
                config={"maxPods": 9, "kubeReserved": {"cpu": "250m"}}, flags=["--node-labels=team=x"]
            ),
        ),
        (
            NODE_EKS,
            node_config(config={"maxPods": 42, "kubeReserved": {"pid": "9"}}, flags=ARGUMENTS.split()[:2]),
        ),
    ).replace(
        'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="//"',
        "content-type: multipart/mixed;\n boundary=//",
    ),
    "packed parts": multipart((NODE_EKS, packed(NODE_CONFIG))),
    "transfer encoding": multipart((f"{NODE_EKS}\nContent-Transfer-Encoding: base64", packed(NODE_CONFIG))),
    "MIME within MIME": multipart(("text/plain", multipart((NODE_EKS, NODE_CONFIG), boundary="inner"))),
    "Karpenter AL2": multipart(
        (
            SHELL,
            "#!/bin/bash -xe\nexec > >(tee /var/log/boot.log|logger -s 2>/dev/console) 2>&1\n"
            "/etc/eks/bootstrap.sh 'demo' --b64-cluster-ca 'Q0E=' \\\n--use-max-pods false \\\n"
            f"--kubelet-extra-args '{ARGUMENTS}'",
        )
    ),
    "Terraform AL2": f"""#!/bin/bash
set -e  # don't go on after an error
CA=Q0E= ; TEAM="ml"
ID=$(curl -s "$(echo ")")" | tr -d '(')
export LABELS="team=${{TEAM}},example.com/tier=${{TIER:-1.30}}"
ARGS="$ARGS --node-labels=$LABELS"
ARGS+=' --register-with-taints {TAINTS}'
if (( 1 << 2 )); then
  sudo -E bash /etc/eks/bootstrap.sh --kubelet-extra-args "$ARGS \\
     --provider-id $ID --max_pods=42 --kube-reserved=\\"cpu=250m\\"" \\
     --b64-cluster-ca $CA demo $MORE >>/var/log/x 2>&1
fi
""",
    "Terraform AL2, no call": "cat <<-EOF > /etc/profile.d/bootstrap.sh\n"
    f'\texport USE_MAX_PODS=false\n\texport KUBELET_EXTRA_ARGS="{PLAIN_ARGUMENTS}"\n\tEOF\n'
    "sed -i '/^set -o errexit/a\\\\nsource /etc/profile.d/bootstrap.sh' /etc/eks/bootstrap.sh\n",
    "echoed export": f"echo 'export KUBELET_EXTRA_ARGS=\"{PLAIN_ARGUMENTS}\"' >> /etc/profile.d/a.sh",
    "array": f"#!/bin/bash\nA=(\n {ARGUMENTS} # it's all\n)\n"
    '/etc/eks/bootstrap.sh demo --kubelet-extra-args="${A[*]}"',
    "bash -c": f"#!/bin/sh\nbash -c \"/etc/eks/bootstrap.sh demo --kubelet-extra-args '{PLAIN_ARGUMENTS}'\"",
    "eksctl AL2": cloud_config(
        write_files=EKSCTL_FILES, runcmd=[["/var/lib/cloud/scripts/eksctl/bootstrap.al2.sh"]]
    ),
    "eksctl with its own command": cloud_config(
        write_files=EKSCTL_FILES,
        runcmd=[
            [
                "/bin/bash",
                "-c",
                "source helper.sh\n" + bootstrap("--node-labels=$NODE_LABELS").replace("'", '"'),
            ]
        ],
    ),
    "runcmd": cloud_config(
        runcmd=["echo hello", ["/etc/eks/bootstrap.sh", "demo", "--kubelet-extra-args", ARGUMENTS]]
    ),
    "Karpenter Bottlerocket": """\
[settings]
[settings.kubernetes]
max-pods = 42
[settings.kubernetes.node-labels]
team = 'ml'
'example.com/tier' = '1.30'
[settings.kubernetes.node-taints]
gpu = ['true:NoSchedule']
'example.com/cni' = [':NoExecute']
[settings.kubernetes.kube-reserved]
cpu = '250m'
""",
    "Bottlerocket with dotted keys": """\
# comment
settings.kubernetes."max-pods" = 42
settings.kubernetes.node-labels = { team = "ml", example."com/tier" = "1.30" }
settings.kubernetes.node-taints = { gpu = "true:NoSchedule", "example.com/cni" = "NoExecute" }
settings.kubernetes.kube-reserved.cpu = "250m"
""",
    "Karpenter Windows": powershell(ARGUMENTS),
    "Windows with variables": f"""<PowerShell>
# -KubeletExtraArgs '--max-pods=1', and it's a comment
<# -KubeletExtraArgs '--node-labels=a=b' #>
$Team = 'ml'
[string]$Extra = "--node-labels=`"team=$($team),example.com/tier=1.30`" " + '--max-pods=42'
$Extra += " --register-with-taints=""{TAINTS}"" --kube-reserved=cpu=250m"
& $Script -EKSClusterName demo `
   -kubeletextraargs $EXTRA 3>&1
</PowerShell><persist>true</persist>""",
    "Windows with splatting": f"<powershell>$P = @{{\n KubeletExtraArgs = '{ARGUMENTS}'\n}}\n"
    "& $Script @P</powershell>",
}
WRAPPINGS = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "base64": lambda text: base64.encodebytes(text.encode()),
    "base64 of gzip": lambda text: packed(text).encode(),
    "BOM and CRLF": lambda text: text.replace("\r", "").replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_in_every_wrapping(form, caplog):
    for wrapping, wrap in WRAPPINGS.items():
        built = node(user_data=wrap(FORMS[form]))
        assert caplog.messages == [], wrapping
        assert added_labels(built) == {"team": "ml", "example.com/tier": "1.30"}, wrapping
        assert taints(built) == [("gpu", "true", "NoSchedule"), ("example.com/cni", "", "NoExecute")], (
            wrapping
        )
        assert (allocatable(built)["pods"], allocatable(built)["cpu"]) == ("42", "1750m"), wrapping


def test_powershell_saved_as_utf16():
    assert capacity(node(user_data=powershell("--max-pods=42").encode("utf-16")))["pods"] == "42"


def test_a_flag_beats_a_later_configuration_file():
    parts = [(NODE_EKS, node_config(flags=["--max-pods=7"])), (NODE_EKS, node_config(config={"maxPods": 9}))]
    assert capacity(node(user_data=multipart(*parts)))["pods"] == "7"


def test_a_later_list_of_taints_replaces_an_earlier_one():
    configs = [
        node_config(config={"registerWithTaints": [{"key": key, "effect": "NoSchedule"}]}) for key in "ab"
    ]
    assert taints(node(user_data=multipart(*((NODE_EKS, c) for c in configs)))) == [("b", "", "NoSchedule")]


def test_a_node_config_sets_the_family_despite_a_script():
    built = node(user_data=multipart((NODE_EKS, node_config()), (SHELL, bootstrap(""))))
    assert info(built)["osImage"] == "Amazon Linux 2023"


@pytest.mark.parametrize(
    "user_data",
    [
        "",
        "hello",
        "userdata",
        "#!/bin/bash\nyum install -y httpd\necho it's unbalanced",
        "#!/bin/bash\n# /etc/eks/bootstrap.sh demo --kubelet-extra-args '--node-labels=a=b'\n",
        "#!/bin/bash\necho /etc/eks/bootstrap.sh --kubelet-extra-args '--node-labels=a=b'\n",
        "#!/bin/bash\n/opt/app/bootstrap.sh --verbose\n",
        "#!/bin/bash\ncat > conf/kube_env.yaml << '__EOF'\nInstanceGroupName: a\n__EOF\n",
        "#!/usr/bin/env python3\nprint('hello')",
        "#!/bin/sh\n# caf\xe9\n".encode("latin-1"),
        "#cloud-config\npackages: [git]\nruncmd:\n- echo hello\n",
        '{"ignition": {"version": "3.3.0"}}',
        multipart(("text/x-include-url", "https://example.com/setup")),
    ],
)
def test_user_data_with_nothing_for_the_kubelet_changes_nothing(user_data, caplog):
    built, plain = node(user_data=user_data), node()
    assert (added_labels(built), taints(built), allocatable(built)) == ({}, [], allocatable(plain))
    assert info(built)["osImage"] == info(plain)["osImage"]
    assert caplog.messages == []
