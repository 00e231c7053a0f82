"""Every snippet of the README and docs/ is run, or is listed here with the reason why it cannot be."""

import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import contextmanager, nullcontext
from pathlib import Path

import click
import pytest
from logins import browser  # noqa: F401 (a fixture)
from manual import PAGES, ROOT, blocks, commands, inline, parse, tokens, troth_calls
from manual_scenes import SCENES, Obliging, with_service_manager, write
from manual_shell import Shell

from troth.base.settings import load_settings, mcp_servers
from troth.models.providers.table import PROVIDERS

# By the start of a line or of a block. A troth command in one must still parse.
NOT_RUN = {
    r"python3 start\.py ": "installs from the internet; .ci/run runs it",
    r"(\S+/)?python3? benchmarks/|schemathesis ": "takes minutes, a real model or outside data",
    r"(python -m )?pip install |pipx |uv ": "installs from the internet",
    r"llama-server |optimum-cli |export TROTH_VISION_MODEL_URL": "needs a downloaded model",
    r"claude |codex ": "another maker's program",
    r"hermes ": "needs Hermes; test_hermes.py runs it where there is one",
    r"docker compose |POSTGRES_PASSWORD=|TROTH_MODEL=MODEL |\S+host\.docker": "needs a container engine",
    r'"permissions": |import .* "@tauri-apps': "needs a Tauri app",
}
SAMPLES = ("", "text")  # output, which is not for running
# These pages share one `troth serve`, which saves starting one for each.
SERVED = [
    page
    for page in PAGES
    if re.search(r"(?m)^troth serve\b|:8765|curl |tracker\.example", "".join(b.text for b in blocks(page)))
]


def is_run(text):
    return not any(re.match(start, text) for start in NOT_RUN)


def runnable(page):
    found = [block for block in blocks(page) if block.language not in SAMPLES]
    return [b for b in found if any(map(is_run, b.lines if b.language == "sh" else [b.text]))]


@pytest.fixture
def model(use_model):
    return use_model(Obliging())


@pytest.fixture
def shell(tmp_path, serve, model, site, monkeypatch):
    (notes := Path.home() / "notes").mkdir()
    monkeypatch.chdir(notes)
    monkeypatch.setenv("TROTH_TASK_NOTIFICATIONS", "false")
    for name in ("HF_ENDPOINT", "TROTH_RELEASES_URL", *(each.url_variable for each in PROVIDERS.values())):
        monkeypatch.setenv(name, site.url)
    shell = serve(Shell(tmp_path / "bin", serve))
    with_service_manager(shell, monkeypatch)
    shell.swaps["http://127.0.0.1:8765"] = lambda: shell.server.url
    shell.typed["models login"] = "a-key-that-the-user-typed"
    shell.stand_in("curl", f'exec "{shutil.which("curl")}" --silent --show-error --fail-with-body "$@"')
    return shell


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "pages",
    [SERVED, *([page] for page in PAGES if page not in SERVED and runnable(page))],
    ids=lambda pages: "served" if pages is SERVED else Path(pages[0]).stem,
)
def test_the_snippets_run(pages, shell, request):
    lines = [line for page in pages for block in runnable(page) for line in block.lines]
    for program in ("curl", "node", "openssl"):
        if any(re.search(rf"\b{program} ", line) for line in lines) and not shutil.which(program):
            pytest.skip(f"needs {program}")
    for page in pages:
        with scene_of(page, request):
            for block in runnable(page):
                RUNNERS[block.language](block, shell)
        shell.values.clear()
        load_settings().config_file.unlink(missing_ok=True)


def scene_of(page, request):
    if not (scene := SCENES.get(page)):
        return nullcontext()
    return contextmanager(scene)(*map(request.getfixturevalue, inspect.signature(scene).parameters))


def run_sh(block, shell):
    shell.run(filter(is_run, block.lines))


def run_python(block, shell):
    exec(
        shell.localised(block.text),
        {name: value() for name, value in shell.values.items() if name in block.text},
    )


def load_toml(block, shell):
    file, defaults = load_settings().config_file, load_settings()
    before = file.read_text() if file.exists() else ""
    write(file, block.text)
    settings = load_settings()
    for name, value in tomllib.loads(block.text).items():
        if name == "mcp":
            assert mcp_servers(settings).keys() == value.keys()
        else:
            assert getattr(settings, name) != getattr(defaults, name)
    write(file, before)


def add_specialist(block, shell):
    write(load_settings().home / "specialists/checker.md", block.text)
    assert "checker" in shell.troth("blueprint", "specialists")


def use_json(block, shell):
    first = json.loads(block.lines[0])
    if "skills" in first:
        write("index/index.json", shell.localised(block.text))
        assert [skill["name"] for skill in shell.json("skill", "install", "index", "--all")] == ["pdf"]
    elif "mcpServers" in first:
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "a", "version": "1"},
        }
        request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
        with talking_to(*first["mcpServers"]["troth"]["args"]) as ask:
            assert next(ask(request))["result"]["serverInfo"]["name"] == "troth"
    else:
        follow_sidecar(*map(json.loads, block.lines))


def follow_sidecar(request, event, response):
    with talking_to("sidecar") as ask:
        next(ask({"kind": "request", "id": "r1", "type": "start_session", "payload": {"sessionId": "s1"}}))
        answers = ask(request)
        real = [next(answers), next(answer for answer in answers if answer["kind"] == "response")]
    for shown, got in zip((event, response), real, strict=True):
        assert (shown.keys(), shown.get("type")) == (got.keys(), got.get("type"))
        assert shown["payload"].keys() <= got["payload"].keys()


@contextmanager
def talking_to(*arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "troth", *arguments], text=True, **pipes) as process:

        def ask(message):
            print(json.dumps(message), file=process.stdin, flush=True)
            return map(json.loads, process.stdout)

        yield ask
        process.kill()


RUNNERS = {
    "sh": run_sh,
    "python": run_python,
    "toml": load_toml,
    "markdown": add_specialist,
    "json": use_json,
}


def test_what_is_not_run_still_fits_the_code():
    shown = [block for page in PAGES for block in blocks(page) if block.language not in SAMPLES]
    lines = [line for block in shown if block.language == "sh" for line in block.lines if not is_run(line)]
    for line in lines:
        for arguments in troth_calls(line):
            parse(arguments)
        if script := re.search(r"python3? (\S+\.py)([^#]*)", line):
            source = (ROOT / script[1]).read_text("utf-8")
            assert all(flag in source for flag in re.findall(r" (--[\w-]+)", script[2])), line
            assert all((ROOT / path).exists() for path in re.findall(r"tests/\S+", line)), line
    for start in NOT_RUN:
        assert any(re.match(start, text) for text in [*lines, *(block.text for block in shown)]), start


def test_no_command_hides_in_a_sample():
    samples = [block.text for page in PAGES for block in blocks(page) if block.language in SAMPLES]
    assert samples and not [text for text in samples if re.search(r"(?m)^(\$ )?troth ", text)]


def test_commands_in_prose_and_in_messages_exist():
    spans = {(page, span.content) for page in PAGES for span in inline(page, "code_inline")}
    for file in (ROOT / "src/troth").rglob("*.py"):
        spans |= {(file.name, span) for span in re.findall(r"`(troth [^`\n]+)`", file.read_text("utf-8"))}
    known, wrong = dict(commands()), []
    for place, span in spans:
        if not (found := re.match(r"(?:.*\| )?troth((?: [a-z][a-z-]*(?= |$))*)( .*|$)", span)):
            continue
        path = ()
        for word in found[1].split():
            path += (word,) * isinstance(known.get(path), click.Group)
        options = known[path].get_params(click.Context(known[path])) if path in known else ()
        flags = {"--help", *(flag for option in options for flag in option.opts + option.secondary_opts)}
        if path not in known or set(re.findall(r"[ \[](--[a-z-]+)", found[2].partition(" -- ")[0])) - flags:
            wrong.append((place, span))
    assert len(spans) > 100 and not wrong


def anchors(page):
    found = tokens(page)
    headings = (found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_the_readme_leads_to_every_page():
    broken, reached = [], set()
    for page in [*PAGES, "CONTRIBUTING.md"]:
        links = [link.attrs["href"] for link in inline(page, "link_open")]
        for link in links + [image.attrs["src"] for image in inline(page, "image")]:
            if "://" in link:
                continue
            path, _, anchor = link.partition("#")
            target = os.path.normpath(Path(page).parent / path) if path else page
            reached |= {target} if page == "README.md" else set()
            if not (ROOT / target).exists() or (anchor and anchor not in anchors(target)):
                broken.append((page, link))
    assert (broken, set(PAGES) - reached) == ([], {"README.md"})
