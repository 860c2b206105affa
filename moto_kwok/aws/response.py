"""The base of our request handlers: whatever goes wrong, the caller gets an AWS error document."""

from __future__ import annotations

import functools
import logging
import zlib
from typing import Any, ClassVar

from moto import settings
from moto.core.common_types import TYPE_RESPONSE
from moto.core.exceptions import ServiceException
from moto.core.responses import ActionResult, BaseResponse
from moto.core.utils import get_service_model
from moto.ec2.exceptions import FilterNotImplementedError
from werkzeug.exceptions import HTTPException

from moto_kwok.aws import errors, gateway
from moto_kwok.aws.actions import operation_names
from moto_kwok.aws.attachment import Attached
from moto_kwok.aws.region import Region
from moto_kwok.aws.wire import ids
from moto_kwok.aws.wire.xml_writer import XmlWriter

log = logging.getLogger(__name__)

STOCK_CALL_ACTION = BaseResponse.call_action  # taken before the seams wrap it in the gateway


class ExtendedResponse(BaseResponse, Attached):
    """List it before moto's class for the service. `seams` then routes that class's requests here."""

    FAST_XML_ACTIONS: ClassVar[frozenset[str]] = frozenset()  # for the EC2 and query protocols
    INVALID_CODE: ClassVar[str] = "ValidationError"
    MISSING_CODE: ClassVar[str] = "ValidationError"

    @property
    def here(self) -> Region:
        return self.cloud.region(self.current_account, self.region)

    def _dispatch(self, request: Any, full_url: Any = None, headers: Any = None) -> TYPE_RESPONSE:
        try:
            self.setup_class(request, full_url, headers)
        except ServiceException as error:
            return self._error(request.headers, error.code, error.message)
        except (ValueError, TypeError, KeyError, OSError, EOFError, zlib.error, RecursionError) as error:
            return self._error(request.headers, self.INVALID_CODE, f"The request is malformed: {error}")
        except HTTPException as error:
            return self._error(request.headers, self.INVALID_CODE, str(error.description))
        except Exception:  # each moto release has its own way to fail on an unknown action or protocol
            return self._error(
                request.headers, "InvalidAction", "The action is not valid for this web service."
            )
        try:
            return gateway.handle(self.cloud, self, self._answer)
        except Exception as error:  # the state store could not commit
            return self._internal_error(error)

    def _answer(self) -> TYPE_RESPONSE:
        action = self._get_action()
        try:
            if action not in operation_names(self.boto3_service_name):
                message = f"The action {action or ''} is not valid for this web service."
                return self._error(self.headers, "InvalidAction", message)
            if problem := self._problem_with_input(action):
                return self._error(self.headers, *problem)
            return STOCK_CALL_ACTION(self)
        except ServiceException as error:
            return self._error(self.headers, error.code, error.message)
        except FilterNotImplementedError as error:
            return self._error(self.headers, self.INVALID_CODE, str(error))
        except NotImplementedError as error:
            return self._error(self.headers, "UnsupportedOperation", f"{action} is not simulated: {error}")
        except Exception as error:
            return self._internal_error(error)

    def serialized(self, action_result: ActionResult) -> TYPE_RESPONSE:
        action, result = self._get_action(), action_result.result
        is_plain = type(action_result) is ActionResult and not isinstance(result, Exception)
        if (
            not is_plain
            or action not in self.FAST_XML_ACTIONS
            or settings.PRETTIFY_RESPONSES
            or self.request_json
        ):
            return super().serialized(action_result)
        request_id = ids.uuid()
        own_class: Any = type(self)
        headers = {**self.response_headers, "Content-Type": "text/xml", "x-amzn-requestid": request_id}
        return (
            200,
            headers,
            _xml_writer(own_class, self.boto3_service_name, action).document(result, request_id),
        )

    @staticmethod
    def _enrich_response(headers: dict[str, str], body: Any) -> tuple[dict[str, str], Any]:
        """moto searches the whole body for a place to put the request id. Ours have one already."""
        if "x-amzn-requestid" not in headers:
            return BaseResponse._enrich_response(headers, body)
        return {name: str(value) for name, value in headers.items()}, body

    def _problem_with_input(self, action: str) -> tuple[str, str] | None:
        if not self.automated_parameter_parsing:
            return None
        for name in _required_members(self.boto3_service_name, action):
            if name not in self.params:
                return self.MISSING_CODE, f"The request must contain the parameter {name}"
        # One such character in a tag would make every later listing unreadable, for everyone.
        if errors.NOT_IN_XML.search("".join([values[0] for values in self.querystring.values()])):
            return "InvalidCharacter", "The request contains a character that XML cannot carry."
        return None

    def _internal_error(self, error: Exception) -> TYPE_RESPONSE:
        log.error("%s failed", self._get_action(), exc_info=error)
        return self._error(self.headers, "InternalError", f"{type(error).__name__}: {error}")

    def _error(self, headers: Any, code: str, message: str) -> TYPE_RESPONSE:
        return errors.error_document(errors.protocol_of(self.boto3_service_name, headers), code, message)


@functools.cache
def _xml_writer(response_class: Any, service: str, action: str) -> XmlWriter:
    operation = get_service_model(service).operation_model(action)
    return XmlWriter(operation, response_class.RESPONSE_KEY_PATH_TO_TRANSFORMER)


@functools.cache
def _required_members(service: str, action: str) -> list[str]:
    """Lists are left out: an empty one, which satisfies the SDKs, sends no field at all."""
    shape = get_service_model(service).operation_model(action).input_shape
    if shape is None:
        return []
    return [name for name in shape.required_members if shape.members[name].type_name not in _CONTAINERS]


_CONTAINERS = ("list", "structure", "map")
