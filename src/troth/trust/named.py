"""The paths and origins that the user named."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from troth.base.errors import ToolError
from troth.trust.destinations import Origin, origins_named_in, urls_in
from troth.trust.workspace import Workspace, ancestors

_TYPED_PATH = re.compile(
    r"""(?<!\w)(["'`])([/~.][^"'`\n]{0,1000})\1|(?<![^\s"'`(<])([/~.][^\s"'`]{0,1000})"""
)
# To the end of its clause. English only.
_FORBIDDING = re.compile(
    r"\b(?:never|don['’]?t|do not|must not|avoid|stay (?:away from|out of))\b(?! (?:forget|know"
    r"|understand|mind))"
    r".{0,300}?(?=[.;!?,](?:\s|$)| but |\n|$)",
    re.IGNORECASE,
)


@dataclass
class Named:
    """What the user typed or configured. Such a path may be read, and such an origin may be sent data."""

    hosts: tuple[str, ...] = ()
    paths: set[str] = field(default_factory=set)
    origins: set[Origin] = field(default_factory=set)
    urls: set[str] = field(default_factory=set)
    ports: set[int] = field(default_factory=set)  # on loopback, of this session's background commands

    def take(self, words: str, workspace: Workspace) -> None:
        words = _FORBIDDING.sub("", words)
        for _, quoted, bare in _TYPED_PATH.findall(words) if "/" in words else ():
            path = quoted or bare.rstrip(".,;:!?)>")
            if path.startswith(("/", "~", "..")) and path.strip("/~."):
                with suppress(ToolError):
                    self.paths.add(str(workspace.target(path).real))
        self.origins.update(origins_named_in(words, workspace.folders[0]))
        self.urls.update(urls_in(words))

    def has_path(self, path: str) -> bool:
        return path in self.paths or not self.paths.isdisjoint(ancestors(path))

    def has_origin(self, origin: Origin) -> bool:
        is_own_server = origin.is_loopback and origin.port in self.ports
        return is_own_server or origin in self.origins or any(origin.fits(host) for host in self.hosts)
