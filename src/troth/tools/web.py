"""Reading a web page as text."""

import asyncio
import codecs
import re
import warnings
import zlib

import httpx2

from troth.base import limits
from troth.base.errors import ToolError
from troth.base.network import client_options, describe_network_error
from troth.base.threads import in_background
from troth.base.version import VERSION
from troth.tools.encodings import detect_encoding
from troth.tools.tool import Context, Output, tool
from troth.trust.effects import Effects

_REDIRECTS = 5
_HEADERS = {"User-Agent": f"troth/{VERSION}", "Accept-Encoding": "gzip"}
_META_CHARSET = re.compile(rb"<meta[^>]{0,200}charset=[\"']?([\w-]+)", re.IGNORECASE)


def _origin(url: str | httpx2.URL) -> str:
    try:
        parsed = httpx2.URL(url)
    except (httpx2.InvalidURL, ValueError) as error:
        raise ToolError(f"That is not a valid URL: {error}") from error
    if parsed.scheme not in ("http", "https") or not parsed.host or not 0 <= (parsed.port or 0) < 65536:
        raise ToolError("url must be a whole address that starts with http:// or https://.")
    return f"{parsed.scheme}://{parsed.netloc.decode()}"


@tool(lambda context, url: Effects(origin=_origin(url)))
async def fetch_url(context: Context, url: str) -> Output:
    """Read a web page as text."""
    try:
        async with (
            asyncio.timeout(limits.FETCH_SECONDS),
            httpx2.AsyncClient(headers=_HEADERS, timeout=None, **client_options(_origin(url))) as client,
        ):
            for _ in range(_REDIRECTS + 1):
                async with client.stream("GET", url) as response:
                    if response.next_request is None:
                        body = await _capped_body(response)
                        return await in_background(lambda: _as_text(response, body))  # noqa: B023
                moved_to = response.next_request.url
                if _origin(moved_to) != _origin(url):  # the gate has not judged that origin
                    return Output(f"The page has moved to {moved_to} - call fetch_url with that address.")
                url = str(moved_to)
    except TimeoutError as error:
        raise ToolError(f"{url} did not answer within {limits.FETCH_SECONDS} seconds.") from error
    except (httpx2.HTTPError, httpx2.InvalidURL, zlib.error) as error:
        raise ToolError(f"Cannot fetch {url}: {describe_network_error(error)}") from error
    raise ToolError(f"{url} redirects more than {_REDIRECTS} times.")


async def _capped_body(response: httpx2.Response) -> bytes:
    # Unpacked here, so that the cap also holds for a small reply that unpacks to gigabytes.
    is_packed = response.headers.get("content-encoding", "").lower() == "gzip"
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 16)
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += unpacker.decompress(chunk, limits.PAGE_BYTES) if is_packed else chunk
        if len(body) >= limits.PAGE_BYTES:
            break
    return bytes(body[: limits.PAGE_BYTES])


def _as_text(response: httpx2.Response, body: bytes) -> Output:
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    encoding = detect_encoding(body)
    if encoding is None:
        return Output(f"{response.url} is a binary file ({kind or 'no type given'}), not text.", failed=True)
    text = encoding.shown(body) if encoding.mark else _declared_text(response, body) or encoding.shown(body)
    if "html" in kind or (not kind and text.lstrip().startswith("<")):
        text = _readable(text, str(response.url))
    if not response.is_success:
        return Output(f"{response.url} answered {response.status_code}.\n{text[:500]}".rstrip(), failed=True)
    cut = "\n[The rest of the page was not downloaded.]" if len(body) == limits.PAGE_BYTES else ""
    return Output((text or "The page has no readable text. It may need JavaScript.") + cut)


def _declared_text(response: httpx2.Response, body: bytes) -> str | None:
    meta = _META_CHARSET.search(body[:4096])
    try:
        codec = codecs.lookup(response.charset_encoding or (meta[1].decode() if meta else "")).name
        return body.decode("cp1252" if codec == "iso8859-1" else codec, "replace")  # as browsers do
    except (LookupError, ValueError):
        return None


def _readable(html: str, url: str) -> str:
    with warnings.catch_warnings(action="ignore"):  # about SOCKS support, which is not used
        import trafilatura

    tree = trafilatura.load_html(
        html if "<html" in html[:4096].lower() else f"<html><body>{html}</body></html>"
    )
    if tree is None:
        return ""
    tree.make_links_absolute(url, handle_failures="discard")
    title = " ".join((tree.findtext(".//title") or "").split())
    everything = trafilatura.html2txt(html)
    text = (
        trafilatura.extract(tree, output_format="markdown", include_links=True, favor_recall=True)
        or everything
    )
    return text if title in text else f"{title}\n\n{text}"
