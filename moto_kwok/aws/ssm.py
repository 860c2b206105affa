"""Public SSM parameters that name images, made on demand."""

from __future__ import annotations

from typing import Any

from moto.ssm.models import Parameter, SimpleSystemManagerBackend

from moto_kwok.aws.attachment import Attached
from moto_kwok.aws.images import provider
from moto_kwok.aws.patches import stock_urls


class KwokSSMBackend(SimpleSystemManagerBackend, Attached):
    @property
    def _url_module(self) -> Any:
        return stock_urls("ssm")

    def get_parameter(self, name: str) -> Parameter | None:
        return super().get_parameter(name) or self._public_parameter(name)

    def get_parameters(self, names: list[str]) -> dict[str, Parameter]:
        found = super().get_parameters(names)
        public = {name: self._public_parameter(name) for name in names if name not in found}
        return found | {name: parameter for name, parameter in public.items() if parameter}

    def _public_parameter(self, name: str) -> Parameter | None:
        if not name.startswith("/aws/service/"):
            return None
        with self.cloud.transaction():
            published = provider.parameter(self.cloud.region(self.account_id, self.region_name), name)
        if published is None:
            return None
        value, modified = published
        parameter = object.__new__(Parameter)  # moto would keep one built in the usual way for ever
        Parameter.__init__(parameter, "", name, value, "String", None, None, None, modified, 1, "text")  # type: ignore[arg-type,unused-ignore]
        return parameter
