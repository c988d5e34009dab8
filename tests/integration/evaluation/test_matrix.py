import csv
import json
from collections import Counter

import pytest
from typer.testing import CliRunner

from saar_router.cli.main import app
from saar_router.evaluation.matrix import training_seeds


def matrix(*flags):
    done = CliRunner().invoke(app, ["evaluate", "matrix", *map(str, flags)])
    assert done.exit_code == 0, done.output
    return done.stdout


def rows(table):
    return [" ".join(line.split()) for line in table.split("\n\n")[1].splitlines()[1:]]


def test_the_published_table_to_the_last_digit():
    assert [row for row in rows(matrix()) if not row.startswith("Lookahead")] == [
        "PerRequest 9,709 3,836 1,023.62 0% (40.68% cached) +0.0000 0.0000 100.0%",
        "Sticky 340 0 23.22 98.65% -0.1433 0.1462 0.0%",
        "SessionAware 2,011 0 367.42 78.71% -0.0453 0.0706 20.8%",
        "UserTurn 5,985 0 644.75 62.63% -0.0535 0.0547 42.0%",
        "always-qwen3-32b 1,200 0 59.01 96.58% -0.0430 0.0706 0.0%",
    ]


def test_the_published_ablations_to_the_last_digit():
    scored = [row.split() for row in rows(matrix("--policy", "ablations"))[1:]]
    assert [" ".join([*cells[:3], cells[4]]) for cells in scored] == [
        "no-tool-lock 2,431 760 60.05%",
        "no-provider-lock 2,138 200 69.82%",
        "no-drift-reset 1,637 0 81.31%",
        "no-idle-reset 1,555 0 80.14%",
        "no-turn-prior 2,039 0 78.61%",
        "tier-fixed 2,528 0 54.75%",
    ]


@pytest.mark.parametrize("seeds", [[], ["--seeds", "1,2,3,4,5"]], ids=["published", "other"])
def test_lookahead_beats_the_published_policy_on_every_column(seeds):
    ahead, aware = (
        json.loads(matrix("--policy", policy, "--json", *seeds))["policies"][0]
        for policy in ("lookahead", "session_aware")
    )
    assert ahead["switches"] <= 2011
    assert ahead["unsafe_switches"] == 0
    assert ahead["cost_reduction_percent"] >= aware["cost_reduction_percent"]
    assert ahead["quality_delta"] >= 0
    assert ahead["shortfall"] <= 0.040
    assert ahead["hard_turns_served_percent"] >= 43


def test_lookahead_never_learns_from_a_scored_seed():
    assert training_seeds([1, -3, 9]) == [2, 4, 5, 6, 7]


def test_the_turns_file_has_every_turn(tmp_path):
    matrix("--policy", "Sticky", "--seeds", "7", "--turns-csv", tmp_path / "turns.csv")
    heading, *turns = csv.reader((tmp_path / "turns.csv").read_text().splitlines())
    assert heading == ["scenario", "seed", "session", "turn", "model"]
    assert turns[0][:4] == ["balanced", "7", "0", "0"]
    # Each of the 240 sessions keeps one model for its 18 turns.
    assert list(Counter((row[0], row[2], row[4]) for row in turns).values()) == [18] * 240


def test_the_share_that_fell_short_stands_below_the_table():
    assert "than they preferred: Sticky 71.3%." in matrix("--policy", "Sticky")
