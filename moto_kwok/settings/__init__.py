"""Settings: their definition, their spellings and their sources."""

from moto_kwok.settings.definition import Settings, Step
from moto_kwok.settings.loading import load_settings

__all__ = ["Settings", "Step", "load_settings"]
