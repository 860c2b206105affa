"""The user's autoscaler, run beside a server."""
