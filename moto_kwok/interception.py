"""A hook on every botocore client, whenever it was made. An event handler reaches only later sessions."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from unittest.mock import patch

from botocore.awsrequest import AWSPreparedRequest
from botocore.credentials import Credentials
from botocore.hooks import HierarchicalEmitter, first_non_none_response
from botocore.signers import RequestSigner

_Responses = list[tuple[object, object]]  # each handler of an event, and what it returned


@contextmanager
def intercepted(
    before_send: Callable[[str, AWSPreparedRequest], object], lends_keys: Callable[[], bool] = lambda: True
) -> Iterator[None]:
    """`before_send` gets each request that no handler has answered. It may change it, or give the response.

    A client that found no credentials when it was made is lent some.
    """
    stock_emit, stock_auth = HierarchicalEmitter.emit, RequestSigner.get_auth_instance

    def answer(responses: _Responses, event: str, request: AWSPreparedRequest) -> _Responses:
        is_answered = first_non_none_response(responses) is not None
        return responses if is_answered else [(before_send, before_send(event, request))]

    async def answer_async(pending: Awaitable[_Responses], event: str, request: AWSPreparedRequest) -> object:
        return answer(await pending, event, request)

    def emit(emitter: HierarchicalEmitter, event_name: str, **kwargs: object) -> object:
        responses = stock_emit(emitter, event_name, **kwargs)
        if not event_name.startswith("before-send."):
            return responses
        return (answer_async if inspect.isawaitable(responses) else answer)(
            responses, event_name, kwargs["request"]
        )

    def get_auth_instance(signer: RequestSigner, *args: object, **kwargs: object) -> object:
        if signer._credentials is None and lends_keys():
            signer = copy.copy(signer)
            signer._credentials = Credentials("FOOBARKEY", "FOOBARSECRET")
        return stock_auth(signer, *args, **kwargs)

    with (
        patch.object(HierarchicalEmitter, "emit", emit),
        patch.object(RequestSigner, "get_auth_instance", get_auth_instance),
    ):
        yield
