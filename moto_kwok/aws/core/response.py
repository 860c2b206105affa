"""The base of our services' request handlers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from moto import settings
from moto.core.common_types import TYPE_RESPONSE
from moto.core.responses import ActionResult
from moto.core.utils import get_service_model

from moto_kwok.aws.compat.responses import Response
from moto_kwok.aws.core import ids
from moto_kwok.aws.core.scope import Scope, Scoped
from moto_kwok.aws.core.tenant import Tenant
from moto_kwok.aws.core.wire.xml_writer import XmlWriter

Action = Callable[[Scope, Any], object]  # takes a request's parameters, and gives its result


class ExtendedResponse(Response):
    """A handler with our actions and the faster serialiser. List it before moto's class for the service."""

    FAST_XML_ACTIONS: ClassVar[frozenset[str]] = frozenset()  # for the EC2 and query protocols
    INVALID_CODE: ClassVar[str] = "ValidationError"
    MISSING_CODE: ClassVar[str] = "ValidationError"

    @classmethod
    def add_actions(cls, actions: Mapping[str, Action]) -> None:
        """By the name of moto's method for each."""
        for name, action in actions.items():
            setattr(cls, name, _as_method(action))
        cls.FAST_XML_ACTIONS |= {name.title().replace("_", "") for name in actions}

    @property
    def scope(self) -> Scope:
        return Scoped.scopes.get(self.current_account, self.region)

    @property
    def tenant(self) -> Tenant:
        return Scoped.scopes.tenant_of(self.current_account)

    def serialized(self, action_result: ActionResult) -> TYPE_RESPONSE:
        action, result = self.action, action_result.result
        is_plain = type(action_result) is ActionResult and not isinstance(result, Exception)
        if (
            not is_plain
            or action not in self.FAST_XML_ACTIONS
            or settings.PRETTIFY_RESPONSES
            or self.request_json
        ):
            return super().serialized(action_result)
        request_id, writer = ids.uuid(), self._xml_writer(self.boto3_service_name, action)
        headers = {**self.response_headers, "Content-Type": "text/xml", "x-amzn-requestid": request_id}
        return 200, headers, writer.document(result, request_id)

    @classmethod
    @functools.cache
    def _xml_writer(cls, service: str, action: str) -> XmlWriter:
        operation = get_service_model(service).operation_model(action)
        return XmlWriter(operation, cls.RESPONSE_KEY_PATH_TO_TRANSFORMER)


def _as_method(action: Action) -> Callable[[ExtendedResponse], ActionResult]:
    return lambda response: ActionResult(action(response.scope, response.params) or {})
