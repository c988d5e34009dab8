import json
import random

import pytest
from typer.testing import CliRunner

from saar_router.cli.main import app
from saar_router.evaluation._learning.menus import read_families

MODELS = {"best": (0.85, 0.5), "second": (0.7, 0.4), "dear": (0.6, 3), "cheap": (0.3, 0.01)}


def evaluate(file, *flags):
    return CliRunner().invoke(app, ["evaluate", "outcomes", str(file), *map(str, flags)])


def saved(folder, tasks):
    file = folder / "outcomes.jsonl"
    file.write_text("".join(json.dumps({"models": models}) + "\n" for models in tasks))
    return file


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    luck = random.Random(0)

    def task():
        return {
            name: {"success": int(luck.random() < rate), "cost": cost}
            for name, (rate, cost) in MODELS.items()
        }

    return saved(tmp_path_factory.mktemp("tasks"), [task() for _ in range(300)])


def test_learned_closes_most_of_the_gap_and_follows_a_model_that_turns_bad(tasks):
    report = json.loads(evaluate(tasks, "--menus", 4, "--json").output)
    costs = {row["strategy"]: row["cost_per_session"] for row in report["results"]}
    gaps = {(row["scenario"], row["strategy"]): row["mean"] for row in report["gap_closed"]}

    assert costs["A pool at random"] == pytest.approx(3.91 / 4)
    assert [costs[f"Always the {end}"] for end in ("dearest", "cheapest")] == pytest.approx(
        [3, 0.01]
    )
    assert min(share for (_, strategy), share in gaps.items() if strategy == "Learned") > 0.7
    turned = "500 sessions after the best turns bad"
    assert gaps[turned, "Learned"] > gaps[turned, "Plain Thompson"] + 0.2


def test_a_stray_family_of_one_task_gets_no_menu(tasks, tmp_path):
    lines = tasks.read_text().splitlines()[:20]
    lines[0] = lines[0].replace("{", '{"family": "stray", ', 1)
    (tmp_path / "mixed.jsonl").write_text("\n".join(lines))

    assert list(read_families(tmp_path / "mixed.jsonl")) == [""]


def test_it_prints_the_tables_and_draws_the_curves(tasks, tmp_path):
    result = evaluate(tasks, "--menus", 1, "--plot", tmp_path / "curves.svg")

    assert "Share of the gap closed" in result.output
    assert "The best turns bad halfway" in (tmp_path / "curves.svg").read_text()


@pytest.mark.parametrize(
    ("models", "words"),
    [
        ({"a": {"success": 1, "cost": 1}}, "needs two models"),
        ({"a": {"success": 2, "cost": 1}}, "line 1"),
        ({name: {"success": True, "cost": 1} for name in "ab"}, "nothing to learn"),
    ],
)
def test_a_file_that_cannot_be_replayed_is_refused_with_the_cause(tmp_path, models, words):
    result = evaluate(saved(tmp_path, [models]), "--menus", 1)

    assert result.exit_code == 1
    assert words in result.output
