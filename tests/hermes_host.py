"""Runs in Hermes' own Python: its memory manager and plugin hooks, driven by JSON lines, with no model."""

import asyncio
import json
import logging
import os
import sys
from argparse import Namespace

replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

from agent.memory_manager import MemoryManager  # noqa: E402
from hermes_cli import plugins  # noqa: E402
from plugins.memory import load_memory_provider  # noqa: E402

warnings = []
handler = logging.Handler(logging.WARNING)
handler.emit = lambda record: warnings.append(record.getMessage())
logging.getLogger().addHandler(handler)
plugins.discover_plugins()


class Host:
    def begin(self, session, **known):
        self.session, self.turns, self.manager = session, 0, MemoryManager()
        self.manager.add_provider(load_memory_provider("troth"))
        self.manager.initialize_all(session, **{"platform": "cli", "agent_context": "primary"} | known)

    def ask(self, text):
        """As far as the first request to the model."""
        self.turns += 1
        known = {"session_id": self.session, "task_id": "task-7", "model": "scripted"}
        plugins.invoke_hook("pre_llm_call", conversation_history=[], **known)
        self.manager.on_turn_start(self.turns, text)
        recalled = self.manager.prefetch_all(text)
        plugins.invoke_hook("post_api_request", provider="custom", **known)
        return recalled

    def turn(self, text, reply="Noted.", messages=None):
        recalled = self.ask(text)
        self.manager.sync_all(text, reply, session_id=self.session, messages=messages or [])
        self.manager.queue_prefetch_all(text, session_id=self.session)
        self.manager.flush_pending(30)
        return recalled

    def tool(self, name, arguments):
        return json.loads(self.manager.handle_tool_call(name, arguments))

    def call(self, tool, arguments, result="{}"):
        """Why it was blocked, or None when it ran."""
        known = {"session_id": self.session, "tool_call_id": "call-1"}
        refusal = plugins.resolve_pre_tool_block(tool, arguments, **known)
        status = "blocked" if refusal else "ok"
        plugins.invoke_hook("post_tool_call", tool_name=tool, result=result, status=status, **known)
        return refusal

    def slash_in_gateway(self, text, chat_type):
        async def dispatch():
            plugins.invoke_hook(
                "pre_gateway_dispatch", event=Namespace(source=Namespace(chat_type=chat_type))
            )
            return await reply if asyncio.iscoroutine(reply := self.slash(text)) else reply

        return asyncio.run(dispatch())

    def slash(self, text):
        return plugins.get_plugin_command_handler("troth")(text)

    def switch(self, session, **how):
        self.manager.on_session_switch(session, parent_session_id=self.session, **how)
        self.session = session

    def warnings(self):
        return warnings

    def __getattr__(self, name):
        return getattr(self.__dict__["manager"], name)


host = Host()
for line in sys.stdin:
    name, arguments, options = json.loads(line)
    print(json.dumps(getattr(host, name)(*arguments, **options)), file=replies, flush=True)
os._exit(0)  # as `hermes -z` does
