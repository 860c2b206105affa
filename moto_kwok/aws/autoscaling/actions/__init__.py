"""Auto Scaling's actions: each function that is named after one. Each checks before it changes anything."""

from __future__ import annotations

from collections.abc import Mapping

Result = Mapping[str, object]
