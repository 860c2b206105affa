"""The Kubernetes side: the embedded API, a real cluster, and the reconciler that fills either."""
