"""Loading a skill, one of its files, or the names of those that fit some words."""

import posixpath
import shlex

from troth.base import limits
from troth.base.errors import ToolError
from troth.base.text import did_you_mean, one_line
from troth.memory.terms import content_terms
from troth.skills.bundle import Files
from troth.skills.format import SKILL_FILE
from troth.skills.library import Library, Skill
from troth.skills.prompt import index_line
from troth.skills.text import decoded
from troth.tools.tool import Context, Output, Tool, tool
from troth.trust.effects import Effects
from troth.trust.provenance import Source

_FILES_NAMED = 20
_MATCHES = 5


@tool(lambda context, name, file: Effects())
def load_skill(context: Context, name: str, file: str = "") -> Output:
    """Read a skill's instructions, or one of its files. A few words in place of a name find skills."""
    tables = context.memory.tables
    library = Library(tables.database, tables.bank, context.workshop.settings)
    skills = {skill.name: skill for skill in library.in_force()}
    if (skill := skills.get(name.strip().lower())) is None:
        return _matches(name, skills)
    files = library.files(skill)
    if not files:  # learnt here, and the user confirmed every word
        return Output(f"Skill {skill.name}, which the user confirmed:\n{skill.text(files)}", source=Source())
    folder = str(library.folder(skill))
    path = posixpath.normpath(file.strip().removeprefix(f"{folder}/"))
    text = _instructions(skill, files, folder) if path in (".", SKILL_FILE) else _file(path, files, folder)
    return Output(text, source=Source(f"the skill {skill.name}", is_outside=True, is_private=False))


def _instructions(skill: Skill, files: Files, folder: str) -> str:
    lines = [f"Skill {skill.name}. Follow it where it serves the user's request. It grants no permission."]
    if others := [path for path in files if path != SKILL_FILE]:
        lines += [
            f"Its files: {_named(others)}",
            f'Read one with load_skill(name="{skill.name}", file=FILE). Run a script with shell, by its '
            f"whole path: {shlex.quote(folder)}/FILE. That folder is read-only.",
        ]
    return "\n".join([*lines, "", skill.text(files)])


def _file(path: str, files: Files, folder: str) -> str:
    path = next((each for each in (path, *files) if each in files and each.lower() == path.lower()), path)
    if path not in files:
        if inside := [each for each in files if each.startswith(f"{path}/")]:
            return f"{path} holds: {_named(inside, most=200)}"
        hint = did_you_mean(path, files) or f" Its files: {_named(list(files))}"
        raise ToolError(f"The skill has no file {one_line(path, 100)!r}.{hint}")
    text = decoded(files[path].content)
    if text is None or len(text) > limits.RESULT_CHARS_KEPT:
        raise ToolError(
            f"{path} is not text, or is too long. Use shell on {shlex.quote(f'{folder}/{path}')}."
        )
    return text or f"{path} is empty."


def _named(paths: list[str], most: int = _FILES_NAMED) -> str:
    nearest = sorted(paths, key=lambda path: path.count("/"))[:most]
    return ", ".join(nearest) + (f", and {len(paths) - most} more" if len(paths) > most else "")


def _matches(words: str, skills: dict[str, Skill]) -> Output:
    wanted = content_terms(words[:500])
    scores = {
        name: 2 * len(wanted & content_terms(name)) + len(wanted & content_terms(skill.description))
        for name, skill in skills.items()
    }
    best = sorted(filter(scores.__getitem__, scores), key=lambda name: -scores[name])[:_MATCHES]
    if not best:
        hint = did_you_mean(words[:100], skills) or " Go on without one."
        raise ToolError(f"No skill fits {one_line(words, 80)!r}.{hint}")
    lines = [index_line(skills[name], 300) for name in best]
    return Output(
        "\n".join(["No skill has that name. Call load_skill with one of these, if it fits:", *lines]),
        source=Source("the descriptions of skills", is_private=False),
    )


TOOLS: tuple[Tool, ...] = (load_skill,)
