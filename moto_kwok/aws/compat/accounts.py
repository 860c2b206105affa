"""Patches that let accounts come and go one at a time. moto knows only how to reset them all."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from unittest.mock import patch
from weakref import WeakKeyDictionary

from moto.core.base_backend import BackendDict, backend_lock
from moto.core.common_models import BaseModel
from moto.core.responses import BaseResponse
from moto.s3.models import FakeKey, FakeMultipart, s3_backends

from moto_kwok.aws.compat.patches import Patches


def intercept_reset(patches: Patches, reset: Callable[[], None]) -> None:
    """`reset` takes the place of moto's reset of all its services."""
    patches.replace(BackendDict, "reset", staticmethod(reset))


def intercept_identity(patches: Patches, account_of: Callable[[BaseResponse], str | None]) -> None:
    """`account_of` names a request's account, or gives None to leave that to moto."""

    def current_account(stock: Callable[[BaseResponse], str], response: BaseResponse) -> str:
        return stock(response) if (account := account_of(response)) is None else account

    patches.wrap(BaseResponse, "get_current_account", current_account)


def keep_apart(patches: Patches, sandbox: Callable[[], object | None]) -> None:
    """Keep a sandbox out of the two things that moto holds for all accounts. `sandbox` gives the active one.

    They are the names of buckets, and the dashboard's list of every model built since the last reset.
    """
    patches.replace(s3_backends, "bucket_accounts", _BucketNames(s3_backends.bucket_accounts, sandbox))
    stock = BaseModel.__new__
    patches.replace(
        BaseModel,
        "__new__",
        staticmethod(lambda cls, *_, **__: (object.__new__ if sandbox() else stock)(cls)),
    )


class _BucketNames(UserDict[str, tuple[str, str]]):
    """Each bucket's partition and account, in a table for each sandbox."""

    def __init__(self, shared: dict[str, tuple[str, str]], sandbox: Callable[[], object | None]) -> None:
        self._shared, self._sandbox = shared, sandbox
        self._tables: WeakKeyDictionary[object, dict[str, tuple[str, str]]] = WeakKeyDictionary()

    @property
    def data(self) -> dict[str, tuple[str, str]]:  # type: ignore[override]
        return self._tables.setdefault(sandbox, {}) if (sandbox := self._sandbox()) else self._shared


def drop(is_dropped: Callable[[str], bool]) -> None:
    """Reset and forget those accounts, in every service."""
    with backend_lock:
        for backends in list(BackendDict._instances):  # type: ignore[misc]
            for account in list(filter(is_dropped, backends)):
                backends[account].reset()
                backends.pop(account).clear()  # a cache of moto's holds on to this table


@contextmanager
def others_objects_hidden() -> Iterator[None]:
    """The reset of any one S3 backend closes the files of every object that moto lists."""
    with (
        backend_lock,
        patch.object(FakeKey, "instances_tracked", []),
        patch.object(FakeMultipart, "instances_tracked", []),
    ):
        yield
