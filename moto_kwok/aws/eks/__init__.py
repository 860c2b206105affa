"""EKS managed node groups, each with a real Auto Scaling group behind it."""
