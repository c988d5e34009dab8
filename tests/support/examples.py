"""The shipped examples."""

from pathlib import Path

import yaml

EXAMPLES = Path(__file__).parents[2] / "examples"
CODING_AGENTS = EXAMPLES / "coding-agents.yaml"


def coding_agents(backends):
    """The example, with these `external` settings in place of each pool's own backend."""
    manifests = list(yaml.safe_load_all(CODING_AGENTS.read_text()))
    for manifest in manifests:
        if manifest["kind"] == "ModelPool":
            manifest["spec"].pop("vllm", None)
            manifest["spec"]["external"] = backends[manifest["metadata"]["name"]]
    return manifests
