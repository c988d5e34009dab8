"""Collects a request's history into turns."""

from typing import Literal

from saar_router.protocols.translation.form import (
    Block,
    Content,
    Message,
    Reasoning,
    Step,
    Text,
    ToolCall,
    ToolResult,
)
from saar_router.protocols.translation.wire import joined, only_text

_BILLING_LINE = "x-anthropic-billing-header"


def _without_billing_line(part: Content) -> Content:
    """Claude Code changes this line on every request, which would defeat the prefix cache."""
    if isinstance(part, Text) and part.text.startswith(_BILLING_LINE):
        return Text(part.text.partition("\n")[2].lstrip("\r\n"))
    return part


class Transcript:
    def __init__(self) -> None:
        self.turns: list[Message | Step] = []
        self._step_of_call: dict[str, Step] = {}

    def say(self, role: Literal["system", "developer", "user"], content: list[Content]) -> None:
        if role != "user":
            content = [part for part in map(_without_billing_line, content) if part != Text()]
            if not content:
                return
        self.turns.append(Message(role, content))

    def answer(self, block: Block) -> None:
        step = self.turns[-1] if self.turns else None
        if not isinstance(step, Step) or step.results:
            self.turns.append(step := Step())
        step.blocks.append(block)
        if isinstance(block, ToolCall):
            self._step_of_call[block.id] = step

    def report(self, result: ToolResult) -> None:
        step = self._step_of_call.get(result.call_id)
        if step is None:
            self.turns.append(step := Step())
        step.results.append(result)


def split_instructions(turns: list[Message | Step]) -> tuple[str, list[Message | Step]]:
    """Only the opening system text is taken out: moving later text would change the prefix."""
    texts: list[str] = []
    for index, turn in enumerate(turns):
        text = (
            only_text(turn.content) if isinstance(turn, Message) and turn.role != "user" else None
        )
        if text is None:
            return joined(texts), turns[index:]
        texts.append(text)
    return joined(texts), []


def late_system_text_as_user(turns: list[Message | Step]) -> list[Message | Step]:
    """For backends that take system text only at the start, and want the roles to alternate."""
    _, rest = split_instructions(turns)
    changed = turns[: len(turns) - len(rest)]
    for turn in rest:
        if isinstance(turn, Message):
            content = turn.content if turn.role == "user" else map(_reminder, turn.content)
            if changed and isinstance(changed[-1], Message) and changed[-1].role == "user":
                changed[-1].content += content
                continue
            turn = Message("user", list(content))
        changed.append(turn)
    return changed


def _reminder(part: Content) -> Content:
    if isinstance(part, Text) and not part.text.startswith("<system-reminder>"):
        return Text(f"<system-reminder>\n{part.text}\n</system-reminder>")
    return part


def drop_foreign_reasoning(turns: list[Message | Step], issuer: str) -> None:
    for turn in turns:
        if isinstance(turn, Step):
            turn.blocks = [
                block
                for block in turn.blocks
                if not (isinstance(block, Reasoning) and block.seal and block.seal.issuer != issuer)
            ]


def labelled(result: ToolResult) -> list[Content]:
    """The result's content for the APIs that have no flag for a failure."""
    return [Text("The tool failed:"), *result.content] if result.failed else result.content
