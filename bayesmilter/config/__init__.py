"""Settings, and how they are read."""

from bayesmilter.config.loading import load
from bayesmilter.config.settings import Settings
from bayesmilter.config.values import Endpoint

__all__ = ["Endpoint", "Settings", "load"]
