"""The requests that the benchmark sends. Their text is generated from a fixed seed."""

import json
import random
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from benchmarks.performance.backend import CALL_ID, Script

CHAT, MESSAGES = "/v1/chat/completions", "/v1/messages"
AGENT_BYTES = 200_000
"""This makes 100 messages."""

_WORDS = """the a of to and in that with for when then request session client handler value config
parser module returns should check update before after without cache worker queue timeout buffer
record index stream field result path retry""".split()  # noqa: SIM905
_TOOLS = 20
_FIXED_BYTES, _STEP_BYTES = 28_000, 3500

Json = dict[str, Any]


@dataclass(frozen=True)
class Workload:
    name: str
    body: bytes
    path: str = CHAT
    reason: str | None = None
    """The x-saar-reason that shows that SAAR did the work which the name promises."""
    opening: "Workload | None" = None
    """Each session's first turn, where repeating this one would not do."""
    callers: int = 1
    """Its sessions are divided among this many API keys."""

    @cached_property
    def streams(self) -> bool:
        return b'"stream":true' in self.body


class _Author:
    def __init__(self) -> None:
        self._random = random.Random(8)

    def prose(self, size: int) -> str:
        sentences = (
            f"{' '.join(self._random.choices(_WORDS, k=11)).capitalize()}."
            for _ in range(size // 66)
        )
        return " ".join(sentences)

    def code(self, size: int) -> str:
        """With the quotes and line breaks that JSON has to escape."""
        lines = (
            '{}\t    {}_{} = {}.{}("{}", {})'.format(number, *self._random.choices(_WORDS, k=6))
            for number in range(size // 52)
        )
        return "\n".join(lines)

    def tools(self) -> list[tuple[str, str, Json]]:
        def schema() -> Json:
            names = ("path", "pattern", "mode", "limit")
            fields = {name: {"type": "string", "description": self.prose(70)} for name in names}
            return {"type": "object", "properties": fields, "required": ["path"]}

        return [(f"tool_{number}", self.prose(700), schema()) for number in range(_TOOLS)]

    def steps(self, size: float) -> list[tuple[str, str, str, Json, str]]:
        """Each is a remark, then a call's id, name and arguments, then its output."""
        count = int(size - _FIXED_BYTES) // _STEP_BYTES
        ids = [f"call_{number:024x}" for number in range(count - 1)] + [CALL_ID]
        return [
            (self.prose(140), id_, f"tool_{n % _TOOLS}", {"path": f"src/{n}.py"}, self.code(3100))
            for n, id_ in enumerate(ids)
        ]


def _system(script: Script, text: str) -> str:
    return f"script={script} {text}"


def _chat_body(script: Script, messages: list[Json], **fields: Any) -> bytes:
    if script not in (Script.TEXT, Script.CALL):
        fields |= {"stream": True, "stream_options": {"include_usage": True}}
    return msgspec.json.encode({"model": "auto", "messages": messages, **fields})


def chat(
    script: Script = Script.TEXT, *, user_text: str | None = None, model: str = "auto"
) -> bytes:
    author = _Author()
    messages = [
        {"role": "system", "content": _system(script, author.prose(200))},
        {"role": "user", "content": author.prose(200)},
        {"role": "assistant", "content": author.prose(200)},
        {"role": "user", "content": user_text or author.prose(270)},
    ]
    return _chat_body(script, messages, model=model)


def agent(script: Script, *, size: float = AGENT_BYTES, user_turn: bool = False) -> bytes:
    author = _Author()
    messages: list[Json] = [
        {"role": "system", "content": _system(script, author.prose(8000))},
        {"role": "user", "content": author.prose(600)},
    ]
    for remark, call_id, name, arguments, output in author.steps(size):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": call_id, "type": "function", "function": function}
        messages.append({"role": "assistant", "content": remark, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call_id, "content": output})
    if user_turn:
        messages.append({"role": "assistant", "content": author.prose(400)})
        messages.append({"role": "user", "content": author.prose(400)})
    tools = [
        {"type": "function", "function": {"name": name, "description": text, "parameters": schema}}
        for name, text, schema in author.tools()
    ]
    return _chat_body(script, messages, tools=tools)


def messages_agent(script: Script, *, size: float = AGENT_BYTES) -> bytes:
    """The conversation of `agent`, in Anthropic's Messages API."""
    author = _Author()
    system = _system(script, author.prose(8000))
    messages: list[Json] = [{"role": "user", "content": author.prose(600)}]
    for remark, call_id, name, arguments, output in author.steps(size):
        call = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        result = {"type": "tool_result", "tool_use_id": call_id, "content": output}
        messages.append({"role": "assistant", "content": [{"type": "text", "text": remark}, call]})
        messages.append({"role": "user", "content": [result]})
    tools = [
        {"name": name, "description": text, "input_schema": schema}
        for name, text, schema in author.tools()
    ]
    stream = script not in (Script.TEXT, Script.CALL)
    fields = {"system": system, "messages": messages, "tools": tools, "stream": stream}
    return msgspec.json.encode({"model": "auto", "max_tokens": 4096, **fields})


def prose(size: float) -> str:
    """About this many bytes."""
    return _Author().prose(int(size))


WORKLOADS = {
    "chat": Workload("1 KB chat", chat()),
    "tool-loop": Workload(
        "200 KB, tool loop",
        agent(Script.CALL),
        reason="tool_loop_lock",
        opening=Workload("", agent(Script.CALL, user_turn=True)),
    ),
    "user-turn": Workload("200 KB, user turn", agent(Script.TEXT, user_turn=True)),
    "paced": Workload("200 chunks, 5 ms apart", chat(Script.PACED)),
    "burst": Workload("200 chunks at once", chat(Script.BURST)),
    "translated": Workload("Translated, 5 ms apart", messages_agent(Script.PACED), MESSAGES),
    "translated-burst": Workload("Translated, at once", messages_agent(Script.BURST), MESSAGES),
}
FIRST_TOKEN = Workload("First token, 200 KB", agent(Script.BRIEF, user_turn=True))
