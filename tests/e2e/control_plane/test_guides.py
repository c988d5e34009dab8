"""The manual's kubectl and helm commands, on a control plane where no pod starts."""

import shlex
from pathlib import Path

import pytest
import yaml

from tests.e2e.harness.cluster import CHART, program, run
from tests.support.pasting import DOCS, PAGES, REPO, blocks, commands_in
from tests.support.reader import Reader

GUIDES = DOCS / "guides"
SWAPS = {
    "-n saar": "-n guide",
    "namespace: saar": "namespace: guide",
    "payments": "guide-team",
    " --wait": "",
    "8080 &": "8080",
}
# Whatever needs a pod only has its words checked. A wait must find what it waits for.
STAND_INS = """
docker() { :; }
git() { echo 1a2b3c4; }
claude() { :; }
helm() { if [ "$1" = test ]; then command helm "$@" --help; else command helm "$@"; fi; }
kubectl() {
  case "$*" in
    *port-forward*) command kubectl "$@" --help ;;
    *" wait "*) said=$(command kubectl "$@" --timeout=0 2>&1) ||
      [[ $said == *"condition not met"* ]] || { echo "$said"; false; } ;;
    *) command kubectl "$@" ;;
  esac
}
"""


@pytest.fixture
def reader(control_plane, tmp_path):
    environment = {
        "KUBECONFIG": str(control_plane.kubeconfig),
        "KUBECACHEDIR": str(REPO / ".cache" / "kubectl"),
        "IMAGE": "registry.example.com/saar",
        "ANTHROPIC_API_KEY": "a-key",
    }
    with Reader(tmp_path, SWAPS, STAND_INS, **environment) as reader:
        reader.run(f"PATH={Path(program('kubectl')).parent}:$PATH")
        yield reader
        reader.follow(GUIDES / "kubernetes.md", "Uninstall")


def names(cluster, kind, namespace="guide"):
    return {item["metadata"]["name"] for item in cluster.get(kind, "-n", namespace)["items"]}


def apply_manifests(reader, page, number):
    manifests = [b.body for b in blocks(page.read_text()) if b.body.startswith("apiVersion: saar")]
    namespace = "" if "namespace:" in manifests[number] else "-n saar"
    reader.run(f"kubectl {namespace} apply -f - <<'EOF'\n{manifests[number]}EOF")


def test_from_the_install_through_the_other_guides_to_the_uninstall(reader, control_plane):
    reader.follow(GUIDES / "kubernetes.md", "Install", "Scale", "Upgrade")
    assert control_plane.get("modelpool", "qwen3-32b", "-n", "guide")["spec"]["replicas"] == 3

    reader.follow(REPO / "README.md", "Claude Code on your own GPUs")
    assert names(control_plane, "modelpools") >= {"small", "medium", "frontier"}

    for number in (0, 1):
        apply_manifests(reader, GUIDES / "adapters.md", number)
    reader.follow(GUIDES / "adapters.md", "Add an adapter")
    assert "sql" in names(control_plane, "modelpools")

    control_plane.kubectl("create", "namespace", "guide-team")
    for number in (0, 1):
        apply_manifests(reader, GUIDES / "teams.md", number)
    reader.follow(GUIDES / "teams.md", "Give a team its namespace", "Steer")
    member = ("--as=ann", "--as-group=guide-team", "-n", "guide-team")
    assert "refunds" in control_plane.kubectl("get", "routingdecisions", *member)

    reader.follow(DOCS / "reference" / "drain.md", "Replacing a model")
    assert "qwen3-32b" not in names(control_plane, "modelpools")


def test_coding_agents_get_a_key_and_then_budgets(reader, control_plane):
    page = GUIDES / "coding-agents.md"
    reader.run("kubectl -n saar delete secret frontier --ignore-not-found")
    reader.follow(page, "Install the router and the models", "Connect a client")
    assert len(reader.environment["ROUTER_KEY"]) == 40
    assert names(control_plane, "modelpools") == {"small", "medium", "frontier"}

    page = GUIDES / "team-budgets.md"
    reader.save_files(page)
    printed = reader.follow(page, "Make keys", "In a cluster")

    assert "500" in printed.splitlines()[-1]
    assert "team-keys" in str(control_plane.get("deployments", "-n", "guide"))


def test_commands_outside_the_guides_have_known_verbs_and_flags():
    pages = [page for page in PAGES if page.parent.name == "reference"]
    lines = [line for p in pages for block in blocks(p.read_text()) for line in commands_in(block)]
    commands = [shlex.split(line) for line in lines if line.startswith(("kubectl ", "helm "))]

    assert commands
    for name, *words in commands:
        assert "Usage:" in run(program(name), *words, "--help")


def test_the_chart_takes_the_manuals_values():
    known = yaml.safe_load((CHART / "values.yaml").read_text()).keys()
    found = [b.body for page in PAGES for b in blocks(page.read_text()) if b.language == "yaml"]
    values = [text for text in found if next(yaml.safe_load_all(text)).keys() & known]

    assert values
    for text in values:
        assert "kind: Deployment" in run(program("helm"), "template", CHART, "-f-", stdin=text)
