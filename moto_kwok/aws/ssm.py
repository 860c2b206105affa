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
        return self._usable(name, super().get_parameter(name))

    def get_parameters(self, names: list[str]) -> dict[str, Parameter]:
        found = super().get_parameters(names)
        usable = {name: self._usable(name, found.get(name)) for name in names}
        return found | {name: parameter for name, parameter in usable.items() if parameter}

    def _usable(self, name: str, stock: Parameter | None) -> Parameter | None:
        """moto's own public parameters name sample images, which it may not have loaded."""
        if not name.startswith("/aws/service/"):
            return stock
        with self.cloud.transaction():
            region = self.cloud.region(self.account_id, self.region_name)
            if stock and stock.value in region.backend.amis:
                return stock
            published = provider.parameter(region, name)
        if published is None:
            return stock
        value, modified = published
        parameter = object.__new__(Parameter)  # moto would keep one built in the usual way for ever
        Parameter.__init__(parameter, "", name, value, "String", None, None, None, modified, 1, "text")  # type: ignore[arg-type,unused-ignore]
        return parameter
