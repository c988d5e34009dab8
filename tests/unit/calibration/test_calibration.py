import json
import random

import pytest
import typer
from typer.testing import CliRunner

from saar_router.calibration.outcomes import Outcome
from saar_router.calibration.training import gap_recovered, train
from saar_router.cli.calibrate import calibrate
from saar_router.cli.demand import demand
from saar_router.policy._signals.calibration import DemandModel
from saar_router.policy._signals.demand import estimate_demand
from saar_router.policy.turn import Activity

app = typer.Typer()
app.command()(calibrate)
app.command()(demand)


def outcomes(count, seed=0, telling=True):
    """The weak model fails on tax questions, which nothing else sets apart."""
    draw = random.Random(seed)
    words = ["".join(random.Random(n).choices("abcdefghij", k=5)) for n in range(60)]
    rows = []
    for _ in range(count):
        topic = draw.choice(["tax", "tea", "golf"])
        hard = topic == "tax" if telling else draw.random() < 1 / 3
        rows.append(Outcome(" ".join([topic, *draw.sample(words, 6)]), float(not hard), 1.0))
    return rows


@pytest.fixture(scope="module")
def training():
    return train(outcomes(400))


def test_the_measure_is_the_mean_over_every_cut():
    assert gap_recovered([3, 2, 1], [1, 0, 0]) == 3 / 4
    assert gap_recovered([1, 2, 3], [1, 0, 0]) == 1 / 4
    assert gap_recovered([1, 1, 1], [1, 0, 0]) == pytest.approx(0.5)


def test_training_finds_what_the_default_cannot_see(training):
    assert training.default < 0.6 < 0.8 < training.calibrated


def test_noise_shows_no_gain_even_with_repeated_prompts():
    assert train(outcomes(200, telling=False) * 3).calibrated < 0.6


def test_a_threshold_of_four_fifths_takes_the_hardest_fifth_of_new_prompts(training):
    model = DemandModel.from_bytes(training.model.to_bytes())
    taken = [row for row in outcomes(500, seed=1) if model.demand(row.prompt) >= 0.8]
    assert 75 <= len(taken) <= 125
    assert not any(row.weak for row in taken)


def test_follow_ups_keep_a_calibrated_demand(training):
    for prompt, _, _ in outcomes(6, seed=2):
        followed = estimate_demand(Activity((prompt, "go on")), training.model)
        assert followed == pytest.approx(training.model.demand(prompt))


def test_outcomes_that_teach_nothing_give_the_middle():
    model = train([row._replace(weak=0.0) for row in outcomes(20)]).model
    assert model.demand("tax") == model.demand("") == 0.5


def test_the_file_is_text_without_the_prompts_words(training):
    data = training.model.to_bytes()
    assert data.isascii()
    assert b"golf" not in data
    resaved = "\ufeff" + json.dumps(json.loads(data), indent=2).replace("\n", "\r\n")
    assert DemandModel.from_bytes(resaved.encode()) == training.model


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2, "terms": None}, "has version 2"),
        ({"format": "other"}, "not a file from `saar calibrate`"),
        ({"terms": "AAAA"}, "damaged"),
        ({"quantiles": [1, 0]}, "out of order"),
        ({"shape": [1e308, -1e308, 0, 0]}, "damaged"),
    ],
)
def test_a_changed_file_is_refused(training, change, message):
    with pytest.raises(ValueError, match=message):
        DemandModel.from_bytes(json.dumps(json.loads(training.model.to_bytes()) | change).encode())


@pytest.mark.parametrize("data", [b"", b"\x80\x04pickle", b"[]", b'{"format": "saar-d'])
def test_another_kind_of_file_is_refused(data):
    with pytest.raises(ValueError, match="not a file from `saar calibrate`"):
        DemandModel.from_bytes(data)


def saar(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def write(path, rows):
    path.write_text("".join(json.dumps(row._asdict()) + "\n" for row in rows))
    return path


def test_calibrate_then_demand(tmp_path):
    rows = outcomes(60)
    source, model = write(tmp_path / "outcomes.jsonl", rows), tmp_path / "model.json"
    assert "cross-validated" in saar("calibrate", source, "-o", model).stdout
    demands = list(map(float, saar("demand", source, "--model", model).stdout.split()))
    assert gap_recovered(demands, [row.strong - row.weak for row in rows]) > 0.75
    assert len(saar("demand", source).stdout.splitlines()) == 60


@pytest.mark.parametrize(
    ("rows", "output", "message"),
    [
        (outcomes(3), "model.json", "needs 10 different prompts; found 3"),
        ([Outcome(p, s, w) for p, w, s in outcomes(20)], "model.json", "must not be swapped"),
        (outcomes(20), "outcomes.jsonl", "would be overwritten"),
        (outcomes(20), ".", "cannot be written"),
        (outcomes(20), "absent/model.json", "cannot be written"),
    ],
)
def test_a_failed_calibration_changes_no_file(tmp_path, rows, output, message):
    source = write(tmp_path / "outcomes.jsonl", rows)
    (tmp_path / "model.json").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = saar("calibrate", source, "-o", tmp_path / output)
    assert (result.exit_code, message in result.stderr) == (1, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
