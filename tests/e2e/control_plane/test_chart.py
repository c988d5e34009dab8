"""What the chart renders, and what a real API server and scheduler make of it."""

import json
import shutil
import tomllib

import pytest
import yaml

from saar_router.cluster._contract import names
from tests.e2e.harness import release
from tests.e2e.harness.cluster import CHART, REPO, CommandFailed, eventually, program, run
from tests.e2e.harness.control_plane import FAKE_NODE

OWN_SECRETS = {
    "apiKeys": {"existingSecret": "keys"},
    "clusterToken": {"existingSecret": "token"},
    "redis": {"existingSecret": "redis"},
    "database": {"existingSecret": "database"},
}
PLACED = {
    "nodeSelector": {"role": "system"},
    "tolerations": [{"key": "system", "operator": "Exists"}],
    "podAnnotations": {"team": "platform"},
    "priorityClassName": "system-cluster-critical",
}
MONITORING = [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}]
EVERYTHING = {
    "image": {"digest": "sha256:" + "0" * 64},
    "imagePullSecrets": [{"name": "pull"}],
    "apiKeys": {"generate": True},
    "router": PLACED
    | {
        "autoscaling": {"enabled": True},
        "disruptionBudget": {"maxUnavailable": "50%"},
        "routingLog": True,
        "embeddingModel": "/models/embedding",
        "extraEnv": [{"name": "HTTPS_PROXY", "value": "http://proxy:3128"}],
        "extraVolumes": [{"name": "models", "persistentVolumeClaim": {"claimName": "models"}}],
        "extraVolumeMounts": [{"name": "models", "mountPath": "/models"}],
    },
    "operator": PLACED | {"vllmImage": "vllm:own"},
    "redis": PLACED | {"persistence": {"enabled": False}},
    "service": {"type": "LoadBalancer", "port": 80, "annotations": {"internal": "true"}},
    "ingress": {
        "enabled": True,
        "className": "edge",
        "host": "*.example.com",
        "tlsSecretName": "tls",
    },
    "networkPolicy": {"routerPeers": MONITORING, "poolPeers": MONITORING},
}
EXPOSURES = [
    {"ingress": {"enabled": True}},
    {"httpRoute": {"enabled": True, "parentRefs": [{"name": "edge"}]}},
    {"service": {"type": "LoadBalancer"}},
    {"service": {"type": "NodePort"}},
]


def template(values, namespace="saar"):
    command = [program("helm"), "template", "saar", CHART, "-n", namespace, "-f", "-"]
    return run(*command, stdin=json.dumps(values))


def render(values):
    objects = filter(None, yaml.safe_load_all(template(values)))
    return {f"{found['kind']}/{found['metadata']['name']}": found for found in objects}


def router_env(objects):
    (container,) = objects["Deployment/saar-router"]["spec"]["template"]["spec"]["containers"]
    return {entry["name"]: entry.get("value") or entry["valueFrom"] for entry in container["env"]}


def test_the_chart_passes_lint_and_has_the_packages_version():
    run(program("helm"), "lint", "--strict", CHART)
    version = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


def test_the_chart_uses_the_names_that_the_operator_looks_for():
    objects = render({})
    routers = objects["Deployment/saar-router"]
    assert names.ROUTER_LABELS.items() <= routers["metadata"]["labels"].items()
    assert routers["spec"]["template"]["metadata"]["labels"] == names.ROUTER_LABELS
    assert objects[f"Service/{names.ROUTERS_SERVICE}"]["spec"]["selector"] == names.ROUTER_LABELS
    assert router_env(objects)["SAAR_PORT"] == str(names.ROUTER_PORT)
    assert names.TOKEN_VARIABLE in router_env(objects)


def test_with_existing_secrets_the_output_is_deterministic_and_holds_no_secret():
    assert template({}) != template({})
    assert template(OWN_SECRETS) == template(OWN_SECRETS)
    assert not [name for name in render(OWN_SECRETS) if name.startswith("Secret/")]


@pytest.mark.parametrize("exposure", EXPOSURES, ids=json.dumps)
def test_exposing_the_router_takes_keys_or_an_opt_out(exposure):
    with pytest.raises(CommandFailed, match=r"apiKeys\.exposeWithoutKeys"):
        template(exposure)
    for keys in ({"generate": True}, {"existingSecret": "keys"}):
        assert "SAAR_API_KEYS_FILE" in router_env(render(exposure | {"apiKeys": keys}))
    opted_out = render(exposure | {"apiKeys": {"exposeWithoutKeys": True}})
    assert "SAAR_API_KEYS_FILE" not in router_env(opted_out)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"router": {"replica": 3}}, "replica"),
        ({"router": {"onMemoryLoss": "panic"}}, "onMemoryLoss"),
        ({"image": {"repository": "team/saar:1.0"}}, "repository"),
        ({"apiKeys": {"exposeWithoutKeys": "false"}}, "exposeWithoutKeys"),
        ({"redis": {"url": "redis://:hunter2@cache:6379"}}, "redis.existingSecret"),
        ({"redis": {"url": "redis://cache?password=hunter2"}}, "redis.existingSecret"),
        ({"database": {"url": "postgresql://saar:hunter2@db/saar"}}, "database"),
        ({"database": {"existingSecret": "postgresql://db/saar"}}, "existingSecret"),
        ({"router": {"autoscaling": {"enabled": True, "minReplicas": 11}}}, "maxReplicas"),
        ({"httpRoute": {"enabled": True}, "apiKeys": {"generate": True}}, "parentRefs"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, named):
    with pytest.raises(CommandFailed, match=named):
        template(values)


def test_an_external_redis_replaces_the_charts_own():
    url = "rediss://saar@cache.example:6380/2"
    objects = render({"redis": {"url": url}})
    assert not [name for name in objects if name.endswith("/saar-redis")]
    assert router_env(objects)["SAAR_REDIS_URL"] == url
    assert "SAAR_REDIS_PASSWORD" not in router_env(objects)
    password = router_env(render({"redis": {"url": url, "existingSecret": "own"}}))
    assert password["SAAR_REDIS_PASSWORD"] == {"secretKeyRef": {"name": "own", "key": "password"}}


def test_only_routers_get_the_databases_url_and_no_policy_keeps_them_from_it():
    objects = render({"database": {"existingSecret": "money-app", "secretKey": "uri"}})
    policies = [found for name, found in objects.items() if name.startswith("NetworkPolicy/")]

    source = {"secretKeyRef": {"name": "money-app", "key": "uri"}}
    assert router_env(objects)["SAAR_DATABASE_URL"] == source
    assert json.dumps(objects).count("money-app") == 1
    assert {kind for policy in policies for kind in policy["spec"]["policyTypes"]} == {"Ingress"}
    assert "SAAR_DATABASE_URL" not in router_env(render({})) | router_env(
        render({"database": None})
    )


@pytest.mark.skipif(not release.is_in_history(), reason="a shallow clone lacks the last release")
def test_the_chart_renders_with_only_the_last_releases_values(tmp_path):
    """Those are all that `helm upgrade --reuse-values` has."""
    chart = shutil.copytree(CHART, tmp_path / "saar")
    shutil.copy(release.source() / "charts" / "saar" / "values.yaml", chart)
    assert "name: saar-router" in run(program("helm"), "template", "saar", chart)


def test_one_value_moves_every_listener_to_ipv6():
    assert router_env(render({}))["SAAR_HOST"] == "0.0.0.0"
    assert router_env(render({"ipv6": True}))["SAAR_HOST"] == "::"
    assert "SAAR_IPV6" in template({"ipv6": True})
    assert "SAAR_IPV6" not in template({})


def test_the_user_ids_can_be_left_to_openshift():
    values = {part: {"podSecurityContext": None} for part in ("router", "operator", "redis")}
    rendered = template(values)
    assert not [field for field in ("runAsUser", "runAsGroup", "fsGroup") if field in rendered]
    assert "runAsNonRoot: true" in rendered


def test_an_autoscaler_alone_sets_the_number_of_routers():
    assert render({})["Deployment/saar-router"]["spec"]["replicas"] == 2
    assert "replicas" not in render(EVERYTHING)["Deployment/saar-router"]["spec"]


def test_narrowing_the_routers_peers_keeps_status_drain_and_helm_test_working():
    def admitted(objects, policy):
        (rule,) = objects[f"NetworkPolicy/{policy}"]["spec"]["ingress"]
        labels = [peer.get("podSelector", {}).get("matchLabels", {}) for peer in rule["from"]]
        keys = ("app.kubernetes.io/component", "app.kubernetes.io/name")
        return {next((found[key] for key in keys if key in found), "peer") for found in labels}

    assert admitted(render(EVERYTHING), "saar-router") == {"operator", "vllm", "test", "peer"}
    assert admitted(render(EVERYTHING), "saar-pools") == {"router", "peer"}
    assert admitted(render({}), "saar-pools") == admitted(render({}), "saar-redis") == {"router"}


@pytest.mark.parametrize(
    ("namespace", "values"), [("plain", {}), ("own", OWN_SECRETS), ("2026", EVERYTHING)]
)
def test_the_api_server_takes_every_object_at_the_restricted_level(
    control_plane, namespace, values
):
    cluster = control_plane.new_namespace(namespace)
    cluster.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
    flags = ["--dry-run=server", "--warnings-as-errors", "--validate=strict", "-f", "-"]
    created = cluster.kubectl("create", *flags, stdin=template(values, namespace))
    assert "statefulset.apps/saar-redis" in created
    assert "pod/saar-test" in created


@pytest.fixture(scope="module")
def installed(control_plane):
    # On the much smaller second node, only the spreading rule makes a router land.
    small = {"cpu": "1", "memory": "2Gi", "pods": "110"}
    label = "kubernetes.io/hostname"
    node = FAKE_NODE | {"metadata": {"name": "small", "labels": {label: "small"}}}
    node["status"] = node["status"] | {"capacity": small}
    control_plane.kubectl("create", "-f", "-", stdin=json.dumps(node))
    control_plane.kubectl("label", "node", "fake", f"{label}=fake")
    cluster = control_plane.new_namespace("installed")
    cluster.helm("install", "saar", CHART, "--set=apiKeys.generate=true")
    return cluster


def test_routers_spread_across_nodes_that_have_no_zone(installed):
    def nodes():
        pods = installed.get("pods", "-l", names.selector(names.ROUTER_LABELS))["items"]
        return sorted(pod["spec"]["nodeName"] for pod in pods)

    eventually(lambda: len(nodes()) == 2)
    assert nodes() == ["fake", "small"]


def test_generated_secrets_survive_an_upgrade_even_when_named_as_existing(installed):
    def generated():
        secrets = installed.get("secrets", "-l", "app.kubernetes.io/name=saar")["items"]
        return {secret["metadata"]["name"]: secret["data"] for secret in secrets}

    before = generated()
    installed.helm("upgrade", "saar", CHART, "--reuse-values", "--set=operator.vllmImage=vllm:new")
    assert set(before) == {"saar-api-keys", "saar-cluster-token", "saar-redis"}
    assert generated() == before

    own = {"apiKeys": "saar-api-keys", "clusterToken": "saar-cluster-token", "redis": "saar-redis"}
    flags = [f"--set={value}.existingSecret={name}" for value, name in own.items()]
    installed.helm("upgrade", "saar", CHART, "--reuse-values", *flags)
    assert generated() == before


@pytest.mark.parametrize(
    ("account", "action", "allowed"),
    [
        ("router", "watch secrets/saar-pool-keys", True),
        ("router", "list secrets", False),
        ("router", "get secrets/saar-api-keys", False),
        ("router", "patch configmaps/saar-routing", False),
        ("router", "patch pods", False),
        ("router", "list pods --all-namespaces", False),
        ("operator", "patch secrets/saar-pool-keys", True),
        ("operator", "patch secrets/saar-api-keys", False),
        ("operator", "create secrets", False),
        ("operator", "patch modelpools.saar.dev", False),
        ("operator", "create pods --subresource=exec", False),
        ("operator", "list secrets --namespace=default", False),
    ],
)
def test_each_account_may_do_only_what_it_needs(installed, account, action, allowed):
    identity = f"--as=system:serviceaccount:{installed.namespace}:saar-{account}"
    try:
        answer = installed.kubectl("auth", "can-i", identity, *action.split())
    except CommandFailed as refusal:
        answer = str(refusal).splitlines()[1]
    assert answer.strip() == ("yes" if allowed else "no")


@pytest.mark.parametrize(
    "example", sorted((REPO / "examples" / "kubernetes").glob("*.yaml")), ids=lambda path: path.name
)
def test_the_api_server_takes_the_example(installed, example):
    assert "modelpool" in installed.kubectl("apply", "--dry-run=server", "-f", example)


def test_jwts_need_an_audience_and_count_as_a_guard():
    jwt = {"issuer": "https://id.example.com", "audience": "saar"}
    env = router_env(render({"jwt": jwt, **EXPOSURES[0]}))
    assert (env["SAAR_JWT_ISSUER"], env["SAAR_JWT_AUDIENCE"]) == tuple(jwt.values())
    with pytest.raises(CommandFailed, match=r"jwt\.audience"):
        template({"jwt": jwt | {"audience": ""}})
