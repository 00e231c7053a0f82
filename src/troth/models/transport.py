"""HTTP to a model server: retries, streams, and failures put into words."""

import asyncio
import json
import random
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx2

from troth.base import limits
from troth.base.errors import ContextTooLong, ModelError, NoModelServer, TransientModelError
from troth.base.events import Emit, Event, Notice, TextDelta
from troth.base.network import client_options, describe_network_error
from troth.base.text import one_line

T = TypeVar("T")

_TRIES = 4
_LONGEST_WAIT = 60
_PATIENCE = 30
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|context (is )?too long|maximum context|prompt is too long"
    r"|too many tokens",
    re.IGNORECASE,
)


class Server:
    def __init__(self, url: str, api_key: str | None, timeout: float) -> None:
        self.url = url.rstrip("/")
        self.root = self.url.removesuffix("/v1")
        self._api_key = api_key
        self.timeout = timeout
        self._client = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=httpx2.Timeout(timeout, connect=min(timeout, 10)),
            **client_options(url),
        )

    async def probe(self, url: str, seconds: float = 5) -> tuple[int, dict[str, Any]]:
        """The status and the JSON object of a GET that may well not be served. Status 0: no reply."""
        try:
            response = await self._client.get(url, timeout=min(seconds, self.timeout))
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise NoModelServer(self._cannot_connect(error)) from error
        except httpx2.HTTPError:
            return 0, {}
        return response.status_code, _json_object(response.content) or {}

    async def get(self, url: str) -> Any:
        """The JSON at a route that may be switched off, or None."""
        with self._explained():
            response = await self._client.get(url)
        try:
            return response.json() if response.is_success else None
        except ValueError:
            return None

    async def post(self, url: str, body: dict[str, Any]) -> dict[str, Any]:
        with self._explained():
            response = await self._client.post(url, json=body)
        if not response.is_success:
            raise self._refusal(response)
        return self._checked(response.content)

    @asynccontextmanager
    async def stream(
        self, url: str, body: dict[str, Any], emit: Emit
    ) -> AsyncIterator[AsyncIterator[dict[str, Any]]]:
        """The objects in a reply, be it server-sent events, JSON lines or one JSON document.

        Leaving the block closes the connection, which is what stops the model.
        """
        slow = Notice("Still waiting for the model. On a CPU, its first prompt can take a few minutes.")
        reminder = asyncio.get_running_loop().call_later(_PATIENCE, emit, slow)
        try:
            with self._explained():
                async with self._client.stream("POST", url, json=body) as response:
                    if not response.is_success:
                        await response.aread()
                        raise self._refusal(response)
                    yield self._objects(response, reminder)
        finally:
            reminder.cancel()

    def cut_stream(self) -> TransientModelError:
        return TransientModelError(
            f"The model server at {self.url} cut its reply short. Check its log, then try again."
        )

    def unexpected(self, detail: object) -> ModelError:
        return ModelError(
            f"The server at {self.url} sent a reply that troth cannot read ({self._quote(str(detail))}). "
            "Check that TROTH_MODEL_URL points at a chat model's API."
        )

    def wait_longer(self, factor: float) -> None:
        self.timeout *= factor
        self._client.timeout = httpx2.Timeout(self.timeout, connect=self._client.timeout.connect)

    async def close(self) -> None:
        await self._client.aclose()

    async def _objects(
        self, response: httpx2.Response, reminder: asyncio.TimerHandle
    ) -> AsyncIterator[dict[str, Any]]:
        document: list[bytes] = []
        async for line in self._lines(response):
            if document:
                document.append(line)
            elif line.startswith(b"data:"):
                reminder.cancel()
                data = line[5:].strip()
                if data == b"[DONE]":
                    yield {"done": True}
                elif data.startswith(b"{") and not data.endswith(b"}"):
                    raise self.cut_stream()
                elif data:
                    yield self._checked(data)
            elif line.startswith(b"{") and _json_object(line):
                reminder.cancel()
                yield self._checked(line)
            elif line and not line.startswith((b":", b"event:", b"id:", b"retry:")):
                document.append(line)
        if document:
            yield self._checked(b"\n".join(document))

    async def _lines(self, response: httpx2.Response) -> AsyncIterator[bytes]:
        # Split as bytes: a text splitter would also break at U+2028 inside a JSON string.
        pending, size = b"", 0
        async for chunk in response.aiter_bytes():
            size += len(chunk)
            if size > limits.MODEL_REPLY_BYTES:
                raise self.unexpected(f"over {limits.MODEL_REPLY_BYTES // limits.MIB} MiB")
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                yield line.strip()
        yield pending.strip()

    def _checked(self, content: bytes) -> dict[str, Any]:
        found = _json_object(content)
        if found is None:
            raise self.unexpected(_summary(content))
        if error := found.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            raise self._failure(code if isinstance(code, int) else 500, content, None)
        return found

    def _refusal(self, response: httpx2.Response) -> ModelError:
        return self._failure(response.status_code, response.content, response.headers.get("retry-after"))

    def _failure(self, status: int, content: bytes, retry_after: str | None) -> ModelError:
        said = f"The model server at {self.url} answered {status} ({self._quote(_summary(content))})."
        if status in (401, 403):
            return ModelError(f"{said} Set TROTH_API_KEY to a key that it accepts.")
        if status == 413 or (status != 429 and _TOO_LONG.search(content[:4000].decode(errors="replace"))):
            return ContextTooLong(
                f"The conversation is too long for the model's context. {said} Start a new session, "
                "raise the server's context, or set TROTH_CONTEXT to its size so that results are cut to fit."
            )
        if status in (408, 429) or status >= 500:
            return TransientModelError(f"{said} Check the server, then try again.", _seconds(retry_after))
        return ModelError(f"{said} Check TROTH_MODEL_URL and TROTH_MODEL.")

    def _quote(self, text: str) -> str:
        return one_line(text.replace(self._api_key, "[key]") if self._api_key else text, 300)

    def _cannot_connect(self, error: Exception) -> str:
        return (
            f"Cannot connect to the model server at {self.url} ({describe_network_error(error)}). "
            "Start it, or correct TROTH_MODEL_URL."
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise TransientModelError(self._cannot_connect(error)) from error
        except httpx2.TimeoutException as error:
            raise ModelError(
                f"The model server at {self.url} sent nothing for {self.timeout:g} seconds. "
                "Check it, or raise TROTH_MODEL_TIMEOUT."
            ) from error
        except httpx2.HTTPError as error:
            raise self.cut_stream() from error


async def with_retries(attempt: Callable[[Emit], Awaitable[T]], emit: Emit) -> T:
    """Back off and try again, unless the user has already seen part of the answer."""
    text_was_shown = False

    def watch(event: Event) -> None:
        nonlocal text_was_shown
        text_was_shown |= isinstance(event, TextDelta)
        emit(event)

    for failures in range(_TRIES - 1):
        try:
            return await attempt(watch)
        except TransientModelError as error:
            wait = error.retry_after or 0.5 * 2**failures * random.uniform(1, 1.25)
            if text_was_shown:
                raise
            if wait > _LONGEST_WAIT:
                raise ModelError(f"{error} It asks for a wait of {wait:.0f} seconds.") from error
            emit(Notice(f"The model server is not ready; trying again in {wait:.1f} s."))
            await asyncio.sleep(wait)
    return await attempt(watch)


def _json_object(content: bytes) -> dict[str, Any] | None:
    try:
        found = json.loads(content.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _summary(content: bytes) -> str:
    if content.lstrip().startswith(b"<"):
        return "an HTML page, not JSON"
    found = _json_object(content) or {}
    error = found.get("error") or found
    detail = (error.get("message") or error.get("detail")) if isinstance(error, dict) else error
    return str(detail or content[:2000].decode(errors="replace") or "an empty body")


def _seconds(retry_after: str | None) -> float | None:
    if not retry_after:
        return None
    try:
        return max(0.0, float(retry_after))
    except ValueError:
        pass
    try:
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except ValueError:
        return None
