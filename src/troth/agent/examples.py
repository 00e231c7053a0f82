"""Worked examples, which a small model needs more than any instruction. Larger ones never see them."""

from typing import NamedTuple

from troth.models.chat import AssistantMessage, Message, ToolCall, ToolResult, UserMessage

_READS = ("read_file", "find_files", "fetch_url")


class _Call(NamedTuple):
    tool: str
    arguments: dict[str, str]
    result: str


def _call(tool: str, result: str, /, **arguments: str) -> _Call:
    return _Call(tool, arguments, result)


def _edit(path: str, old: str, new: str) -> _Call:
    return _call("edit_file", f"Edited {path}.", path=path, old=old, new=new)


def _write(path: str, content: str) -> _Call:
    return _call("write_file", f"Created {path}.", path=path, content=content)


def _append(path: str, content: str) -> _Call:
    return _call("append_file", f"Appended to {path}.", path=path, content=content)


def _example(
    request: str, *steps: list[_Call], reply: str, context: str = "", files: tuple[str, ...] = ()
) -> list[Message]:
    context = context and f"<context>\n{context}\n</context>"
    reminder = "" if request.endswith("?") else request
    messages: list[Message] = [UserMessage(request, context, list(files), reminder=reminder)]
    for step in steps:
        messages.append(AssistantMessage(calls=[ToolCall("", call.tool, call.arguments) for call in step]))
        messages += [
            ToolResult("", call.tool, "ok", call.result, changed=call.tool not in _READS) for call in step
        ]
    return [*messages, AssistantMessage(reply)]


_FERRY = "ferry.txt has 2 lines:\nPier 4\nLeaves at 07:15"
_KIT = "kit.txt has 3 lines:\ntent\nstove\nmap"
_OVEN = "oven.ini has 2 lines:\nfan = on\nheat = 180"

EXAMPLES: tuple[Message, ...] = (
    *_example(
        "When does the ferry leave?",
        [_call("read_file", _FERRY, path="ferry.txt")],
        reply="At 07:15.",
        context="Files: ferry.txt, kit.txt, trips/",
    ),
    *_example(
        "Remember that the boat is called Tern.",
        [_call("remember", "Saved.", text="The boat is called Tern.")],
        reply="Noted.",
    ),
    *_example("Run uptime.", [_call("shell", "up 3 days", command="uptime")], reply="It says: up 3 days."),
    *_example("Add rope to kit.txt.", [_append("kit.txt", "rope")], reply="I added rope.", files=(_KIT,)),
    *_example(
        "Where do I mention the anchor?",
        [_call("find_files", "Found 1 line:\ntrips/may.md:1: Buy an anchor", text="anchor")],
        reply="In trips/may.md.",
    ),
    *_example(
        "Find the file about the kayak and make it a canoe.",
        [_call("find_files", "Found 1 line:\ntrips/june.md:3: Rent a kayak", text="kayak")],
        [_edit("trips/june.md", "kayak", "canoe")],
        reply="trips/june.md now says canoe.",
    ),
    *_example(
        "Copy y.png to icon.png, delete z.png and add done to art.txt.",
        [
            _call("copy_file", "Copied y.png to icon.png.", source="y.png", destination="icon.png"),
            _call("delete_file", "Deleted z.png.", path="z.png"),
            _append("art.txt", "done"),
        ],
        reply="All three are done.",
    ),
    *_example(
        "Check the wind at http://sea.example/now and note it in wind.txt.",
        [_call("fetch_url", "Calm sea. Wind: 12 knots.", url="http://sea.example/now")],
        [_write("wind.txt", "12 knots")],
        reply="I noted 12 knots.",
    ),
    *_example(
        "Put the lines of crew.txt and cook.txt together in all.txt.",
        [_write("all.txt", "Ola\nPia\nRui\n")],
        reply="I wrote all.txt.",
        files=("crew.txt has 2 lines:\nOla\nPia", "cook.txt has 1 line:\nRui"),
    ),
    *_example(
        "Rename cook.txt to chef.txt.",
        [_call("move_file", "Moved cook.txt to chef.txt.", source="cook.txt", destination="chef.txt")],
        reply="I renamed it.",
        files=("cook.txt has 1 line:\nRui",),
    ),
    *_example(
        "Remove tent from kit.txt.", [_edit("kit.txt", "tent\n", "")], reply="I removed it.", files=(_KIT,)
    ),
    *_example(
        "Move the line 'stove' from kit.txt to spare.txt.",
        [_edit("kit.txt", "stove\n", ""), _append("spare.txt", "stove")],
        reply="I moved stove.",
        files=(_KIT, "spare.txt has 1 line:\ntorch"),
    ),
    *_example("What is the heat in oven.ini?", reply="The heat is 180.", files=(_OVEN,)),
    *_example(
        "Set the heat to 220 and the fan to off in oven.ini.",
        [_edit("oven.ini", "heat = 180", "heat = 220"), _edit("oven.ini", "fan = on", "fan = off")],
        reply="I changed both.",
        files=(_OVEN,),
    ),
    *_example(
        "Who is my skipper?",
        reply="Your skipper is Joss.",
        context="Memory:\n- My skipper is Joss. (the user said)",
    ),
)
