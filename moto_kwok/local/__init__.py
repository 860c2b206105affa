"""The local control plane, and the running of other programs on this machine."""
