"""Changes a request, in the middle form, into one that the pool's API and its model take."""

import re
from collections.abc import Collection
from typing import NamedTuple

from saar_router.protocols.translation import _schemas, form
from saar_router.protocols.translation._call_state import holds_call_state, restore_call_state
from saar_router.protocols.translation._pairing import paired
from saar_router.protocols.translation.tools import origins, portable
from saar_router.protocols.translation.transcript import (
    drop_foreign_reasoning,
    late_system_text_as_user,
)
from saar_router.protocols.translation.wire import untranslatable
from saar_router.resources._providers import EFFORTS, Profile
from saar_router.resources.pool import Api

_MOST_CHAT_STOPS = 4
_STOP_FIELDS = {Api.CHAT: "stop", Api.MESSAGES: "stop_sequences"}
# These rules are the model's, whoever serves it.
_CLAUDE = re.compile("claude", re.IGNORECASE)
_OPENAI_WITH_REASONING = re.compile(r"o\d\b|gpt-[5-9](?!.*chat)")
_OPENAI_WITHOUT_REASONING = re.compile(r"gpt-[34]")
_FILE_NOTE = "[A file was left out here, because this model cannot read it.]"
_GO_ON = "Continue."


class Target(NamedTuple):
    api: Api
    model: str
    profile: Profile
    system_first_only: bool
    omit_fields: Collection[str]

    @property
    def issuer(self) -> str:
        return f"{self.api.value} {self.model}"

    @property
    def is_claude(self) -> bool:
        return self.profile.serves_claude or _CLAUDE.search(self.model) is not None

    @property
    def is_openai_reasoner(self) -> bool:
        return _OPENAI_WITH_REASONING.match(self.model) is not None

    @property
    def cannot_reason(self) -> bool:
        return _OPENAI_WITHOUT_REASONING.match(self.model) is not None


def fit(request: form.Request, target: Target) -> None:
    _fit_tools(request, target)
    _fit_history(request, target)
    _fit_settings(request, target)


def stops_for_the_pool(sequences: list[str], target: Target) -> list[str]:
    field = _STOP_FIELDS.get(target.api)
    if not field or field in target.omit_fields:
        return []
    if target.is_openai_reasoner or not target.profile.takes_stop_sequences:
        return []
    if target.api is Api.MESSAGES or target.is_claude:
        sequences = [sequence for sequence in sequences if not sequence.isspace()]
    return sequences[:_MOST_CHAT_STOPS] if target.api is Api.CHAT else sequences


def _fit_tools(request: form.Request, target: Target) -> None:
    for tool in request.tools:
        if (name := portable(tool.name)) != tool.name:
            tool.origin = tool.origin or form.Origin(tool.name, None, custom=False)
            tool.name = name
        if target.profile.checks_schemas:
            tool.parameters = _schemas.with_array_items(tool.parameters)
            tool.strict = tool.strict and _schemas.is_strict_for_openai(tool.parameters)
        elif tool.strict and target.is_claude:
            tool.parameters = _schemas.closed(tool.parameters)
    origins(request.tools)  # Refuses two different tools that would get one name.
    request.tools = list({tool.name: tool for tool in request.tools}.values())
    if isinstance(request.tool_choice, form.Forced):
        request.tool_choice = form.Forced(portable(request.tool_choice.name))
    if wanted := request.output_format:
        wanted.name = portable(wanted.name)
        if wanted.schema is not None and target.is_claude:
            wanted.schema = _schemas.closed(wanted.schema)


def _fit_history(request: form.Request, target: Target) -> None:
    turns = paired(request.turns)
    # Few histories need any of the passes below, and each would cost a walk through all of it.
    blocks = [block for turn in turns if type(turn) is form.Step for block in turn.blocks]
    calls = [block for block in blocks if type(block) is form.ToolCall]
    seals = [block.seal for block in blocks if type(block) is form.Reasoning and block.seal]
    if any(seal.issuer != target.issuer for seal in seals):
        drop_foreign_reasoning(turns, target.issuer)
    if any(portable(name) != name for name in {call.name for call in calls}):
        for call in calls:
            call.name = portable(call.name)
    if holds_call_state(calls, seals):
        restore_call_state(turns, target.issuer)
    if not target.profile.takes_files:
        _leave_out_files(turns)
    if target.is_claude:
        _drop_closing_reasoning(turns)
    if target.system_first_only or target.profile.orders_roles:
        turns = late_system_text_as_user(turns)
    if (target.is_claude or target.profile.orders_roles) and _ends_in_words_of_the_model(turns):
        turns.append(form.Message("user", [form.Text(_GO_ON)]))
    request.turns = turns


def _leave_out_files(turns: list[form.Message | form.Step]) -> None:
    """A user's file can go to another pool. A tool's comes in a locked turn, and becomes a note."""
    in_tool_loop = False
    for turn in turns:
        if isinstance(turn, form.Step):
            in_tool_loop = bool(turn.results)
        for holder in turn.results if isinstance(turn, form.Step) else [turn]:
            for place, part in enumerate(holder.content):
                if isinstance(part, form.File):
                    if not in_tool_loop:
                        raise untranslatable("a PDF, which its server does not take,")
                    holder.content[place] = form.Text(_FILE_NOTE)


def _drop_closing_reasoning(turns: list[form.Message | form.Step]) -> None:
    """Claude refuses a message that ends in thinking, as does a reply that was cut short."""
    for step in turns:
        while isinstance(step, form.Step) and step.blocks:
            last = step.blocks[-1]
            if isinstance(last, form.ToolCall) or (
                not isinstance(last, form.Reasoning) and last.text.strip()
            ):
                break
            step.blocks.pop()


def _ends_in_words_of_the_model(turns: list[form.Message | form.Step]) -> bool:
    last = turns[-1] if turns else None
    if not isinstance(last, form.Step):
        return False
    return not any(isinstance(block, form.ToolCall) for block in last.blocks)


def _fit_settings(request: form.Request, target: Target) -> None:
    options = request.options
    if request.effort not in EFFORTS or target.cannot_reason:
        request.effort = None
    request.wants_summary &= not target.cannot_reason
    if request.max_tokens is not None:
        request.max_tokens = max(1, request.max_tokens)
    if target.is_openai_reasoner and request.effort != "none":
        options.pop("temperature", None)
        options.pop("top_p", None)
    if target.is_claude and "temperature" in options:
        options.pop("top_p", None)
