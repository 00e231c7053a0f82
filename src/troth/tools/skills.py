"""Loading a skill."""

from troth.tools.tool import Tool

TOOLS: tuple[Tool, ...] = ()
