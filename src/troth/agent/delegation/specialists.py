"""Specialists: Markdown files with front matter, shipped with troth or in the state folder."""

import re
from pathlib import Path
from typing import Annotated

import msgspec

from troth.agent.opening import known_tools
from troth.base.errors import UsageError, describe_os_error
from troth.base.settings import Level, Settings
from troth.base.text import one_line

_Count = Annotated[int, msgspec.Meta(ge=1, le=10**9)]
_FILE_BYTES = 20_000
_PARTS = re.compile(r"---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)


class Specialist(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^[\w-]{1,40}$")]
    description: Annotated[str, msgspec.Meta(min_length=1, max_length=300)]
    tools: list[str]
    instructions: str
    level: Level = "autonomous"  # at most; never above its parent's
    max_steps: _Count = 20
    max_calls: _Count | None = None
    max_tokens: _Count | None = None
    max_seconds: _Count | None = None


def load_specialists(settings: Settings) -> tuple[dict[str, Specialist], list[str]]:
    """Also returns why any was left out. The user's own replace troth's. A workspace cannot bring any."""
    folders = Path(__file__).with_suffix(""), settings.home / "specialists"
    found, problems = {}, []
    for name, file in {
        file.stem: file for folder in folders for file in sorted(folder.glob("[!.]*.md"))
    }.items():
        try:
            found[name] = _read(file)
        except UsageError as error:
            problems.append(str(error))
    return found, problems


def _read(file: Path) -> Specialist:
    import yaml

    try:
        if not file.is_file() or file.stat().st_size > _FILE_BYTES:
            raise ValueError(f"it must be a file of at most {_FILE_BYTES:,} bytes")
        if (parts := _PARTS.match(file.read_text("utf-8-sig"))) is None:
            raise ValueError("it must open with a description and tools, between two --- lines")
        fields = {**yaml.safe_load(parts[1]), "name": file.stem, "instructions": parts[2].strip()}
        specialist = msgspec.convert(fields, Specialist)
        known_tools(specialist.tools)
        return specialist
    except (OSError, ValueError, TypeError, RecursionError, yaml.YAMLError, msgspec.ValidationError) as error:
        cause = (
            describe_os_error(error) if isinstance(error, OSError) else one_line(str(error), 200).rstrip(".")
        )
        raise UsageError(
            f"The specialist {file} cannot be used: {cause}. Correct it, or move it away."
        ) from error
