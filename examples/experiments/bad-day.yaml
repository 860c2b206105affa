# Needs `karpenter` and `cluster-autoscaler` on PATH, and Karpenter's source in $KARPENTER_SRC for its CRDs.
# It takes about 17 minutes:  moto-kwok run examples/experiments/bad-day.yaml
name: Karpenter and Cluster Autoscaler on a bad day
duration: 8m
settings: {registration_delay: 30s, rate_limits: aws}
workload: [web.yaml]
timeline:
  - {later: 1m15s, scale: {deployment: web, replicas: 60}}
  - {later: 2m30s, set_capacity: {instance_type: "*", capacity_type: spot, count: 0}}
  - {later: 2m30s, interrupt: {filters: {instance-lifecycle: spot}, share: 50%}}
  - {later: 5m, fail_zone: {zone: us-east-1a, disconnect: true}}
variants:
  karpenter:
    autoscaler: karpenter
    autoscaler_args: [--enable-zonal-shift]
    apply: [$KARPENTER_SRC/pkg/apis/crds, ../karpenter/nodepool.yaml]
  cluster-autoscaler:
    autoscaler: cluster-autoscaler
    autoscaler_args: [--expander=priority, --scale-down-unneeded-time=1m, --scale-down-delay-after-add=1m]
    apply: [prefer-spot.yaml]
    node_groups:
      - {name: spot, capacity_type: spot, instance_types: [m5.xlarge, m5a.xlarge, m6i.xlarge], max: 40}
      - {name: on-demand, instance_types: [m5.xlarge], max: 40}
