"""A release of the chart, and a pod beside it from which the tests call the router."""

import base64
import json
import secrets
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from tests.e2e.harness.cluster import CHART, eventually
from tests.e2e.harness.objects import vllm_pool

AGENTS = Path(__file__).with_name("agents.py")
ROUTERS = "app.kubernetes.io/component=router"


@contextmanager
def installed(real_cluster, *settings, chart=CHART):
    """A release in a new namespace, with its client running. `settings` are for helm's --set."""
    outside, images = real_cluster
    cluster = outside.new_namespace(f"saar-e2e-{secrets.token_hex(3)}")
    saar = Installation(cluster, images)

    def enforce(level):
        label = f"pod-security.kubernetes.io/enforce={level}"
        cluster.kubectl("label", "--overwrite", "namespace", cluster.namespace, label)

    try:
        enforce("restricted")
        saar.install(*settings, chart=chart)
        enforce("baseline")  # vLLM's image runs as root
        with saar.client():
            yield saar
    finally:
        print(cluster.kubectl("get", "pods,events"))
        cluster.kubectl("delete", "namespace", cluster.namespace, "--wait=false")
        # The next installation needs the GPUs, and should not have to wait for a drain.
        cluster.kubectl("delete", "deployments,statefulsets,replicasets", "--all", "--wait=false")
        cluster.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false")


class Installation:
    def __init__(self, cluster, images):
        self.cluster = cluster
        self.images = images
        self._caller = None
        self._client = ExitStack()

    def install(self, *settings, chart=CHART):
        repository, tag = self.images.saar.rsplit(":", 1)
        settings = [
            f"image.repository={repository}",
            f"image.tag={tag}",
            "apiKeys.generate=true",
            "operator.trafficIntervalSeconds=2",
            *settings,
        ]
        flags = [f"--set={setting}" for setting in settings]
        self.cluster.helm("install", "saar", chart, "--wait", "--timeout=4m", *flags)

    def kill(self, component):
        """Deletes the component's pod by force, and leaves its return to Kubernetes."""
        (pod,) = self.pods(f"app.kubernetes.io/component={component}")
        self.cluster.kubectl("delete", "pod", pod, "--force", "--grace-period=0", "--wait=false")

    def client(self):
        """`call`, `sessions` and `streams_on_every_replica` work while it runs."""
        flags = [f"--image={self.images.saar}", "--command", "--", "sleep", "infinity"]
        spec = json.dumps({"spec": {"terminationGracePeriodSeconds": 1}})
        self.cluster.kubectl("run", "client", f"--overrides={spec}", *flags)
        self.wait("Ready", "pod/client")
        self._caller = self._client.enter_context(self._running("calls"))
        return self._client

    def stop_client(self):
        self._client.close()
        self.cluster.kubectl("delete", "pod/client", "--wait=false")

    def wait(self, condition, *objects):
        self.cluster.kubectl("wait", f"--for=condition={condition}", "--timeout=3m", *objects)

    def evict(self, pod):
        """As `kubectl drain` does. Raises CommandFailed if a disruption budget refuses."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/{self.cluster.namespace}/pods/{pod}/eviction"
        self.cluster.kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction))

    def print_logs(self):
        """pytest shows them if the test fails."""
        selector = "--selector=app.kubernetes.io/name=saar"
        subprocess.run(
            [*self.cluster.command("kubectl"), "logs", selector, "--prefix", "--tail=60"]
        )

    def pool(self, name, vllm=(), **spec):
        """The manifest of a vllm pool that runs the stand-in for vLLM on one GPU."""
        defaults = {"image": self.images.backend, "gpus": 1, "responsesStore": True}
        return vllm_pool(name, defaults | dict(vllm), **spec)

    def secret(self, name, key):
        return base64.b64decode(self.cluster.get("secret", name)["data"][key]).decode()

    def pods(self, selector):
        return {
            pod["metadata"]["name"]: pod
            for pod in self.cluster.get("pods", "-l", selector)["items"]
        }

    def call(self, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self._caller.stdin.write(json.dumps([path, body, headers]) + "\n")
        reply = json.loads(self._caller.stdout.readline())
        assert "failure" not in reply, reply
        return httpx.Response(reply["status"], headers=reply["headers"], text=reply["text"])

    @contextmanager
    def streams_on_every_replica(self, pool, seconds):
        """The list that it yields is filled when the streams have ended."""
        streams, replicas = [], len(self.pods(f"saar.dev/pool={pool}"))
        with self._running("streams", pool, seconds, replicas) as process:
            assert process.stdout.readline() == "open\n"
            yield streams
            streams.extend(map(json.loads, process.stdout))

    @contextmanager
    def sessions(self):
        with self._running("sessions") as process:
            traffic = Traffic(process)
            reader = threading.Thread(
                target=traffic.turns.extend, args=[map(json.loads, process.stdout)]
            )
            reader.start()
            try:
                traffic.enter_phase("start")
                yield traffic
                traffic.enter_phase("end")
            finally:
                process.stdin.close()
                reader.join()

    @contextmanager
    def _running(self, *arguments):
        command = [*self.cluster.command("kubectl"), *_agents(*arguments, self._authorization())]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
            yield process
        assert process.returncode == 0

    def _authorization(self):
        return {"authorization": "Bearer " + self.secret("saar-api-keys", "keys").split(":")[1]}


class Traffic:
    """What the agents saw. The backends say who served a turn; the router's word is not taken."""

    def __init__(self, process):
        self._process = process
        self.turns = []

    def enter_phase(self, name):
        """Returns once the agents have made some requests in it."""
        self._process.stdin.write(name + "\n")
        eventually(lambda: sum(turn["phase"] == name for turn in list(self.turns)) >= 20)

    def assert_undisturbed(self):
        print(f"{len(self.turns)} requests, {len(self.locked)} of them locked")
        assert self.failures == []
        assert self.violations == []
        assert {turn["lock"] for turn in self.locked} == {"model", "pod"}
        assert {turn["owner"]["model"] for turn in self.locked} == {"org/small", "org/large"}

    @property
    def failures(self):
        return [turn for turn in self.turns if "failure" in turn]

    @property
    def locked(self):
        return [turn for turn in list(self.turns) if turn.get("owner")]

    @property
    def violations(self):
        return [t for t in self.locked if t["served_by"][t["lock"]] != t["owner"][t["lock"]]]


def _agents(verb, *arguments):
    python = ["python", "-c", AGENTS.read_text(), verb, *map(json.dumps, arguments)]
    return ["exec", "--stdin", "client", "--", *python]
