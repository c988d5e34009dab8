import msgspec
import pytest

from saar_router.policy._signals.wording.weights import Weights
from training.demand import examples, measures, models


@pytest.mark.parametrize(
    ("name", "train"), [("tiers.json", models.train_tiers), ("roles.json", models.train_roles)]
)
def test_the_shipped_weights_are_fresh(name, train):
    shipped, fresh = msgspec.json.decode((models.FOLDER / name).read_bytes(), type=Weights), train()
    changed = set(shipped.terms.items()) ^ set(fresh.terms.items())
    # Another processor may round a weight the other way.
    assert len(changed) <= 4, "run `make demand-weights`"
    assert shipped.labels == fresh.labels
    assert shipped.offset + shipped.length == pytest.approx(fresh.offset + fresh.length, abs=0.011)


def test_no_test_prompt_is_trained_on():
    trained = {example.text for example in examples.for_roles()}
    assert trained.isdisjoint(example.text for example in examples.read(measures.TEST_PROMPTS))


def test_agreement_counts_ties_as_half_and_each_tier_on_its_own_pool():
    labels = ["easy", "easy", "medium", "hard"]
    assert measures.agreement(labels, [0.1, 0.5, 0.5, 1.0]) == (4.5 / 5, 0.5, 1, 1)
