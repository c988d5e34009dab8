import re

import pytest

from saar_operator.plan._verdicts import Fault
from saar_operator.plan._workloads.api_servers import ONE_SERVER
from saar_operator.plan._workloads.naming import workload_name
from saar_operator.plan._workloads.scale_down import DELETION_COST, deletion_costs
from saar_operator.plan._workloads.workloads import leftovers, wanted_objects
from saar_router.cluster._contract.report import ReplicaFigures, Report
from saar_router.resources.parsing import parse_resource
from tests.unit.operator.snapshots import FROM_SECRET, local, pod, secrets, snapshot


def plan(item, **others):
    return wanted_objects(parse_resource(item), snapshot(item, **others), "default:1")


def pod_spec(item, **others):
    return plan(item, **others)[0]["spec"]["template"]["spec"]


def option(container, flag):
    return container["args"][container["args"].index(flag) + 1]


def test_a_pool_becomes_a_rocm_deployment_that_it_owns():
    item = local(vllm={"gpus": 4, "responsesStore": True}, contextLength=4096, replicas=2)
    deployment, service, _ = plan(item)
    (container,) = pod_spec(item)["containers"]

    assert deployment["spec"]["replicas"] == 2
    assert deployment["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0
    assert service["spec"]["selector"] == deployment["spec"]["selector"]["matchLabels"]
    for owned in (deployment, service):
        assert [owner["uid"] for owner in owned["metadata"]["ownerReferences"]] == ["uid-qwen"]
    assert container["image"] == "default:1"
    assert container["resources"]["limits"] == {"amd.com/gpu": "4"}
    assert container["args"][0] == "org/qwen"
    assert option(container, "--max-model-len") == "4096"
    assert option(container, "--tool-call-parser") == "hermes"
    assert {"--enable-prompt-tokens-details", "--enable-auto-tool-choice"} <= set(container["args"])
    assert {"name": "VLLM_ENABLE_RESPONSES_API_STORE", "value": "1"} in container["env"]


@pytest.mark.parametrize(
    ("args", "size"),
    [([], "8"), (["-pp", "2"], "4"), (["--data_parallel_size=2", "-pp=2"], "2"), (["-tp=1"], None)],
)
def test_tensor_parallelism_takes_the_gpus_that_are_left(args, size):
    (container,) = pod_spec(local(vllm={"gpus": 8, "args": args}))["containers"]
    flag = "--tensor-parallel-size"
    assert (option(container, flag) if flag in container["args"] else None) == size


def test_the_grace_period_covers_the_drain_and_vllms_own_shutdown():
    spec = pod_spec(local(drainTimeoutSeconds=77))
    (container,) = spec["containers"]
    assert container["lifecycle"]["preStop"]["exec"]["command"][-1] == "77"
    assert spec["terminationGracePeriodSeconds"] > 77 + int(option(container, "--shutdown-timeout"))


@pytest.mark.parametrize(
    "change",
    [{"replicas": 5}, {"quality": 1}, {"price": {"input": 2}}, {"cordoned": True}],
    ids=str,
)
def test_a_change_to_routing_restarts_no_replica(change):
    assert plan(local(**change))[0]["spec"]["template"] == plan(local())[0]["spec"]["template"]


def test_a_users_variable_replaces_the_operators():
    item = local(vllm={"env": [{"name": "HF_HOME", "value": "/models"}]})
    (container,) = pod_spec(item)["containers"]
    assert [v["value"] for v in container["env"] if v["name"] == "HF_HOME"] == ["/models"]


@pytest.mark.parametrize(
    "vllm",
    [
        {"token": FROM_SECRET},
        {"env": [{"name": "KEY", "valueFrom": FROM_SECRET}]},
        {"imagePullSecrets": [{"name": "provider"}]},
        {"volumes": [{"name": "v", "secret": {"secretName": "provider"}}]},
        {"volumes": [{"name": "v", "projected": {"sources": [{"secret": {"name": "provider"}}]}}]},
        {"volumes": [{"name": "v", "csi": {"nodePublishSecretRef": {"name": "provider"}}}]},
    ],
    ids=lambda vllm: next(iter(vllm)),
)
def test_every_secret_of_a_pod_needs_the_label(vllm):
    with pytest.raises(Fault, match="kubectl label secret provider"):
        plan(local(vllm=vllm))
    assert "provider" in str(pod_spec(local(vllm=vllm), secrets=secrets(b"hf_1")))


def test_every_pool_gets_a_valid_name_of_its_own():
    pools = ["qwen", "qwen2.5", "qwen2-5", "70b", "pool-70b", "a" * 253, "a" * 252, "a." * 40 + "a"]
    chosen = set(map(workload_name, pools))
    assert len(chosen) == len(pools)
    assert all(re.fullmatch(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", name) for name in chosen)


def test_a_pool_loses_only_what_it_owns_and_no_longer_wants():
    deployment, service, _ = plan(local())
    state = snapshot(local(), deployments={"qwen": deployment}, services={"qwen": service})
    assert leftovers("qwen", state, [deployment, service]) == []
    assert leftovers("qwen", state, [deployment]) == [service]
    service["metadata"] = {"name": "qwen"}
    assert leftovers("qwen", state) == [deployment]


def test_sessions_outweigh_requests_in_a_pods_deletion_cost():
    pods = [pod("sessions"), pod("busy"), pod("emptied"), pod("idle"), pod("gone", draining=True)]
    pods[2]["metadata"]["annotations"][DELETION_COST] = "5000"
    figures = {
        "uid-sessions.0": ReplicaFigures(sessions=1),
        "uid-busy.0": ReplicaFigures(in_flight=700),
        "uid-gone.0": ReplicaFigures(sessions=9),
    }
    costs = dict(deletion_costs(pods, [Report(replicas=figures)] * 2))
    assert costs == {"sessions": "1000", "busy": "999", "emptied": "0"}


@pytest.mark.parametrize(
    ("rollout", "pace"),
    [
        ({}, (0, 1)),
        ({"maxSurge": 1}, (1, 0)),
        ({"maxSurge": "25%", "maxUnavailable": 1}, ("25%", 1)),
        ({"maxUnavailable": "50%"}, (0, "50%")),
    ],
)
def test_a_surge_alone_keeps_every_replica_and_restarts_none(rollout, pace):
    spec = plan(local(vllm={"rollout": rollout}))[0]["spec"]
    steps = spec["strategy"]["rollingUpdate"]
    assert (steps["maxSurge"], steps["maxUnavailable"]) == pace
    assert spec["template"] == plan(local())[0]["spec"]["template"]


def test_every_pool_has_a_disruption_budget():
    deployment, _, budget = plan(local())
    assert budget["spec"]["selector"] == deployment["spec"]["selector"]
    assert budget["spec"]["maxUnavailable"] == 1
    assert plan(local(disruption={"maxUnavailable": 0}))[2]["spec"]["maxUnavailable"] == 0


def expression(operator, *values):
    return {"matchExpressions": [{"key": "saar.dev/pool", "operator": operator, "values": values}]}


@pytest.mark.parametrize(
    ("name", "selector", "yields"),
    [
        ("own", {"matchLabels": {"saar.dev/pool": "qwen"}}, True),
        ("own", {}, True),
        ("own", expression("Exists"), True),
        ("own", expression("NotIn", "other"), True),
        ("qwen", expression("In", "other"), True),
        ("own", expression("In", "other"), False),
        ("own", expression("DoesNotExist"), False),
        ("own", None, False),
    ],
)
def test_a_budget_that_the_team_made_takes_the_place_of_the_operators(name, selector, yields):
    theirs = {"metadata": {"name": name}, "spec": {"selector": selector}}
    assert len(plan(local(), disruption_budgets={name: theirs})) == (2 if yields else 3)


def test_a_pod_gets_volumes_labels_and_an_account_but_keeps_its_identity():
    host = {"name": "model-cache", "hostPath": {"path": "/nvme"}}
    mount = {"name": "model-cache", "mountPath": "/adapters", "subPath": "adapters"}
    labels = {"team": "a", "saar.dev/pool": "other", "app.kubernetes.io/name": "saar"}
    vllm = {"volumes": [host], "volumeMounts": [mount], "podLabels": labels}
    template = plan(local(vllm=vllm | {"serviceAccountName": "reader"}))[0]["spec"]["template"]
    usual, spec = plan(local())[0]["spec"]["template"], template["spec"]

    assert template["metadata"]["labels"] == usual["metadata"]["labels"] | {"team": "a"}
    assert spec["volumes"] == [usual["spec"]["volumes"][0], host]
    assert spec["containers"][0]["volumeMounts"][2:] == [mount]
    assert (spec["serviceAccountName"], spec["automountServiceAccountToken"]) == ("reader", False)


def test_a_users_host_overrides_the_one_for_ipv6():
    item = local(vllm={"args": ["--host=fd00::1"]})
    deployment, *_ = wanted_objects(parse_resource(item), snapshot(item), "image", ipv6=True)
    args = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    assert [word for word in args if "--host" in word] == ["--host=::", "--host=fd00::1"]


def arguments(vllm, **others):
    return pod_spec(local(vllm=vllm), **others)["containers"][0]["args"]


@pytest.mark.parametrize("state", [{"responsesStore": True}, {"maxAdapters": 2}], ids=str)
def test_a_replica_with_state_runs_one_api_server(state):
    assert ONE_SERVER in arguments(state | {"args": ["-dp=2"]})
    assert ONE_SERVER not in arguments(state) + arguments({"args": ["-dp=2"]})
    assert ONE_SERVER not in arguments(state | {"args": ["-dp=2", "-asc", "1"]})
    with pytest.raises(Fault, match="single API server"):
        arguments(state | {"args": ["--api_server_count", "2"]})


def test_a_running_pool_gets_one_api_server_only_when_its_arguments_change_anyway():
    vllm = {"responsesStore": True, "args": ["-dp=2"]}
    mended, released = plan(local(vllm=vllm))[0], plan(local(vllm=vllm))[0]
    released["spec"]["template"]["spec"]["containers"][0]["args"].remove(ONE_SERVER)

    for live in (mended, released):
        assert plan(local(vllm=vllm), deployments={"qwen": live})[0] == live
    changed = vllm | {"reasoningParser": "qwen3"}
    assert ONE_SERVER in arguments(changed, deployments={"qwen": released})
