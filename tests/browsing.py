"""A scripted model at a real browser, and the sites that it visits.

Starting a browser takes longer than most checks, so they share one session. Each has origins of its own.
"""

import os
import re
import secrets
import shutil
from urllib.parse import parse_qsl

import pytest
from loopback import Response
from scripted import OpenAIServer, call

from troth import Agent

_ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
_NAMES = ("google-chrome", "chromium", "chromium-browser", _ON_MACOS)
PROGRAM = next(filter(None, map(shutil.which, _NAMES)), None)


def html(body, title="Test", **headers):
    page = f"<!doctype html><meta charset=utf-8><link rel=icon href=data:,><title>{title}</title>{body}"
    return Response(page, headers={"Content-Type": "text/html"} | headers)


def moved(to, status=302, **headers):
    return Response("", status, {"Location": to} | headers)


def posted(server):
    posts = (request for request in server.received if request.method == "POST")
    return [dict(parse_qsl(request.body.decode())) or request.body.decode() for request in posts]


def reference(text, words):
    """Of the first control that has these words."""
    return re.search(rf"\[(e\d+) [^\[\]]*{re.escape(words)}", text)[1]


class Surfer:
    """Each method is a turn with one call. It gives the call's result, or the request for approval."""

    def __init__(self, model, **options):
        self.model, self.agent = model, Agent(model_url=model.url, **{"level": "supervised"} | options)

    def do(self, tool, prompt="Go on.", **arguments):
        self.model.will(call(f"browser_{tool}", **arguments), "Done.")
        return self._outcome(self.agent.stream(prompt))

    def open(self, url, prompt=None):
        return self.do("open", prompt or f"Open {url}", url=url)

    def click(self, target):
        return self.do("click", target=target)

    def type(self, target, text, **more):
        return self.do("type", target=target, text=text, **more)

    def answer(self, question, answer="once"):
        assert question.type == "approval_requested", question.text
        return self._outcome(self.agent.answer(question.id, answer))

    def _outcome(self, events):
        self.events = list(events)
        return [each for each in self.events if each.type in ("tool_call_result", "approval_requested")][-1]


class PublicSite:
    """A name on the open web, served by a loopback server that stands in as the user's proxy."""

    def __init__(self, proxy):
        self._proxy, self.host = proxy, f"{secrets.token_hex(4)}.example"
        self.url = f"http://{self.host}"

    def __setitem__(self, path, response):
        self._proxy.routes[self.url + path] = response

    @property
    def received(self):
        return [each for each in self._proxy.received if each.headers["Host"].startswith(self.host)]

    @property
    def paths(self):
        return [each.path.removeprefix(self.url) for each in self.received]


@pytest.fixture(scope="session")
def chromium():
    if not PROGRAM:
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)("no Chrome or Chromium on PATH")
    return PROGRAM


_shared = []


@pytest.fixture
def surfer(chromium, tmp_path_factory, monkeypatch, store_kind, request):
    """One for each test process. A session fixture would be made anew for each file that imports it."""
    if not _shared:
        monkeypatch.setenv("TROTH_HOME", state := str(tmp_path_factory.mktemp("state")))
        monkeypatch.setenv("TROTH_CONTEXT", "1000000")
        monkeypatch.setenv("TROTH_REFLECTION", "false")
        monkeypatch.delenv("TROTH_MODEL")
        if store_kind == "postgres":  # the test's own database ends with the test
            monkeypatch.setenv("TROTH_DATABASE_URL", request.getfixturevalue("postgres").new_database())
        folder = tmp_path_factory.mktemp("work")
        _shared.append(Surfer(OpenAIServer(), cwd=folder))
        _shared[0].folder, _shared[0].state = folder, state
        _shared[0].database_url = os.environ.get("TROTH_DATABASE_URL")
    if store_kind == "postgres":
        monkeypatch.setenv("TROTH_DATABASE_URL", _shared[0].database_url)
    return _shared[0]


@pytest.fixture
def public(site, monkeypatch):
    monkeypatch.setenv("http_proxy", site.url)
    monkeypatch.setenv("https_proxy", site.url)
    return lambda: PublicSite(site)


@pytest.fixture
def web(public):
    return public()


@pytest.fixture
def visit(surfer, web):
    """Opens a page with this body, at an origin that the user names."""

    def open(body):
        web["/"] = html(body)
        return surfer.open(f"{web.url}/")

    return open
