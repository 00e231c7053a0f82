"""A local-first AI agent that remembers. The names in `__all__` are the public Python surface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from troth.base.version import VERSION

if TYPE_CHECKING:
    from troth.agent.api import Agent
    from troth.base.errors import TrothError
    from troth.memory.api import Memory

__version__ = VERSION
__all__ = ["Agent", "Memory", "TrothError"]

_MODULES = {"Agent": "troth.agent.api", "Memory": "troth.memory.api", "TrothError": "troth.base.errors"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so a program that wants Memory does not load the agent.
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module 'troth' has no attribute {name!r}")
