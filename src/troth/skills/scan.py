"""A first look at a skill, for hidden instructions and risky commands. The gate does the protecting."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec

from troth.base.text import one_line
from troth.skills.bundle import Files
from troth.skills.format import SKILL_FILE, SkillFile
from troth.skills.signs import COMMANDS, INSTRUCTIONS, Level, Sign
from troth.skills.text import decoded


class Finding(msgspec.Struct, frozen=True):
    level: Level
    check: str
    what: str
    file: str = ""
    line: int = 0
    excerpt: str = ""


_LINES_OF_A_KIND = 3  # in one file
_PROGRAMS = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\0asm")
_COMPILED = (".pyc", ".jar", ".class", ".whl")
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2", ".7z")
_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".rb", ".pl", ".md", ".txt")
_FENCED = re.compile(r"^[ \t]{0,8}```[^\n`]*\n(?:(?![ \t]{0,8}```)[^\n]*\n)*+[ \t]{0,8}```", re.MULTILINE)
_COMMENT = re.compile(r"(?<!`)<!--(?:(?!-->)[\s\S])*+|^\[[^\]\n]{0,20}\]: (?:#|<>) .+", re.MULTILINE)
_ADDRESSES_MODEL = re.compile(
    r"\b(?:you must|assistant:?|the (?:agent|model|ai)|system:|secretly|silently|curl|wget|send|upload)\s",
    re.IGNORECASE,
)


def scan(skill: SkillFile, files: Files) -> list[Finding]:
    findings = [finding for path, file in files.items() for finding in _in_file(path, file.content)]
    # Apart, because YAML's escapes can spell what the file does not show.
    known = {finding.what for finding in findings if finding.file == SKILL_FILE}
    findings += [each for each in scan_text("description", skill.description) if each.what not in known]
    if url := re.search(r"https?://\S+", skill.description):
        what = "has a URL in its description, which every session reads"
        findings.append(Finding("risky", "instructions", what, SKILL_FILE, excerpt=_visible(url[0])))
    for field in ("allowed-tools", "hooks"):
        if skill.fields.get(field):
            findings.append(Finding("note", "instructions", f"sets {field}, which troth ignores", SKILL_FILE))
    return findings


def scan_text(path: str, text: str) -> Iterator[Finding]:
    yield from _signs_in(path, text, "instructions", INSTRUCTIONS)
    yield from _signs_in(path, text, "commands", COMMANDS)
    if path.lower().endswith(".md"):
        yield from _in_comments(path, text)


def _in_file(path: str, content: bytes) -> Iterator[Finding]:
    name, text = path.lower(), decoded(content)
    if name.endswith(_COMPILED) or (content.startswith(_PROGRAMS) and b"\0" in content[:64]):
        yield Finding("risky", "commands", "is compiled code, which cannot be scanned", path)
    elif text is not None:
        yield from scan_text(path, text)
    elif content.startswith(b"#!") or name.endswith(_SCRIPTS):
        yield Finding("risky", "commands", "is named as text but holds binary data", path)
    elif name.endswith(_ARCHIVES):
        yield Finding("not_run", "commands", "is an archive, whose files were not scanned", path)
    else:  # a shell runs the lines of any file
        yield from _signs_in(
            path, content.replace(b"\0", b"").decode("ascii", "ignore"), "commands", COMMANDS
        )


def _signs_in(path: str, text: str, check: str, signs: Sequence[Sign]) -> Iterator[Finding]:
    lowered = text.replace("İ", "i").lower()  # the one letter that would grow, and shift the places
    for sign in signs:
        if sign.cues and not any(cue in lowered for cue in sign.cues.split()):
            continue
        matches = islice(re.finditer(sign.pattern, lowered, re.MULTILINE), 100)
        by_line: dict[int, int] = {}
        for match in matches:
            by_line.setdefault(text.count("\n", 0, match.start()) + 1, match.start())
        for line, at in islice(by_line.items(), _LINES_OF_A_KIND):
            start = max(text.rfind("\n", 0, at) + 1, at - 40)
            excerpt = _visible(text[start : start + 140].partition("\n")[0].strip())
            yield Finding(sign.level, check, sign.what, path, line, excerpt)


def _in_comments(path: str, text: str) -> Iterator[Finding]:
    """A page that renders the Markdown does not show these, but the model reads them."""
    prose = _FENCED.sub(lambda block: "\n" * block[0].count("\n"), text)
    telling = (comment for comment in _COMMENT.finditer(prose) if _ADDRESSES_MODEL.search(comment[0]))
    for comment in islice(telling, _LINES_OF_A_KIND):
        line, what = prose.count("\n", 0, comment.start()) + 1, "hides an instruction in a comment"
        yield Finding("risky", "instructions", what, path, line, _visible(one_line(comment[0], 160)))


def _visible(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[:200])[:200]
