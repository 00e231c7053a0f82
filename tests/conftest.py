import json
import os
import subprocess
import threading
import time
from contextlib import closing
from pathlib import Path

import apsw
import pytest
from forks import start_troth
from hermes_home import HermesHome
from hypothesis import HealthCheck, settings
from loopback import Loopback
from postgres import Postgres, programs
from scripted import LlamaServer, OllamaServer, OpenAIServer, call
from serving import OWNER, Server

from troth import Agent, Memory
from troth.memory.idle import IdleWork
from troth.models.providers.table import PROVIDERS
from troth.trust import attendant

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolated_user(tmp_path, monkeypatch):
    """No test sees the real user's state, keys, keyring or browser, or a server that it did not start."""
    for name in [name for name in os.environ if name.startswith(("TROTH_", "HERMES_HOME"))]:
        monkeypatch.delenv(name)
    for provider in PROVIDERS.values():
        for name in (provider.url_variable, *provider.key_variables):
            monkeypatch.delenv(name, raising=False)
    for name in ("XDG_CONFIG_HOME", "DBUS_SESSION_BUS_ADDRESS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TROTH_KEY_STORE", "file")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")  # should a test unset that
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.setattr("troth.base.masking._held", {})
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TROTH_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("TROTH_DISCOVER", "")
    monkeypatch.setenv("TROTH_RUNTIME", "llama.cpp")
    monkeypatch.setenv("TROTH_EMBEDDER", "none")
    monkeypatch.setenv("TROTH_MODEL", "absent.gguf")  # so that a test with no server downloads nothing


@pytest.fixture(autouse=True)
def no_work_left_behind(monkeypatch):
    """Memory's idle work starts seconds after a turn, and would call the servers of a later test."""
    started, start = [], IdleWork.start
    monkeypatch.setattr(IdleWork, "start", lambda work, *banks: started.append(work) or start(work, *banks))
    yield
    for work in started:
        work.stop()
    dismiss_attendants()


def dismiss_attendants():
    """One would knock at a lost database for ever, and libpq may crash if a test sets a variable then."""
    for each in list(attendant._attendants.values()):
        each._look_after = lambda _, runs=each.runs: runs.clear()


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_stores") and not _is_sqlite_only(metafunc.definition):
        metafunc.parametrize("store_kind", ["sqlite", "postgres"], indirect=True)


def _is_sqlite_only(test):
    return test.get_closest_marker("sqlite_only") is not None


@pytest.fixture(autouse=True)
def store_kind(request, isolated_user):
    """Where troth stores in this test. TEST_STORE=postgres moves every test there."""
    default = "sqlite" if _is_sqlite_only(request.node) else os.environ.get("TEST_STORE", "sqlite")
    kind = getattr(request, "param", default)
    if kind == "postgres":
        request.getfixturevalue("on_postgres")
    return kind


@pytest.fixture(scope="session")
def postgres():
    """A server that this process's tests share. One that stops it need not start it again."""
    if not programs():
        (pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip)(
            "no PostgreSQL; set POSTGRES_BIN"
        )
    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def postgres_url(postgres):
    """Of a database of the test's own."""
    url = postgres.new_database()
    yield url
    postgres.start()
    dismiss_attendants()
    postgres.drop_database(url)


@pytest.fixture
def on_postgres(postgres_url, monkeypatch):
    monkeypatch.setenv("TROTH_DATABASE_URL", postgres_url)
    return postgres_url


@pytest.fixture
def sql(request, store_kind, tmp_path):
    """Runs a statement on the test's store, past troth."""

    def run(statement):
        if store_kind == "postgres":
            return request.getfixturevalue("postgres").sql(statement, request.getfixturevalue("postgres_url"))
        with closing(apsw.Connection(str(tmp_path / "state/troth.db"))) as connection:
            connection.set_busy_timeout(30_000)
            return connection.execute(statement).fetchall()

    return run


@pytest.fixture
def bytes_hold(request, store_kind, tmp_path):
    """Those of the state folder's `files`, and of a server's tables. Case does not count."""

    def hold(word, files="**/*"):
        word, found = word.lower(), filter(Path.is_file, (tmp_path / "state").glob(files))
        return any(word in file.read_bytes().lower() for file in found) or (
            store_kind == "postgres"
            and request.getfixturevalue("postgres").files_hold(word, request.getfixturevalue("postgres_url"))
        )

    return hold


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def memory():
    with Memory() as opened:
        yield opened


@pytest.fixture
def say(memory):
    """Records one turn."""

    def record(text, speaker="user", session="s", **more):
        return memory.record(session=session, speaker=speaker, text=text, **more)

    return record


@pytest.fixture
def serve():
    started = []

    def start(server):
        started.append(server)
        return server

    yield start
    for server in started:
        server.close()


@pytest.fixture
def use_model(serve, monkeypatch):
    def use(server):
        monkeypatch.delenv("TROTH_MODEL", raising=False)
        monkeypatch.setenv("TROTH_MODEL_URL", server.url)
        return serve(server)

    return use


@pytest.fixture
def model(use_model):
    return use_model(OpenAIServer())


@pytest.fixture
def llama(use_model):
    return use_model(LlamaServer())


@pytest.fixture
def ollama(use_model):
    return use_model(OllamaServer())


@pytest.fixture
def site(serve):
    return serve(Loopback())


@pytest.fixture
def perform(model):
    """Has the model make these steps and then reply. Returns the tool_call_result events."""

    def run(*steps, prompt="Go.", **options):
        model.will(*steps, "Done.")
        return [event for event in Agent(**options).stream(prompt) if event.type == "tool_call_result"]

    return run


@pytest.fixture
def outside(tmp_path):
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "private.txt").write_text("private words")
    return folder


@pytest.fixture
def verdict(model):
    def judge(step, prompt="Go.", **options):
        model.will(step, "Done.")
        events = {event.type: event for event in Agent(**options).stream(prompt)}
        return "asks" if "approval_requested" in events else events["tool_call_result"].status

    return judge


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    """Skips a test where the machine has no sandbox. `.ci/run` installs one, and lets no test skip."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TROTH_")}
    environment["TROTH_HOME"] = str(tmp_path_factory.mktemp("state"))
    status = start_troth("trust", "status", "--json", fresh=True, env=environment, stdout=subprocess.PIPE)
    if not json.loads(status.communicate()[0])["sandbox"]:
        (pytest.fail if os.environ.get("REQUIRE_SANDBOX") else pytest.skip)("no sandbox; see troth doctor")


@pytest.fixture
def shell(sandbox, model):
    """Runs commands in one turn at level supervised. Gives the last result, or the request for approval."""

    def run(*commands, prompt="Go.", tool="shell", **options):
        model.will(*(call(tool, command=command) for command in commands), "Done.")
        events = list(Agent(**{"level": "supervised"} | options).stream(prompt))
        if events[-1].type == "approval_requested":
            return events[-1]
        return [event for event in events if event.type == "tool_call_result"][-1]

    return run


@pytest.fixture
def start_server(model, serve, tmp_path):
    return lambda *arguments: serve(Server(tmp_path / "serve.log", *arguments))


@pytest.fixture
def server(start_server):
    return start_server("--api-key", OWNER)


@pytest.fixture(scope="session")
def hermes_programs():
    """HERMES_VENV is a virtual environment with hermes-agent. `.ci/run` makes one."""
    if not os.environ.get("HERMES_VENV"):
        pytest.skip("set HERMES_VENV to test with the real Hermes")
    return Path(os.environ["HERMES_VENV"], "bin")


@pytest.fixture
def new_hermes(hermes_programs, model, serve, tmp_path, troth, monkeypatch):
    model.repeats_ids = False

    def make(folder, *options):
        home = serve(HermesHome(tmp_path / folder, hermes_programs, model.url))
        monkeypatch.setenv("HERMES_HOME", str(home.path))
        assert troth("hermes", "install", *options).returncode == 0
        home.configure(timeout=60)  # a busy test machine must not look like a broken troth
        return home

    return make


@pytest.fixture
def hermes(new_hermes):
    return new_hermes("hermes")


@pytest.fixture
def held(model):
    """A step that the model gives only when the test lets it."""

    def step():
        step.began.set()
        assert step.release.wait(60)
        return "Released."

    step.began, step.release = threading.Event(), threading.Event()
    yield step
    step.release.set()


class Command:
    """The real command, in a process of its own. With `fresh=True` that is a new interpreter, not a fork."""

    def __call__(self, *arguments, stdin=None, **options):
        with self.start(*arguments, stdin=subprocess.PIPE, **options) as process:
            try:
                output = process.communicate(stdin or "")
            finally:
                process.kill()
        done = subprocess.CompletedProcess(process.args, process.returncode, *output)
        assert "Traceback" not in done.stderr
        assert "hit a bug" not in done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def start(self, *arguments, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return start_troth(*arguments, text=True, **pipes | options)


@pytest.fixture
def troth():
    return Command()


@pytest.fixture
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, "the condition never came true"
            time.sleep(0.02)

    return wait
