"""How well the demand estimate orders prompts, how it spreads, and what it costs.

python -m benchmarks.demand [--prompts] [--outcomes FILE] [--conversations FILE]
"""

import argparse
import gzip
import json
import time
import timeit
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from saar_router.calibration.outcomes import Outcome
from saar_router.calibration.training import gap_recovered, train
from saar_router.policy._signals.calibration import DemandModel
from saar_router.policy._signals.demand import estimate_demand
from saar_router.policy._signals.difficulty import difficulty
from saar_router.policy._signals.progress import is_struggling
from saar_router.policy._signals.wording.reading import message_demand
from saar_router.policy._signals.wording.terms import terms_of
from saar_router.policy._signals.wording.weights import Classifier
from saar_router.policy.turn import Activity, ToolStep
from saar_router.protocols.requests import parse_request
from saar_router.resources.pool import Api
from training.demand import examples, measures
from training.demand.models import train_tiers


def json_lines(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def demands(outcomes: Sequence[Outcome], model: DemandModel | None = None) -> list[float]:
    return [estimate_demand(Activity((outcome.prompt,)), model) for outcome in outcomes]


def report_order(name: str, scores: Sequence[float], outcomes: Sequence[Outcome]) -> None:
    ranked, gains = np.array(scores), np.array([each.strong - each.weak for each in outcomes])
    resamples = np.random.default_rng(0).integers(len(gains), size=(200, len(gains)))
    error = np.std([gap_recovered(ranked[rows], gains[rows]) for rows in resamples])
    print(f"  {name:34}{gap_recovered(ranked, gains):.3f} ± {error:.3f}")


def report_spread(name: str, values: Sequence[float]) -> None:
    shares = np.histogram(values, np.linspace(0, 1, 6))[0] / len(values)
    print(f"  {name:34}" + "".join(f"{share:5.0%}" for share in shares))


def report_tiers(name: str, rows: Sequence[examples.Example], scores: Sequence[float]) -> None:
    pairs, *shares = measures.agreement([row.label for row in rows], scores)
    cells = "".join(f"{share:7.0%}" for share in shares)
    print(
        f"  {name:28}{len(rows):6}{pairs:7.3f}{cells}".replace("nan%", "   -").replace("nan", "  -")
    )


def measure_prompts() -> None:
    rows = examples.read(measures.TEST_PROMPTS)
    kinds = [line.split("\t")[1] for line in measures.TEST_PROMPTS.read_text("utf-8").splitlines()]
    lengths = np.array([len(row.text) for row in rows])
    estimates = {
        "default": np.array([estimate_demand(Activity((row.text,))) for row in rows]),
        "form alone": np.array([difficulty(row.text) for row in rows]),
        "length, as a rank": np.sort(lengths).searchsorted(lengths) / len(rows),
    }
    print("Prompts, pairs in order, and the easy, medium and hard ones on their own pool")
    for name, scores in estimates.items():
        report_tiers(name, rows, scores.tolist())
        for kind in sorted(set(kinds)):
            chosen = np.flatnonzero(np.array(kinds) == kind)
            report_tiers(f"  {kind}", [rows[row] for row in chosen], scores[chosen].tolist())
    high = estimates["default"] >= 0.5
    for tier in ("easy", "medium", "hard"):
        share = high[[row.label == tier for row in rows]].mean()
        print(f"  {tier} on the upper of two pools: {share:.0%}")

    print("The same for each training file, by a model trained without it")
    for path in examples.PROMPTS:
        model = Classifier(train_tiers([other for other in examples.PROMPTS if other != path]))
        rows = examples.read(path)
        report_tiers(
            path.stem, rows, [message_demand(r.text, terms_of(r.text), model) for r in rows]
        )

    print("Conversations whose last demand is right")
    results = list(measures.conversations())
    for kind in dict.fromkeys(kind for kind, _, _ in results):
        right = [is_right for each, _, is_right in results if each == kind]
        print(f"  {kind:28}{sum(right):6} of {len(right)}")


def measure_outcomes(path: Path) -> DemandModel:
    outcomes = [Outcome(row["prompt"], row["weak"], row["strong"]) for row in json_lines(path)]
    # The default's features were chosen by looking at the even part only.
    even = [each for each in outcomes if zlib.crc32(each.prompt.encode()) % 2 == 0]
    odd = [each for each in outcomes if zlib.crc32(each.prompt.encode()) % 2 == 1]
    on_even = train(even).model
    started = time.process_time()
    training = train(outcomes)
    seconds = time.process_time() - started

    print(f"Gap recovered ± standard error ({len(even):,} even and {len(odd):,} odd prompts)")
    report_order("length, odd", [len(each.prompt) for each in odd], odd)
    report_order("default, even", demands(even), even)
    report_order("default, odd", demands(odd), odd)
    report_order("default, all", demands(outcomes), outcomes)
    report_order("calibrated on even, odd", demands(odd, on_even), odd)
    print(f"  {'calibrated, cross-validated':34}{training.calibrated:.3f}")
    print(f"Training: {seconds:.0f} CPU seconds, {len(training.model.to_bytes()):,} bytes")
    print("Share of prompts in each fifth of 0..1")
    report_spread("default, odd", demands(odd))
    report_spread("calibrated on even, odd", demands(odd, on_even))
    report_spread("calibrated on even, even", demands(even, on_even))
    return training.model


def activities(messages: Sequence[dict[str, Any]]) -> Iterator[Activity]:
    """What the router would read before each assistant message."""
    for place, message in enumerate(messages):
        if message["role"] == "assistant":
            body = json.dumps({"model": "auto", "messages": messages[:place]}).encode()
            yield parse_request(Api.CHAT, body).history.activity()


def measure_conversations(path: Path) -> None:
    runs = json_lines(path)
    turns = [list(activities(run["messages"])) for run in runs]
    flat = [turn for run in turns for turn in run]
    print(f"Share of {len(flat):,} agent turns in each fifth of 0..1")
    report_spread("default", [estimate_demand(turn) for turn in flat])
    print(f"  mean cost {cost(flat):.0f} µs")
    stuck = np.array([any(map(is_struggling, run)) for run in turns])
    solved = np.array([run["reward"] for run in runs])
    print(f"Stage finds {stuck.sum()} of {len(runs)} runs struggling at some turn")
    print(f"  solved: {solved[stuck].mean():.0%} of those, {solved[~stuck].mean():.0%} of the rest")


def cost(turns: Sequence[Activity], model: DemandModel | None = None) -> float:
    """Microseconds of CPU per estimate: the best of several runs, as other load only adds."""
    estimate = partial(estimate_demand, calibration=model)
    timer = timeit.Timer(lambda: list(map(estimate, turns)), timer=time.thread_time)
    number = 1 + 100 // len(turns)
    return min(timer.repeat(15, number)) / number / len(turns) * 1e6


def measure_cost(model: DemandModel | None) -> None:
    english = "Refactor the parser, then prove that it's safe if x[0] > 1, and add tests. " * 107
    chinese = "请重构这个解析器，然后证明它在并发时是安全的，并且补充所有测试。" * 250
    steps = tuple(
        ToolStep("read", f'{{"path": "{n}.py"}}', f"value_{n} = parse(text)\n" * 27)
        for n in range(12)
    )
    mixed = ("请重构 parse，并证明它是安全的。\n" + "def parse(text): return text.split()\n") * 150
    commands = tuple(
        ToolStep("exec", step.arguments, f"Process exited with code 0\n{step.output}0 failed")
        for step in steps
    )
    additions = [f"Yes, and keep the old interface of module {n} as it is today." for n in range(5)]
    chinese_additions = [f"好的，继续，但是保持第{n}个模块的旧接口不变。" for n in range(5)]
    log = "2031-05-01 10:00:01 ERROR [worker-3] lease expired, retrying\n" * 130
    russian = "Перепиши разбор выражений, докажи его корректность и добавь тесты. " * 120
    russian_additions = [f"Да, продолжай, но сохрани интерфейс модуля {n}." for n in range(5)]
    cases = {
        "a short question": Activity(("What is the capital of France?",)),
        "a chore after a task": Activity((english[:150], "now commit it"), steps, "Done."),
        "'go ahead' after a task": Activity((english[:150], "go ahead"), (), "Shall I?"),
        "8,000 characters": Activity((english,)),
        "8,000 Chinese characters": Activity((chinese,)),
        "6 such texts, 12 tool steps": Activity(
            tuple(english[n:] for n in range(6)), steps, english, 12
        ),
        "5 times 'go on', 12 steps": Activity((english, *["ok, go on"] * 5), steps, english),
        "5 additions, 12 steps": Activity((english, *additions), steps, english),
        "the same in Chinese": Activity((chinese, *chinese_additions), steps, chinese),
        "a request and its log": Activity((f"Why does the worker stop?\n{log}",)),
        "5 complaints with logs": Activity(
            (english, *(f"Attempt {n} still fails:\n{log}" for n in range(5))), steps, english
        ),
        "5 additions in Russian": Activity((russian, *russian_additions), steps, russian),
        "Chinese and code, 12 commands": Activity((mixed, *chinese_additions), commands, mixed),
    }
    print("Microseconds per estimate: default" + (", calibrated" if model else ""))
    for name, turn in cases.items():
        calibrated = f"{cost([turn], model):6.0f}" if model else ""
        print(f"  {name:34}{cost([turn]):5.0f}{calibrated}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--outcomes", type=Path, help="gzipped JSON Lines of `prompt`, `weak` and `strong`"
    )
    parser.add_argument(
        "--conversations", type=Path, help="gzipped JSON Lines of chat `messages` and `reward`"
    )
    parser.add_argument("--prompts", action="store_true", help="score the labelled prompts")
    arguments = parser.parse_args()
    if arguments.prompts:
        measure_prompts()
    model = measure_outcomes(arguments.outcomes) if arguments.outcomes else None
    if arguments.conversations:
        measure_conversations(arguments.conversations)
    measure_cost(model)


if __name__ == "__main__":
    main()
