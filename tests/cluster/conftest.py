import contextlib

import pytest

from moto_kwok.cluster.embedded import EmbeddedCluster
from moto_kwok.cluster.real import RealCluster
from moto_kwok.cluster.reconciler import Reconciler
from moto_kwok.settings import Settings
from tests.cluster.support import OWNER, Instances, Rest, Tapped, names, remove_all_nodes


@pytest.fixture
def embedded():
    with contextlib.closing(EmbeddedCluster()) as cluster:
        yield cluster


@pytest.fixture
def real(control_plane):
    with contextlib.closing(RealCluster.connect(control_plane.kubeconfig, False)) as cluster:
        remove_all_nodes(cluster)
        yield cluster
        remove_all_nodes(cluster)


@pytest.fixture(params=["embedded", "real"])
def cluster(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def tapped(cluster):
    return Tapped(cluster)


@pytest.fixture
def instances():
    return Instances()


@pytest.fixture
def start(tapped, instances):
    """Starts a reconciler, by default on the tapped cluster."""
    with contextlib.ExitStack() as stack:

        def start(on=tapped, **settings):
            reconciler = Reconciler(on, instances, Settings(**settings), OWNER)
            stack.callback(reconciler.stop, remove_nodes=False)
            instances.mark = reconciler.mark
            reconciler.start()
            return reconciler

        yield start


@pytest.fixture
def rest(cluster):
    yield (rest := Rest(cluster))
    for name in names(rest("GET", "/api/v1/~/pods")["items"]):  # a real cluster is shared with later tests
        rest.patch(f"/api/v1/~/pods/{name}", {"metadata": {"finalizers": None}})
    rest("DELETE", "/api/v1/~/pods", {"gracePeriodSeconds": 0})
