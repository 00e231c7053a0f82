"""Questions about the nodes of Playwright's ARIA tree."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from troth.tools.sets.browser.controls import ROLES, joined

Node = dict[str, Any]
Box = tuple[int, ...]

LONGEST_NAME = 200


class Kind(NamedTuple):
    """What the tree does not tell of an element."""

    name: str = ""
    text: str = ""  # with its line breaks


def nodes_in(node: Node) -> Iterator[Node]:
    for child in node.get("children", ()):
        if not isinstance(child, str):
            yield child
            yield from nodes_in(child)


def acts_as_control(node: Node, kind: str) -> bool:
    """Though its role does not say so."""
    if node["role"] not in ("generic", "img", "listitem", "cell", "paragraph") or "ref" not in node:
        return False
    if kind == "editable":
        return True
    looks_clickable = kind == "clickable" or node.get("cursor") == "pointer"
    if not looks_clickable or any(each["role"] in ROLES for each in nodes_in(node)):
        return False
    return len(text_of(node)) <= LONGEST_NAME


def is_only(node: Node, text: str) -> bool:
    has_controls = any(each["role"] in ROLES for each in nodes_in(node))
    return not has_controls and squeezed(text_of(node)) == squeezed(text)


def squeezed(text: str) -> str:
    return "".join(text.split())


def has_no_area(node: Node) -> bool:
    return "box" in node and not (node["box"]["width"] and node["box"]["height"])


def is_small(box: Node, parent: Node) -> bool:
    """A span or a flex item, as against a block, which takes a line of its own."""
    return bool(box and box["height"] <= 40 and box["width"] < 0.8 * parent.get("box", box)["width"])


def text_of(node: Node) -> str:
    texts = (
        child if isinstance(child, str) else text_of(child) or child.get("name", "")
        for child in node.get("children", ())
    )
    return node.get("text") or joined(list(texts))
