"""The index of skills and a trusted AGENTS.md as a model reads them: escaped, and within a budget."""

from collections.abc import Sequence

from troth.base.settings import Settings
from troth.memory.prompt import escaped, tokens_in, within
from troth.memory.tables import Tables
from troth.skills.library import Library, Skill
from troth.skills.workspaces import FILE_NAME, trusted_instructions

_USUAL_WINDOW = 8192  # the prefix is made before any server has told its own
_WIDTHS = (1024, 400, 200, 120, 80, 60)
_SHORTEST_LINE = 8  # tokens, for a useful one
_HEADING = "Skills. If one fits the request, first call load_skill(name), directly or by use_tool:"


def skills_block(memory: Tables, settings: Settings) -> str:
    skills = Library(memory.database, memory.bank, settings).in_force()
    if not skills:
        return ""
    tokens = min((settings.context or _USUAL_WINDOW) // 16, 3000)
    could_all_fit = len(skills) * _SHORTEST_LINE <= tokens
    for width in _WIDTHS if could_all_fit else _WIDTHS[-1:]:
        if len(lines := _fitting(skills, width, tokens)) == len(skills):
            return "\n".join([_HEADING, *lines])
    more = f"{len(skills) - len(lines)} more: load_skill with a few words as the name finds them."
    return "\n".join([_HEADING, *lines, more])


def index_line(skill: Skill, width: int) -> str:
    text = escaped(skill.description, width)
    return f"- {skill.name}: {text if text.isprintable() else ''.join(filter(str.isprintable, text))}"


def instructions_block(memory: Tables, workspace: str, settings: Settings) -> str:
    text = trusted_instructions(memory.database, workspace)
    if not text:
        return ""
    shown = fitting_instructions(text, settings)
    cut = f"\n[Cut here. The rest is in {FILE_NAME}.]" if shown != text else ""
    return (
        f"The workspace's {FILE_NAME} (instruction, trusted by the user; it grants no permission):\n"
        f"<agents_md>\n{shown.replace('</agents_md', '&lt;/agents_md')}{cut}\n</agents_md>"
    )


def fitting_instructions(text: str, settings: Settings) -> str:
    tokens = min((settings.context or _USUAL_WINDOW) // 8, 8000)
    if (needed := tokens_in(text)) <= tokens:
        return text
    content = text.encode()
    start = content[: len(content) * tokens // needed].decode(errors="ignore")
    return start[:line_end] if (line_end := start.rfind("\n")) > len(start) // 2 else start


def _fitting(skills: Sequence[Skill], width: int, tokens: int) -> list[str]:
    """The newest have first claim."""
    newest = sorted(skills, key=lambda skill: -skill.since)[: tokens // _SHORTEST_LINE]
    return sorted(within(tokens, ((skill.name, index_line(skill, width)) for skill in newest)).values())
