import pytest

from saar_operator.plan._publish.routing import plan_routing
from saar_operator.plan._status.decision_status import decision_status
from saar_operator.plan._status.events import events_for
from saar_operator.plan._status.pool_status import pool_status
from saar_operator.status_writer import TRAFFIC_WRITES_PER_ROUND, StatusWriter
from saar_router.cluster._contract.report import Report
from tests.unit.operator.snapshots import FROM_SECRET, hosted, local, pod, route, snapshot, stored

LOADED = Report(generations={"uid-agentic": 1, "uid-hosted": 1})


def unscheduled(cause):
    message = f"0/1 nodes are available: 1 {cause}. preemption: no victims"
    refusal = {"type": "PodScheduled", "reason": "Unschedulable", "message": message}
    return pod(ready=False, conditions=[refusal])


def waiting(reason, **container):
    return pod(ready=False, state={"waiting": {"reason": reason}}, **container)


def evicted():
    gone = pod("gone", ready=False)
    gone["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z"
    gone["status"] |= {"phase": "Failed", "reason": "Evicted", "message": "low on storage"}
    return gone


def of_pool(pods, replicas=1, updated=1, conditions=()):
    item = local(vllm={"gpus": 1})
    progress = {"observedGeneration": 1, "updatedReplicas": updated, "readyReplicas": replicas}
    progress["conditions"] = conditions
    deployment = {"metadata": {"generation": 1}, "spec": {"replicas": replicas}, "status": progress}
    return pool_status(item, plan_routing(snapshot(item)), deployment, pods, [], "now")


def of_decision(item, reports, now="now", pools=None):
    state = snapshot(item, *([local()] if pools is None else pools))
    status = decision_status(item, plan_routing(state), state, reports, now)
    return status.model_dump(exclude_none=True)


def reasons(status):
    return [condition["reason"] for condition in status["conditions"]]


@pytest.mark.parametrize(
    ("pods", "reason", "remedy"),
    [
        ([pod()], "ReplicasReady", "1 of 1"),
        ([], "Starting", "0 of 1"),
        ([unscheduled("Insufficient amd.com/gpu")], "NoFreeGPU", "device plugin"),
        (
            [unscheduled("Insufficient amd.com/gpu"), pod("old", draining=True)],
            "WaitingForDrain",
            "drainTimeoutSeconds",
        ),
        ([unscheduled("Insufficient memory")], "Unschedulable", "Insufficient memory"),
        (
            [unscheduled("Insufficient amd.com/gpu, 2 had untolerated taint {amd.com/gpu: }")],
            "Unschedulable",
            "tolerations",
        ),
        (
            [unscheduled("Insufficient amd.com/gpu, 1 had untolerated taint {control-plane: }")],
            "NoFreeGPU",
            "taints",
        ),
        (
            [unscheduled("Insufficient amd.com/gpu, 2 node(s) had untolerated taint(s)")],
            "NoFreeGPU",
            "tolerations",
        ),
        ([unscheduled("node(s) had untolerated taint(s)")], "Unschedulable", "tolerations"),
        ([pod("old"), unscheduled("Insufficient amd.com/gpu")], "NoFreeGPU", "maxSurge"),
        ([waiting("ContainerCreating")], "Starting", "kubectl describe pod qwen-1"),
        ([evicted(), pod(ready=False)], "Starting", "gone was evicted: low on storage"),
        ([evicted(), pod()], "ReplicasReady", "1 of 1"),
        ([waiting("ImagePullBackOff")], "ImagePullFailed", "vllm:1"),
        ([waiting("CreateContainerConfigError")], "ContainerNotCreated", "qwen-1"),
        ([waiting("CrashLoopBackOff")], "CrashLoop", "kubectl logs --previous qwen-1"),
        (
            [waiting("CrashLoopBackOff", lastState={"terminated": {"reason": "OOMKilled"}})],
            "OutOfMemory",
            "limits.memory",
        ),
    ],
)
def test_ready_says_what_to_do(pods, reason, remedy):
    ready = of_pool(pods).conditions[0]
    assert (ready.reason, ready.status) == (reason, str(reason == "ReplicasReady"))
    assert remedy in ready.message


def test_a_pool_is_not_ready_before_its_latest_change_has_rolled_out():
    assert of_pool([pod()], updated=0).conditions[0].reason == "RollingOut"


def test_a_start_that_passes_the_deployments_deadline_has_stalled():
    overdue = [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]
    assert of_pool([pod(ready=False)], conditions=overdue).conditions[0].reason == "Stalled"


def test_an_external_pool_is_not_ready_before_the_routers_have_it():
    routing = plan_routing(snapshot(hosted()))
    status = pool_status(hosted(), routing, None, [], [LOADED, Report()], "now")
    assert status.conditions[0].reason == "Pending"


def test_draining_replicas_are_counted_apart():
    status = of_pool([pod("a"), pod("b", ready=False), pod("c", draining=True)], replicas=2)
    assert (status.replicas, status.ready_replicas, status.draining_replicas) == (2, 1, 1)


@pytest.mark.parametrize(
    ("reachable", "reason"), [([], "External"), ([0, 1], "External"), ([0, 0], "EndpointsDown")]
)
def test_an_external_pool_is_down_when_no_router_reaches_it(reachable, reason):
    reports = [Report(LOADED.generations, {"hosted": count}) for count in reachable]
    status = pool_status(hosted(), plan_routing(snapshot(hosted())), None, [], reports, "now")
    assert status.conditions[0].reason == reason


@pytest.mark.parametrize(
    ("cause", "reason"),
    [("key", "KeyRefused"), ("quota", "QuotaExhausted"), ("model", "UnknownModel")],
)
def test_an_external_pool_that_refuses_one_router_is_not_ready(cause, reason):
    reports = [Report(LOADED.generations, refusing=each) for each in ({}, {"hosted": cause})]
    status = pool_status(hosted(), plan_routing(snapshot(hosted())), None, [], reports, "now")
    assert (status.conditions[0].status, status.conditions[0].reason) == ("False", reason)


@pytest.mark.parametrize(
    ("reports", "reason"),
    [
        ([], "NoRouters"),
        ([LOADED, Report()], "Pending"),
        ([Report(generations={"uid-of-a-deleted-namesake": 1})], "Pending"),
        ([LOADED, None], "RouterUnreachable"),
        ([LOADED, LOADED], "Programmed"),
    ],
)
def test_programmed_takes_every_routers_word(reports, reason):
    assert reasons(of_decision(route(), reports)) == ["Accepted", "ResolvedRefs", reason]


def test_a_lost_answer_changes_nothing_and_a_time_moves_only_on_a_transition():
    settled = route() | {"status": of_decision(route(), [LOADED], "then")}
    assert of_decision(settled, [None]) == settled["status"]

    edited = of_decision(stored(settled, generation=2), [LOADED])
    assert [c["lastTransitionTime"] for c in edited["conditions"]] == ["then", "then", "now"]
    assert {c["observedGeneration"] for c in edited["conditions"]} == {2}


def test_each_transition_is_one_event():
    item = route()

    def step(pools):
        status = of_decision(item, [LOADED], pools=pools)
        events = [(event["type"], event["reason"]) for event in events_for(item, status, "now")]
        item["status"] = status
        return events

    assert step([local()]) == [("Normal", "Programmed")]
    assert step([]) == [("Warning", "PoolNotFound")]
    assert step([]) == []
    assert step([local()]) == [("Normal", "ResolvedRefs")]


@pytest.mark.parametrize(
    ("state", "reason", "consequence"),
    [
        (snapshot(route()), "PoolNotFound", "Routers skip this decision, since"),
        (
            snapshot(route(), hosted("qwen", external={"apiKey": FROM_SECRET})),
            "PoolNotAccepted",
            "Routers skip this decision, since",
        ),
        (
            snapshot(route(), after=snapshot(local()), pool_pods=[pod(draining=True)]),
            "PoolNotFound",
            "Routers skip this decision once its deleted pools have drained",
        ),
    ],
    ids=["missing", "refused", "draining"],
)
def test_a_decision_without_a_pool_is_not_programmed(state, reason, consequence):
    programmed = decision_status(route(), plan_routing(state), state, [LOADED], "now").conditions[2]
    assert (programmed.status, programmed.reason) == ("False", reason)
    assert programmed.message.startswith(consequence)


def test_one_pool_is_enough_to_be_programmed():
    status = of_decision(route("agentic", "qwen", "missing"), [LOADED])
    assert reasons(status) == ["Accepted", "PoolNotFound", "Programmed"]


def test_a_decisions_warnings_are_a_condition_and_each_new_text_an_event():
    refs = [{"name": "qwen", "weight": 3}, {"name": "missing"}]
    item = route(modelRefs=refs)

    def step():
        status = of_decision(item, [LOADED])
        events = [e for e in events_for(item, status, "now") if e["reason"] == "DoubtfulSettings"]
        item["status"] = status
        return [(event["type"], event["message"]) for event in events]

    weights = "Hybrid ignores weight and selector.seed; set selector.type to Random"
    assert step() == [("Warning", weights)]
    assert step() == []
    item["spec"]["matches"] = [{"hasTools": True}]
    ((_, message),) = step()
    assert message.startswith(f"{weights}\nmodel auto: has no catch-all decision")
    item["spec"] = route()["spec"]
    assert step() == []
    assert reasons(item["status"]) == ["Accepted", "ResolvedRefs", "Programmed"]


def test_a_decision_without_a_pool_is_no_catch_all():
    item = route(matches=[{"hasTools": True}])
    status = of_decision(item, [LOADED], pools=[local(), route("rest", "missing")])
    assert "no catch-all" in status["conditions"][-1]["message"]


async def test_traffic_writes_are_capped_and_taken_in_turn():
    written = []

    class Api:
        async def set_status(self, kind, metadata, status):
            written.append(metadata["name"])

    before, after = ({"conditions": [], "traffic": {"requests": n}} for n in (1, 2))
    count = 2 * TRAFFIC_WRITES_PER_ROUND
    planned = [(route(f"d{n}") | {"status": before}, after) for n in range(count)]
    writer = StatusWriter(Api())
    await writer.write(planned, "now")
    assert len(written) == TRAFFIC_WRITES_PER_ROUND
    await writer.write(planned, "now")
    assert len(set(written)) == count


@pytest.mark.parametrize(
    ("pods", "command"),
    [
        ([waiting("CrashLoopBackOff")], "kubectl logs --previous qwen-1 -n saar"),
        ([waiting("ImagePullBackOff")], "kubectl describe pod qwen-1 -n saar"),
        ([evicted(), waiting("ContainerCreating")], "kubectl describe pod qwen-1 -n saar"),
    ],
)
def test_a_suggested_command_ends_its_message_and_names_the_namespace(pods, command):
    assert of_pool(pods).conditions[0].message.endswith(f": {command}")


def test_a_command_also_ends_the_message_about_a_refused_edit():
    edited = stored(hosted(external={"apiKey": FROM_SECRET}), generation=2)
    routing = plan_routing(snapshot(edited, after=snapshot(hosted())))
    message = pool_status(edited, routing, None, [], [], "now").conditions[0].message
    assert "Generation 1 stays in force" in message
    assert message.endswith("kubectl label secret provider saar.dev/secret=true -n saar")
