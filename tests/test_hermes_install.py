"""`troth hermes install` and `uninstall`. They need no Hermes, only its home."""

import json

import pytest
import yaml

from troth import Memory

CONFIG = """\
# My notes.
model: {default: "x"}   # stays
toolsets:
  - web
answer: 'yes'
plain: off
nothing: null
deep:
    folded: a
      b
memory:
  provider: honcho  # the old one
plugins:
  enabled:
    - other
  disabled: [troth]
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "hermes").mkdir()
    monkeypatch.setenv("HERMES_HOME", str(folder))
    return folder


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def bank_of(home):
    return json.loads((home / "troth.json").read_text())["bank"]


@pytest.mark.parametrize("config", [CONFIG, None, "# Nothing yet.", "memory:\r\nplugins:\r\n"])
def test_the_rest_of_the_config_is_kept_and_uninstall_restores_every_byte(troth, home, config):
    if config is not None:
        (home / "config.yaml").write_bytes(config.encode())
    (home / ".env").write_text("OTHER=1\n")
    before = files_in(home)

    for _ in range(2):
        assert troth("hermes", "install", "--url", "http://127.0.0.1:9", "--key", "k").returncode == 0

    text = (home / "config.yaml").read_text()
    assert yaml.safe_load(text)["memory"] == {"provider": "troth"}
    assert yaml.safe_load(text)["plugins"]["enabled"].count("troth") == 1
    assert not yaml.safe_load(text)["plugins"].get("disabled")
    assert text.startswith((config or "").partition("memory:")[0])
    assert (home / ".env").read_text() == "OTHER=1\nTROTH_SERVER_KEY=k\n"
    assert troth("hermes", "uninstall").returncode == 0
    assert files_in(home) == before


def test_uninstall_keeps_later_changes_and_brings_the_old_provider_back(troth, home):
    (home / "config.yaml").write_text(CONFIG)
    assert "honcho is off" in troth("hermes", "install").stderr
    with (home / "config.yaml").open("a") as file:
        file.write("later: 1\n")

    troth("hermes", "uninstall")

    config = yaml.safe_load((home / "config.yaml").read_text())
    assert (config["memory"]["provider"], config["plugins"]["enabled"], config["later"]) == (
        "honcho",
        ["other"],
        1,
    )
    assert "not installed" in troth("hermes", "uninstall").stderr


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.yaml", b"a: [", "not valid YAML"),
        ("config.yaml", b"- a", "must be mappings"),
        ("config.yaml", b"plugins: {enabled: x}", "a list"),
        ("config.yaml", b"a: \xff", "not UTF-8"),
        ("troth.json", b"[1]", "not a JSON object"),
        ("plugins/troth/mine.py", b"", "holds something else"),
    ],
)
def test_a_home_that_cannot_be_understood_is_left_as_it_is(troth, home, name, content, cause):
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_bytes(content)

    done = troth("hermes", "install")

    assert (done.returncode, cause in done.stderr) == (2, True)
    assert files_in(home) == {home / name: content}


def test_each_home_gets_its_own_bank_and_its_memories_are_offered(troth, home, tmp_path, monkeypatch):
    troth("hermes", "install")
    (office := home / "profiles/office/memories").mkdir(parents=True)
    (office / "USER.md").write_text("Likes tea.\n§\nKeeps bees.")
    (home / "active_profile").write_text("office\n")

    assert "--bank hermes-office" in troth("hermes", "install").stderr
    assert "2 added" in troth("hermes", "install", "--import").stderr
    with Memory(bank="hermes-office") as memory:
        assert [item.use for item in memory.memories()] == ["evidence"] * 2

    monkeypatch.setenv("HERMES_HOME", str(other := tmp_path / "other"))
    assert "no Hermes home" in troth("hermes", "install").stderr
    other.mkdir()
    troth("hermes", "install")
    assert bank_of(home) == "default"
    assert bank_of(other).startswith("hermes-other-")
