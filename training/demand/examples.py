"""The labelled texts, as each of the two models learns from them."""

import tomllib
from collections.abc import Iterable
from itertools import cycle, pairwise
from pathlib import Path
from typing import NamedTuple

from saar_router.policy._signals.wording.terms import STEM_LETTERS, words_of

FOLDER = Path(__file__).parent
PROMPTS = sorted((FOLDER / "prompts").glob("*.tsv"))

# These open new tasks as well as follow-ups, so they must not decide between the two.
_LEAD_INS = (
    "ok",
    "now",
    "great, now",
    "thanks.",
    "please",
    "also",
    "cool, can you",
    "hi,",
    "good.",
)
_POLITE = ("ok, {}", "{} please", "great, {}", "yes {}", "{}, thanks", "alright, {} now")
# What surrounds requests of every size. Without these, "thanks" would make any request look easy.
_FRAMES = (
    "{} Thanks!",
    "Hi! {}",
    "The log is here.\n```\nthe log that the user pasted here\n```\n{}",
    "ok, now {}",
    "{}\n\nThe full output:\n```\nthe output that the user pasted here\n```",
    "Great, thank you. Next: {}",
    "hey, can you help? {}",
    "{} please",
    "Yes. {}",
    "I get this error:\n```\nthe error that the user pasted here\n```\n{} thanks",
    "Good morning, quick one. {}",
    "{} Go ahead.",
    "{}\n```\nthe code that the user pasted here\n```",
)
# A request's first word says most about it, so these groups have a second weight for that place.
_OPENERS = {
    *("cause", "redesign", "rewrite", "proof", "build", "tidy"),
    *("rename", "remove", "chore", "lookup", "assent"),
}


class Example(NamedTuple):
    label: str
    text: str
    weight: float = 1.0


def read(path: Path) -> list[Example]:
    """The first column is the label, and the last the text."""
    rows = (line.split("\t") for line in path.read_text("utf-8").splitlines())
    return [Example(row[0], row[-1].replace("\\n", "\n")) for row in rows]


def for_tiers(prompts: Iterable[Path] = PROMPTS) -> list[Example]:
    tasks = [example for path in prompts for example in read(path)]
    tasks[::3] = [
        each._replace(text=frame.format(each.text))
        for frame, each in zip(cycle(_FRAMES), tasks[::3])
    ]
    return [
        *tasks,
        *(each._replace(weight=4) for each in read(FOLDER / "messages/not-software.tsv")),
        # By themselves they ask for nothing.
        *(
            Example("easy", each.text, 0.3)
            for each in read(FOLDER / "messages/follow-ups.tsv")
            if each.label in ("greets", "continues", "informs")
        ),
    ]


def for_roles() -> list[Example]:
    follow_ups = read(FOLDER / "messages/follow-ups.tsv")
    # A hard task that is taken for a follow-up still counts as hard. A chore would not come down.
    tasks = [
        Example("task", each.text, 0.6 if each.label == "easy" else 0.3)
        for path in [*PROMPTS, FOLDER / "messages/not-software.tsv"]
        for each in read(path)
    ]
    led_in = zip(cycle(_LEAD_INS), [each for each in tasks if len(each.text) < 40])
    polite = zip(cycle(_POLITE), [each for each in follow_ups if each.label == "continues"])
    return [
        *tasks,
        *(each._replace(weight=2) for each in follow_ups),
        *(each._replace(text=f"{lead_in} {each.text}") for lead_in, each in led_in),
        *(each._replace(text=form.format(each.text)) for form, each in polite),
    ]


def word_groups(model: str) -> dict[str, dict[str, float]]:
    """For each term, the groups that it belongs to, and how much of a member it is."""
    listed = tomllib.loads((FOLDER / "word-groups.toml").read_text("utf-8"))[model]
    groups: dict[str, dict[str, float]] = {}
    for group, members in listed.items():
        for member in members.split():
            for term, share in _terms_of_member(member).items():
                groups.setdefault(term, {})[group] = share
            if group in _OPENERS and len(words_of(member)) == 1:
                groups.setdefault(f"^ {member}", {})[f"opening {group}"] = 1.0
    return groups


def _terms_of_member(member: str) -> dict[str, float]:
    if pairs := [" ".join(pair) for pair in pairwise(words_of(member))]:
        return dict.fromkeys(pairs, 1 / len(pairs))
    if len(member) >= STEM_LETTERS:
        return {member[:STEM_LETTERS] + "-": 1.0}
    return dict.fromkeys([member, member + "s"] if member.isascii() else [member], 1.0)
