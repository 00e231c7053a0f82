"""The official SDK's client, on each of troth's transports."""

import os
import sys
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


def over_stdio(*arguments, **options):
    command = ["-m", "troth", "mcp", *arguments]
    return Client(
        StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ)), **options
    )


@asynccontextmanager
async def over_http(url, key, **options):
    headers = {"Authorization": f"Bearer {key}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, verify=False) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


def said(result):
    assert not result.is_error, result.content
    return result.content[0].text


def refused(result):
    assert result.is_error, result.content
    return result.content[0].text
