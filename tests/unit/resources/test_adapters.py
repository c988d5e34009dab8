import pytest
import yaml

from saar_router.resources.files import FileLoad
from tests.support.manifests import pool

URL = "http://models.invalid/v1"


def adapter(name, base="base", **spec):
    return pool(name, adapter={"pool": base, "source": "org/lora"}, **spec)


def load(tmp_path, *manifests):
    (tmp_path / "pools.yaml").write_text(yaml.safe_dump_all(manifests))
    return FileLoad([tmp_path])


@pytest.mark.parametrize(
    ("manifests", "fault"),
    [
        ([adapter("a", "bsae"), pool("base", URL)], "no ModelPool is named bsae"),
        ([adapter("a", "a")], "a is an adapter itself"),
        ([adapter("a", "b"), adapter("b"), pool("base", URL)], "b is an adapter itself"),
        ([adapter("a", model="base-model"), pool("base", URL)], "already serve the model"),
        ([adapter("a"), adapter("b", model="a-model"), pool("base", URL)], "for the pool a"),
        ([adapter("a"), pool("base", vllm={})], "maxAdapters of at least 1"),
        ([adapter("a"), adapter("b"), pool("base", vllm={"maxAdapters": 1})], "at least 2"),
        ([adapter("a"), pool("base", URL, quality=7)], "quality"),
    ],
)
def test_an_adapter_that_does_not_fit_its_base_is_one_fault(tmp_path, manifests, fault):
    (found,) = load(tmp_path, *manifests).faults
    assert fault in found


def test_an_adapter_can_do_no_more_than_its_base_and_keeps_its_own_terms(tmp_path):
    base = pool("base", URL, apis=["chat"], supports={"images": False}, contextLength=100)
    base["spec"] |= {"queue": {}, "allowedCallers": ["platform"], "cordoned": True}
    own = adapter("a", contextLength=200, quality=0.9, supports={"tools": False})
    spec = load(tmp_path, own, base).configuration.pools["a"].spec

    assert (spec.apis, spec.context_length) == (["chat"], 100)
    assert spec.queue
    assert not spec.takes_images
    assert not spec.takes_tools
    assert (spec.model, spec.quality, spec.cordoned) == ("a-model", 0.9, False)
    assert spec.admits("payments")
