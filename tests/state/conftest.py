import contextlib
import itertools
import sqlite3

import pytest

from tests.support.aws import Account


@pytest.fixture
def aws(boto_session):
    """Under no mock: these tests start and stop their own."""
    return Account(boto_session)


@pytest.fixture
def state(tmp_path):
    return str(tmp_path / "state.db")


@pytest.fixture
def as_after_a_crash(state, tmp_path):
    """Copies the file as it is now, without what a clean stop would add."""
    serials = itertools.count()

    def copy():
        path = str(tmp_path / f"crashed-{next(serials)}.db")
        with (
            contextlib.closing(sqlite3.connect(state)) as live,
            contextlib.closing(sqlite3.connect(path)) as to,
        ):
            live.backup(to)
        return path

    return copy


@pytest.fixture(scope="module", autouse=True)
def _without_samples(no_sample_images):
    """Each comparison of two states lists every image."""
