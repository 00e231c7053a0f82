"""All tools by name: the few that are always declared, and toolsets described on demand."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from troth.base.errors import ToolError
from troth.base.text import did_you_mean
from troth.models.chat import ToolCall, ToolSpec
from troth.models.repair import call_from
from troth.tools import files, memory, organize, search, shell, skills, web, work
from troth.tools.tool import Context, Output, Tool, tool
from troth.trust.effects import Effects


class Toolset(NamedTuple):
    name: str
    tools: Sequence[Tool]
    for_larger_models: bool = False


@tool(lambda context, toolset: Effects())
def load_tools(context: Context, toolset: str) -> Output:
    """Describe the tools of a toolset."""
    for known in context.registry.toolsets:
        if known.name == toolset:
            return Output(
                "\n".join(f"{tool.spec.signature}: {tool.spec.description}" for tool in known.tools)
            )
    names = ", ".join(known.name for known in context.registry.toolsets)
    raise ToolError(f"There is no toolset {toolset!r}. The toolsets are: {names}.")


_OBJECT: dict[str, Any] = {"type": "object"}
_USE_TOOL = ToolSpec(
    "use_tool",
    "Call a tool from a toolset.",
    _OBJECT
    | {"properties": {"name": {"type": "string"}, "arguments": _OBJECT}, "required": ["name", "arguments"]},
)
_CORE = (
    *(files.read_file, files.write_file, files.append_file, files.edit_file, search.find_files),
    *(shell.shell, web.fetch_url, memory.remember, memory.recall, memory.forget, load_tools),
)


class Registry:
    def __init__(self) -> None:
        self.toolsets = [
            Toolset("organize", (organize.move_file, organize.copy_file, organize.delete_file)),
            Toolset(
                "commands", (shell.start_command, shell.read_command, shell.stop_command, shell.shell_outside)
            ),
            Toolset("work", (work.plan, work.undo_changes, work.delegate), for_larger_models=True),
        ]
        self.declared = [*(tool.spec for tool in _CORE), _USE_TOOL]
        others = (tool for toolset in self.toolsets for tool in toolset.tools)
        self._tools = {tool.name: tool for tool in (*_CORE, *others, *skills.TOOLS)}
        changers = (files.write_file, files.append_file, files.edit_file, *self.toolsets[0].tools)
        self.file_changers = {tool.name for tool in changers}
        self.callable = [tool.spec for tool in self._tools.values()]

    def index(self, for_larger_models: bool = False) -> str:
        return "\n".join(
            f"{toolset.name}: {', '.join(tool.spec.signature for tool in toolset.tools)}"
            for toolset in self.toolsets
            if toolset.for_larger_models == for_larger_models
        )

    def unwrap(self, call: ToolCall) -> ToolCall:
        """The call that a use_tool call stands for; any other call as it is."""
        if call.name != _USE_TOOL.name or call.malformed:
            return call
        if not isinstance(name := call.arguments.get("name"), str) or call.arguments.keys() - {
            "name",
            "arguments",
        }:
            return ToolCall(call.id, call.name, {}, f"Nothing ran. Call {_USE_TOOL.signature}.")
        return call_from(call.id, name, call.arguments.get("arguments"))

    def find(self, name: str) -> Tool:
        if name not in self._tools:
            hint = did_you_mean(name, self._tools) or f" The tools are: {', '.join(self._tools)}."
            raise ToolError(f"There is no tool {name!r}.{hint}")
        return self._tools[name]
