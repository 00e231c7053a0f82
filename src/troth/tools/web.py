"""Fetching a web page, with every address and redirect checked."""

import asyncio
import socket
import zlib
from urllib.parse import urljoin

import httpx2

from troth.base import limits
from troth.base.errors import ToolError
from troth.base.network import describe_network_error
from troth.base.threads import in_background
from troth.base.version import VERSION
from troth.models.chat import ToolCall
from troth.tools.pages import page_text
from troth.tools.tool import Context, Output, tool
from troth.trust.destinations import Origin, is_private_address, origin_of, proxy_for, urls_in
from troth.trust.effects import Effects, Risk
from troth.trust.provenance import Source

_REDIRECTS = 5
_HEADERS = {"User-Agent": f"troth/{VERSION}", "Accept-Encoding": "gzip"}


def _fetches(context: Context, url: str) -> Effects:
    origin_of(context.masker.restore(url))
    return Effects(url=url)


@tool(_fetches)
async def fetch_url(context: Context, url: str) -> Output:
    """Read a web page as text."""
    gate, asked = context.gate, origin_of(url)
    # A server can echo what the model wrote, as a link or a redirect, which would pass for the page's own.
    is_composed = (
        url not in gate.named.urls and not gate.provenance.has_link(url) and url.rstrip("/") != str(asked)
    )
    # One on this machine may serve what the model wrote to a file.
    may_echo = (is_composed or asked.is_loopback) and gate.provenance.has_private
    may_echo |= is_composed and gate.provenance.is_tainted
    try:
        async with asyncio.timeout(limits.FETCH_SECONDS):
            output = await _follow(context, url, may_echo)
    except TimeoutError as error:
        raise ToolError(f"{url} did not answer within {limits.FETCH_SECONDS} seconds.") from error
    except (httpx2.HTTPError, httpx2.InvalidURL, zlib.error, OSError, ValueError) as error:
        raise ToolError(f"Cannot fetch {url}: {describe_network_error(error)}") from error
    links = () if may_echo or output.failed else tuple(urls_in(output.text))
    output.source = output.source or Source(url, is_outside=True, is_private=asked.is_private, links=links)
    return output


async def _follow(context: Context, url: str, may_echo: bool) -> Output:
    gate, first = context.gate, url
    for _ in range(_REDIRECTS + 1):
        origin = origin_of(url)
        proxy = proxy_for(origin)
        addresses = [origin.host] if proxy else await _addresses(origin)
        if (
            not proxy
            and any(map(is_private_address, addresses))
            and not gate.vouches_for(origin, context.opens)
        ):
            what = f"reach {origin}, which leads to a private address that you did not name"
            risk = Risk("private", what, 3, "ask", origin.grant, grantable=True, opens=origin.grant)
            return Output(
                f"{origin} leads to a private address.",
                failed=True,
                obstacles=[risk],
                source=Source(is_private=False),
            )
        response, body = await _get(url, origin, addresses, proxy)
        if not response.has_redirect_location:
            return await in_background(lambda: page_text(url, response, body))  # noqa: B023
        url = urljoin(url, response.headers["location"])
        is_cleared = context.workshop.settings.receipts != "enforce"  # there, each address needs its receipt
        if origin_of(url) != origin or not is_cleared:
            gate.provenance.take(
                Source(first, is_outside=True, is_private=False, links=() if may_echo else (url,))
            )
            if (
                not is_cleared
                or gate.decide(ToolCall("", "fetch_url", {}), Effects(url=url)).verdict != "allow"
            ):
                return Output(f"The page has moved to {url} - call fetch_url with that address.")
            gate.note_cleared(Effects(url=url), context.opens)
    raise ToolError(f"{first} redirects more than {_REDIRECTS} times.")


async def _addresses(origin: Origin) -> list[str]:
    found = await in_background(lambda: socket.getaddrinfo(origin.host, origin.port, type=socket.SOCK_STREAM))
    return list(dict.fromkeys(str(each[4][0]) for each in found))


async def _get(
    url: str, origin: Origin, addresses: list[str], proxy: str | None
) -> tuple[httpx2.Response, bytes]:
    """From an address that was checked: a second look-up could give another."""
    headers = _HEADERS | {"Host": str(origin).partition("://")[2]}
    needs_roots = origin.scheme == "https" or str(proxy).startswith("https")  # loading them takes time
    transport = httpx2.AsyncHTTPTransport(proxy=proxy, verify=needs_roots)
    async with httpx2.AsyncClient(transport=transport, headers=headers) as client:
        for address in addresses:
            is_last = address == addresses[-1]
            try:
                async with client.stream(
                    "GET",
                    httpx2.URL(url).copy_with(host=address, port=origin.port),
                    timeout=httpx2.Timeout(None, connect=None if is_last else 4),
                    extensions={} if proxy else {"sni_hostname": origin.host},
                ) as response:
                    return response, b"" if response.has_redirect_location else await _capped_body(response)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                if is_last:
                    raise
    raise ToolError(f"{origin.host} has no address.")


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
