import pytest

from saar_router.policy._signals.matching import Matcher
from saar_router.resources.configuration import ConfigurationError
from saar_router.resources.match import KEYWORD_CHARACTERS
from saar_router.resources.parsing import parse_resource
from tests.e2e.harness.objects import decision


def with_keywords(keywords):
    return parse_resource(decision("long", "pool", matches=[{"keywords": keywords}]))


@pytest.mark.parametrize("filler", ["k ", "θ ", "𐐀 ", "ι"])
def test_the_longest_valid_list_compiles_and_a_longer_one_is_invalid(filler):
    keywords = [(f"{n}" + filler * 512)[:512] for n in range(KEYWORD_CHARACTERS // 512)]
    Matcher(with_keywords(keywords).spec.matches)

    with pytest.raises(ConfigurationError, match=r"keywords: must hold at most 16384 characters"):
        with_keywords([*keywords, "x"])
