"""Parse and check a request to a service that we extend. Whatever goes wrong, the answer is an AWS error."""

from __future__ import annotations

import functools
import logging
import zlib
from typing import Any

from moto.core.common_types import TYPE_RESPONSE
from moto.core.exceptions import ServiceException
from moto.core.utils import get_service_model
from moto.ec2.exceptions import FilterNotImplementedError
from werkzeug.exceptions import HTTPException

from moto_kwok.aws.api import gateway
from moto_kwok.aws.core import errors
from moto_kwok.aws.core.actions import operation_names
from moto_kwok.aws.core.response import ExtendedResponse
from moto_kwok.aws.core.scope import Scopes

log = logging.getLogger(__name__)

_CONTAINERS = ("list", "structure", "map")


def serve(
    scopes: Scopes,
    handler: type[ExtendedResponse],
    http: Any,
    full_url: str | None = None,
    headers: object = None,
) -> TYPE_RESPONSE:
    """Answer moto's HTTP request with a new `handler`."""
    response = handler()
    try:
        response.setup_class(http, full_url, headers)
    except ServiceException as error:
        code, message = error.code, error.message
    except (ValueError, TypeError, KeyError, OSError, EOFError, zlib.error, RecursionError) as error:
        code, message = response.INVALID_CODE, f"The request is malformed: {error}"
    except HTTPException as error:
        code, message = response.INVALID_CODE, str(error.description)
    except Exception:  # each moto release has its own way to fail on an unknown action or protocol
        code, message = "InvalidAction", "The action is not valid for this web service."
    else:
        return gateway.handle(scopes, response, functools.partial(_answer, response))
    return errors.error_document(errors.protocol_of(response.boto3_service_name, http.headers), code, message)


def _answer(response: ExtendedResponse) -> TYPE_RESPONSE:
    try:
        _check(response)
        return response.call_action()
    except ServiceException as error:
        code, message = error.code, error.message
    except FilterNotImplementedError as error:
        code, message = response.INVALID_CODE, str(error)
    except NotImplementedError as error:
        code, message = "UnsupportedOperation", f"{response.action} is not simulated: {error}"
    except Exception as error:
        log.exception("%s failed", response.action)
        code, message = "InternalError", f"{type(error).__name__}: {error}"
    return errors.error_document(
        errors.protocol_of(response.boto3_service_name, response.headers), code, message
    )


def _check(response: ExtendedResponse) -> None:
    service, action = response.boto3_service_name, response.action
    if action not in operation_names(service):
        raise ServiceException(
            "InvalidAction", f"The action {action or ''} is not valid for this web service."
        )
    if not response.automated_parameter_parsing:
        return
    for name in _required_members(service, action):
        if name not in response.params:
            raise ServiceException(response.MISSING_CODE, f"The request must contain the parameter {name}")
    # One such character in a tag would make every later listing unreadable, for everyone.
    if errors.NOT_IN_XML.search("".join([values[0] for values in response.querystring.values()])):
        raise ServiceException("InvalidCharacter", "The request contains a character that XML cannot carry.")


@functools.cache
def _required_members(service: str, action: str) -> list[str]:
    """Lists are left out: an empty one, which satisfies the SDKs, sends no field at all."""
    shape = get_service_model(service).operation_model(action).input_shape
    if shape is None:
        return []
    return [name for name in shape.required_members if shape.members[name].type_name not in _CONTAINERS]
