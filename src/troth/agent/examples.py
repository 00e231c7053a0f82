"""Worked examples, which a small model needs more than any instruction. Larger ones never see them."""

from troth.models.chat import AssistantMessage, Message, ToolCall, ToolResult, UserMessage


def _ask(text: str, *context: str) -> list[Message]:
    return [UserMessage(text, "\n".join(["<context>", *context, "</context>"]) if context else "")]


def _call(name: str, result: str, **arguments: str) -> list[Message]:
    return [AssistantMessage(calls=[ToolCall("", name, arguments)]), ToolResult("", name, "ok", result)]


def _reply(text: str) -> list[Message]:
    return [AssistantMessage(text)]


EXAMPLES: tuple[Message, ...] = (
    *_ask("When does the ferry leave?", "Files: ferry.txt, kit.txt, oven.ini"),
    *_call("read_file", "ferry.txt has 2 lines:\nPier 4\nLeaves at 07:15", path="ferry.txt"),
    *_reply("The ferry leaves at 07:15."),
    *_ask("Add rope to kit.txt."),
    *_call("append_file", "Appended to kit.txt.", path="kit.txt", content="rope"),
    *_reply("I added rope to kit.txt."),
    *_ask("Set the heat to 220 in oven.ini."),
    *_call("read_file", "oven.ini has 2 lines:\nfan = on\nheat = 180", path="oven.ini"),
    *_call("edit_file", "Edited oven.ini.", path="oven.ini", old="heat = 180", new="heat = 220"),
    *_reply("The heat in oven.ini is now 220."),
    *_ask("Which file mentions a kayak?"),
    *_call("find_files", "Found 1 line:\ntrips/june.md:3: Rent a kayak", text="kayak"),
    *_reply("trips/june.md mentions a kayak."),
    *_ask("Write the pier number from ferry.txt into pier.txt."),
    *_call("read_file", "ferry.txt has 2 lines:\nPier 4\nLeaves at 07:15", path="ferry.txt"),
    *_call("write_file", "Created pier.txt.", path="pier.txt", content="4"),
    *_reply("I wrote 4 to pier.txt."),
    *_ask("Remember that the boat is called Tern."),
    *_call("remember", "Saved.", text="The boat is called Tern."),
    *_reply("I will remember that."),
)
