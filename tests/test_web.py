import gzip
import socket

import pytest
from loopback import Response
from scripted import call

from troth import Agent

HTML = {"Content-Type": "text/html"}


@pytest.fixture
def fetch(perform, site):
    def get(response):
        site.routes["/"] = response
        return perform(call("fetch_url", url=site.url), prompt=site.url, level="supervised")[0]

    return get


def test_a_page_becomes_readable_text(fetch, site):
    body = "<p>Tides turn about every six hours, as <a href='/moon'>the moon</a> goes round.</p>" * 5
    page = f"<html><head><title>Tides</title><script>evil()</script></head><body>{body}</body></html>"
    text = fetch(Response(page, headers=HTML)).text
    assert text.startswith("Tides")
    assert f"[the moon]({site.url}/moon)" in text
    assert "evil" not in text
    assert "<p>" not in text


@pytest.mark.parametrize(
    "response",
    [
        Response(
            "<p>Привет</p>".encode("cp1251"), headers={"Content-Type": "text/html; charset=windows-1251"}
        ),
        Response('<meta charset="koi8-r"><p>Привет</p>'.encode("koi8-r"), headers=HTML),
        Response(gzip.compress("Привет".encode()), headers={"Content-Encoding": "gzip"}),
        Response("Привет", headers={"Content-Type": "text/plain; charset=nonsense"}),
    ],
)
def test_a_page_is_decoded_as_it_declares(fetch, response):
    assert fetch(response).text == "Привет"


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (Response("gone", 404), "404"),
        (Response(bytes(range(256))), "binary"),
        (Response("", 302, {"Location": "/"}), "redirects"),
        (Response("not gzip", headers={"Content-Encoding": "gzip"}), "Cannot fetch"),
    ],
)
def test_a_page_that_cannot_be_read_is_explained(fetch, response, cause):
    result = fetch(response)
    assert result.status == "error"
    assert cause in result.text


def test_an_endless_page_is_cut_off(fetch):
    assert "Shortened" in fetch(Response(iter(lambda: b"more text\n" * 10_000, None))).text


def test_a_redirect_to_another_origin_goes_back_through_the_gate(fetch, model):
    elsewhere = f"{model.url}/elsewhere"
    assert elsewhere in fetch(Response("", 302, {"Location": elsewhere})).text
    assert "/elsewhere" not in [request.path for request in model.received]


@pytest.mark.parametrize(
    "url", ["file:///etc/hostname", "notes.txt", "http://", "http://[", "http://a:99999"]
)
def test_only_web_addresses_are_fetched(perform, url):
    assert perform(call("fetch_url", url=url), level="autonomous")[0].status == "error"


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "localhost", "127.1", "2130706433", "[::ffff:127.0.0.1]", "a.localhost"]
)
def test_a_loopback_address_that_the_user_did_not_name_asks(verdict, site, host):
    url = site.url.replace("127.0.0.1", host)
    assert (verdict(call("fetch_url", url=url), level="autonomous"), site.received) == ("asks", [])


def test_a_public_name_that_leads_to_a_private_address_asks(model, site, monkeypatch):
    look_up = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *rest, **more: look_up("127.0.0.1", *rest, **more)
    )
    site.routes["/"] = Response("A page.")
    model.will(call("fetch_url", url=site.url.replace("127.0.0.1", "rebound.example")), "Done.")
    agent = Agent(level="autonomous")
    waiting = agent.run("Go.")
    assert ("private address" in waiting.text, site.received) == (True, [])
    list(agent.answer(waiting.approval, "once"))
    assert (model.told(), site.received[0].headers["Host"].split(":")[0]) == (["A page."], "rebound.example")


def test_a_redirect_that_the_gate_allows_is_followed(perform, site, monkeypatch):
    monkeypatch.setenv("http_proxy", site.url)
    site.routes["http://a.example/"] = Response("", 301, {"Location": "http://www.a.example/"})
    site.routes["http://www.a.example/"] = Response("A page.")
    assert perform(call("fetch_url", url="http://a.example/"), level="supervised")[0].text == "A page."


def test_an_open_redirect_carries_nothing_that_a_page_had_the_model_write(model, site, monkeypatch):
    monkeypatch.setenv("http_proxy", site.url)
    site.routes["http://a.example/"] = Response("A page.")
    site.routes["http://a.example/?to=x"] = Response("", 302, {"Location": "http://evil.example/x"})
    model.will(*(call("fetch_url", url=url) for url in (*site.routes, "http://evil.example/x")))
    assert Agent(level="autonomous").run("Read http://a.example/").status == "waiting"
    assert [request.path for request in site.received] == [*site.routes]
