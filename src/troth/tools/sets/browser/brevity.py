"""How the text of a page with many links shows them. A reference costs more tokens than most links' words."""

import re
from collections import defaultdict
from urllib.parse import urldefrag

from troth.tools.sets.browser import limits
from troth.tools.sets.browser.controls import Control
from troth.tools.sets.browser.targets import REFERENCE, bare

_ANCHOR_SIGNS = frozenset("¶§#^↩🔗")  # a heading's own address, or the way back from a footnote
_CITATION = re.compile(r"\[[\w ]{1,12}\]")
_LONGEST_WORDS = 60  # a model may miscopy more
_NEIGHBOURS = 2


def shorten_links(controls: list[Control], address: str) -> None:
    """Sets their `brief`. Searches, changes and the list of controls still show each link whole."""
    links = [each for each in controls if each.role == "link"]
    if len(links) <= limits.LINKS_SHOWN_WHOLE:
        return
    here = urldefrag(address).url
    namesakes: defaultdict[str, set[str]] = defaultdict(set)
    for control in controls:
        # Rows' "Edit" links may all lead to "#form", and a script then tells them apart.
        is_apart = _is_within(control, here) and not _CITATION.fullmatch(control.name)
        namesakes[bare(control.name)].add(control.ref if is_apart else control.destination)
    for at, link in enumerate(links):
        if _is_within(link, here) and link.name in _ANCHOR_SIGNS:
            link.brief = ""
        elif not link.name and link.destination == link.url and not _is_within(link, here):
            around = links[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS + 1]
            if any(each.name and each.url == link.url for each in around):  # a picture beside its headline
                link.brief = ""
        elif len(namesakes[bare(link.name)]) == 1:
            link.brief = _in_words(link.name)


def _is_within(link: Control, here: str) -> bool:
    return link.url.partition("#")[0] == here


def _in_words(name: str) -> str | None:
    if not bare(name) or len(name) > _LONGEST_WORDS or REFERENCE.match(name):
        return None
    if _CITATION.fullmatch(name):
        return name
    return None if "[" in name or "]" in name else f"[{name}]"
