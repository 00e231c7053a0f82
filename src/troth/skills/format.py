"""SKILL.md: YAML front matter, then Markdown. The specification is at agentskills.io."""

import json
import re
from typing import Any, NamedTuple

from troth.base.errors import UsageError
from troth.base.text import one_line, well_formed
from troth.skills.text import decoded

SKILL_FILE = "SKILL.md"
NAME_CHARS = 64

_MOST_BYTES = 1024 * 1024
_FRONT_MATTER_CHARS = 16_000
_BRACKETS = 200  # the parser takes seconds over deep nesting
_DESCRIPTION_CHARS = 4096  # the specification says 1,024, which published skills exceed
_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_FENCE = re.compile(r"^---[^\S\n]*$", re.MULTILINE)
_BARE_WITH_COLON = re.compile(r"^([\w-]+):[ \t]+([^\s\"'\[{|>].*: .*)$", re.MULTILINE)


class SkillFile(NamedTuple):
    name: str
    description: str
    body: str
    fields: dict[str, Any]


def read_skill_file(content: bytes) -> SkillFile:
    if len(content) > _MOST_BYTES:
        raise UsageError(f"{SKILL_FILE} is over the limit of 1 MiB. Move the details to other files.")
    if (text := decoded(content, "strict")) is None:
        raise UsageError(f"{SKILL_FILE} is not UTF-8 text. Save it as UTF-8.")
    front_matter, body = split(text)
    fields = _fields(front_matter.replace("\xa0", " "))  # as copied from a web page
    name, description = (_text_field(fields, key) for key in ("name", "description"))
    if not is_name(name):
        raise UsageError(
            f"{SKILL_FILE} has the name {one_line(name, 80)!r}. Use up to {NAME_CHARS} lowercase letters and "
            "digits, with single hyphens between them."
        )
    if len(description) > _DESCRIPTION_CHARS:
        raise UsageError(f"{SKILL_FILE} has a description of over {_DESCRIPTION_CHARS:,} characters. Cut it.")
    return SkillFile(name, description, body, fields)


def split(text: str) -> tuple[str, str]:
    """The front matter and the body."""
    parts = _FENCE.split(text.lstrip(), maxsplit=2)
    if len(parts) < 3 or parts[0]:
        raise UsageError(
            f"{SKILL_FILE} has no front matter. Begin it with a line ---, then name: and description:, "
            "then --- again."
        )
    return parts[1], parts[2].strip()


def is_name(name: str) -> bool:
    return len(name) <= NAME_CHARS and _NAME.fullmatch(name) is not None


def _fields(front_matter: str) -> dict[str, Any]:
    import yaml

    if len(front_matter) > _FRONT_MATTER_CHARS:
        raise UsageError(f"{SKILL_FILE} has front matter of over {_FRONT_MATTER_CHARS:,} characters. Cut it.")
    if front_matter.count("[") + front_matter.count("{") > _BRACKETS:
        raise UsageError(f"{SKILL_FILE} has front matter with over {_BRACKETS} lists and maps. Cut it.")
    # "description: Use when: …" is not YAML, but other agents read it.
    quoted = _BARE_WITH_COLON.sub(
        lambda line: f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}", front_matter
    )
    for attempt in (front_matter, quoted):
        try:
            fields = yaml.load(attempt, yaml.BaseLoader)  # only text, lists and maps: no tag makes an object
        except yaml.MarkedYAMLError as error:
            line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
            problem = f"{error.problem}{line}"
        except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
            problem = one_line(str(error), 80)
        else:
            return fields if isinstance(fields, dict) else {}
    raise UsageError(f"{SKILL_FILE} has front matter that is not valid YAML ({problem}). Correct it.")


def _text_field(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    if not isinstance(value, str) or not value.strip():
        raise UsageError(f"{SKILL_FILE} has no {key}. Add a line `{key}: TEXT` to its front matter.")
    return " ".join(well_formed(value).split())
