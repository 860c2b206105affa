# Cluster Autoscaler tries the spot group first.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-autoscaler-priority-expander
  namespace: kube-system
data:
  priorities: |
    20: [".*-spot-.*"]
    10: [".*"]
