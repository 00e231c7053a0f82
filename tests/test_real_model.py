"""The whole managed path, with a real llama-server and the 135M model: `pytest -m real_model`."""

import json

import pytest

pytestmark = pytest.mark.real_model


def test_a_real_turn_is_well_formed_and_a_new_server_restores_the_prefix(troth, work, monkeypatch):
    def turn():
        done = troth("run", "When does the bus leave? See bus.txt", "--json", "--max-steps", "2")
        troth("models", "stop")
        events = [json.loads(line) for line in done.stdout.splitlines()]
        # So small a model may go round in circles; the plumbing must not fail.
        assert events[-1].get("reason") in (None, "step_limit", "stuck"), done.stdout[-2000:]
        assert "malformed_call" not in [event["type"] for event in events]
        return events

    monkeypatch.setenv("TROTH_MODEL", "smollm2-135m")
    monkeypatch.setenv("TROTH_EXAMPLES", "never")  # reading them would take most of the time
    monkeypatch.setenv("TROTH_LEVEL", "student")
    (work / "bus.txt").write_text("The bus leaves at 09:40.\n")
    assert any(event["type"] in ("text_delta", "tool_call_started") for event in turn())
    first_call = next(event for event in turn() if event["type"] == "model_call")
    assert first_call["cached_tokens"] > 0.8 * first_call["prompt_tokens"]
