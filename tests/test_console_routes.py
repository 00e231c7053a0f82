"""What the web console asks of the server, without a browser."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import call
from serving import OWNER, Server
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from troth.frontends import web
from troth.frontends.web.markdown import tree_of

TAGS = set("a blockquote br code em hr li ol p pre s strong table tbody td th thead tr ul".split())  # noqa: SIM905


def sign_in(server, link):
    return server.client(link.strip().partition("#sign-in=")[2]).post("/console/sign-in")


def test_a_link_works_once_on_any_server_of_the_store_and_sign_ins_end(
    server, serve, troth, sql, tmp_path, bytes_hold
):
    other = serve(Server(tmp_path / "other.log", "--no-first-key"))
    link = re.search(r"http\S+#sign-in=\w+", server.log)[0]
    assert ("sign-in=" in other.log, "troth keys link" in other.log) == (False, True)
    assert server.client(link.partition("=")[2]).get("/api/trust").status_code == 401
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda each: sign_in(each, link), [server, other] * 2))
    assert sorted(each.status_code for each in answers) == [200, 401, 401, 401]
    token = next(each.json()["token"] for each in answers if each.is_success)
    assert other.client(token).get("/api/config").status_code == 200
    assert {server.client(each).post("/console/sign-in").status_code for each in (token, OWNER)} == {401}
    assert not any(bytes_hold(each.encode(), "*.db*") for each in (token, link.partition("=")[2]))
    assert (server.log.count(link.partition("=")[2]), token in server.log + other.log) == (1, False)

    address = f"{server.url.replace('http', 'ws')}/api/events/ws"
    with pytest.raises(InvalidStatus, match="403"):
        connect(address, subprotocols=["troth", f"key.{token}"], origin="http://127.0.0.1:1")
    with connect(address, subprotocols=["troth", f"key.{token}"]) as socket:
        assert socket.subprotocol == "troth"
        troth("keys", "revoke", troth.json("keys", "list")[0]["id"])
        assert list(socket) == []
    assert server.client(token).get("/api/trust").status_code == 401

    token = sign_in(server, troth("keys", "link", "--url", server.url).stdout).json()["token"]
    late = troth("keys", "link").stdout
    sql("UPDATE sign_ins SET expires_at = expires_at - 601")
    assert (sign_in(server, late).status_code, server.client(token).get("/api/trust").status_code) == (
        401,
        200,
    )
    sql("UPDATE sign_ins SET expires_at = expires_at - 7 * 86400")
    assert server.client(token).get("/api/trust").status_code == 401

    stranger = server.client("wrong")
    page = stranger.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    policy = page.headers["content-security-policy"]
    assert (page.status_code, "frame-ancestors 'none'" in policy, "unsafe" in policy) == (200, True, False)
    assert stranger.get("/", headers={"If-None-Match": page.headers["etag"]}).status_code == 304
    assert stranger.get("/", headers={"Host": "evil.example"}).status_code == 403
    paths = ("/static/%2e%2e/files.py", "/static/%2e%2e/static/main.js", "/static/none.js", "/static/")
    assert {stranger.get(path).status_code for path in paths} == {401}
    assert stranger.post("/console/markdown", json={"texts": []}).status_code == 401


@pytest.mark.both_stores
def test_chats_are_searched_and_an_undo_takes_back_only_the_turn_that_was_named(server, model, work):
    api = server.client(sign_in(server, re.search(r"#sign-in=\w+", server.log)[0]).json()["token"])
    model.will(call("write_file", path="a", content="1"), "It is 100% Ready.")
    first = server.say("one", "Write a. I keep bees.")["trace"]
    model.will(call("write_file", path="b", content="2"), "Ready too.")
    server.say("two", "Write b. Who keeps bees?")
    api.post("/api/sessions", json={"name": "unused"})

    def found(search):
        return [chat["name"] for chat in api.get("/api/chats", params={"search": search}).json()["items"]]

    searches = ("ready", "WRITE 100%", "%", "_", "two", "'")
    assert list(map(found, searches)) == [["two", "one"], ["one"], ["one"], [], ["two"], []]
    assert api.get("/api/sessions/one/undo").json()["paths"] == ["b"]
    assert api.post("/api/sessions/one/undo", json={"trace": first}).status_code == 409
    assert api.post("/api/sessions/one/undo", json={}).json()["done"] == ["Removed b"]
    assert [file.name for file in work.iterdir()] == ["a"]
    days = api.get("/api/trust/days?days=3").json()["items"]
    assert (len(days), *(sum(day[name] for day in days) for name in ("verified", "interventions"))) == (
        3,
        2,
        1,
    )
    recall = api.get("/api/recalls").json()["items"][0]
    assert (recall["query"], "bees" in recall["ranks"][0]["item"]["text"]) == (
        "Write b. Who keeps bees?",
        True,
    )
    assert api.get("/api/recalls/none").status_code == 404

    def look():
        plans = [each for each in api.get("/api/events?session=three").json()["items"] if "steps" in each]
        specialist = plans[-1]["steps"][0]["session"]
        seen.append(api.get(f"/console/sessions/{specialist}").json())
        return "Found."

    seen, step = [], {"id": 1, "specialist": "researcher", "task": "Find it.", "after": []}
    model.will(call("delegate", goal="Find.", steps=[step]), look, call("shell", command="true"), "Ok.")
    address = f"/api/approvals/{server.say('three', 'Find it.')['approval']}"
    assert seen == [{"root": "three", "state": "running"}]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: api.post(address, json={"answer": "no", "wait": False}), range(4)))
    assert sorted(each.status_code for each in answers) == [202, 409, 409, 409]
    assert (api.get(address).json()["status"], api.get("/api/approvals").json()["items"]) == ("denied", [])


def elements(nodes):
    for node in nodes:
        if not isinstance(node, str):
            yield node
            yield from elements(node[2:])


PIECES = [
    "[a](",
    "![a](",
    ")",
    "<",
    ">",
    "javascript:",
    "HTTP://x",
    "data:",
    "mailto:a",
    "//x",
    "&#106;",
    "\t",
]


@given(st.lists(st.sampled_from([*PIECES, "<b>", "\n", "`", "*", "- ", "|a|\n|-|\n", " "]), max_size=12))
def test_markdown_has_only_harmless_elements_and_links(pieces):
    for tag, attributes, *_ in elements(tree_of("".join(pieces))):
        assert (tag in TAGS or re.fullmatch("h[1-6]", tag)) and set(attributes) <= {
            "href",
            "class",
            "language",
        }
        assert re.match("https?://|mailto:", attributes.get("href", "mailto:"), re.IGNORECASE)


@pytest.mark.parametrize(
    "text", ["> " * 100 + "deep", "|a" * 300 + "\n" + "|-" * 300 + "\n" + "x\n" * 200, "a" * 100_001], ids=len
)
def test_markdown_past_the_limits_is_shown_whole_as_plain_text(text):
    assert tree_of(text) == [["pre", {"class": "plain"}, text]]


def test_no_script_parses_html_or_names_another_host():
    files = [file for file in Path(web.__file__).with_name("static").rglob("*") if file.is_file()]
    forbidden = r"innerHTML|outerHTML|insertAdjacentHTML|DOMParser|eval\(|https?://(?!www.w3.org|127.0.0.1)\w"
    assert (len(files) > 30, [file.name for file in files if re.search(forbidden, file.read_text())]) == (
        True,
        [],
    )
