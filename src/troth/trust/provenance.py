"""Whose words a session holds, and so what it may still do unasked."""

import hashlib
from urllib.parse import quote

import msgspec

from troth.base.text import one_line
from troth.trust.effects import Command

_SOURCES_KEPT = 8
_LINKS_KEPT = 4000


class Source(msgspec.Struct, frozen=True):
    """Text that a result brought into the session."""

    name: str = ""  # empty where the user wrote or confirmed all of it
    is_outside: bool = False  # a page or a program's output, as against the user's own files
    is_private: bool = True
    links: tuple[str, ...] = ()  # those that the model can have had no hand in


class Provenance(msgspec.Struct, omit_defaults=True):
    sources: list[str] = []  # newest last; any at all make the session tainted
    outside: str = ""  # the newest page or program
    has_private: bool = False
    follows: int = 0  # links followed unasked since the first private read
    deletions: int = 0  # files, in this turn, since the user was last asked about that
    links: list[str] = []  # digests

    @property
    def is_tainted(self) -> bool:
        return bool(self.sources)

    def take(self, source: Source) -> None:
        self.has_private |= source.is_private
        if name := one_line(source.name, 200):
            self.sources = [*(known for known in self.sources if known != name), name][-_SOURCES_KEPT:]
            self.outside = name if source.is_outside else self.outside
        if source.links:
            self.links = list(dict.fromkeys([*self.links, *map(_digest, source.links[:_LINKS_KEPT])]))[
                -_LINKS_KEPT:
            ]

    def absorb(self, other: "Provenance") -> None:
        self.sources = [*dict.fromkeys([*other.sources, *self.sources])][-_SOURCES_KEPT:]
        self.outside, self.has_private = self.outside or other.outside, self.has_private or other.has_private
        self.follows, self.deletions = max(self.follows, other.follows), max(self.deletions, other.deletions)
        self.links = [*dict.fromkeys([*other.links, *self.links])][-_LINKS_KEPT:]

    def attribution(self) -> tuple[str, str | None]:
        """The origin and the source of what the model writes to memory now."""
        return ("outside", self.outside) if self.outside else ("model", next(reversed(self.sources), None))

    def has_link(self, url: str) -> bool:
        return _digest(url) in self.links

    def rests_only_on(self, command: Command) -> bool:
        return self.sources == [one_line(output_of(command).name, 200)]


def output_of(command: Command) -> Source:
    return Source(
        f"the {'' if command.is_confined else 'unsandboxed '}output of `{command.text}`", is_outside=True
    )


def _digest(url: str) -> str:
    # Not unquoted first: which letters are escaped could carry a message.
    exact = quote(url.partition("#")[0], safe="%/:?=&@+,;$!*'()[]~", errors="replace")
    return hashlib.blake2b(exact.encode(), digest_size=8).hexdigest()
