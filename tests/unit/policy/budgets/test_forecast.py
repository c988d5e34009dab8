import pytest

from saar_router.policy._budgets.forecast import Forecast, Size
from saar_router.resources.pool import Price

OUTPUT, PROMPT = Price(output=1e6), Price(input=1e6)


def taught(size, prompt_tokens, output_tokens):
    forecast = Forecast()
    for _ in range(200):
        forecast.learn("pool", size, prompt_tokens, output_tokens)
    return forecast


@pytest.mark.parametrize(("stated", "reserved"), [(0, 4096), (50, 50), (32_000, 32_000)])
def test_an_unknown_kind_of_call_reserves_its_whole_output_limit(stated, reserved):
    forecast = taught(Size(10, 4), 10, 4)
    assert forecast.cost("pool", OUTPUT, Size(10, stated)) == reserved


@pytest.mark.parametrize(("stated", "reserved"), [(32_000, 468), (0, 468), (400, 400)])
def test_a_steady_kind_reserves_little_more_than_its_usual_output(stated, reserved):
    size = Size(10, stated)
    assert taught(size, 10, 300).cost("pool", OUTPUT, size) == pytest.approx(reserved, rel=0.02)


def test_outputs_that_vary_reserve_for_the_long_ones():
    forecast, size = Forecast(), Size(10, 32_000)
    for output in [100, 100, 100, 900] * 50:
        forecast.learn("pool", size, 10, output)
    assert 4000 < forecast.cost("pool", OUTPUT, size) < 8000


def test_a_pool_that_counts_more_prompt_than_estimated_is_believed():
    size = Size(10, 0)
    assert taught(size, 1000, 0).cost("pool", PROMPT, size) == 1250


def test_a_prompt_may_be_written_to_the_cache_at_a_higher_price():
    price = Price(input=1e6, cachedInput=1e5, cacheWrite=2e6)
    assert Forecast().cost("pool", price, Size(800, 1)) == 2 * 1.25 * (800 + 4096)


def test_a_first_call_allows_for_what_the_pool_adds_to_its_prompt():
    assert Forecast().cost("pool", PROMPT, Size(4, 10)) == 1.25 * 4100


def test_a_pool_that_bills_beyond_the_output_limit_is_believed():
    size = Size(10, 50)
    assert taught(size, 10, 700).cost("pool", OUTPUT, size) == 700


def test_each_choice_of_a_call_is_reserved_for():
    assert Forecast().cost("pool", OUTPUT, Size(10, 20, choices=8)) == 160
    assert taught(Size(10, 20, choices=8), 10, 160).cost("pool", OUTPUT, Size(10, 20)) == 20
