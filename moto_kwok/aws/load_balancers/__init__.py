"""Instances join and leave classic load balancers and target groups, and draining ends."""
