"""The public surface as facts, each a subject and one word, of which a later release may only have more.

What a caller must supply is one word, `needs:…`, so that asking for more breaks it.
"""

import asyncio
import inspect
import json
import re
import typing

import click
import msgspec
from faults import listed
from manual import ROOT, commands

import troth
import troth.plugins
from troth.base.settings import DERIVED, Settings
from troth.frontends.mcp import memory_server
from troth.tools.registry import Registry

_PRIVATE = {"messages", "prompt_digest"}  # of model_call
_OPEN = {"signals", "arguments"}  # their keys are not troth's to keep
_PRINTING = (
    *("blueprint specialists", "keys create reader", "mcp list", "memory add Wax.", "memory brief"),
    *("memory forget --everywhere --dry-run bees", "memory import a.jsonl", "memory search bees"),
    *("memory status", "models keys", "models list", "task add Go. --every 1h", "task run plants"),
    *("trace replay notes", "trace search bees notes", "trust log", "trust status"),
)


def of_python():
    for module in (troth, troth.plugins):
        yield from ((module.__name__, name) for name in module.__all__)
    plain = (getattr(troth.plugins, name) for name in ("Effects", "Files", "Provider", "Tool", "Toolset"))
    for kind in (troth.Agent, troth.Memory, *plain):
        for name, member in vars(kind).items():
            if not name.startswith("_") or name == "__enter__":
                yield kind.__name__, name
            is_maker = name == "__init__" and kind is not troth.plugins.Files
            if inspect.isfunction(member) and (is_maker or not name.startswith("_")):
                yield from ((f"{kind.__name__}.{name}", word) for word in _parameters(member))


def _parameters(function):
    _, *parameters = inspect.signature(function).parameters.values()
    yield _needs(each.name for each in parameters if each.default is each.empty)
    for place, each in enumerate(parameters):
        default = "" if each.default is each.empty else f"={each.default!r}"
        yield f"{place}:" * (each.kind != each.KEYWORD_ONLY) + each.name + default


def of_results(memory):
    hits = memory.recall("bees", trace=True)
    trace = memory.trace(hits.trace)
    results = {
        "run": troth.Result("", "", "replied"),
        "item": memory.get(hits[0].id),
        "hits": hits,
        "hit": hits[0],
        "link": memory.links(memory.memories()[0].id)[0],
        "trace": trace,
        "understood": trace.understood,
        "rank": trace.ranks[0],
        "copy": memory.forget_everywhere("bees", dry_run=True)[0],
        "import": memory.import_from("a.jsonl"),
        "status": memory.status(),
    }
    for name, result in results.items():
        own = (each for each in dir(result) if not each.startswith("_") and not hasattr(list, each))
        yield from ((f"result {name}", each) for each in own)


def of_events():
    for kind in typing.get_args(troth.Event):
        schema = msgspec.json.schema(kind)
        for name, part in schema["$defs"].items():
            subject = f"event {kind.__struct_config__.tag}" + f" {name}" * (name != kind.__name__)
            fields = {key: each for key, each in part["properties"].items() if key not in _PRIVATE}
            yield from ((subject, word) for word in _fields(fields))


def of_settings():
    for field in msgspec.structs.fields(Settings):
        if field.name not in DERIVED:
            schema = msgspec.json.schema(field.type)
            yield from (("settings", word) for word in _fields({field.name: schema}))
            for name, part in schema.get("$defs", {}).items():
                yield from ((f"settings {name}", word) for word in _inputs(part))


def of_commands():
    for path, command in commands():
        subject = " ".join(("$ troth", *path))
        arguments = [each for each in command.params if isinstance(each, click.Argument)]
        yield subject, _needs(each.name for each in command.params if each.required)
        for each in command.params:
            if each in arguments:
                names = [f"{arguments.index(each)}" + "..." * (each.nargs == -1)]
            else:
                takes = "" if each.is_flag else f":{each.type.name.split()[0]}" + "..." * each.multiple
                names = [name + takes for name in (*each.opts, *each.secondary_opts)]
            yield from ((subject, name) for name in names)
            yield from ((subject, f"{names[0]}={choice}") for choice in getattr(each.type, "choices", ()))


def of_printed_json():
    """Of the commands that no release's answers.json has."""
    for words in _PRINTING:
        yield from ((f"$ troth {words} --json", word) for word in _paths(listed(*words.split())))


def _paths(value, path=""):
    if isinstance(value, list):
        yield f"{path}[]"
        yield from (word for each in value for word in _paths(each, f"{path}[]"))
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from [f"{path}.{name}"] if name in _OPEN else _paths(each, f"{path}.{name}")
    else:
        yield path


def of_routes(described):
    for path, methods in described["paths"].items():
        for method, route in methods.items():
            subject, given = f"{method.upper()} {path}", route.get("parameters", ())
            bodies = {"body": route.get("requestBody", {}), **route["responses"]}
            words = [
                f"id:{route['operationId']}",
                _needs(each["name"] for each in given if each["required"]),
                *_fields({each["name"]: each["schema"] for each in given}),
                *(
                    f"{status}:{_type(content.get('schema', {}))}"
                    for status, body in bodies.items()
                    for content in body.get("content", {}).values()
                    if not status.endswith("XX")
                ),
            ]
            yield from ((subject, word) for word in words)
    for name, schema in described["components"]["schemas"].items():
        is_given = schema.get("additionalProperties") is False
        yield from ((f"schema {name}", word) for word in (_inputs if is_given else _outputs)(schema))


def of_tools():
    registry = Registry()
    hermes = json.loads((ROOT / "src/troth/frontends/hermes/plugin/shim/tools.json").read_text("utf-8"))
    schemas = {
        **{f"tool {each.name}": each.parameters for each in (*registry.callable, *registry.declared)},
        **{f"mcp {each.name}": each.input_schema for each in asyncio.run(memory_server(None).list_tools())},
        **{f"hermes {each['name']}": each["parameters"] for each in hermes},
    }
    return ((subject, word) for subject, schema in schemas.items() for word in _inputs(schema))


def of_metrics(text):
    found = re.findall(r"# TYPE (troth_\w+) (\w+)", text)
    return (("metrics", f"{name}:{kind}") for name, kind in found if not name.endswith("_created"))


def _needs(names):
    return f"needs:{','.join(sorted(names))}"


def _inputs(schema):
    return [_needs(schema.get("required", ())), *_outputs(schema)]


def _outputs(schema):
    return _fields(schema.get("properties", {}))


def _fields(schemas):
    for name, schema in schemas.items():
        yield f"{name}:{_type(schema)}"
        for each in schema.get("anyOf", [schema]):
            yield from (f"{name}={value}" for value in each.get("items", each).get("enum", ()))


def _type(schema):
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if "anyOf" in schema:
        return "|".join(sorted(map(_type, schema["anyOf"])))
    if "items" in schema:
        return f"{_type(schema['items'])}[]"
    return "string" if "enum" in schema else schema.get("format") or schema.get("type", "any")


def read_facts(file):
    lines = (line.partition("\t") for line in file.read_text("utf-8").splitlines())
    return {(subject, word) for subject, _, words in lines for word in words.split(" ")}


def write_facts(file, facts):
    subjects = {}
    for subject, word in sorted(facts):
        subjects.setdefault(subject, []).append(word)
    file.write_text("".join(f"{name}\t{' '.join(words)}\n" for name, words in subjects.items()), "utf-8")
