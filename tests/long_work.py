"""A model with a real window, for sessions that outgrow it. It refuses what a strict provider would."""

import json

from loopback import Response
from scripted import OpenAIServer, fragment, streamed


def tokens_in(request):
    return len(json.dumps([request.get("tools"), request["messages"]], ensure_ascii=False).encode()) // 4


def flaw_in(request):
    waiting = []
    for message in request["messages"]:
        if message["role"] == "tool":
            if not waiting or waiting.pop(0) != message["tool_call_id"]:
                return "a result without its call"
        elif waiting:
            return "a call without its result"
        else:
            waiting = [call["id"] for call in message.get("tool_calls", ())]
    return "a call without its result" if waiting else None


class StrictServer(OpenAIServer):
    """`summaries` gives the answers to requests that allow no tools."""

    def __init__(self, window=8192):
        super().__init__()
        self.window, self.refusals, self.asides, self.turns = window, [], [], []
        self.summaries = lambda: "Goal: go on. Done: some reading."

    def _answer(self, received):
        request = received.json
        size = tokens_in(request)
        if flaw := flaw_in(request) or ("maximum context length exceeded" if size > self.window else None):
            self.refusals.append(flaw)
            return Response({"error": {"message": flaw}}, 400)
        is_step = request.get("tools") and request.get("tool_choice") != "none"
        (self.turns if is_step else self.asides).append(request)
        step = self.step_for(request) if is_step else self.summaries()
        if isinstance(step, Response):
            return step
        usage = {"prompt_tokens": size, "completion_tokens": 10}
        if isinstance(step, str):
            return streamed({"content": step}, usage=usage)
        calls = enumerate([step] if isinstance(step, dict) else step)
        deltas = (
            fragment(json.dumps(each["arguments"]), each["name"], f"call_{at}", at) for at, each in calls
        )
        return streamed(*deltas, finish="tool_calls", usage=usage)

    def step_for(self, request):
        step = self.steps.pop(0) if self.steps else Response({"error": "the script has ended"}, 400)
        return step() if callable(step) else step

    def shown(self, turn=-1):
        return "\n".join(message["content"] or "" for message in self.turns[turn]["messages"])

    def told(self, turn=-1):
        return [message["content"] for message in self.turns[turn]["messages"] if message["role"] == "tool"]
