"""One AWS call, as the stages of the gateway and the store see it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from moto.sts.models import AssumedRole, sts_backends
from moto.utilities.utils import get_partition

from moto_kwok.aws.core.errors import protocol_of

Params = Mapping[str, Any]  # in boto3's form

_READ = re.compile("Describe|Get|List|Search|Simulate|Test|Validate|Estimate|BatchGet|Lookup")


@dataclass(frozen=True, eq=False)
class Request:
    """Who calls which action, and with what."""

    account: str
    region: str
    service: str  # as botocore spells it
    action: str
    params: Params  # where moto does not parse them, as the log has them: with secrets masked
    headers: Mapping[str, str]
    access_key: str

    @property
    def is_read(self) -> bool:
        return bool(_READ.match(self.action))

    @property
    def session(self) -> AssumedRole | None:
        """The caller's session, if it has assumed a role."""
        sts = sts_backends[self.account][get_partition(self.region)]
        return sts.get_assumed_role_from_access_key(self.access_key)

    @property
    def role_name(self) -> str:
        return session.role_arn.rpartition("/")[2] if (session := self.session) else ""

    @property
    def protocol(self) -> str:
        return protocol_of(self.service, self.headers)
