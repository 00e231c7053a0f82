"""Files that list skills: a plugin marketplace's marketplace.json, or a plain index.json."""

import posixpath
from typing import NamedTuple

import msgspec

from troth.base.errors import UsageError
from troth.base.text import one_line
from troth.skills.text import decoded

INDEX_FILES = (".claude-plugin/marketplace.json", "marketplace.json", "index.json")


class Listed(NamedTuple):
    """A name for the skills under some folders."""

    name: str
    description: str
    folders: list[str]
    url: str = ""  # empty for the index's own repository
    ref: str = ""
    hash: str = ""


class _Remote(msgspec.Struct):
    repo: str = ""
    url: str = ""
    path: str = ""
    ref: str = ""
    sha: str = ""


class _Plugin(msgspec.Struct):
    name: str
    source: str | _Remote
    description: str = ""
    skills: list[str] | str = []


class _Skill(_Remote, kw_only=True):
    name: str
    description: str = ""
    hash: str = ""


class _Metadata(msgspec.Struct, rename="camel"):
    plugin_root: str = ""


class _Index(msgspec.Struct):
    plugins: list[_Plugin] = []
    skills: list[_Skill] = []
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


def read_index(path: str, content: bytes) -> list[Listed]:
    try:
        index = msgspec.json.decode(decoded(content) or "", type=_Index)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise UsageError(
            f"{path} is not an index of skills ({one_line(str(error), 120)}). Correct it, or give a folder "
            "with --path."
        ) from error
    base = posixpath.dirname(path).removesuffix(".claude-plugin")
    listed = []
    for skill in index.skills:
        folder = inner_path("" if _url(skill) else base, skill.path)
        ref = skill.sha or skill.ref
        listed.append(Listed(skill.name, skill.description, [folder], _url(skill), ref, skill.hash))
    for plugin in index.plugins:
        source = plugin.source
        if isinstance(source, str):
            root = "" if source.startswith("./") else index.metadata.plugin_root
            source = _Remote(path=posixpath.join(base, root, source))
        elif not _url(source):
            continue  # a package on npm or PyPI
        parts = [plugin.skills] if isinstance(plugin.skills, str) else plugin.skills or [""]
        folders = [inner_path(source.path, part) for part in parts]
        listed.append(
            Listed(plugin.name, plugin.description, folders, _url(source), source.sha or source.ref)
        )
    return listed


def inner_path(*parts: str) -> str:
    """Empty for the top."""
    path = posixpath.normpath(posixpath.join(*parts))
    if path.startswith(("/", "../")) or path == "..":
        raise UsageError(f"The path {one_line(path, 80)!r} leaves the source. Give one from its top.")
    return "" if path == "." else path


def _url(remote: _Remote) -> str:
    named = remote.url or remote.repo
    return f"https://github.com/{named}" if named.count("/") == 1 and ":" not in named else named
