"""What a server's error means: try again, go elsewhere, send less, or tell the user what to mend."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from troth.base.errors import ContextTooLong, ModelError, Outage, TransientModelError
from troth.base.targets import SettingNames
from troth.models.repair import reply_object

_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|context (is )?too long|maximum context|prompt is too long"
    r"|too many tokens|input token count.{0,40}exceeds|exceed context limit|maximum prompt length",
    re.IGNORECASE,
)
# By code where there is one: Gemini words a limit for the minute as OpenAI words an empty account.
_SPENT = re.compile(
    r"insufficient[_ ](quota|balance|credits)|billing_(error|hard_limit)|credit balance|credits are depleted"
    r"|spend_limit|API usage limits|(usage|key) limit exceeded|quotaId\W+\w*PerDay|per-day",
    re.IGNORECASE,
)
_WRONG_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)")  # Gemini's, with status 400
_FLAGGED = re.compile(r"flagged|moderation|content.policy", re.IGNORECASE)
_WAIT = re.compile(r'(?:"retryDelay":\s*"|try again in )(\d+(?:\.\d+)?) ?(ms|s)')
# An error within a stream has a name, and no status.
_STATUSES = {
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}
_REQUESTS_FAULT = re.compile(r"invalid_|_policy|_mismatch|image")


class Advice(NamedTuple):
    """The fixes that errors name."""

    server: str
    url_setting: str
    absent: str
    key: str
    request: str
    too_long: str
    busy: str = "Check the server, then try again."
    cut: str = "Check its log, then try again."
    slow: str = "On a CPU, its first prompt can take a few minutes."


def own_server_advice(names: SettingNames) -> Advice:
    return Advice(
        server="model server",
        url_setting=names.url,
        absent=f"Start it, or correct {names.url}.",
        key=f"Set {names.key} to a key that it accepts.",
        request=f"Check {names.url} and {names.model}.",
        too_long=f"raise the server's context, or set {names.context} to its size",
    )


OWN_SERVER = own_server_advice(SettingNames())


class Rejected(ModelError):
    """The server found fault with the request. `fault` is for mending it, and may hold the key."""

    def __init__(self, message: str, fault: str) -> None:
        super().__init__(message)
        self.fault = fault


def failure(said: str, status: int, content: bytes, headers: Mapping[str, str], advice: Advice) -> ModelError:
    body = content[:8000].decode(errors="replace")
    if 300 <= status < 400:
        return ModelError(f"{said} troth follows no redirect. Set {advice.url_setting} to the final address.")
    if status == 402 or _SPENT.search(body):
        return Outage(f"{said} The account's credit or quota is used up. Add to it, or use another model.")
    if status in (400, 403) and _FLAGGED.search(body):
        return ModelError(f"{said} Reword the request, or start a new session.")
    if status in (401, 403) or _WRONG_KEY.search(body):
        return ModelError(f"{said} {advice.key}")
    if status == 413 or (status != 429 and _TOO_LONG.search(body)):
        return ContextTooLong(
            f"The conversation is too long for the model's context. {said} Start a new session, "
            f"{advice.too_long} so that results are cut to fit."
        )
    if status in (408, 409, 429) or status >= 500:
        if headers.get("x-should-retry") == "false":
            return Outage(f"{said} {advice.busy}")
        return TransientModelError(f"{said} {advice.busy}", _wait(headers, body))
    return Rejected(f"{said} {advice.request}", body)


def error_within(found: dict[str, Any]) -> tuple[int, bytes] | None:
    """An error in a successful response or in one of its events, as a status and a body of its own."""
    error = _error_in(found)
    return (_status_of(error), json.dumps({"error": error}).encode()) if error else None


def _status_of(error: object) -> int:
    names = [error.get("code"), error.get("type")] if isinstance(error, dict) else []
    for name in names:
        if isinstance(name, int) and 400 <= name < 600:
            return name
        if status := _STATUSES.get(str(name)):
            return status
    return 400 if _REQUESTS_FAULT.search(str(names)) else 500


def summary_of(content: bytes) -> str:
    if content.lstrip().startswith(b"<"):
        return "an HTML page, not JSON"
    unlisted = content.strip().removeprefix(b"[").removesuffix(b"]")  # Gemini's come in a list
    found = reply_object(unlisted) or {}
    error = _error_in(found) or found
    detail = (error.get("message") or error.get("detail")) if isinstance(error, dict) else error
    if isinstance(error, dict) and isinstance(more := error.get("metadata"), dict) and more.get("raw"):
        detail = f"{detail}: {more['raw']}"  # what OpenRouter was told in turn
    return str(detail or content[:2000].decode(errors="replace") or "an empty body")


def _error_in(found: dict[str, Any]) -> Any:
    if found.get("type") == "response.failed" and isinstance(response := found.get("response"), dict):
        return response.get("error") or "the response failed"
    return found.get("error") or (found if found.get("type") == "error" else None)


def _wait(headers: Mapping[str, str], body: str) -> float | None:
    """In seconds."""
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after", "")))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    hint = _WAIT.search(body)
    return float(hint[1]) / (1000 if hint[2] == "ms" else 1) if hint else None
