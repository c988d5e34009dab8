"""Has a release write the files that the tests beside this one open.

git worktree add ../release 307bddc && make -C ../release install
python -m tests.integration.compat.record ../release tests/integration/compat/307bddc
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from tests.integration.compat import stored
from tests.support.agent import Agent
from tests.support.backend import Backend, Raw
from tests.support.redis import RedisServer
from tests.support.replies import Answer
from tests.support.router import Router, eventually

# The release must import its own code.
ENV = {"PYTHONPATH": ""}

PROMPTS = [
    "hi",
    "Thanks, that is all.",
    "What is the capital of Portugal?",
    "Rename the variable tmp to total in report.py",
    "Prove that every bounded monotone sequence of reals converges.",
    "Design a distributed rate limiter that survives a partition, and justify the trade-offs.",
    "Why does this deadlock?\r\n```go\r\nmu.Lock()\r\ndefer mu.Lock()\r\n```",
    'Traceback (most recent call last):\n  File "a.py", line 3\nKeyError: 7\nFind the root cause.',
    "Solve x^2 - 5x + 6 = 0, then integrate x*e^x from 0 to 1.",
    "请解释一下为什么快速排序的平均复杂度是 O(n log n)",
    "Übersetze bitte ins Französische: Guten Morgen 🙂",
    "1. Read the schema\n2. Plan the migration\n3. Do not lock the table\n4. Write tests",
    "Summarise this log.\n" + "GET /health 200\n" * 150 + "Is anything wrong?",
]
EASY = ["Say hello to {}", "Spell the word {}", "List the files about {}", "What is {}?"]
HARD = [
    "Prove that the {} algorithm is optimal",
    "Design a concurrent {} and analyse its failure modes",
    "Debug the race in the {}:\n```\nlock(a)\nlock(b)\n```",
]
TOPICS = ["cache", "queue", "scheduler", "parser", "index"]

# Only a router in a cluster notes presence, so the release's recorder is called directly.
NOTE_PRESENCE = """
import asyncio, sys
from saar_router.memory.factory import open_memory
from saar_router.memory.recorder import Recorder
from saar_router.server import presence
async def note():
    limits = dict(ttl_seconds=86400, max_sessions=9, trace_ttl_seconds=86400, max_traces=9)
    _, ledger = open_memory(sys.argv[1], **limits, on_error=print)
    recorder = Recorder(ledger)
    rosters = [
        presence.decision_sessions("agentic"), presence.pool_sessions("own"),
        presence.open_loops("own"), presence.replica_sessions("pod"), presence.stored_chains("pod"),
    ]
    for count, roster in enumerate(rosters, start=1):
        for member in range(count):
            recorder.note_presence(roster, str(member), True)
    await recorder.flush()
    await ledger.close()
asyncio.run(note())
"""

PUBLISH = """
import json, sys
from saar_operator.plan.publication import pool_keys, routing_map
from saar_operator.plan.routing import plan_routing
from tests.unit.operator.snapshots import secrets, snapshot, stored
state = snapshot(*map(stored, json.load(sys.stdin)), secrets=secrets(b"not-a-key"))
plan = plan_routing(state)
assert not plan.refusals, plan.refusals
print(json.dumps([routing_map(plan, state), pool_keys(plan, state)], indent=1))
"""


def run(release, program, *arguments, **options):
    command = [release / ".venv/bin" / program, *arguments]
    options |= {"cwd": release, "env": os.environ | ENV, "stdout": subprocess.PIPE, "text": True}
    return subprocess.run(command, check=True, **options).stdout


def write_json(path, content):
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def record_calibration(release, folder, scratch):
    outcomes = [
        {"prompt": form.format(topic), "weak": int(form in EASY or topic == "cache"), "strong": 1}
        for form in EASY + HARD
        for topic in TOPICS
    ]
    model = folder / "calibration.json"
    run(release, "saar", "calibrate", write_lines(scratch / "o.jsonl", outcomes), "-o", model)
    prompts = write_lines(scratch / "p.jsonl", [{"prompt": prompt} for prompt in PROMPTS])
    demands = run(release, "saar", "demand", prompts, "--model", model).split()
    write_json(folder / "demands.json", dict(zip(PROMPTS, demands, strict=True)))


def teach_lookahead(router, backends):
    for backend in backends.values():
        backend.default = Answer(id="resp_lesson")
    agent = Agent(router, session="lessons", model="planned")
    for turn in range(stored.LESSONS):
        agent.branch().say("hi", turn % 2).raise_for_status()


def leave_open(router, backends):
    """Conversations that the strong pool holds."""
    agents = {
        f"{api}-{session}": Agent(router, api, session=session and f"{api}-loop", model="eager")
        for api in ("chat", "responses", "messages")
        for session in (True, False)
    }
    for name, agent in agents.items():
        for backend in backends.values():
            backend.default = Answer(calls=["call_0"], id=f"resp_{name}")
        agent.say(f"Look up {name}", 0.9).raise_for_status()
    for backend in backends.values():
        backend.default = lambda seen: Answer(cached=60)
    chains = {}
    for session in ("chain", False):
        response = Agent(router, "responses", session=session, model="eager").say("Remember", 0.9)
        chains[response.json()["id"]] = [session, router.trace(response)["replica"]]
    loops = [[a.api, a.session, a.history, a.open_calls] for a in agents.values()]
    return {"loops": loops, "chains": chains}


def record_traffic(release, folder, scratch, redis, backends):
    flags = ("--redis-url", redis.url, "--max-traces", 12)
    log = folder / "routing.jsonl"
    log.unlink(missing_ok=True)

    def start(name, *more):
        manifests, program = stored.manifests(backends), release / ".venv/bin/saar"
        return closing(Router(scratch / name, manifests, *flags, *more, env=ENV, program=program))

    run(release, "python", "-c", NOTE_PRESENCE, redis.url)
    with start("learning") as router:
        teach_lookahead(router, backends)
    with start("logging", "--routing-log-file", log) as router, ThreadPoolExecutor() as threads:
        facts = leave_open(router, backends)
        settled = Agent(router, session="settled")
        for demand in (0.1, 0.9, 0.9):
            settled.say("Go on", demand).raise_for_status()
        facts["answers"] = {path: router.http.get(path).json() for path in stored.QUERIES}
        facts["urls"] = {name: backend.url for name, backend in backends.items()}

        # A turn that no pool has answered yet leaves its claim open.
        resume = threading.Event()
        for backend in backends.values():
            backend.reset()
            backend.default = Raw([resume, b"{}"], 400, {})
        turn = threads.submit(Agent(router, session="claimed").say, "Start", 0.9)
        eventually(lambda: any(backend.seen for backend in backends.values()))
        write_lines(folder / "redis.jsonl", stored.dump(redis.client))
        resume.set()
        turn.result()
    write_json(folder / "traffic.json", facts)
    (folder / "replay.json").write_text(run(release, "saar", "evaluate", "traces", log, "--json"))


def main(release, folder):
    folder.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as name,
        RedisServer(scratch := Path(name)) as redis,
        closing(Backend()) as small,
        closing(Backend()) as first,
        closing(Backend()) as second,
    ):
        backends = {"small": small, "large-1": first, "large-2": second}
        record_traffic(release, folder, scratch, redis, backends)
        record_calibration(release, folder, scratch)
    published = run(release, "python", "-c", PUBLISH, input=json.dumps(stored.CLUSTER))
    (folder / "published.json").write_text(published)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
