import pytest

import moto_kwok


@pytest.fixture(params=["local", "remote"])
def kwok(kwok, request):
    """Every scenario runs through both transports."""
    if request.param == "local":
        yield kwok
    else:
        with moto_kwok.connect(kwok._transport.url) as remote:
            yield remote
