"""What users do, drawn from recorded Claude Code sessions. Only `read_traces` has I/O."""

import gzip
import json
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count, pairwise, takewhile
from pathlib import Path
from random import Random

from benchmarks.fleet.engine import Span

TUNING_TRACES = 64
LONGEST_PROMPT = 200_000
SHARED = Span("system prompt and tools", 12_288)
BETWEEN_SESSIONS_SECONDS = 30
# The traces leave sub-agents out, so these are assumptions.
DELEGATING_CALLS = 0.01
SUB_AGENTS = 2
SUB_AGENT_TURNS = 8
SUB_AGENT_TASK_TOKENS = 4000


@dataclass(frozen=True)
class Step:
    prompt_tokens: int
    prefix_tokens: int
    """Shared with the previous prompt."""
    output_tokens: int
    answers_call: bool
    gap: float
    """Seconds from the end of the reply to the next request."""


Trace = Sequence[Step]


@dataclass(frozen=True)
class Turn:
    step: Step
    prompt: Sequence[Span]
    calls_tool: bool
    sub_agents: Sequence["Agent"]
    """They run side by side after the reply, in place of the gap."""


@dataclass(frozen=True)
class Agent:
    session: str
    name: str
    """Empty for a session's main agent."""
    turns: Sequence[Turn]


def read_traces(file: Path, *, tuning: bool, longest_gap: float = 300) -> list[Trace]:
    with gzip.open(file) as text:
        lines = text.readlines()
    chosen = lines[:TUNING_TRACES] if tuning else lines[TUNING_TRACES:]
    recorded = (json.loads(line)["requests"] for line in chosen)
    traces = [trace for requests in recorded if (trace := _trace(requests, longest_gap))]
    if not traces:
        raise ValueError(f"no usable trace; the first {TUNING_TRACES} are for --tuning alone")
    return traces


def _trace(requests: list[dict[str, int]], longest_gap: float) -> Trace:
    kept = list(takewhile(lambda request: request["input_tokens"] <= LONGEST_PROMPT, requests))
    # The recorded interval includes the reply: 2 s, and 50 tokens a second.
    gaps = [b["t"] - a["t"] - 2 - a["output_tokens"] / 50 for a, b in pairwise(kept)]
    return [
        Step(
            prompt_tokens=max(request["input_tokens"], SHARED.tokens + 1),
            prefix_tokens=request["prefix_tokens"],
            output_tokens=max(request["output_tokens"], 1),
            answers_call=bool(request["tool_result"]),
            gap=min(max(gap, 1), longest_gap),
        )
        for request, gap in zip(kept, [*gaps, BETWEEN_SESSIONS_SECONDS], strict=False)
    ]


class Workload:
    def __init__(self, traces: Sequence[Trace], seed: int, *, sub_agents: bool = True) -> None:
        self._traces, self._seed = traces, seed
        self.mean_prompt = statistics.fmean(s.prompt_tokens for trace in traces for s in trace)
        pairs = (pair for trace in traces for pair in pairwise(trace))
        self._tool_steps = [pair for pair in pairs if pair[1].answers_call and sub_agents]

    def sessions(self, user: int) -> Iterator[Agent]:
        """Endless, and the same for every router. The first is joined at a random turn."""
        random = Random(f"{self._seed}/{user}")
        (trace,) = random.choices(self._traces, weights=list(map(len, self._traces)))
        trace = trace[random.randrange(len(trace)) :]
        while True:
            yield self._agent(f"{random.getrandbits(64):016x}", "", trace, random)
            trace = random.choice(self._traces)

    def _agent(self, session: str, name: str, trace: Trace, random: Random) -> Agent:
        steps = [replace(trace[0], prefix_tokens=0, answers_call=False), *trace[1:]]
        calls = [*(step.answers_call for step in steps[1:]), False]
        names = (f"agent-{number}" for number in count())
        turns = []
        for step, prompt, call in zip(steps, _prompts(session + name, steps), calls, strict=True):
            delegates = call and not name and random.random() < DELEGATING_CALLS
            sub_agents = [
                self._agent(session, next(names), self._errand(random), random)
                for _ in range(SUB_AGENTS if delegates and self._tool_steps else 0)
            ]
            turns.append(Turn(step, prompt, call, sub_agents))
        return Agent(session, name, turns)

    def _errand(self, random: Random) -> Trace:
        """A tool loop on a fresh context, with the growth, replies and gaps of recorded calls."""
        steps, prefix, prompt = [], 0, SHARED.tokens + SUB_AGENT_TASK_TOKENS
        for call, result in random.choices(self._tool_steps, k=SUB_AGENT_TURNS):
            steps.append(Step(prompt, prefix, call.output_tokens, True, call.gap))
            growth = max(result.prompt_tokens - call.prompt_tokens, 1)
            prefix, prompt = prompt, min(prompt + growth, LONGEST_PROMPT)
        return [*steps[:-1], replace(steps[-1], gap=0)]


def _prompts(owner: str, steps: Trace) -> Iterator[Sequence[Span]]:
    """Spans are cut wherever a later prompt branches off, so that each is shared whole."""
    forks = [max(min(step.prefix_tokens, step.prompt_tokens), SHARED.tokens) for step in steps]
    prompt, end = [SHARED], SHARED.tokens
    for index, step in enumerate(steps):
        while end > forks[index]:
            end -= prompt.pop().tokens
        cuts = {fork for fork in accumulate(forks[index + 1 :], min) if fork < step.prompt_tokens}
        for cut in sorted({*cuts, step.prompt_tokens}):
            if cut > end:
                prompt.append(Span(f"{owner}/{index}/{end}", cut - end))
                end = cut
        yield tuple(prompt)
