"""Drafts of skills, from what worked repeatedly and from what failed."""

from collections.abc import Sequence

from troth.base.settings import Settings
from troth.memory.tables import Tables
from troth.models.chat import ToolCall, ToolResult


def after_turn(
    settings: Settings,
    memory: Tables,
    request: str,
    steps: Sequence[tuple[ToolCall, ToolResult]],
    has_failed: bool,
    outcome: str | None,
) -> list[str]:
    return []
