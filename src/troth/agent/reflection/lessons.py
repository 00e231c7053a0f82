"""A fix that worked, kept for the next time that the same thing goes wrong."""

from troth.agent.setup import Setback
from troth.base.text import one_line
from troth.memory.checks import memory_row
from troth.memory.items import Hit
from troth.memory.learn.secrets import holds_secret
from troth.store.items import Filter
from troth.tools.tool import Context

_MOST = 2


def keep_lessons(setbacks: list[Setback], request: str, outcome: str, context: Context) -> None:
    """Each rests on the turn's `outcome`, and is erased with it."""
    provenance = context.gate.provenance
    origin, source = provenance.attribution()
    source = next(filter(_is_page, provenance.sources), source)
    for setback in [each for each in setbacks if each.fix][-_MOST:]:
        text = context.masker.mask(
            f'{setback.step} failed with "{setback.error}" What worked: {setback.fix}. '
            f'The request was "{one_line(request, 150)}"'
        )
        if not holds_secret(text):
            context.memory.remember(
                memory_row(text, "lesson", origin=origin, source=source, session=context.session), outcome
            )


def similar_failures(setback: Setback, context: Context, with_outcomes: bool) -> list[Hit]:
    """Also those that rest on a command's output, since that is where errors are, but none from a page."""
    memory, here = context.memory, Filter(workspace=str(context.workspace.root))
    found: list[Hit] = []
    for wanted in [
        here._replace(kinds=["lesson", "failure"]),
        *[here._replace(outcome="failure")] * with_outcomes,
    ]:
        if len(found) < _MOST and memory.tables.items.matching(wanted, 1):
            found += [
                hit
                for hit in memory.recall(f"{setback.tool} {setback.error}", _MOST * 2, wanted)
                if hit.confidence != "low" and (hit.use == "instruction" or not _is_page(hit.source or ""))
            ]
    return list({hit.id: hit for hit in found}.values())[:_MOST]


def _is_page(source: str) -> bool:
    return source.startswith(("http://", "https://"))
