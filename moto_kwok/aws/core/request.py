"""One AWS call, as the stages of the gateway and the store see it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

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
    def protocol(self) -> str:
        return protocol_of(self.service, self.headers)
