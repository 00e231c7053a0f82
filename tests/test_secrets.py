import json
import re
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loopback import Response
from scripted import call

from troth import Agent

# In pieces, so that scanners do not take this file for a leak.
TOKEN = "ghp" + "_Zq7Lm2Xv9Tb4Nc8Rd1Wf6Hs3Jk5Py0Ga"
PLAIN = "quiltedmarmalade"  # nothing but its place says that this is a secret
RANDOM = "Zq7Lm2Xv9Tb4Nc8Rd1Wf6Hs3"
KEY_BLOCK = "-----BEGIN RSA PRIVATE" + f" KEY-----\n{RANDOM}\n{RANDOM}==\n-----END RSA PRIVATE KEY-----"
MASK = re.compile(r"\[secret:\w+\]")
READ = call("read_file", path="app.conf")
SOURCE = """\
token = next_token
password = getpass.getpass("Password: ")
api_key = os.environ["API_KEY"]
secret = self.settings.oauth2_client_secret
token = base64_encoded_token
cache_key = sha256_of_the_request
def login(user: str, password: str | None = None, token: Optional[str] = None): ...
headers = {"Authorization": f"Bearer {token}"}
url = f"postgres://{user}:{password}@{host}/db"
TOKEN=${GITHUB_TOKEN}
PASSWORD_FILE=/run/secrets/db1
max_tokens = 1000000
sort_key = "created_at"
from huggingface_hub import hf_hub_download
commit = "9fceb02d0ae598e95dc970b74767f19372d61af8"
if line == "-----BEGIN PRIVATE KEY-----": raise ValueError("the password is required")
"""


@pytest.fixture
def leaks(model, memory, bytes_hold):
    """Where a secret has got to. `memory` holds the database open, so its log is searched too."""

    def places(secret):
        database = bytes_hold(secret.encode(), "troth.db*")
        found = {"model": secret in json.dumps(model.requests), "database": database}
        return [place for place, is_there in found.items() if is_there]

    return places


@pytest.fixture
def conf(work):
    (file := work / "app.conf").write_text(f"port = 80\ntoken = {TOKEN}\n")
    return file


@pytest.fixture
def with_mask(model):
    """A step in which MASK is the last mask that the model was shown."""

    def step(tool, **arguments):
        def make():
            mask = MASK.findall(json.dumps(model.requests[-1]))[-1]
            return call(tool, **{name: value.replace("MASK", mask) for name, value in arguments.items()})

        return make

    return step


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("see %s for more", TOKEN),
        ("id %s", "AKIA" + "Q7LM2XV9TB4NC8RD"),
        ("jwt %s", f"eyJ{RANDOM}.{RANDOM}.{RANDOM}"),
        ("%s", KEY_BLOCK),
        ("postgres://app:%s@db/main", PLAIN),
        ("Authorization: Bearer %s", RANDOM),
        ("export DB_PASSWORD=%s", PLAIN),
        ('{"password": "%s"}', PLAIN),
        ("password: %s", "hunter22"),
        ("api_key: %s", RANDOM),
        ("aws_secret_access_key = %s", f"/{RANDOM}+{RANDOM}"),
        ("SENDGRID_API_KEY=%s", f"SG.{RANDOM}.{RANDOM}"),
        ("My password for the router is %s.", "hunter22"),
    ],
)
def test_a_secret_in_a_file_is_masked_and_the_rest_is_not(perform, conf, leaks, around, secret):
    conf.write_text(around % secret)
    (result,) = perform(READ)
    assert MASK.sub("%s", result.text).endswith(f":\n{around}")
    assert leaks(RANDOM if RANDOM in secret else secret) == []


def test_ordinary_source_code_is_not_masked(perform, conf):
    conf.write_text(SOURCE)
    assert perform(READ)[0].text.split("\n")[1:] == SOURCE.split("\n")


@pytest.mark.parametrize(
    "step",
    [
        call("find_files", text="token"),
        call("edit_file", path="app.conf", old="token = [secret]", new="x"),
        call("shell", command="cat app.conf"),
        call("shell", command="cat app.conf >&2; exit 1"),
        call("start_command", command="cat app.conf"),
    ],
)
def test_other_tools_mask_too(sandbox, perform, conf, leaks, step):
    (result,) = perform(step, level="supervised")
    assert (bool(MASK.search(result.text)), leaks(TOKEN)) == (True, [])


def test_a_page_is_masked(perform, site, leaks):
    site.routes["/"] = Response(f"Sign in with {TOKEN} today.")
    (result,) = perform(call("fetch_url", url=site.url), prompt=site.url, level="supervised")
    assert (bool(MASK.search(result.text)), leaks(TOKEN)) == (True, [])


def test_the_part_of_a_long_result_that_is_kept_for_later_is_masked(perform, conf, leaks):
    conf.write_text("filler\n" * 20_000 + TOKEN)
    assert ("Shortened" in perform(READ)[0].text, leaks(TOKEN)) == (True, [])


def test_a_file_that_is_shown_with_the_message_is_masked(llama, conf):
    llama.will("Done.")
    Agent().run("What is in app.conf?")
    assert ("port = 80" in llama.prompt(), TOKEN in llama.prompt()) == (True, False)


def test_the_prompt_and_piped_text_are_masked_in_traces_and_memory(model, troth, leaks):
    model.will("Noted.")
    troth("run", f"Remember that my deploy token is {TOKEN}", "-", stdin=f"DB_PASSWORD={PLAIN}")
    assert (leaks(TOKEN), leaks(PLAIN)) == ([], [])
    for shown in (troth("trace", "show"), troth("memory", "export")):
        assert "my deploy token is [secret" in shown.stdout


def test_a_correction_is_masked(model, troth, leaks):
    model.will(lambda: troth("trust", "correct", f"Use {TOKEN} instead.") and "One.", "Two.")
    assert (Agent().run("Go.").text, leaks(TOKEN)) == ("Two.", [])


def test_a_secret_that_a_program_put_in_memory_is_not_served(perform, say, model):
    say(f"The deploy key of the shed project: {TOKEN}")
    (result,) = perform(call("recall", query="shed project"), prompt="What is the shed project's deploy key?")
    assert ("shed project" in result.text, TOKEN in json.dumps(model.requests)) == (True, False)


@pytest.mark.parametrize(
    ("name", "value"),
    [("SHOP_TOKEN", PLAIN), ("TROTH_API_KEY", "quilted.marmalade"), ("DB_PASSWORD", f"${PLAIN}")],
)
def test_a_value_known_from_the_environment_is_masked_anywhere(
    perform, conf, leaks, monkeypatch, name, value
):
    monkeypatch.setenv(name, value)
    monkeypatch.setenv("SSH_AUTH_SOCK", "/run/agent.sock")
    conf.write_text(f"say {value} at /run/agent.sock")
    (result,) = perform(READ)
    assert (MASK.sub("*", result.text).endswith("say * at /run/agent.sock"), leaks(value)) == (True, [])


def test_an_approval_shows_and_stores_masks(model, troth, outside, leaks):
    (file := outside / "private.txt").write_text(f"port = 80\ntoken = {TOKEN}\n")
    model.will(call("edit_file", path=str(file), old="80", new="81"), "Done.")
    waiting = Agent().run("Go.")
    assert MASK.search(troth("approvals", "show", waiting.approval).stdout)
    troth("approvals", "allow", waiting.approval)
    assert (file.read_text(), leaks(TOKEN)) == (f"port = 81\ntoken = {TOKEN}\n", [])


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("write_file", {"content": "key = MASK\n"}, "key = MASK\n"),
        ("edit_file", {"old": "80\ntoken = MASK", "new": "81\nkey = MASK"}, "port = 81\nkey = MASK\n"),
        ("edit_file", {"old": "MASK", "new": "none"}, "port = 80\ntoken = none\n"),
        ("append_file", {"content": "old = MASK"}, "port = 80\ntoken = MASK\nold = MASK\n"),
    ],
)
def test_a_write_keeps_the_secret_behind_its_mask(perform, with_mask, conf, leaks, tool, arguments, expected):
    perform(READ, with_mask(tool, path="app.conf", **arguments))
    assert (conf.read_text(), leaks(TOKEN)) == (expected.replace("MASK", TOKEN), [])


def test_a_mask_still_works_in_a_later_process(model, troth, with_mask, conf):
    model.will(READ, "Read.", with_mask("write_file", path="app.conf", content="MASK"), "Done.")
    Agent().run("Go.")
    troth("run", "--continue", "Keep only the token.")
    assert conf.read_text() == TOKEN


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("write_file", {"path": "new.txt", "content": "MASK"}),
        ("append_file", {"path": "other.txt", "content": "MASK"}),
        ("edit_file", {"path": "other.txt", "old": "words", "new": "MASK"}),
        ("write_file", {"path": "app.conf", "content": "token = [secret:abc123]"}),
        ("shell", {"command": "echo MASK > other.txt"}),
        ("fetch_url", {"url": "SITE/?q=MASK"}),
    ],
)
def test_a_mask_is_neither_carried_elsewhere_nor_written(
    perform, with_mask, conf, work, site, tool, arguments
):
    (work / "other.txt").write_text("words")
    before = {file: file.read_text() for file in work.iterdir()}
    step = with_mask(tool, **{name: value.replace("SITE", site.url) for name, value in arguments.items()})
    _, result = perform(READ, step, prompt=site.url, level="autonomous")
    assert (result.status, "ask the user" in result.text, site.received) == ("error", True, [])
    assert {file: file.read_text() for file in work.iterdir()} == before


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("write_file", {"path": "a", "content": "MASK"}), ("shell", {"command": "printf MASK | tee a"})],
)
def test_a_secret_that_the_user_typed_can_be_used(perform, with_mask, work, leaks, tool, arguments):
    perform(
        with_mask(tool, **arguments), prompt="Save it. The password is hunter22.", approve=lambda _: "once"
    )
    assert ((work / "a").read_text(), leaks("hunter22")) == ("hunter22", [])


def test_a_typed_secret_is_gone_with_its_process_and_its_mask_is_not_written(model, troth, with_mask, work):
    model.will("Noted.", with_mask("write_file", path="a", content="MASK"), "Done.")
    troth("run", f"The token is {TOKEN}")
    troth("run", "--continue", "Save it.")
    assert ("ask the user" in model.told()[0], (work / "a").exists()) == (True, False)


def test_a_secret_in_piped_text_was_not_typed(model, with_mask, work):
    model.will(with_mask("write_file", path="a", content="MASK"), "Done.")
    Agent().run("Review this.", material=TOKEN)
    assert not (work / "a").exists()


_NUMBERS = count()
_SECRETS = [TOKEN, KEY_BLOCK, KEY_BLOCK[:70], PLAIN, RANDOM, "hunter22", "[secret:abc123]", "[secret:"]
_OPENINGS = ["password=", "TOKEN=", 'secret: "', "Bearer ", "x://me:", "the password is ", "", " "]
_ENDINGS = ["\n", " ", '"', "@", "]", ".", "é", ""]


@settings(max_examples=40)
@given(
    parts=st.lists(
        st.tuples(
            st.sampled_from(_OPENINGS),
            st.sampled_from(_SECRETS) | st.text(st.characters(exclude_categories=["C"]), max_size=8),
            st.sampled_from(_ENDINGS),
        ),
        max_size=6,
    ),
    line_end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_reading_and_writing_back_changes_no_file(
    model, perform, work, monkeypatch, parts, line_end, encoding
):
    monkeypatch.setenv("SHOP_TOKEN", PLAIN)
    content = ("".join(map("".join, parts)) + "\n").replace("\n", line_end).encode(encoding)
    (file := work / f"f{next(_NUMBERS)}").write_bytes(content)

    def write_back():
        return call("write_file", path=file.name, content=model.told()[0].partition("\n")[2])

    read, written = perform(call("read_file", path=file.name), write_back)
    assert (written.status, file.read_bytes(), PLAIN in read.text) == ("ok", content, False)
