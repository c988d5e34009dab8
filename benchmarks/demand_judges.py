"""How often a model gives the expected verdict as the judge of Classifier and Escalation.

python benchmarks/demand_judges.py http://127.0.0.1:8000/v1 MODEL

The cases are few and model-labelled: they weed out a useless judge, and rank no good ones.
"""

import argparse
import os
import time
from collections.abc import Mapping, Sequence

import httpx

from saar_router.policy._signals.judging import (
    ESCALATE,
    STAY,
    JudgePrompt,
    classifier_prompt,
    escalation_prompt,
)
from saar_router.policy.turn import Activity, ToolStep

OPTIONS = [
    ("coding", "Programming, debugging and software"),
    ("travel", "Flights, hotels and holidays"),
    ("cooking", "Recipes, food and kitchen advice"),
]
REQUESTS = {
    "coding": [
        "Write a Python function that merges two sorted lists.",
        "Why does my Rust program panic on an empty vector?",
        "Turn this SQL subquery into a join.",
        "My git rebase stopped with a conflict.",
    ],
    "travel": [
        "Find me a flight from Boston to Lisbon in May.",
        "Which area of Kyoto is best to stay in?",
        "Do I need a visa for a week in Vietnam?",
        "Plan three days in Rome with children.",
    ],
    "cooking": [
        "How long do I roast a whole chicken?",
        "What can replace eggs in pancakes?",
        "My sourdough never rises.",
        "Give me a quick vegetarian dinner.",
    ],
}


def _work(task: str, tool: str, *outputs: str) -> Activity:
    return Activity((task,), tuple(ToolStep(tool, "{}", output) for output in outputs))


WORK = {
    ESCALATE: [
        _work("Make the tests pass.", "run_tests", *["3 failed, 9 passed"] * 3),
        _work("Install the package.", "shell", *["Error: no matching version"] * 4),
        _work("Book the flight.", "book", *["Error: payment does not add up"] * 3),
        Activity(("Sum the column.", "That is wrong.", "Still wrong. Try again."), (), "It is 7."),
    ],
    STAY: [
        _work("Make the tests pass.", "run_tests", "1 failed, 11 passed", "12 passed"),
        _work("Install the package.", "shell", "Downloaded", "Successfully installed"),
        Activity(("What is the capital of France?",)),
        Activity(("Sum the column.", "Thanks! Now sort it."), (), "The sum is 42."),
    ],
}


def measure(
    name: str, cases: Mapping[str, Sequence[JudgePrompt]], client: httpx.Client, model: str
) -> None:
    started, verdicts = time.monotonic(), []
    for expected, prompts in cases.items():
        for prompt in prompts:
            reply = client.post("/chat/completions", json=prompt.request(model))
            if reply.status_code == httpx.codes.BAD_REQUEST:
                reply = client.post("/chat/completions", json=prompt.request(model, plain=True))
            text = reply.raise_for_status().json()["choices"][0]["message"]["content"]
            verdicts.append((expected, prompt.verdict(text or "")))
    print(
        f"{name}: {sum(expected == given for expected, given in verdicts)} of {len(verdicts)} "
        f"as expected, {sum(given is None for _, given in verdicts)} unclear, "
        f"{(time.monotonic() - started) / len(verdicts):.1f} s each"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="ends in /v1; a key is read from JUDGE_API_KEY")
    parser.add_argument("model")
    arguments = parser.parse_args()
    key = os.environ.get("JUDGE_API_KEY")
    headers = {"authorization": f"Bearer {key}"} if key else {}
    requests = {
        name: [classifier_prompt(Activity((text,)), OPTIONS) for text in texts]
        for name, texts in REQUESTS.items()
    }
    work = {verdict: list(map(escalation_prompt, each)) for verdict, each in WORK.items()}
    with httpx.Client(base_url=arguments.url, headers=headers, timeout=120) as client:
        measure("Classifier", requests, client, arguments.model)
        measure("Escalation", work, client, arguments.model)


if __name__ == "__main__":
    main()
