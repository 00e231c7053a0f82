"""Which control a reference or some plain words mean, and how surely."""

import difflib
import re
from collections.abc import Callable
from string import whitespace
from typing import NamedTuple

from troth.base.errors import ToolError
from troth.base.text import one_line
from troth.tools.sets.browser import limits
from troth.tools.sets.browser.controls import CHECKABLE, FIELDS, Control, References
from troth.trust.effects import Match

REFERENCE = re.compile(r"""[\s"'\[#@]*(?:ref\W{1,2})?e(\d{1,9})(?![\w-])""")
_ROLE_WORDS = {
    "button": {"button"},
    "link": {"link"},
    "tab": {"tab"},
    "option": {"option", "radio"},
    **dict.fromkeys(("checkbox", "radio", "switch"), CHECKABLE),
    **dict.fromkeys(("field", "input", "box", "textarea", "dropdown", "select", *FIELDS), FIELDS | CHECKABLE),
}
_FILLERS = {"the", "a", "in", "on", "of", "for", "row", "next", "to", "s"}


class Found(NamedTuple):
    control: Control
    match: Match = "high"
    doubt: str = ""


def resolve(target: str, controls: list[Control], references: References) -> Found | None:
    """None where the words fit no control."""
    if not target.strip():
        raise ToolError('target is empty. Give a reference such as "e7", or the words on the control.')
    if reference := REFERENCE.match(target):
        return _by_reference(int(reference[1]), controls, references)
    for fits in _tests(target):
        if candidates := _distinct([control for control in controls if fits(control)]):
            if len(candidates) == 1:
                return Found(candidates[0])
            doubt = f'"{one_line(target, 80)}" fits {len(candidates)} controls: {listed(candidates)}'
            return Found(candidates[0], "ambiguous", doubt)
    return None


def bare(words: str) -> str:
    return words.strip(whitespace + "\"'[]").casefold()


def not_found(target: str, controls: list[Control], what: str) -> ToolError:
    names = {(each.name or each.label).casefold()[:100]: each for each in reversed(controls)}
    close = difflib.get_close_matches(target.casefold()[:100], names, n=limits.CANDIDATES_SHOWN)
    if close:
        way_on = f"Similar: {listed([names[name] for name in close])}"
    elif 0 < len(controls) <= limits.CANDIDATES_SHOWN:
        way_on = f"The page has: {listed(controls)}"
    else:
        way_on = "browser_find searches the page."
    return ToolError(f'Nothing was done: no {what} fits "{one_line(target, 80)}". {way_on}')


def listed(controls: list[Control]) -> str:
    shown = [f"{one_line(str(each), 120)}{_place_of(each)}" for each in controls[: limits.CANDIDATES_SHOWN]]
    return ", ".join([*shown, *[f"{len(controls) - len(shown):,} more"] * (len(controls) > len(shown))])


def _place_of(control: Control) -> str:
    if control.row not in ("", control.name):
        return f' in "{one_line(control.row, 60)}"'
    if control.url:
        return f" to {one_line(control.url, 80)}"
    return f' by "{control.label}"' if control.label and not control.name else ""


def _by_reference(number: int, controls: list[Control], references: References) -> Found:
    if control := next((each for each in controls if each.ref == f"e{number}"), None):
        return Found(control)
    if (was := references.once_was(number)) is None:
        raise ToolError(f"Nothing was done: there is no e{number}. browser_read shows the references.")
    gone = f'e{number}, the {was[0]} "{one_line(was[1], 80)}", is no longer where it was'
    alike = _distinct([each for each in controls if (each.role, each.name or each.label) == was])
    if not alike:
        raise ToolError(f"Nothing was done: {gone}. browser_read shows the page as it is now.")
    return Found(alike[0], "partial" if len(alike) == 1 else "ambiguous", f"{gone}. Like it: {listed(alike)}")


def _tests(target: str) -> list[Callable[[Control], bool]]:
    """From the surest way to fit, to the loosest."""
    exact, words = bare(target), _words(target)
    roles = {role for word in words for role in _ROLE_WORDS.get(word, ())}
    rest = [word for word in words if word not in _ROLE_WORDS and word != "the"]

    def name(control: Control) -> list[str]:
        return _words(control.name or control.label)

    def is_of_role(control: Control) -> bool:
        return not roles or control.role in roles

    def is_in_row(control: Control) -> bool:
        own = set(name(control))
        others = set(rest) - own - _FILLERS
        is_named = bool(own and own <= set(words)) or (not control.name and control.role in roles)
        return is_named and bool(others) and others <= set(_words(control.row))

    return [
        lambda control: bool(exact) and control.name.casefold() == exact,
        lambda control: bool(exact) and bare(control.name) == exact,
        lambda control: bool(words) and name(control) == words,
        lambda control: bool(rest) and is_of_role(control) and name(control) == rest,
        is_in_row,
        lambda control: bool(rest) and is_of_role(control) and set(rest) <= set(name(control)),
        lambda control: bool(control.kind) and [control.kind] == rest,
        lambda control: not rest and control.role in roles,
    ]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _distinct(controls: list[Control]) -> list[Control]:
    kept: dict[str, Control] = {}
    for control in controls:
        kept.setdefault(control.destination, control)
    return list(kept.values())
