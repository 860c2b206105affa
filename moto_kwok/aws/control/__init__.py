"""The way in for scenario steps, the status page and the Node sync."""
