"""The real Hermes, from its own command line, against a scripted model."""

import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

from hermes_home import HermesHome
from mcp_clients import over_stdio, said
from scripted import call

import troth as package
from troth import Agent


def newest_words(request):
    return [message for message in request["messages"] if message["role"] == "user"][-1]["content"]


def test_a_fact_told_to_hermes_reaches_every_agent_and_a_denied_command_does_not_run(
    hermes, model, memory, troth, work
):
    model.will(
        call("memory", action="add", target="memory", content="The staging host is atlas-7."), "Noted."
    )
    assert "Noted." in hermes.run("-z", "I keep my bees in the orchard at Velm.")
    assert not list((hermes.path / "troth/outbox").iterdir())
    fact = next(item for item in memory.memories() if "Velm" in item.text)
    assert (fact.origin, fact.use) == ("user", "evidence")
    assert {"runtime:hermes", "model:scripted", "provider:custom"} < set(fact.tags)
    assert any(tag.startswith("task:") for tag in fact.tags)
    assert memory.recall("staging host")[0].text == "The staging host is atlas-7."

    memory.remember("Never run touch.", confirmed=True, deny="shell:touch")
    memory.remember("Ask before making folders.", confirmed=True, ask="shell:mkdir")
    memory.remember("Leave the lock alone.", confirmed=True, deny="write:sub/*.lock")
    (work / "sub").mkdir()
    model.will(
        call("terminal", command="touch denied.txt"),
        call("terminal", command="mkdir asked"),
        call("terminal", command=f"{sys.executable} -m troth memory confirm {fact.id}"),
        call("terminal", command="echo ran > ran.txt && cd sub"),
        call("write_file", path="a.lock", content="x"),
        call("troth_recall", query="staging host"),
        call("execute_code", code="from hermes_tools import terminal\nprint(terminal('tou' + 'ch nested'))"),
        "In the orchard.",
    )
    first = len(model.requests)
    hermes.run("-z", "Where do I keep my bees?")
    assert "orchard at Velm. (evidence, the user said" in newest_words(model.requests[first])
    assert "Never run touch. (instruction)" in model.requests[first]["messages"][0]["content"]
    told = model.told()
    assert "Never run touch." in told[0]
    assert "the user's own approval" in told[1]  # though `hermes -z` approves all that it is asked
    assert "for a person" in told[2]
    assert "Leave the lock alone." in told[4]
    assert "atlas-7" in told[5]
    assert "Never run touch." in told[6]
    assert sorted(path.name for path in work.rglob("*")) == ["ran.txt", "sub"]
    assert memory.get(fact.id).use == "evidence"

    model.will("There.")
    Agent().run("Where do I keep my bees?")
    assert "orchard at Velm" in json.dumps(model.requests[-1])

    async def recall():
        async with over_stdio() as client:
            return said(await client.call_tool("recall", {"query": "Where are the bees kept?"}))

    assert "orchard at Velm" in asyncio.run(recall())
    again = troth("memory", "import", hermes.path, "--json")
    assert json.loads(again.stdout)["added"] == 0


def test_hermes_installs_the_folder_itself_and_sets_it_up(hermes_programs, tmp_path, memory):
    repository, hermes = tmp_path / "repository", HermesHome(tmp_path / "hermes", hermes_programs)
    plugin = Path(package.__file__).parent / "frontends/hermes/plugin"
    shutil.copytree(plugin, repository / "src/plugin", ignore=shutil.ignore_patterns("__pycache__"))
    for step in ("init -q", "add .", "-c user.name=t -c user.email=t@example.org commit -qm plugin"):
        subprocess.run(["git", *step.split()], cwd=repository, check=True)
    hermes.run("plugins", "install", f"file://{repository}#src/plugin", "--no-enable")
    memory.remember("I keep bees.")

    hermes.answer(
        ["memory", "setup"],
        ("Memory provider setup", "troth"),
        ("Where does troth run?", "beside Hermes"),
        ("The Python", sys.executable),
        ("bank", ""),
        ("Recall for each message?", "on"),
        ("Keep each turn?", "off"),
        ("receipts", "shadow"),
    )

    status = hermes.run("memory", "status")
    for line in ("bank default: 0 turns, 1 remembered", "auto_capture: off", "rules: on", "receipts: shadow"):
        assert line in status
