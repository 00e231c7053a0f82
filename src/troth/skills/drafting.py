"""A skill's text from similar turns that worked. It takes no model, so it says only what was done."""

import re
import time
from collections.abc import Collection, Sequence
from itertools import count

from troth.base.text import new_id, one_line
from troth.memory.terms import COMMON, content_terms, fold
from troth.skills.library import Library
from troth.store.skills import DraftRow, DraftStore, RunRow

_REPEATS = 3
_ALIKE = 0.5  # the share of two turns' terms that both have
_DRAFTS_WAITING = 20


def draft_from(drafts: DraftStore, library: Library) -> DraftRow | None:
    """For the newest run, unless its kind was drafted before: a rejected draft does not come back."""
    runs = drafts.runs()
    newest = runs[-1]
    # One file edit needs no playbook.
    if len(newest.steps) < 2 and not any(tool == "shell" for tool, _ in newest.steps):
        return None
    alike = [run for run in runs if _tools(run) == _tools(newest) and _is_alike(run, newest)]
    if len(alike) < _REPEATS:
        return None
    known = [draft for draft in drafts.every() if draft.kind == "skill"]
    covered = {outcome for draft in known for outcome in draft.outcomes}
    description = f"Use for requests such as: {newest.request}"
    if (
        any(run.outcome in covered for run in alike)
        or any(_overlap(content_terms(draft.text), content_terms(_text(alike))) > 0.8 for draft in known)
        or sum(draft.status == "pending" for draft in known) >= _DRAFTS_WAITING
    ):
        return None
    alike = alike[-_REPEATS:]
    name = _name(alike, {*(skill.name for skill in library.every()), *(draft.name for draft in known)})
    outcomes = [run.outcome for run in alike]
    return DraftRow(new_id("d"), name, "skill", "pending", description, _text(alike), outcomes, time.time())


def said(tool: str, target: str) -> str:
    return f"{tool} `{target}`" if target else tool


def _tools(run: RunRow) -> set[str]:
    return {tool for tool, _ in run.steps} - {"read_file", "find_files"}


def _is_alike(one: RunRow, other: RunRow) -> bool:
    """In what was asked and in what was done. Numbers are what varies most."""
    asked, done = (
        _overlap(*(content_terms(re.sub(r"\d+", " ", text)) for text in pair))
        for pair in ((one.request, other.request), (_targets(one), _targets(other)))
    )
    return asked >= _ALIKE / 2 and done >= _ALIKE / 2 and asked + done >= 2 * _ALIKE


def _targets(run: RunRow) -> str:
    return " ".join(re.sub(r"[\W_]+", " ", target) for _, target in run.steps)


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / (len(one | other) or 1)


def _text(runs: Sequence[RunRow]) -> str:
    *earlier, newest = runs
    lines = [f"These steps worked for: {newest.request}", "Adapt those marked (varies) to the request.", ""]
    for number, step in enumerate(newest.steps, 1):
        is_constant = all(step in run.steps for run in earlier)
        lines.append(f"{number}. {said(*step)}{'' if is_constant else ' (varies)'}")
    if others := [
        request for request in dict.fromkeys(run.request for run in earlier) if request != newest.request
    ]:
        lines += ["", "Similar steps worked for:", *(f"- {one_line(request, 200)}" for request in others)]
    return "\n".join(lines)


def _name(runs: Sequence[RunRow], taken: Collection[str]) -> str:
    """Words that all the requests share, but for capitalised ones: people and places stay out of it."""
    request = runs[-1].request
    plain = re.findall(r"\b[a-z]{2,18}\b", fold(re.sub(r"(?<!^)\b[A-Z]\w*", "", request)))
    shared = [word for word in plain if word not in COMMON and all(word in fold(run.request) for run in runs)]
    stem = "-".join(list(dict.fromkeys(shared))[:3]) or "task"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)
