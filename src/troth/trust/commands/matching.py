"""Whether a command is one that a rule names."""

import re
from fnmatch import fnmatchcase
from typing import Literal

from troth.trust.commands.wrappers import bare_name, is_wrapper
from troth.trust.effects import UNKNOWN, Command

Fit = Literal["yes", "maybe", "no"]

# Their arguments are never run, whatever they say.
_INERT = frozenset(
    {"echo", "printf", "cat", "grep", "rg", "ls", "which", "type", "man", "head", "tail", "wc", "cd", "uv"}
    | {"git", "touch", "mkdir", "cp", "mv", "rm", "diff", "test", "tee", "stat", "file", "pytest", "apt"}
)
_SHORT_FLAGS = re.compile(r"-[A-Za-z]+")


class CommandPattern:
    """A program, then words that must be among its arguments: `git push --force*`."""

    def __init__(self, glob: str) -> None:
        self._glob = glob
        first, *rest = glob.split()
        self._program = bare_name(first)
        self._wanted = [word for word in rest if word != "*"]
        name = self._program.removesuffix("*")
        self.whole_program = name if not self._wanted and re.fullmatch(r"[\w.+-]+", name) else None
        plain = re.findall(r"[\w.-]+", " ".join([self._program, *self._wanted]))
        self._in_prose = re.compile(
            r".*?".join(rf"(?<![\w-]){re.escape(word)}(?![\w-])" for word in plain), re.DOTALL
        )

    def fit(self, command: Command) -> Fit:
        fits = {self._fit(program) for program in command.programs}
        if "yes" in fits or fnmatchcase(command.text, self._glob):
            return "yes"
        sets_alias = "alias." in command.text and self._program == "git"
        return "maybe" if "maybe" in fits or command.is_obscure or sets_alias else "no"

    def _fit(self, program: tuple[str, ...]) -> Fit:
        name, arguments = program[0], program[1:]
        if fnmatchcase(" ".join(program), self._glob):
            return "yes"
        if fnmatchcase(name, self._program) and not self._program.startswith("*"):
            if name == "git" and self._wanted and arguments and UNKNOWN not in arguments[0]:
                is_subcommand = not self._wanted[0].startswith("-")
                if is_subcommand and not fnmatchcase(arguments[0], self._wanted[0]):
                    return "no"
            if all(_is_among(word, arguments) for word in self._wanted):
                return "yes"
            return "maybe" if any(UNKNOWN in each for each in arguments) else "no"
        # An interpreter's inline code, or a wrapper that is not known as one.
        could_run = name not in _INERT and (name in ("xargs", "sudo", "env") or not is_wrapper(name))
        return "maybe" if could_run and self._in_prose.search(" ".join(arguments)[:5000]) else "no"


def _is_among(wanted: str, arguments: tuple[str, ...]) -> bool:
    if any(fnmatchcase(each, wanted) for each in arguments):
        return True
    given = {letter for each in arguments if _SHORT_FLAGS.fullmatch(each) for letter in each}
    return bool(_SHORT_FLAGS.fullmatch(wanted)) and given.issuperset(wanted)  # -rf is -f -r
