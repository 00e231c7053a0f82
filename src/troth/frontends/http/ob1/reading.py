"""A request's body or query as one of OB1's structs, and OB1's account of one that is wrong."""

import json
import re
from typing import Any, TypeVar

import msgspec
from starlette.datastructures import QueryParams

from troth.base.errors import UsageError
from troth.base.text import one_line, well_formed

T = TypeVar("T")

_FIELD = re.compile(r" - at `\$\.(\w+)[^`]*`$|^Object missing required field `(\w+)`$")
_FIX = "docs/ob1.md has the schema versions and the limits."


class Invalid(UsageError):
    def __init__(self, what: str, problem: str) -> None:
        field = _FIELD.search(problem)
        problem = one_line(problem, 300)
        super().__init__(f"Invalid {what}: {problem}. {_FIX}")
        self.details = {
            "formErrors": [] if field else [problem],
            "fieldErrors": {field[1] or field[2]: [problem]} if field else {},
        }


def from_body(body: bytes, shape: type[T], what: str) -> T:
    try:
        # msgspec would refuse half of a surrogate pair, which a client that cuts text short can send.
        given = json.loads(well_formed(json.dumps(json.loads(body), ensure_ascii=False)))
    except (ValueError, RecursionError):
        raise Invalid(f"{what} payload", "the body must be a JSON object") from None
    return _converted(given, shape, f"{what} payload", is_strict=True)


def from_query(query: QueryParams, shape: type[T]) -> T:
    return _converted(
        {name: value for name, value in query.items() if value}, shape, "query", is_strict=False
    )


def _converted(given: Any, shape: type[T], what: str, is_strict: bool) -> T:
    try:
        return msgspec.convert(given, shape, strict=is_strict)
    except msgspec.ValidationError as error:
        raise Invalid(what, str(error)) from None
