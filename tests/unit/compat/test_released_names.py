"""Every released module, name and argument is still there."""

import ast
import inspect
import subprocess
import sys
import textwrap
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest

from tests.unit.compat.surface import arguments, instance_fields

RELEASED = {}
for line in Path(__file__).with_name("released.txt").read_text().splitlines():
    if line.startswith(" "):
        RELEASED[next(reversed(RELEASED))].append(line.strip())
    else:
        RELEASED[line] = []


def has_field(owner, name):
    return any(
        name in vars(base).get("__annotations__", ())
        or name in instance_fields(ast.parse(textwrap.dedent(inspect.getsource(base))))
        for base in getattr(owner, "__mro__", ())
        if base.__module__.startswith("saar_")
    )


def takes_old_calls(now, released):
    """The old arguments keep their order and their defaults, and new ones are optional."""
    places = [[a.rstrip("?") for a in each if a[0] != "/"] for each in (now, released)]
    has, had = ({a.strip("/?"): a.endswith("?") for a in each} for each in (now, released))
    return (
        places[0][: len(places[1])] == places[1]
        and all(name in has and has[name] >= default for name, default in had.items())
        and all(has[name] for name in has.keys() - had.keys())
    )


@pytest.mark.parametrize("module", RELEASED)
def test_a_released_module_keeps_its_names(module):
    imported = import_module(module)
    for entry in RELEASED[module]:
        path, called, released = entry.removesuffix(")").partition("(")
        *owners, name = path.split(".")
        owner = reduce(getattr, owners, imported)
        assert hasattr(owner, name) or has_field(owner, name), path
        if called:
            assert takes_old_calls(arguments(getattr(owner, name)), released.split()), path


@pytest.mark.parametrize(
    "statement",
    [
        "import saar_router.policy.demand; saar_router.policy.demand.estimate_demand",
        "from saar_router.memory import keys; keys.call_key",
        "from saar_operator.plan.vllm_pod import *",
    ],
)
def test_an_old_path_works_as_a_first_import(statement):
    subprocess.run([sys.executable, "-c", statement], check=True)


def test_an_old_path_and_the_new_one_give_the_same_class():
    from saar_router.memory.local import LocalMemory as Released

    from saar_router.memory._sessions.local import LocalMemory

    assert Released is LocalMemory
