import pytest

from saar_router._warnings.review import warnings
from saar_router.resources.files import FileLoad
from tests.support.examples import EXAMPLES


@pytest.mark.parametrize("example", sorted(EXAMPLES.rglob("*.yaml")), ids=lambda path: path.name)
def test_an_example_gets_no_warning_where_it_is_meant_to_run(example):
    configuration = FileLoad([example]).configuration
    in_cluster = any(pool.spec.vllm for pool in configuration.pools.values())

    assert configuration.pools
    assert [str(warning) for warning in warnings(configuration, in_cluster=in_cluster)] == []
