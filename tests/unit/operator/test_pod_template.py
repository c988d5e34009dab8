"""A change to a pod template restarts every model, so an upgrade must make none."""

import json
from pathlib import Path

import pytest

from saar_operator.plan._workloads.vllm_pod import DEFAULT_IMAGE
from saar_operator.plan._workloads.workloads import wanted_objects
from saar_router.resources.parsing import parse_resource
from tests.e2e.harness.objects import resource
from tests.unit.operator.snapshots import secrets, snapshot, stored

RELEASED = json.loads(Path(__file__).with_name("released_pod_templates.json").read_bytes())
"""Pools' specs, and the templates that release 0.1.0 rendered for them."""


@pytest.mark.parametrize("name", RELEASED)
def test_a_pool_gets_the_pod_template_that_the_release_rendered(name):
    item = stored(resource("ModelPool", name, RELEASED[name]["spec"]))
    state = snapshot(item, secrets=secrets(b"hf_1"))
    deployment, *_ = wanted_objects(parse_resource(item), state, DEFAULT_IMAGE)
    rendered, released = deployment["spec"]["template"], RELEASED[name]["template"]
    assert json.dumps(rendered, indent=1) == json.dumps(released, indent=1)
