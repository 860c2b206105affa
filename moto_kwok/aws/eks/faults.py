"""EKS's errors. Their constructors differ between moto releases, but all take keywords."""

from __future__ import annotations

from moto.eks import exceptions


def invalid(message: str) -> Exception:
    return exceptions.InvalidParameterException(message=message)
