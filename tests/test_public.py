"""docs/public.md, and the pages that it leads to, list exactly what the code offers."""

import inspect
import json
import pkgutil
import re
import zipfile
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner
from manual import PAGES, ROOT, commands, inline, section

import troth
import troth.plugins
from troth.base.events import Event
from troth.base.settings import DERIVED, Settings
from troth.frontends.cli.main import troth as command
from troth.frontends.http import routes
from troth.tools.registry import Registry

PUBLIC = "docs/public.md"


def names(text):
    return re.findall(r"`([^`]+)`", text)


def rows(page, heading):
    """Of the section's tables: the other cells, by the first."""
    lines = (
        line.strip("|").split("|") for line in section(page, heading).splitlines() if line.startswith("| ")
    )
    return {first.strip(): " ".join(others) for first, *others in lines}


def listed(page, heading):
    return {
        name: set(names(others)) for first, others in rows(page, heading).items() for name in names(first)
    }


def test_the_python_names():
    shown = listed(PUBLIC, "Python")
    assert shown["troth"] == {*troth.__all__, "__version__"}
    assert shown["troth.plugins"] == set(troth.plugins.__all__)
    with troth.Memory() as memory:
        for made in (memory, troth.Agent()):
            assert shown[type(made).__name__] == {name for name in dir(made) if not name.startswith("_")}


@pytest.mark.parametrize(
    ("name", "page"), [("Agent", "docs/reference.md"), ("Memory", "docs/memory-library.md")]
)
def test_the_signatures(name, page):
    shown = {span.content for span in inline(page, "code_inline")}
    for member, function in inspect.getmembers(getattr(troth, name), inspect.isfunction):
        if member == "__init__" or not member.startswith("_"):
            _, *parameters = inspect.signature(function).parameters.values()
            bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
            assert f"{member.replace('__init__', name)}{bare}".replace("'", '"') in shown


def test_the_entry_point_groups():
    source = "".join(file.read_text("utf-8") for file in (ROOT / "src/troth").rglob("*.py"))
    groups = re.search(r"entry point groups are (.*)", section(PUBLIC, "Python"))[1]
    assert set(names(groups)) == set(re.findall(r'load_plugins\("(.+?)"', source))


def test_the_commands():
    shown = listed(PUBLIC, "Commands")
    del shown["troth"]
    paths = {(first, *rest) for first, others in shown.items() for rest in [(), *zip(others)]}
    assert paths == {path for path, _ in commands() if path}


def test_the_routes():
    shown = {start + name for start, others in listed(PUBLIC, "Routes").items() for name in others}
    modules = (
        import_module(f"{routes.__name__}.{found.name}") for found in pkgutil.iter_modules(routes.__path__)
    )
    served = [route.path for module in modules if hasattr(module, "router") for route in module.router.routes]
    assert shown - {"/mcp", "/ob1", "/openapi.json"} == {
        re.sub(r"(/api/\w+|/v1/models).*", r"\1", path) for path in served
    }


def test_the_events_and_their_fields():
    shown = listed("docs/reference.md", "Events")
    everywhere = {"session", "sequence", "trace"}  # the text above the table has these
    private = {"model_call": {"messages", "prompt_digest"}}
    kinds = {kind.__struct_config__.tag: set(kind.__struct_fields__) for kind in Event.__subclasses__()}
    assert shown.keys() == kinds.keys()
    for kind, fields in kinds.items():
        assert fields - everywhere - shown[kind] == private.get(kind, set()), kind


def test_the_settings():
    fields = set(Settings.__struct_fields__) - set(DERIVED)
    assert fields <= set(names(section("docs/reference.md", "Settings")))
    assert listed("docs/reference.md", "Settings").keys() - fields == {"[mcp.NAME]"}


def test_the_tools_and_their_arguments():
    shown = {span.content for page in PAGES for span in inline(page, "code_inline")}
    registry = Registry()
    assert {spec.signature for spec in (*registry.callable, *registry.declared)} - shown == set()
    assert {toolset.name for toolset in registry.toolsets} <= listed("docs/reference.md", "Tools").keys()


def test_the_versions_of_what_is_stored(memory, sql):
    memory.remember("Ana lives in Lyon.")
    backup = Path(CliRunner().invoke(command, ["backup"], catch_exceptions=False).stdout.strip())
    with zipfile.ZipFile(backup) as archive:
        manifest = json.loads(archive.read("troth-backup.json"))
    exported = json.loads("".join(memory.export()).splitlines()[0])
    _, *shown = (others.split()[0] for others in rows(PUBLIC, "Stored formats").values())
    store = sql("SELECT max(version) FROM troth_migrations")[0][0]
    assert list(map(int, shown)) == [store, manifest["format"], exported["troth"]]
