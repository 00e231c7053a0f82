"""No change breaks a program that was written against a release, and what is added keeps the conventions."""

import json
import os
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import surface
from canvas_fixtures import canvases as canvases
from canvas_fixtures import open_canvases as open_canvases
from faults import run
from releases import RELEASED, RELEASES, unpack_state
from tiers import save

from troth import Memory
from troth.base.times import is_time

pytestmark = pytest.mark.sqlite_only

PROMISED = RELEASED / "surface.txt"


@pytest.fixture
def described(canvases):
    return canvases.http.get("/openapi.json").json()


def test_all_that_was_promised_is_offered(open_canvases):
    unpack_state(RELEASES[-1])
    http = open_canvases().http
    Path("a.jsonl").write_text('{"text": "Honey keeps."}')
    save(mcp={"clock": {"command": "clock"}})  # listed, and never started
    with Memory() as memory:
        offered = {
            *(*surface.of_python(), *surface.of_results(memory), *surface.of_events()),
            *(*surface.of_settings(), *surface.of_commands(), *surface.of_printed_json()),
            *(*surface.of_routes(http.get("/openapi.json").json()), *surface.of_tools()),
            *surface.of_metrics(http.get("/metrics").text),
        }
    assert sorted(surface.read_facts(PROMISED) - offered) == [], "A program may rely on these."
    if os.environ.get("PROMISE"):
        surface.write_facts(PROMISED, offered)
    assert sorted(offered - surface.read_facts(PROMISED)) == [], "To keep these for good, run with PROMISE=1."


def test_every_time_that_a_route_gives_is_rfc_3339(described):
    times = [
        (name, field, "date-time" in str(schema))
        for name, shape in described["components"]["schemas"].items()
        for field, schema in shape["properties"].items()
        if is_time(field) or field in ("until", "next_times")
    ]
    assert [each[:2] for each in times if not each[2]] == [("NewTask", "at")]  # "tomorrow 9am"


def test_every_list_of_the_api_is_a_page(described):
    shapes, pages = described["components"]["schemas"], 0
    for path, methods in described["paths"].items():
        for method, route in methods.items() if path.startswith("/api/") else ():
            answer = next(iter(route["responses"].values())).get("content", {}).get("application/json", {})
            assert answer.get("schema", {}).get("type") != "array", path
            fields = shapes.get(answer.get("schema", {}).get("$ref", "").rpartition("/")[2], {})
            if "items" in fields.get("properties", ()):
                pages += 1
                assert "next" in fields["required"], path
                assert method != "get" or {"cursor", "limit"} <= {
                    each["name"] for each in route["parameters"]
                }
    assert pages > 20


def test_a_generated_client_gets_plain_names(described):
    ids = [route["operationId"] for methods in described["paths"].values() for route in methods.values()]
    assert len(ids) == len(set(ids))
    assert [name for name in described["components"]["schemas"] if "__" in name] == []


def test_every_time_that_a_command_prints_is_rfc_3339():
    """What the released answers hold is compared with today's in test_old_stores.py."""
    unpack_state(RELEASES[-1])
    times = []

    def note_times(record):
        times.extend(value for name, value in record.items() if is_time(name) and value is not None)

    for words in ("trust log", "task run plants", "keys create bot", "memory why", "trace show"):
        json.loads(run(*words.split(), "--json").stdout, object_hook=note_times)
    assert {datetime.fromisoformat(each).utcoffset() for each in times} == {timedelta(0)}
