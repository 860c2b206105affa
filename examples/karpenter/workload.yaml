apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 50
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      nodeSelector:
        karpenter.sh/nodepool: default  # keeps the pods off a kind cluster's real Node
      containers:
        - name: web
          image: fake  # kwok never pulls it
          resources:
            requests: {cpu: "1", memory: 1Gi}
