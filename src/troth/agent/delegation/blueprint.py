"""A blueprint: its steps, what makes it valid, and the planner that draws one from a goal."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any

import msgspec

from troth.agent.asking import Asker
from troth.agent.delegation.specialists import Specialist
from troth.base import limits
from troth.base.errors import ModelError, ToolError
from troth.base.events import Step
from troth.base.text import one_line
from troth.models.chat import ToolSpec
from troth.models.repair import parse_json

_ASK = """Split the goal below into the fewest steps that do it, at most {most}. A specialist does each \
step, and knows only its task and the results of the steps named in its "after". Steps that do not wait for \
each other run side by side. The specialists:
{specialists}
Answer with JSON alone, in this shape: {shape}
{files}
Goal: {goal}"""
_SHAPE = """[{"id": "1", "specialist": "researcher", "task": "Find the ferry's times in ferry.txt.", \
"after": []}, {"id": "2", "specialist": "coder", "task": "Write the times to trip.md.", "after": ["1"]}]"""
_SHAPE_OF_CALLS = '[{"step": {ARGUMENTS}}, ...]'  # the grammar has the rest; a small model copies an example
_ANSWER_TOKENS = 1500


class Blueprint(msgspec.Struct):
    id: str
    goal: str
    steps: list[Step]


class _Proposed(msgspec.Struct):
    specialist: str
    task: Annotated[str, msgspec.Meta(min_length=1, max_length=20_000)]
    id: str | int | None = None
    after: list[str | int] | None = None


def checked_steps(given: Any, specialists: Mapping[str, Specialist]) -> list[Step]:
    try:
        proposed = msgspec.convert(given, list[_Proposed])
    except msgspec.ValidationError as error:
        raise ToolError(f"The steps must be like {_SHAPE}. {error}") from error
    if not 0 < len(proposed) <= limits.BLUEPRINT_STEPS:
        raise ToolError(f"A blueprint has 1 to {limits.BLUEPRINT_STEPS} steps, not {len(proposed)}.")
    steps = [
        Step(
            _id(number if each.id is None else each.id),
            each.specialist,
            each.task,
            list(map(_id, each.after or ())),
        )
        for number, each in enumerate(proposed, 1)
    ]
    graph = {step.id: step.after for step in steps}
    if len(graph) < len(steps):
        raise ToolError("Two steps have the same id.")
    for step in steps:
        if step.specialist not in specialists:
            raise ToolError(
                f"There is no specialist {step.specialist[:40]!r}. They are: {', '.join(specialists)}."
            )
        if unknown := [id for id in step.after if id not in graph]:
            raise ToolError(f"Step {step.id} comes after {unknown[0]}, which is no step's id.")
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        raise ToolError(f"The steps wait for each other in a circle: {', '.join(error.args[1])}.") from error
    return steps


async def planned_steps(
    goal: str, files: str, specialists: Mapping[str, Specialist], asker: Asker
) -> list[Step]:
    """The planner hears once what was wrong with its answer."""
    listing = "\n".join(f"{each.name}: {each.description}" for each in specialists.values())
    shape = _SHAPE_OF_CALLS if asker.model.holds_one_prompt else _SHAPE
    question = _ASK.format(
        most=limits.BLUEPRINT_STEPS, specialists=listing, shape=shape, files=files, goal=goal
    )
    problem = ""
    for _ in range(2):
        try:
            answer = await asker.aside(
                "blueprint", question + problem, _ANSWER_TOKENS, answers=[_step_tool(specialists)]
            )
            if asker.model.holds_one_prompt and answer.message.calls:
                return checked_steps(
                    _in_a_row([call.arguments for call in answer.message.calls]), specialists
                )
            return checked_steps(_steps_in(answer.message.text), specialists)
        except (ToolError, ModelError) as error:
            problem = f"\nThe last answer could not be used. {error}"
    raise ToolError(
        f"The planner gave no usable blueprint, so nothing ran.{problem} Give steps, or do the work yourself."
    )


def _in_a_row(steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """They run one at a time on such a server, and a small model makes a step wait for itself."""
    return [step | {"id": at + 1, "after": [at] if at else []} for at, step in enumerate(steps)]


def _steps_in(text: str) -> Any:
    found = parse_json(text) or parse_json(text[text.find("[") : text.rfind("]") + 1])
    return found.get("steps") if isinstance(found, dict) else found


def _step_tool(specialists: Mapping[str, Specialist]) -> ToolSpec:
    text = {"type": "string"}
    properties = {
        "id": text,
        "specialist": text | {"enum": list(specialists)},
        "task": text,
        "after": {"type": "array", "items": text},
    }
    return ToolSpec("step", "", {"type": "object", "properties": properties, "required": list(properties)})


def _id(given: str | int) -> str:
    return one_line(str(given), 40)
