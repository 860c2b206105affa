import pytest

from tests.e2e.stack import Stack


@pytest.fixture(scope="module")
def stack(request, tmp_path_factory):
    """One for each test module, whose `SERVER_FLAGS` go to `moto-kwok serve`."""
    with Stack(tmp_path_factory.mktemp("stack"), getattr(request.module, "SERVER_FLAGS", ())) as running:
        yield running
