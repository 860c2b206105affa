"""The gateway's stage that finds the caller's role, and refuses what its policies do not permit."""

from __future__ import annotations

import logging
from collections.abc import Callable

from moto.core.common_types import TYPE_RESPONSE
from moto.iam.models import ManagedPolicy, iam_backends
from moto.sts.models import AssumedRole
from moto.utilities.utils import get_partition

from moto_kwok.aws.api.permissions import needs, policy, table
from moto_kwok.aws.core import catalog, errors
from moto_kwok.aws.core.request import Request
from moto_kwok.aws.core.scope import Scoped
from moto_kwok.aws.core.tenant import Tenant

log = logging.getLogger(__name__)

_CODES = {"ec2": "UnauthorizedOperation", **dict.fromkeys(("iam", "autoscaling", "sqs"), "AccessDenied")}
_IAM_REGIONS = {"aws": "us-east-1", "aws-cn": "cn-north-1", "aws-us-gov": "us-gov-west-1"}  # it has one each


def stage(tenant: Tenant, request: Request, proceed: Callable[[], TYPE_RESPONSE]) -> TYPE_RESPONSE:
    if not tenant.settings.enforce_iam or request.service not in table.SERVICES:
        return proceed()
    partition, session = get_partition(request.region), request.session
    region = _IAM_REGIONS.get(partition, request.region) if request.service == "iam" else request.region
    if session is None or region not in catalog.ZONES:  # the action refuses an unknown region
        return proceed()
    try:
        with tenant.transaction(writes=False):
            error = _error(session, request, region)
    except Exception as failure:
        log.exception("The permissions for %s could not be checked", request.action)
        error = "InternalError", f"{type(failure).__name__}: {failure}"
    return errors.error_document(request.protocol, *error) if error else proceed()


def _error(session: AssumedRole, request: Request, region: str) -> tuple[str, str] | None:
    try:
        policies = _policies(session)
    except ValueError as error:
        return "MalformedPolicyDocument", str(error)
    needed = needs.accesses(Scoped.scopes.get(request.account, region), request)
    doubt = None
    for access in needed or [policy.Access(f"{request.service}:{request.action}", None, {})]:
        access = access._replace(context={**access.context, "aws:requestedregion": [region]})
        what = access.action + (f" on resource: {access.resource}" if access.resource else "")
        for kind, statements in policies.items():
            if (refusal := policy.refusal(kind, statements, access)) and refusal.is_certain:
                preface = "You are not authorized to perform this operation. " * (request.service == "ec2")
                message = f"{preface}User: {session.arn} is not authorized to perform: {what} {refusal.text}."
                return _CODES.get(request.service, "AccessDeniedException"), message
            if refusal and needed != []:  # a request that is bound to fail gets its own error
                doubt = f"moto-kwok cannot tell whether {session.arn} may perform {what}. {refusal.text}."
    if doubt:
        log.warning("%s", doubt)
    return ("UnsupportedOperation", doubt) if doubt else None


def _policies(session: AssumedRole) -> dict[str, list[policy.Statement]]:
    """By AWS's name for each kind. Every kind that is present has to allow an access."""
    iam, name = iam_backends[session.account_id][session.partition], session.role_arn.rpartition("/")[2]
    role = next((role for role in iam.roles.values() if role.name == name), None)
    own = [*role.policies.items(), *map(_in_force, role.managed_policies.values())] if role else []
    documents = {"identity-based policy": own}
    if role and role.permissions_boundary_arn:
        boundary = iam.managed_policies.get(role.permissions_boundary_arn)
        documents["permissions boundary"] = [_in_force(boundary)] if boundary else []
    if session.policy:
        documents["session policy"] = [("the session", session.policy)]
    return {kind: [s for each in named for s in policy.parse(*each)] for kind, named in documents.items()}


def _in_force(managed: ManagedPolicy) -> tuple[str, str]:
    return managed.name, next(v.document for v in managed.versions if v.is_default)
