"""EKS's errors. moto's own classes for them differ between its releases."""

from __future__ import annotations

from moto.core.exceptions import ServiceException


def invalid(message: str) -> ServiceException:
    return ServiceException("InvalidParameterException", message)


def invalid_request(message: str) -> ServiceException:
    return ServiceException("InvalidRequestException", message)
