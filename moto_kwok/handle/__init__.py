"""The handle that users hold, and its way to a server. Nothing here imports moto."""
