import gzip

import pytest
from loopback import Response
from scripted import call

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
