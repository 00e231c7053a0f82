import itertools
import json
import time
from datetime import datetime

import pytest
from click.testing import CliRunner
from workers import Worker, moment

from troth.frontends.cli.main import troth as command


class Tasks:
    """`troth task`, in the test's own process, which saves starting one for each look."""

    def __call__(self, *arguments):
        return CliRunner().invoke(command, ["task", *map(str, arguments)], catch_exceptions=False)

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def add(self, *arguments):
        return self.json("add", *arguments)["id"]

    def runs(self, id):
        """Oldest first."""
        return self.json("show", id)["runs"][::-1]

    def statuses(self, id):
        return [run["status"] for run in self.runs(id)]

    def told(self):
        return [(message["kind"], message["text"]) for message in self.json("inbox", "--all")]

    def until(self, id, *statuses):
        deadline = time.monotonic() + 60
        while self.statuses(id) != list(statuses):
            assert time.monotonic() < deadline, self.runs(id)
            time.sleep(0.1)
        return self.runs(id)


@pytest.fixture
def tasks(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("TROTH_TASK_NOTIFICATIONS", "false")
    return Tasks()


@pytest.fixture
def start_worker(tasks, model, serve, tmp_path):
    numbers = itertools.count()
    return lambda when=None: serve(Worker(tmp_path / f"worker{next(numbers)}.log", when))


@pytest.fixture
def at_time(monkeypatch):
    """Stops this process's clock at a time."""
    return lambda text: monkeypatch.setattr(time, "time", lambda: moment(text))


def in_utc(times):
    return [f"{datetime.fromisoformat(each):%Y-%m-%d %H:%M}" for each in times]
