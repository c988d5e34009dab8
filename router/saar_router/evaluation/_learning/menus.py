"""Reads the tasks, and draws menus: a few models, with the tasks that all of them have run."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import Annotated, NamedTuple

import msgspec

from saar_router.evaluation.recordings import _lines, _record

MENU_SIZE = 5
LARGE_FAMILY = 150
USUAL_COVERAGE = 0.95
MAX_TASKS = 200_000


class Run(msgspec.Struct, frozen=True, gc=False):
    success: bool | Annotated[float, msgspec.Meta(ge=0, le=1)]
    cost: Annotated[float, msgspec.Meta(ge=0, le=1e12)]


class _Task(msgspec.Struct):
    models: dict[str, Run]
    family: str = ""


Families = dict[str, list[dict[str, Run]]]


class Menu(NamedTuple):
    family: str
    models: list[str]
    tasks: list[list[Run]]
    """Each task's runs, in the order of `models`."""

    def means(self) -> list[Run]:
        return [
            Run(fmean(run.success for run in runs), fmean(run.cost for run in runs))
            for runs in zip(*self.tasks, strict=True)
        ]


def read_families(file: Path) -> Families:
    """Raises ValueError with the cause, and the line where there is one."""
    families: Families = defaultdict(list)
    for count, (number, line) in enumerate(_lines(file), 1):
        try:
            task = msgspec.convert(_record(line), _Task)
        except (ValueError, msgspec.MsgspecError, RecursionError) as error:
            example = '{"models": {"NAME": {"success": 1, "cost": 0.4}, ...}}'
            raise ValueError(f"line {number}: {error}. A task looks like {example}") from None
        if count > MAX_TASKS:
            raise ValueError(f"holds more than {MAX_TASKS:,} tasks; replay a part of it")
        families[task.family].append(task.models)
    # A small family would be learnt by heart, since its tasks come round so often.
    least = min(LARGE_FAMILY, max(map(len, families.values()), default=0) / 2)
    return {name: families[name] for name in sorted(families) if len(families[name]) >= least}


def draw_menus(families: Families, count: int, luck: random.Random) -> Iterator[Menu]:
    """The families take turns. Raises ValueError if none has two models to choose from."""
    models = {name: found for name, tasks in families.items() if len(found := _usual(tasks)) > 1}
    if not models:
        raise ValueError(f"needs two models that each ran {USUAL_COVERAGE:.0%} of a family's tasks")
    for _, family in zip(range(count), cycle(models), strict=False):
        menu = sorted(luck.sample(models[family], min(MENU_SIZE, len(models[family]))))
        shared = (task for task in families[family] if task.keys() >= set(menu))
        yield Menu(family, menu, [[task[model] for model in menu] for task in shared])


def _usual(tasks: list[dict[str, Run]]) -> list[str]:
    runs = Counter(model for task in tasks for model in task)
    return sorted(model for model in runs if runs[model] >= USUAL_COVERAGE * len(tasks))
