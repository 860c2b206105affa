"""moto's in-process mock, extended to every botocore client, and moto's configuration."""

from __future__ import annotations

import copy
import inspect
import re
from collections.abc import Awaitable, Iterator, Mapping
from contextlib import contextmanager
from typing import get_type_hints, is_typeddict
from unittest.mock import patch

from botocore.awsrequest import AWSPreparedRequest
from botocore.credentials import Credentials
from botocore.hooks import HierarchicalEmitter, first_non_none_response
from botocore.signers import RequestSigner
from moto import backend_index, mock_aws, settings
from moto.core import config as moto_config
from moto.core.models import MockAWS, botocore_stubber

from moto_kwok.errors import InstallError, SettingsError
from moto_kwok.settings import values

_Responses = list[tuple[object, object]]  # each handler of an event, and what it returned

# Dual-stack, China and the European Sovereign Cloud: moto lets out what it does not know there.
_OTHER_AWS_DOMAINS = re.compile(r"https?://[^/]+\.(api\.aws|amazon(aws|webservices)\.(com\.cn|eu))(:\d+)?/")


@contextmanager
def mocked_aws() -> Iterator[None]:
    """`mock_aws`, for clients of any age. moto hooks only the sessions made after its import."""
    if settings.TEST_SERVER_MODE or settings.is_test_proxy_mode():
        raise InstallError(
            "moto is set to use a server in another process, which mock_kwok cannot reach; "
            "run `moto-kwok serve` as that server instead"
        )
    stock_emit, stock_auth = HierarchicalEmitter.emit, RequestSigner.get_auth_instance

    def emit(emitter: HierarchicalEmitter, event_name: str, **kwargs: object) -> object:
        responses = stock_emit(emitter, event_name, **kwargs)
        if not event_name.startswith("before-send."):
            return responses
        answer = _answer_async if inspect.isawaitable(responses) else _answer
        return answer(responses, event_name, kwargs["request"])

    def get_auth_instance(signer: RequestSigner, *args: object, **kwargs: object) -> object:
        if signer._credentials is None and moto_config.mock_credentials():  # it found none when it was made
            signer = copy.copy(signer)
            signer._credentials = Credentials("FOOBARKEY", "FOOBARSECRET")
        return stock_auth(signer, *args, **kwargs)

    with (
        mock_aws(),
        patch.dict(moto_config.default_user_config),  # a nested mock_aws leaves its config behind
        patch.object(HierarchicalEmitter, "emit", emit),
        patch.object(RequestSigner, "get_auth_instance", get_auth_instance),
    ):
        yield


def _answer(responses: _Responses, event_name: str, request: AWSPreparedRequest) -> _Responses:
    """Ask moto about a request that is about to be sent because no handler has answered it."""
    if first_non_none_response(responses) is not None:
        return responses
    response = botocore_stubber(event_name, request)
    url = request.url.partition("?")[0]
    if response is None and _OTHER_AWS_DOMAINS.match(url) and not _passes_through(event_name, url):
        raise InstallError(
            f"moto does not mock {url}, so the request was not sent; use the standard endpoint"
        )
    return [(botocore_stubber, response)]


async def _answer_async(
    pending: Awaitable[_Responses], event: str, request: AWSPreparedRequest
) -> _Responses:
    return _answer(await pending, event, request)


def _passes_through(event_name: str, url: str) -> bool:
    services = [name for name, pattern in backend_index.backend_url_patterns if pattern.match(url)]
    services.append(event_name.split(".")[1])
    return moto_config.passthrough_url(url) or any(map(moto_config.passthrough_service, services))


@contextmanager
def configured_moto(given: Mapping[str, object]) -> Iterator[None]:
    """The `moto_config` setting, in force for moto's services and for each `mock_aws` that starts."""
    config = _read_section(given, moto_config.DefaultConfig, "moto_config")
    stock_start = MockAWS.start

    def start(mock: MockAWS, reset: bool = True) -> None:
        # A decorator would bring back the config of the time when its module was imported.
        with patch.dict(mock._user_config_mock.values, config):
            stock_start(mock, reset)

    with patch.dict(moto_config.default_user_config, config), patch.object(MockAWS, "start", start):
        yield


def _read_section(given: object, shape: type, place: str) -> dict[str, object]:
    """`given`, checked against one of moto's TypedDicts. moto ignores a wrong key, and "false" is true."""
    if not isinstance(given, Mapping):
        raise SettingsError(f"{place}: expected `name: value` pairs, not {given!r}")
    kinds = get_type_hints(shape)
    section: dict[str, object] = {}
    for name, value in given.items():
        if (key := values.key_of(name)) not in kinds:
            raise SettingsError(f"{place}: unknown key {name!r}{values.suggest(key, kinds)}")
        if is_typeddict(kinds[key]):
            section[key] = _read_section(value, kinds[key], f"{place}.{key}")
        elif value is not None:
            try:
                section[key] = values.flag(value) if kinds[key] is bool else list(values.texts(value))
            except ValueError as error:
                raise SettingsError(f"{place}.{key}: {error}") from None
    return section
