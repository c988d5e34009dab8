import subprocess
from pathlib import Path

import pytest
import yaml

from saar_operator.crds.definitions import crd_files
from tests.e2e.harness import release

REPO = Path(__file__).parents[3]


@pytest.mark.parametrize("folder", ["crds", "charts/saar/crds"])
def test_the_committed_crds_are_not_stale(folder):
    committed = {path.name: path.read_text("utf-8") for path in (REPO / folder).iterdir()}
    assert committed == crd_files(), "run `make crds`"


def test_kubectl_can_explain_every_field():
    def undescribed(node, path):
        for name, field in node.get("items", node).get("properties", {}).items():
            if not field.get("description"):
                yield f"{path}.{name}"
            yield from undescribed(field, f"{path}.{name}")

    for name, text in crd_files().items():
        (version,) = yaml.safe_load(text)["spec"]["versions"]
        assert list(undescribed(version["schema"]["openAPIV3Schema"], name)) == []


@pytest.mark.skipif(not release.is_in_history(), reason="this clone lacks the last release")
@pytest.mark.parametrize("name", ["modelpools.yaml", "routingdecisions.yaml"])
def test_no_default_puts_a_field_into_a_released_object_that_its_operator_would_refuse(name):
    def spec_in(text):
        (version,) = yaml.safe_load(text)["spec"]["versions"]
        return version["schema"]["openAPIV3Schema"]["properties"]["spec"]

    def fields_of(node):
        return node.get("items", node).get("properties", {})

    def unknown_defaults(now, released):
        for field, node in fields_of(now).items():
            if field in fields_of(released):
                yield from unknown_defaults(node, fields_of(released)[field])
            elif "default" in node:
                yield field

    released = subprocess.check_output(["git", "show", f"{release.COMMIT}:crds/{name}"], cwd=REPO)
    assert list(unknown_defaults(spec_in(crd_files()[name]), spec_in(released))) == []
