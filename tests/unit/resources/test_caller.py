import pytest
import yaml

from saar_router._warnings.review import warnings
from saar_router.resources.files import FileLoad
from tests.support.manifests import caller, pool

PRICED = pool("small", "http://small/v1", price={"output": 1})


@pytest.fixture
def load(tmp_path):
    def load(spec, *pools):
        file = tmp_path / "manifests.yaml"
        file.write_text(yaml.safe_dump_all([*(pools or [PRICED]), caller("team", **spec)]))
        return FileLoad([file])

    return load


def test_a_budget_is_monthly_with_a_grace_of_two_percent(load):
    budget = load({"budget": {"amount": 500}}).configuration.callers["team"].spec.budget
    assert (budget.period, budget.grace, budget.downgrade_to) == ("Month", 10, [])


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ({"budget": {"perUser": 1}}, "spec.budget.amount: is required"),
        ({"budget": {"amount": -1}}, "amount: must be greater than or equal to 0"),
        ({"budget": {"amount": "$500"}}, "not the text '$500'"),
        ({"budget": {"amount": 1, "period": "Year"}}, "must be 'Day', 'Week' or 'Month'"),
        ({"budget": {"amount": 1, "downgradeTo": ["smal"]}}, "named smal; did you mean small?"),
        ({"limits": {"requestsPerMinute": 0}}, "must be greater than or equal to 1"),
        ({"limits": {"rpm": 5}}, "spec.limits.rpm: unknown field"),
    ],
)
def test_a_fault_names_its_cause(load, spec, fault):
    [found] = load(spec).faults
    assert "Caller team" in found and fault in found


@pytest.mark.parametrize(
    ("small", "warning"),
    [
        ({}, "no pool has a price"),
        ({"price": {"output": 1}, "allowedCallers": ["other"]}, "out of its allowedCallers"),
    ],
)
def test_a_budget_that_cannot_work_gets_a_warning(load, small, warning):
    spec = {"budget": {"amount": 1, "downgradeTo": ["small"]}}
    [found] = warnings(load(spec, pool("small", "http://small/v1", **small)).configuration)
    assert warning in str(found)
