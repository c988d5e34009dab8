"""Custom and namespaced tools as plain functions, which every backend can call."""

import hashlib
import re
from contextlib import suppress

import msgspec
from msgspec import Raw

from saar_router.protocols.translation._schemas import object_schema
from saar_router.protocols.translation.form import Origin, Tool
from saar_router.protocols.translation.wire import joined, untranslatable

PORTABLE_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)

_NO_PARAMETERS = Raw(b'{"type":"object","properties":{}}')
_CUSTOM_PARAMETERS = Raw(
    b'{"type":"object","properties":{"input":{"type":"string",'
    b'"description":"The whole input of the tool, as plain text."}},'
    b'"required":["input"],"additionalProperties":false}'
)


class Grammar(msgspec.Struct):
    syntax: str = ""
    definition: str = ""


class _CustomArguments(msgspec.Struct):
    input: str


class _AnyObject(msgspec.Struct):
    """Decoding into it checks the JSON and builds nothing."""


def portable(name: str) -> str:
    """A name or id that every API accepts. It depends on nothing else, so it never changes."""
    if PORTABLE_NAME.fullmatch(name):
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    return re.sub(r"[^\w-]", "_", name[-55:], flags=re.ASCII) + "_" + digest


def flat_name(namespace: str | None, name: str) -> str:
    return portable(f"{namespace}__{name}") if namespace else name


def compact(value: Raw) -> bytes:
    return msgspec.json.format(value, indent=-1)


def function_tool(name: str, description: str | None, schema: Raw, strict: bool | None) -> Tool:
    given = compact(schema) if schema else b"null"
    parameters = _NO_PARAMETERS if given in (b"null", b"{}") else object_schema(given)
    return Tool(name, description, parameters, strict)


def custom_tool(name: str, description: str | None, grammar: Grammar | None) -> Tool:
    notes = [description or "", "Pass the tool's input as the string `input` of a JSON object."]
    if grammar and grammar.definition:
        notes.append(f"That string follows this {grammar.syntax} grammar:\n{grammar.definition}")
    return Tool(name, joined(notes), _CUSTOM_PARAMETERS, origin=Origin(name, None, custom=True))


def within_namespace(tool: Tool, namespace: str, description: str | None) -> Tool:
    return msgspec.structs.replace(
        tool,
        name=flat_name(namespace, tool.name),
        description=joined((description or "", tool.description or "")),
        origin=Origin(tool.name, namespace, custom=tool.origin is not None),
    )


def origins(tools: list[Tool]) -> dict[str, Origin]:
    found = {tool.name: tool.origin for tool in tools if tool.origin}
    for tool in tools:
        if found.get(tool.name) != tool.origin:
            raise untranslatable(f"a second tool that would be named `{tool.name}`", "tools")
    return found


def custom_arguments(text: str) -> str:
    return msgspec.json.encode(_CustomArguments(text)).decode()


def custom_input(arguments: str) -> str:
    try:
        return msgspec.json.decode(arguments, type=_CustomArguments).input
    except (msgspec.DecodeError, RecursionError):
        return arguments


def is_object(arguments: str) -> bool:
    try:
        msgspec.json.decode(arguments, type=_AnyObject)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def arguments_object(arguments: str) -> Raw:
    """Messages has no way to hold a model's malformed arguments, other than as a string."""
    if not arguments.strip():
        return Raw(b"{}")
    if is_object(arguments):
        with suppress(RecursionError):
            return Raw(compact(Raw(arguments)))
    return Raw(msgspec.json.encode({"invalid_arguments": arguments}))


def _readable_arguments(arguments: str) -> str:
    """Chat templates parse each call of the history, so one malformed call would end a session."""
    return arguments if is_object(arguments) else bytes(arguments_object(arguments)).decode()
