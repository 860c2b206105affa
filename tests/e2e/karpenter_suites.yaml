# Stand-ins for what Karpenter's suites read or change in their cluster. None of them ever runs.
apiVersion: apps/v1
kind: Deployment
metadata: {name: karpenter, namespace: kube-system}
spec:
  replicas: 0
  selector: {matchLabels: {app: karpenter}}
  template:
    metadata: {labels: {app: karpenter}}
    spec: {containers: [{name: controller, image: none}]}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: karpenter
  namespace: kube-system
  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::123456789012:role/karpenter"}
---
apiVersion: v1
kind: Pod
metadata:
  name: karpenter
  namespace: kube-system
  labels: {app.kubernetes.io/instance: karpenter}
spec:
  schedulerName: none # it has no Node, so asking for its log contacts none
  serviceAccountName: karpenter
  containers: [{name: controller, image: none}]
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: karpenter-leader-election, namespace: kube-system}
spec: {holderIdentity: karpenter_0}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: aws-node, namespace: kube-system}
spec:
  selector: {matchLabels: {app: aws-node}}
  template:
    metadata: {labels: {app: aws-node}}
    spec:
      nodeSelector: {kubernetes.io/os: none}
      containers: [{name: aws-node, image: none}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: amazon-vpc-cni, namespace: kube-system}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: securitygrouppolicies.vpcresources.k8s.aws}
spec:
  group: vpcresources.k8s.aws
  scope: Namespaced
  names: {plural: securitygrouppolicies, kind: SecurityGroupPolicy}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
