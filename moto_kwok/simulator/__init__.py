"""The handle. It wires the AWS side to the cluster, and owns the clock, the threads and the stored state."""
