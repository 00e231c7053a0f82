"""Programs that start other programs, and what they start."""

import re
from collections.abc import Iterator
from itertools import dropwhile, takewhile

from troth.trust.commands.syntax import Word
from troth.trust.effects import UNKNOWN

SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "ash", "fish"})

# Each with those of its options that take a value.
_WRAPPERS = {
    **dict.fromkeys(("command", "builtin", "nohup", "setsid", "busybox", "coproc", "npx", "uvx", "bunx"), ""),
    "env": "-u -C --unset --chdir",
    "exec": "-a",
    "time": "-f -o",
    "sudo": "-u -g -C -D -h -p -R -T -U",
    "doas": "-u -C",
    "nice": "-n",
    "ionice": "-c -n",
    "stdbuf": "-i -o -e",
    "timeout": "-k -s --signal --kill-after",
    "xargs": "-a -d -E -I -L -n -P -s",
}
_RUNNERS = {("uv", "run"), ("poetry", "run"), ("pipx", "run"), ("pdm", "run"), ("pipenv", "run")}
_RUNNERS |= {("npm", "exec"), ("pnpm", "exec"), ("bundle", "exec")}
_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")


def bare_name(program: str) -> str:
    """/usr/bin/pip3.11 is pip."""
    return re.sub(r"^(python|pip)[\d.]+$", r"\1", program.rpartition("/")[2].lower())


def started_by(words: list[Word]) -> Iterator[list[Word]]:
    """The command itself, then each that it hands on to."""
    waiting = [words]
    while waiting:
        if not (words := waiting.pop()):
            continue
        name, rest = bare_name(words[0].text), words[1:]
        if name.startswith("git-") and name != "git-lfs":
            yield [Word("git"), Word(name[4:]), *rest]
        elif name == "git":
            yield [words[0], *_past_options(rest, _GIT_OPTIONS_WITH_VALUE)]
        else:
            yield words
        if name in _WRAPPERS and not (name == "command" and rest[:1] in ([Word("-v")], [Word("-V")])):
            inner = _past_options(rest, _WRAPPERS[name].split())
            inner = list(dropwhile(lambda word: re.match(r"\w+=|[\d.]+[smhd]?$", word.text), inner))
            waiting.append([*inner, Word(UNKNOWN)] if name == "xargs" and inner else inner)
        elif rest and (name, rest[0].text) in _RUNNERS:
            waiting.append(_past_options(rest[1:], ("--with", "--python", "-p", "--project", "--extra")))
        elif name == "python" and Word("-m") in rest:
            waiting.append(rest[rest.index(Word("-m")) + 1 :])
        elif name == "find":
            for at in (at for at, word in enumerate(rest) if word.text in _FIND_ACTIONS):
                action = takewhile(lambda word: word.text not in (";", "+"), rest[at + 1 :])
                waiting.append([Word(word.text.replace("{}", UNKNOWN)) for word in action])
            if Word("-delete") in rest:
                waiting.append([Word("rm"), Word(UNKNOWN)])


def is_wrapper(name: str) -> bool:
    return name in _WRAPPERS or name in SHELLS or name in ("eval", "find", "source", ".", "trap")


def code_in(words: list[Word]) -> str | None:
    """Shell code that is given as an argument."""
    name, rest = bare_name(words[0].text), [word.text for word in words[1:]]
    if name in ("eval", "watch"):
        return " ".join(rest)
    if name == "trap":
        return next(iter(rest), None)
    flag = r"-\w*c\w*|--command" if name in SHELLS or name in ("su", "script", "flock") else None
    flag = r"-\w*S|--split-string" if name == "env" else flag
    for at, word in enumerate(rest if flag else ()):
        if re.fullmatch(str(flag), word):
            return next((each.text for each in _past_options(words[at + 2 :], ("-o", "-O"))), UNKNOWN)
        if name == "env" and word.startswith("-S"):
            return " ".join([word[2:], *rest[at + 1 :]])
    return None


def _past_options(words: list[Word], with_value: tuple[str, ...] | list[str]) -> list[Word]:
    at = 0
    while at < len(words) and words[at].text.startswith("-"):
        at += 2 if words[at].text in with_value else 1
    return words[at:]
