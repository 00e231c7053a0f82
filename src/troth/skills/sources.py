"""Finding the skills that a folder, a git repository or an index offers."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from troth.base.errors import NotFound, UsageError
from troth.base.limits import MIB
from troth.base.text import did_you_mean, one_line, well_formed
from troth.skills.bundle import Files, Tree, files_in, folder_tree
from troth.skills.format import SKILL_FILE, read_skill_file
from troth.skills.git import git_tree, is_git_url, without_login
from troth.skills.indexes import INDEX_FILES, Listed, inner_path, read_index
from troth.trust.workspace import ancestors

_PAGE = re.compile(r"(https://(?:github|gitlab)\.com/\S+?)(?:/-)?/(?:tree|blob)/([^/\s]+)/?(\S*)")
_INDEX_BYTES = 8 * MIB


class Offer(NamedTuple):
    name: str
    description: str
    tree: Tree
    source: str
    folder: str
    hash: str = ""  # that the index demands

    def files(self) -> Files:
        return files_in(self.tree, self.folder)


class Source:
    def __init__(self, given: str, path: str, ref: str | None, scratch: Path) -> None:
        self._scratch = scratch
        self._fetched: dict[tuple[str, str], Tree] = {}
        if page := _PAGE.fullmatch(given):
            given, ref, path = page[1], ref or page[2], path or page[3]
        self._is_local = given.startswith("file://") or not is_git_url(given)
        if is_git_url(given):
            self.name, self._tree = without_login(given), self._fetch(given, ref)
        else:
            folder, path = _on_disk(given, path)
            self.name = well_formed(str(folder))
            self._tree = self._fetch(str(folder), ref) if ref else folder_tree(folder)
        self._path = inner_path(path.removesuffix(SKILL_FILE))
        self._listed = self._index()
        self._own = list(self._own_offers())
        if not self._own and not any(each.url for each in self._listed):
            where = f"{self.name}, under {self._path}," if self._path else self.name
            raise NotFound(f"{where} holds no {SKILL_FILE}. Give a skill's folder, or one that holds skills.")

    def described(self) -> dict[str, str]:
        """Each name that can be chosen, with its description."""
        found = {offer.name: offer.description for offer in self._own}
        return found | {each.name: each.description for each in self._listed if each.name not in found}

    def only_name(self) -> str | None:
        names = [*(offer.name for offer in self._own), *(each.name for each in self._listed if each.url)]
        return names[0] if len(names) == 1 else None

    def everything(self) -> list[Offer]:
        remote = (offer for listed in self._listed if listed.url for offer in self._offers_of(listed))
        return _distinct([*self._own, *remote])

    def chosen(self, names: Sequence[str]) -> list[Offer]:
        offers: list[Offer] = []
        for name in names:
            found = [offer for offer in self._own if offer.name == name] or [
                offer for listed in self._listed if listed.name == name for offer in self._offers_of(listed)
            ]
            if not found:
                hint = did_you_mean(name, self.described()) or " --list shows what it has."
                raise NotFound(f"{self.name} has no skill {one_line(name, 80)!r}.{hint}")
            offers += found
        return _distinct(offers)

    def _fetch(self, url: str, ref: str | None) -> Tree:
        key = (url, ref or "HEAD")
        if key not in self._fetched:
            self._fetched[key] = git_tree(*key, self._scratch)
        return self._fetched[key]

    def _index(self) -> list[Listed]:
        entries = self._tree.entries
        if posixpath.join(self._path, SKILL_FILE) in entries:
            return []
        for path in (self._path, *(posixpath.join(self._path, name) for name in INDEX_FILES)):
            if path in entries and entries[path].kind in ("file", "program"):
                if entries[path].size > _INDEX_BYTES:
                    raise UsageError(f"{path} is over the limit of 8 MiB. Give a skill's folder with --path.")
                return read_index(path, self._tree.read([path])[0])
        return []

    def _own_offers(self) -> Iterator[Offer]:
        for listed in self._listed or [Listed("", "", [self._path])]:
            yield from () if listed.url else self._offers_of(listed)

    def _offers_of(self, listed: Listed) -> list[Offer]:
        tree, source = self._tree, self.name
        if listed.url:
            if not is_git_url(listed.url) or (listed.url.startswith("file:") and not self._is_local):
                raise UsageError(
                    f"The index has {one_line(listed.name, 80)} at {one_line(listed.url, 200)!r}, "
                    "which is no https or ssh URL. Choose other skills."
                )
            tree, source = self._fetch(listed.url, listed.ref), without_login(listed.url)
        folders = _skill_folders(tree, listed.folders)
        return [
            Offer(*_heading(tree, folder, source), tree, source, folder, listed.hash) for folder in folders
        ]


def _on_disk(given: str, path: str) -> tuple[Path, str]:
    place = Path(os.path.realpath(os.path.expanduser(given)))  # noqa: PTH111 (pathlib raises on "~name")
    if place.is_dir() and given:
        return place, path
    if not place.is_file() or not (place.name == SKILL_FILE or place.suffix == ".json"):
        raise NotFound(
            f"{one_line(without_login(given), 200)!r} is neither a folder nor a git URL. Give a "
            "skill's folder (unpack an archive first), or a URL such as https://github.com/OWNER/REPO."
        )
    top = place.parents[place.parent.name == ".claude-plugin"]
    return top, str(place.relative_to(top))


def _skill_folders(tree: Tree, tops: list[str]) -> list[str]:
    """A SKILL.md inside another skill is one of that skill's files."""
    starts = tuple(f"{top}/" if top else "" for top in tops)
    marks = (
        path for path in tree.entries if path.startswith(starts) and f"/{path}".endswith(f"/{SKILL_FILE}")
    )
    found = set(map(posixpath.dirname, marks))
    return [""] if "" in found else sorted(each for each in found if found.isdisjoint(ancestors(each)))


def _heading(tree: Tree, folder: str, source: str) -> tuple[str, str]:
    """A broken skill goes by its folder's name, and says what is wrong when it is chosen."""
    path = posixpath.join(folder, SKILL_FILE)
    try:
        is_plain = tree.entries[path].kind in ("file", "program") and tree.entries[path].size <= MIB
        content = tree.read([path])[0] if is_plain else files_in(tree, folder)[SKILL_FILE].content
        skill = read_skill_file(content)
    except (UsageError, KeyError) as error:
        return well_formed(posixpath.basename(folder or source)), well_formed(f"Cannot be installed. {error}")
    return skill.name, skill.description


def _distinct(offers: list[Offer]) -> list[Offer]:
    return list({(offer.source, offer.tree.commit, offer.folder): offer for offer in offers}.values())
