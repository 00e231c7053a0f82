"""A local-first AI agent that remembers. The names in `__all__` are the public Python surface."""

from importlib import import_module
from typing import TYPE_CHECKING

from troth.base.version import VERSION

__version__ = VERSION
__all__ = ["Agent", "Answer", "ApprovalRequested", "Event", "Hit", "Item", "Memory", "Result", "TrothError"]

if TYPE_CHECKING:
    from troth.agent.api import Agent, Result
    from troth.base.errors import TrothError
    from troth.base.events import AnyEvent as Event
    from troth.base.events import ApprovalRequested
    from troth.memory.api import Memory
    from troth.memory.items import Hit, Item
    from troth.trust.approvals import Answer
else:  # a type checker that saw __getattr__ would let any misspelt name pass
    _PLACES = {
        "Agent": "agent.api:Agent",
        "Answer": "trust.approvals:Answer",
        "ApprovalRequested": "base.events:ApprovalRequested",
        "Event": "base.events:AnyEvent",
        "Hit": "memory.items:Hit",
        "Item": "memory.items:Item",
        "Memory": "memory.api:Memory",
        "Result": "agent.api:Result",
        "TrothError": "base.errors:TrothError",
    }

    def __getattr__(name):
        # Imported on first use, so a program that wants Memory does not load the agent.
        if name not in _PLACES:
            raise AttributeError(f"module 'troth' has no attribute {name!r}")
        module, attribute = _PLACES[name].split(":")
        return getattr(import_module(f"troth.{module}"), attribute)

    def __dir__():
        return [*__all__, "__version__"]
