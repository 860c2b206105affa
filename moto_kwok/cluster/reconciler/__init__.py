"""Keeps one Node in the cluster for each live instance."""

from moto_kwok.cluster.reconciler.controller import Reconciler, SyncStatus
from moto_kwok.cluster.reconciler.source import InstanceSource

__all__ = ["InstanceSource", "Reconciler", "SyncStatus"]
