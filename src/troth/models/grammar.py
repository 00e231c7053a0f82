"""The shape of one step, generated from the tool schemas: a reply alone, or a batch of valid calls."""

import json
from collections.abc import Sequence
from typing import Any

from troth.base import limits
from troth.models.chat import ToolSpec

REPLY = ToolSpec(
    "reply",
    "Answer the user and end the turn.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)

# Rule names have no underscore: older servers ignore a grammar that has one, and say nothing.
_VALUES = r"""
string ::= "\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,14})
number ::= integer ("." [0-9]{1,15})?
boolean ::= "true" | "false"
array ::= "[" (value (", " value)*)? "]"
object ::= "{" (string ": " value (", " string ": " value)*)? "}"
value ::= string | number | boolean | array | object | "null"
"""


def step_grammar(tools: Sequence[ToolSpec]) -> str:
    """GBNF for llama-server. It has json.dumps' spacing, so the stored step matches the cached tokens."""
    rules = [f"reply ::= {_call_rule(REPLY)}"]
    if tools:
        rules += [
            f'root ::= "[" (reply | call (", " call){{0,{limits.CALLS_PER_STEP - 1}}}) "]"',
            "call ::= " + " | ".join(f"call{number}" for number in range(len(tools))),
            *(f"call{number} ::= {_call_rule(tool)}" for number, tool in enumerate(tools)),
        ]
    else:
        rules.append('root ::= "[" reply "]"')
    return "\n".join(rules) + _VALUES


def step_schema(tools: Sequence[ToolSpec]) -> dict[str, Any]:
    """The same shape as a JSON schema, for Ollama."""
    reply = {"type": "array", "items": _call_schema(REPLY), "minItems": 1, "maxItems": 1}
    if not tools:
        return reply
    calls = {"anyOf": [_call_schema(tool) for tool in tools]}
    return {
        "anyOf": [reply, {"type": "array", "items": calls, "minItems": 1, "maxItems": limits.CALLS_PER_STEP}]
    }


def _call_rule(tool: ToolSpec) -> str:
    members = {
        name: f"{_literal(json.dumps(name) + ': ')} {schema.get('type', 'value')}"
        for name, schema in tool.parameters["properties"].items()
    }
    required = [members.pop(name) for name in tool.parameters.get("required", ())]
    optional = list(members.values())
    if required:
        body = ' ", " '.join(required) + _any_of_in_order(optional)
    else:
        starts = [first + _any_of_in_order(optional[index + 1 :]) for index, first in enumerate(optional)]
        body = f"({' | '.join(starts)})?" if starts else ""
    opening = '{"name": ' + json.dumps(tool.name) + ', "arguments": {'
    return f'{_literal(opening)} {body} "}}}}"'


def _any_of_in_order(members: Sequence[str]) -> str:
    return "".join(f' (", " {member})?' for member in members)


def _literal(text: str) -> str:
    return json.dumps(text)


def _call_schema(tool: ToolSpec) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {
            "name": {"const": tool.name},
            "arguments": tool.parameters | {"additionalProperties": False},
        },
        "required": ["name", "arguments"],
        "additionalProperties": False,
    }
