"""Imports a configuration and reads the printed manifests back, as a user's next command would."""

import json
from pathlib import Path
from types import SimpleNamespace

from saar_router._compat.checks import missing_pools, shadowed_models
from saar_router.importers.convert import convert
from saar_router.importers.manifests import render
from saar_router.resources.parsing import parse_resource
from saar_router.resources.yaml_file import read_documents

SAMPLES = Path(__file__).parents[1] / "unit/importers/samples"


def imported(source, file_name="config.yaml"):
    text = source if isinstance(source, str) else json.dumps(source, ensure_ascii=False)
    result = convert(text.encode(), file_name)
    printed = render(result)
    resources = [parse_resource(document) for document in read_documents(printed.encode())]
    assert resources == [*result.pools, *result.decisions]
    pools = {pool.name: pool.spec for pool in result.pools}
    decisions = {decision.name: decision.spec for decision in result.decisions}
    assert len(pools) + len(decisions) == len(resources)
    for decision in result.decisions:
        assert not missing_pools(decision, pools) + shadowed_models(decision, pools)
    return SimpleNamespace(
        pools=pools, decisions=decisions, printed=printed, notes="\n".join(result.notes)
    )


def sample(name):
    return imported((SAMPLES / name).read_text(encoding="utf-8"), name)


def ref_names(decision):
    return [ref.name for ref in decision.model_refs]
